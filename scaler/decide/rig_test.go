package decide_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/scaler/decide"
)

var (
	epoch  = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	outage = decide.Reading{Err: failure.New(failure.Unavailable, "connection refused")}
	noData = decide.Reading{Err: failure.New(failure.NoData, "no series")}
)

// Metrics, in YAML. A queue of n proposes n replicas.
const (
	queue = `{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 1}}}`
	rps   = `{type: Pods, pods: {metric: {name: rps}, target: {type: AverageValue, averageValue: 10}}}`
	lag   = `{type: External, external: {metric: {name: lag}, target: {type: Value, value: 10}}}`
)

func cpu(percent int) string {
	return fmt.Sprintf(`{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: %d}}}`, percent)
}

// compile reads the fields of a spec in YAML's flow style; maxReplicas is 100
// unless they say otherwise.
func compile(t testing.TB, fields string) *decide.Policy {
	t.Helper()
	spec := v1alpha1.AutoscalerSpec{MaxReplicas: 100}
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	policy, err := decide.Compile(&spec, decide.DefaultSettings())
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// ready is n pods that request one core, and have been Ready for a day.
func ready(n int32) decide.Pod {
	longAgo := epoch.Add(-24 * time.Hour)
	return decide.Pod{
		Name: "web", Count: n, Phase: corev1.PodRunning, Ready: corev1.ConditionTrue, Started: longAgo, ReadyChanged: longAgo,
		Containers: []decide.Container{{Name: "app", Requests: decide.Requests{CPU: 1000, Memory: decide.NoRequest}}},
	}
}

func pending(n int32) decide.Pod {
	return with(ready(n), func(p *decide.Pod) { p.Phase, p.Ready = corev1.PodPending, "" })
}

func with(pod decide.Pod, change func(*decide.Pod)) decide.Pod {
	change(&pod)
	return pod
}

// none is a pod's value if it has no sample.
const none = -1 << 62

// each has a value in milli-units for each entry of the pods.
func each(values ...int64) decide.Reading {
	reading := decide.Reading{Window: 30 * time.Second}
	for _, value := range values {
		reading.Samples = append(reading.Samples, decide.Sample{Present: value != none, Value: value, Time: epoch})
	}
	return reading
}

func total(value float64) decide.Reading { return decide.Reading{Value: int64(value * 1000)} }

// rig is a workload whose pods are Ready at once, under an Autoscaler.
type rig struct {
	policy   *decide.Policy
	history  *decide.History
	now      time.Time
	replicas int32
}

func newRig(t testing.TB, replicas int32, fields string) *rig {
	t.Helper()
	return &rig{policy: compile(t, fields), history: &decide.History{}, now: epoch, replicas: replicas}
}

// step decides, applies the decision, and lets time pass.
func (r *rig) step(pause time.Duration, readings ...decide.Reading) decide.Decision {
	in := decide.Input{Now: r.now, Replicas: r.replicas, StatusReplicas: r.replicas, Pods: []decide.Pod{ready(r.replicas)}, Readings: readings}
	d := r.policy.Decide(&in, r.history)
	if d.Desired != r.replicas {
		r.policy.Scaled(r.history, r.now, r.replicas, d.Desired)
	}
	r.replicas, r.now = d.Desired, r.now.Add(pause)
	return d
}

// run decides every second for a while, and returns each change of size.
func (r *rig) run(length time.Duration, readings ...decide.Reading) (changes []string) {
	for end := r.now.Add(length); r.now.Before(end); {
		at := r.now.Sub(epoch)
		if d := r.step(time.Second, readings...); d.Desired != d.Current {
			changes = append(changes, fmt.Sprintf("%d at %s", d.Desired, at))
		}
	}
	return changes
}
