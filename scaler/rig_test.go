package scaler_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/scaler"
	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/test/controlplane"
)

// These tests run the loop in process, with the shipped RBAC, against a real
// control plane. Only the metrics are scripted.
var shared = controlplane.Shared{Options: controlplane.Options{
	NoPrometheus: true,
	Controllers:  []string{"deployment", "replicaset", "statefulset"},
}}

func TestMain(m *testing.M) {
	defer shared.Stop()
	m.Run()
}

// answer is how a metric answers.
type answer func(ctx context.Context, request queries.Request) (queries.Result, error)

// script maps "namespace/metric" to an answer.
type script struct{ sync.Map }

var metrics script

func (s *script) Read(ctx context.Context, request queries.Request) (queries.Result, error) {
	if a, ok := s.Load(request.Namespace + "/" + request.Metric); ok {
		return a.(answer)(ctx, request)
	}
	return queries.Result{}, failure.New(failure.UnknownMetric, "no rule serves %s", request.Metric)
}

// value answers with one value for each object, or just one if there are none.
func value(quantity string) answer {
	return func(_ context.Context, request queries.Request) (result queries.Result, _ error) {
		names := request.Names
		if names == nil {
			names = []string{""}
		}
		for _, name := range names {
			result.Readings = append(result.Readings, queries.Reading{Object: name, Container: "app", Value: resource.MustParse(quantity), Time: time.Now()})
		}
		return result, nil
	}
}

func fails(kind failure.Kind) answer {
	return func(context.Context, queries.Request) (queries.Result, error) {
		return queries.Result{}, failure.New(kind, "as scripted")
	}
}

// replica is one running loop.
type replica struct {
	stop func()
	log  ktesting.Buffer
	// before sees each request first, and may fail it.
	before atomic.Pointer[func(*http.Request) error]
}

func startReplica(t testing.TB, flags ...string) *replica {
	t.Helper()
	return startReplicaAs(t, shared.Get(t).KubeconfigFor(t, controlplane.InstallNamespace, controlplane.ServiceAccount), flags...)
}

func startReplicaAs(t testing.TB, kubeconfig string, args ...string) *replica {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	check(t, err)
	options := scaler.Options{Namespace: controlplane.InstallNamespace}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	check(t, flags.Parse(append([]string{"--leader-elect-retry-period=250ms"}, args...)))

	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
	r := &replica{log: logger.GetSink().(ktesting.Underlier).GetBuffer()}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
			if before := r.before.Load(); before != nil {
				if err := (*before)(request); err != nil {
					return nil, err
				}
			}
			return next.RoundTrip(request)
		})
	})
	ctx, cancel := context.WithCancel(klog.NewContext(context.WithoutCancel(t.Context()), logger))
	done := make(chan error)
	go func() { done <- scaler.Run(ctx, config, &metrics, options) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(func() {
		if r.stop(); t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

func (r *replica) intercept(before func(*http.Request) error) { r.before.Store(&before) }

// kill ends the replica with no chance to write anything, or release its lease.
func (r *replica) kill() {
	r.intercept(func(*http.Request) error { return errors.New("killed") })
	r.stop()
}

func (r *replica) awaitLog(t testing.TB, text string) {
	t.Helper()
	controlplane.Eventually(t, "a line of the log", func() error { return mentions(r.log.String(), text) })
}

// space is a test's own namespace.
type space struct {
	*controlplane.Cluster

	t    testing.TB
	name string
}

func newSpace(t testing.TB) space {
	t.Helper()
	c := shared.Get(t)
	s := space{c, t, c.Namespace(t)}
	t.Cleanup(func() {
		// Later tests count requests, and nothing here empties a namespace.
		_ = c.Dynamic.Resource(v1alpha1.Resource).Namespace(s.name).DeleteCollection(context.WithoutCancel(t.Context()), metav1.DeleteOptions{}, metav1.ListOptions{})
	})
	return s
}

// web is a namespace with a Deployment of that name.
func web(t testing.TB, replicas int32) space {
	t.Helper()
	s := newSpace(t)
	s.Deployment(t, s.name, "web", replicas)
	return s
}

func (s space) set(metric string, a answer) { metrics.Store(s.name+"/"+metric, a) }

// Parts of a spec. A queue of n proposes n replicas.
const (
	queue    = `{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 1}}}`
	backlog  = `{type: External, external: {metric: {name: backlog}, target: {type: AverageValue, averageValue: 1}}}`
	cpu      = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}`
	onQueue  = "metrics: [" + queue + "]"
	noLimits = `behavior: {scaleDown: {stabilizationWindowSeconds: 0}, scaleUp: {policies: [{type: Pods, value: 100, periodSeconds: 1}]}}`
)

// manifest is an Autoscaler with those fields, each "key: value". Unless they say
// otherwise, it takes the Deployment of its own name up to 20, every second.
func manifest(name string, fields ...string) string {
	for _, field := range []string{"interval: 1s", "maxReplicas: 20", target("apps/v1", "Deployment", name)} {
		key, _, _ := strings.Cut(field, " ")
		if !slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f, key) }) {
			fields = append(fields, field)
		}
	}
	return fmt.Sprintf("apiVersion: trimtab.dev/v1alpha1\nkind: Autoscaler\nmetadata: {name: %s}\nspec:\n  %s\n", name, strings.Join(fields, "\n  "))
}

func target(apiVersion, kind, name string) string {
	return fmt.Sprintf("scaleTargetRef: {apiVersion: %s, kind: %s, name: %s}", apiVersion, kind, name)
}

func (s space) autoscale(name string, fields ...string) {
	s.t.Helper()
	s.Apply(s.t, s.name, manifest(name, fields...))
}

func (s space) kubectl(args ...string) string {
	s.t.Helper()
	return s.Kubectl(s.t, append(args, "--namespace="+s.name)...)
}

func (s space) status(name string) *v1alpha1.AutoscalerStatus {
	s.t.Helper()
	object, err := s.Dynamic.Resource(v1alpha1.Resource).Namespace(s.name).Get(s.t.Context(), name, metav1.GetOptions{})
	check(s.t, err)
	var autoscaler v1alpha1.Autoscaler
	check(s.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &autoscaler))
	return &autoscaler.Status
}

// awaitCondition waits for "Status Reason: message" to hold the text. An absent
// condition reads "absent".
func (s space) awaitCondition(name string, kind autoscalingv2.HorizontalPodAutoscalerConditionType, text string) {
	s.t.Helper()
	controlplane.Eventually(s.t, string(kind), func() error {
		if c := s.status(name).Condition(kind); c != nil {
			return mentions(fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message), text)
		}
		return mentions("absent", text)
	})
}

// awaitEvent waits for an event whose "Type Reason: message" holds the text.
func (s space) awaitEvent(text string) {
	s.t.Helper()
	controlplane.Eventually(s.t, "an event", func() error {
		events, err := s.Client.CoreV1().Events(s.name).List(s.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=Autoscaler"})
		check(s.t, err)
		var all strings.Builder
		for _, e := range events.Items {
			fmt.Fprintf(&all, "%s %s: %s\n", e.Type, e.Reason, e.Message)
		}
		return mentions(all.String(), text)
	})
}

func (s space) awaitReplicas(name string, want int32) {
	s.t.Helper()
	s.WaitForReplicas(s.t, s.name, name, want)
}

// stays fails if the Deployment leaves that size within two decisions.
func (s space) stays(name string, replicas int32) {
	s.t.Helper()
	controlplane.Consistently(s.t, 2*time.Second, "no change", func() error { return s.HasReplicas(s.name, name, replicas) })
}

func mentions(text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("no %q in: %s", want, text)
	}
	return nil
}

func equal[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type cases map[string]func(*testing.T)

// together runs the cases at once, whatever -parallel says: they mostly wait.
func together(t *testing.T, groups ...cases) {
	t.Helper()
	var running sync.WaitGroup
	for _, group := range groups {
		for name, run := range group {
			running.Go(func() { t.Run(name, run) })
		}
	}
	running.Wait()
}
