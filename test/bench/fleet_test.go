package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"

	"trimtab.dev/trimtab/test/controlplane"
)

const (
	fleetSize             = 1000
	workloadsPerNamespace = 20
	podsPerWorkload       = 5
	// Each pod serves podRate requests a second, and each queue holds
	// queueDepth items, both give or take wobble.
	podRate, queueDepth = 20, 50
	wobble              = 0.04
	scrapeInterval      = 15 * time.Second
)

var statusCodes = []string{"200", "204", "404", "500"}

// fleetRules are in prometheus-adapter's format, so both programs read the same.
const fleetRules = `
rules:
- seriesQuery: http_requests_total{namespace!="",pod!=""}
  resources:
    overrides: {namespace: {resource: namespace}, pod: {resource: pod}}
  name: {matches: ^(.*)_total$, as: "${1}_per_second"}
  metricsQuery: sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)
externalRules:
- seriesQuery: queue_depth
  resources:
    overrides: {namespace: {resource: namespace}}
  metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (queue)
`

type workload struct {
	namespace, name string
	pods            []string
}

// fleet is a cluster with workloads, and a Prometheus with their series.
type fleet struct {
	*controlplane.Cluster
	workloads []workload
}

// startCluster leaves out all that would use the processors in the background.
func startCluster(b *testing.B, controllers ...string) *controlplane.Cluster {
	b.ReportMetric(0, "ns/op") // The report has the figures.
	cluster := controlplane.Start(b, controlplane.Options{
		NoControllerManager: controllers == nil, Controllers: controllers, NoKubelet: true, ScrapeInterval: time.Hour,
		ControllerManagerArgs: []string{fmt.Sprint("--horizontal-pod-autoscaler-sync-period=", syncPeriod)},
		PrometheusArgs:        []string{"--web.enable-remote-write-receiver"},
	})
	cluster.Install(b)
	return cluster
}

func startFleet(b *testing.B, size int, controllers ...string) *fleet {
	f := &fleet{Cluster: startCluster(b, controllers...)}
	utilrand.Seed(1)
	for i := range size {
		w := workload{namespace: fmt.Sprintf("team-%03d", i/workloadsPerNamespace), name: fmt.Sprintf("app-%05d", i)}
		hash := utilrand.String(10)
		for range podsPerWorkload {
			w.pods = append(w.pods, w.name+"-"+hash+"-"+utilrand.String(5))
		}
		f.workloads = append(f.workloads, w)
	}
	f.storeObjects(b)
	f.storeCounters(b)
	must(b, f.setQueues(f.workloads, func(workload) float64 { return queueDepth }))
	return f
}

// shuffled is an order that, like that of real HPAs, says nothing of the names.
func (f *fleet) shuffled() []workload {
	order := slices.Clone(f.workloads)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	return order
}

func wobbled(value float64) float64 { return value * (1 + wobble*(2*rand.Float64()-1)) }

// storeCounters writes the counters' future as well as their past, so that
// Prometheus's CPU time during a benchmark is that of queries alone.
func (f *fleet) storeCounters(b *testing.B) {
	const past, future = 3 * time.Minute, 10 * time.Minute
	now := time.Now()
	for batch := range slices.Chunk(f.workloads, 100) {
		var all []series
		for _, w := range batch {
			for _, pod := range w.pods {
				for _, code := range statusCodes {
					s := newSeries("http_requests_total", "code", code, "namespace", w.namespace, "pod", pod)
					for at, total := -past, 0.0; at <= future; at += scrapeInterval {
						total += math.Round(wobbled(podRate * scrapeInterval.Seconds() / float64(len(statusCodes))))
						s.add(now.Add(at), total)
					}
					all = append(all, s)
				}
			}
		}
		must(b, remoteWrite(f.Cluster, all))
	}
}

func (f *fleet) setQueues(workloads []workload, depth func(workload) float64) error {
	all, now := make([]series, len(workloads)), time.Now()
	for i, w := range workloads {
		all[i] = newSeries("queue_depth", "namespace", w.namespace, "queue", w.name)
		all[i].add(now, depth(w))
	}
	return remoteWrite(f.Cluster, all)
}

// storeObjects writes to etcd what the controllers and kubelets would have,
// which takes seconds where 50,000 pods through the API take ten minutes.
func (f *fleet) storeObjects(b *testing.B) {
	const urlFlag = "--listen-client-urls="
	url := f.Etcd.Args[slices.IndexFunc(f.Etcd.Args, func(arg string) bool { return strings.HasPrefix(arg, urlFlag) })]
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{strings.TrimPrefix(url, urlFlag)}})
	must(b, err)
	defer etcd.Close()

	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme),
		schema.GroupVersions{corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion})
	must(b, inParallel(f.workloads, func(i int, w workload) error {
		if i%workloadsPerNamespace == 0 {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}}
			if _, err := f.Client.CoreV1().Namespaces().Create(b.Context(), namespace, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		for key, object := range w.objects() {
			value, err := runtime.Encode(encoder, object)
			if err == nil {
				_, err = etcd.Put(b.Context(), "/registry/"+key, string(value))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

func inParallel(workloads []workload, do func(int, workload) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for i, w := range workloads {
		group.Go(func() error { return do(i, w) })
	}
	return group.Wait()
}

// objects are a settled Deployment and its pods, by their keys in etcd.
func (w workload) objects() map[string]runtime.Object {
	since := metav1.NewTime(time.Now().Add(-time.Hour))
	meta := func(name string, labels map[string]string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: w.namespace, Name: name, Labels: labels, UID: uuid.NewUUID(), CreationTimestamp: since, Generation: 1}
	}
	deployment := controlplane.NewDeployment(w.name, podsPerWorkload)
	deployment.ObjectMeta = meta(w.name, deployment.Labels)
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: 1, Replicas: podsPerWorkload, UpdatedReplicas: podsPerWorkload, ReadyReplicas: podsPerWorkload, AvailableReplicas: podsPerWorkload,
	}
	objects := map[string]runtime.Object{"deployments/" + w.namespace + "/" + w.name: deployment}
	for _, name := range w.pods {
		objects["pods/"+w.namespace+"/"+name] = &corev1.Pod{
			ObjectMeta: meta(name, map[string]string{"app": w.name, "pod-template-hash": strings.Split(name, "-")[2]}),
			Spec:       deployment.Spec.Template.Spec,
			Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &since, Conditions: []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: since},
			}},
		}
	}
	return objects
}
