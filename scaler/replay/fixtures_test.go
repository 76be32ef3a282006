package replay

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/scaler/decide"
)

// Each of these wants 10 for a pod, given a request of 20.
const (
	perPod    = "metrics: [{type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 10}}}]\n"
	external  = "metrics: [{type: External, external: {metric: {name: requests}, target: {type: AverageValue, averageValue: 10}}}]\n"
	cpu       = "metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]\n"
	container = "metrics: [{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}}]\n"
)

var (
	monday = time.Date(2024, 5, 6, 0, 0, 0, 0, time.UTC)
	gap    = math.NaN()
)

// specOf is up to 100 replicas every 15 s, unless the YAML says otherwise.
func specOf(t testing.TB, text string) *v1alpha1.AutoscalerSpec {
	t.Helper()
	spec := &v1alpha1.AutoscalerSpec{}
	for _, layer := range []string{"{maxReplicas: 100, interval: 15s}", text} {
		if err := yaml.UnmarshalStrict([]byte(layer), spec); err != nil {
			t.Fatal(err)
		}
	}
	return spec
}

func policyOf(t testing.TB, text string) *decide.Policy {
	t.Helper()
	policy, err := decide.Compile(specOf(t, text), decide.DefaultSettings())
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// workloadOf holds each value for one step. A pod serves 10, and starts in 30 s.
func workloadOf(step time.Duration, values ...float64) *Workload {
	w := &Workload{Start: monday, Startup: 30 * time.Second, Loads: []Load{{Values: append(values, gap), Capacity: 10, Request: 20}}}
	for i := range len(values) + 1 {
		w.Offsets = append(w.Offsets, time.Duration(i)*step)
	}
	return w
}

// daily rises and falls once a day, with noise, and a value every 15 s.
func daily(length time.Duration) *Workload {
	const step = 15 * time.Second
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float64, length/step)
	for i := range values {
		hour := (time.Duration(i) * step).Hours()
		values[i] = (300 + 250*math.Sin(2*math.Pi*hour/24)) * (0.9 + 0.2*random.Float64())
	}
	return workloadOf(step, values...)
}

func mustRun(t testing.TB, policy *decide.Policy, w *Workload, timeline *Timeline) Summary {
	t.Helper()
	summary, err := Run(t.Context(), policy, w, timeline)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}
