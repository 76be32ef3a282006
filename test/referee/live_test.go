package referee

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/test/controlplane"
)

var live = flag.Bool("live", false, "run the twins on a real control plane, and record the stock controller's outcomes")

// Nothing controls a Workload, so its pods and status stay as the scenario has them.
const fixtures = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workloads.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Workload, plural: workloads}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: sandboxed
overhead: {podFixed: {cpu: 250m}}
---
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {type: ExternalName, externalName: localhost}
`

const namespace = metav1.NamespaceDefault

var (
	workloads = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "workloads"}
	hpas      = autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
)

func config(pacerURL string) string {
	text := fmt.Sprintf(`
backends:
- {name: pacer, url: %q, timeout: 50s, maxConcurrency: 200}
resourceRules:
  window: %gm`, pacerURL, usageWindow.Minutes())
	for _, name := range []string{"cpu", "memory"} {
		text += fmt.Sprintf(`
  %s:
    containerQuery: "%[1]s{<<.LabelMatchers>>}"
    nodeQuery: "node_%[1]s{<<.LabelMatchers>>}"
    containerLabel: container
    resources: {template: <<.Resource>>}`, name)
	}
	text += "\nmetrics:\n- {name: demand, query: demand, backend: pacer}\n"
	for family, resource := range map[string]string{"per_pod": "pods", "of_service": "services", "of_namespace": "namespaces", "external": ""} {
		for i := range 3 {
			text += fmt.Sprintf("- {name: %s_%d, query: %[1]s_%[2]d, resource: %q}\n", family, i, resource)
		}
	}
	return text
}

type court struct {
	*controlplane.Cluster

	t *testing.T
}

func TestLive(t *testing.T) {
	if !*live {
		t.Skip("make referee runs this")
	}
	flags := []string{
		fmt.Sprint("--horizontal-pod-autoscaler-sync-period=", settings.SyncPeriod),
		fmt.Sprint("--horizontal-pod-autoscaler-tolerance=", settings.Tolerance),
		fmt.Sprint("--horizontal-pod-autoscaler-downscale-stabilization=", settings.DownscaleStabilization),
		fmt.Sprint("--horizontal-pod-autoscaler-cpu-initialization-period=", settings.CPUInitializationPeriod),
		fmt.Sprint("--horizontal-pod-autoscaler-initial-readiness-delay=", settings.InitialReadinessDelay),
	}
	const gates = "--feature-gates=HPAConfigurableTolerance=true,HPAScaleToZero=true"
	c := court{t: t, Cluster: controlplane.Start(t, controlplane.Options{
		NoKubelet:             true,
		Controllers:           []string{"horizontalpodautoscaling"},
		APIServerArgs:         []string{gates},
		ControllerManagerArgs: append([]string{gates, "--concurrent-horizontal-pod-autoscaler-syncs=50"}, flags...),
		ScrapeInterval:        5 * time.Second,
	})}
	c.Install(t)
	c.Apply(t, namespace, fixtures)
	c.Kubectl(t, "wait", "--for=condition=Established", "crd/workloads.example.com")
	pacer := newPacer(histories())
	backend := httptest.NewServer(pacer)
	t.Cleanup(backend.Close)
	server := c.StartAdapter(t, controlplane.AdapterOptions{Config: config(backend.URL), Args: append(flags, "--metrics-freshness=0")})
	c.Register(t, server, controlplane.CustomV1beta2, controlplane.External, controlplane.Resource)
	// It would otherwise go on with its picture of the APIs from before all this.
	c.ControllerManager.Restart(t)

	record := readRecord(t)
	t.Run("histories", func(t *testing.T) { pacer.play(court{c.Cluster, t}, record) })
	t.Run("cases", func(t *testing.T) {
		c, cases := court{c.Cluster, t}, scenarios(time.Now())
		inParallel(t, cases, c.prepare)
		c.Exporter.Set("prepared", 1)
		c.Prometheus.WaitFor(t, "prepared")
		for batch := range slices.Chunk(cases, 100) {
			c.hear(batch, record)
			t.Log("compared up to", batch[len(batch)-1].name)
		}
	})
	version, err := c.Client.Discovery().ServerVersion()
	check(t, err)
	record.write(t, "Kubernetes "+version.Major+"."+version.Minor)
}

func inParallel[T any](t *testing.T, items []T, do func(T) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	check(t, group.Wait())
}

// prepare makes the series and the pods, which the twins share.
func (c court) prepare(s *scenario) error {
	for metric, samples := range s.samples {
		for i, sample := range samples {
			c.Exporter.Set(fmt.Sprintf(`%s{namespace=%q,service="front",workload=%q,pod=%q,container=%q,part="%d"}`,
				metric, namespace, s.name, sample.pod, sample.container, i), sample.value)
		}
	}
	ctx, pods := c.t.Context(), c.Client.CoreV1().Pods(namespace)
	for _, want := range s.pods {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: want.Name, Labels: want.Labels, Finalizers: []string{"example.com/linger"}}, Spec: want.Spec}
		pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		want.Status.QOSClass = pod.Status.QOSClass
		pod.Status = want.Status
		if _, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err == nil && want.DeletionTimestamp != nil {
			err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c court) create(resource schema.GroupVersionResource, text []byte) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(text); err != nil {
		return err
	}
	_, err := c.Dynamic.Resource(resource).Namespace(namespace).Create(c.t.Context(), &object, metav1.CreateOptions{})
	return err
}

// createTwin makes a Workload, and an HPA or an Autoscaler of the same name.
func (c court) createTwin(kind schema.GroupVersionResource, s *scenario, interval time.Duration) error {
	name := twinName(kind, s.name)
	err := c.create(workloads, fmt.Appendf(nil,
		`{"apiVersion":"example.com/v1","kind":"Workload","metadata":{"name":%q},"spec":{"replicas":%d},"status":{"replicas":%d,"selector":%q}}`,
		name, s.replicas, s.statusReplicas, s.selector))
	if err != nil {
		return err
	}
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s.spec}
	hpa.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "example.com/v1", Kind: "Workload", Name: name}
	if kind == hpas {
		_, err = c.Client.AutoscalingV2().HorizontalPodAutoscalers(namespace).Create(c.t.Context(), hpa, metav1.CreateOptions{})
		return err
	}
	autoscaler := v1alpha1.FromHPA(hpa)
	autoscaler.Spec.Interval = &metav1.Duration{Duration: interval}
	text, err := json.Marshal(autoscaler)
	if err != nil {
		return err
	}
	return c.create(kind, text)
}

func twinName(kind schema.GroupVersionResource, name string) string {
	if kind == hpas {
		return "stock-" + name
	}
	return "ours-" + name
}

func (c court) replicas(twin string) (int32, error) {
	workload, err := c.Dynamic.Resource(workloads).Namespace(namespace).Get(c.t.Context(), twin, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	replicas, _, err := unstructured.NestedInt64(workload.Object, "spec", "replicas")
	return int32(replicas), err
}

// hear compares the first decision of each pair of twins.
func (c court) hear(batch []*scenario, record outcomes) {
	stock, ours := c.firstDecisions(hpas, batch), c.firstDecisions(v1alpha1.Resource, batch)
	for _, s := range batch {
		// An Autoscaler that decides hourly leaves its workload as proof.
		decided := ours[s.name]
		var err error
		decided.replicas, err = c.replicas(twinName(v1alpha1.Resource, s.name))
		check(c.t, err)
		record[s.name] = s.format(stock[s.name])
		if !judge(c.t, s.name, record[s.name], s.format(decided), s.ours) {
			c.t.Log(c.Kubectl(c.t, "get", "events", "--field-selector=involvedObject.name="+twinName(hpas, s.name)))
		}
	}
}

func (c court) firstDecisions(kind schema.GroupVersionResource, batch []*scenario) map[string]outcome {
	ctx, client := c.t.Context(), c.Dynamic.Resource(kind).Namespace(namespace)
	before, err := client.List(ctx, metav1.ListOptions{})
	check(c.t, err)
	var creating errgroup.Group
	creating.Go(func() (err error) {
		for i := 0; i < len(batch) && err == nil; i++ {
			err = c.createTwin(kind, batch[i], time.Hour)
		}
		return err
	})
	events, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: before.GetResourceVersion(), TimeoutSeconds: new(int64(120))})
	check(c.t, err)
	defer events.Stop()
	first := map[string]outcome{}
	for len(first) < len(batch) {
		event, open := <-events.ResultChan()
		if !open || event.Type == watch.Error {
			c.t.Fatalf("only %d of %d %s decided: %v, %v", len(first), len(batch), kind.Resource, event.Object, creating.Wait())
		}
		var twin v1alpha1.Autoscaler // An HPA's status is a subset of its.
		check(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(event.Object.(*unstructured.Unstructured).Object, &twin))
		name := strings.TrimPrefix(twin.Name, twinName(kind, ""))
		if _, seen := first[name]; !seen && len(twin.Status.Conditions) > 0 {
			first[name] = reported(&twin.Status)
			check(c.t, client.Delete(ctx, twin.Name, metav1.DeleteOptions{}))
		}
	}
	check(c.t, creating.Wait())
	return first
}

func reported(status *v1alpha1.AutoscalerStatus) outcome {
	reason := func(kind autoscalingv2.HorizontalPodAutoscalerConditionType) string {
		if condition := status.Condition(kind); condition != nil {
			return condition.Reason
		}
		return ""
	}
	o := outcome{replicas: status.CurrentReplicas, able: reason(autoscalingv2.AbleToScale), active: reason(autoscalingv2.ScalingActive), limited: reason(autoscalingv2.ScalingLimited)}
	if o.able == "SucceededRescale" {
		o.replicas = status.DesiredReplicas
	}
	for _, m := range status.CurrentMetrics {
		o.levels = append(o.levels, level(m))
	}
	return o
}

func level(m autoscalingv2.MetricStatus) string {
	var current autoscalingv2.MetricValueStatus
	switch {
	case m.Resource != nil:
		current = m.Resource.Current
	case m.ContainerResource != nil:
		current = m.ContainerResource.Current
	case m.Pods != nil:
		current = m.Pods.Current
	case m.Object != nil:
		current = m.Object.Current
	case m.External != nil:
		current = m.External.Current
	}
	switch {
	case current.AverageUtilization != nil:
		return fmt.Sprint(*current.AverageUtilization)
	case current.AverageValue != nil:
		return fmt.Sprint(current.AverageValue.MilliValue())
	case current.Value != nil:
		return fmt.Sprint(current.Value.MilliValue())
	default:
		return "-"
	}
}
