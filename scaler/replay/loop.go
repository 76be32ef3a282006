package replay

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/scaler/decide"
)

var errGap = failure.New(failure.NoData, "the recording has no value here")

// The algorithm sees the fleet as three groups of equal pods.
const (
	settled = iota
	warming
	starting
	groups
)

// loop is the pilot that shows the fleet to the controller's own function.
type loop struct {
	policy   *decide.Policy
	workload *Workload
	timeline *Timeline
	history  decide.History
	input    decide.Input // reused for every decision
}

func newLoop(policy *decide.Policy, w *Workload, timeline *Timeline) *loop {
	l := &loop{policy: policy, workload: w, timeline: timeline}
	containers := containersFor(policy.Metrics(), w.Loads)
	longAgo := w.Start.AddDate(-1, 0, 0)
	l.input.Pods = make([]decide.Pod, groups)
	for i := range l.input.Pods {
		l.input.Pods[i] = decide.Pod{Phase: corev1.PodRunning, Ready: corev1.ConditionTrue, Started: longAgo, ReadyChanged: longAgo, Containers: containers}
	}
	l.input.Pods[starting].Ready = corev1.ConditionFalse
	for range w.Loads {
		l.input.Readings = append(l.input.Readings, decide.Reading{Samples: make([]decide.Sample, groups)})
	}
	return l
}

// containersFor gives a pod the requests that utilization targets divide by: a
// container for each that a metric names, and one more for the rest of the pod.
func containersFor(metrics []decide.Metric, loads []Load) []decide.Container {
	requests := map[string]decide.Requests{"": {}}
	for i, metric := range metrics {
		r := requests[metric.Container]
		if corev1.ResourceName(metric.Name) == corev1.ResourceMemory {
			r.Memory = max(r.Memory, milli(loads[i].Request))
		} else {
			r.CPU = max(r.CPU, milli(loads[i].Request))
		}
		requests[metric.Container] = r
	}
	containers := []decide.Container{{Requests: requests[""]}}
	delete(requests, "")
	for name, r := range requests {
		containers = append(containers, decide.Container{Name: name, Requests: r})
		rest := &containers[0]
		rest.CPU, rest.Memory = max(rest.CPU-r.CPU, 0), max(rest.Memory-r.Memory, 0)
	}
	return containers
}

// initial is the size that the first values ask for.
func (l *loop) initial() int32 {
	within := boundsOf(l.policy)
	size := within.least
	for i := range l.workload.Loads {
		load := &l.workload.Loads[i]
		if first := firstKnown(load.Values); !math.IsNaN(first) {
			size = max(size, podsFor(first, load.TargetPerPod(&l.policy.Metrics()[i]), within))
		}
	}
	return size
}

func (l *loop) steer(now time.Duration, row int, pods *fleet) (int32, time.Duration) {
	in := &l.input
	in.Now, in.Replicas, in.StatusReplicas = l.workload.Start.Add(now), pods.replicas, pods.replicas
	young := pods.warming()
	in.Pods[settled].Count = pods.ready - young
	in.Pods[warming].Count, in.Pods[warming].ReadyChanged = young, in.Now
	in.Pods[starting].Count = pods.replicas - pods.ready
	for i := range in.Readings {
		read(&in.Readings[i], l.workload.Loads[i].Values[row], pods.ready)
	}

	decision := l.policy.Decide(in, &l.history)
	if decision.Desired != decision.Current {
		l.policy.Scaled(&l.history, in.Now, decision.Current, decision.Desired)
	}
	l.timeline.addDecision(now, &decision)
	return decision.Desired, now + l.policy.Spec().Interval.Duration
}

// read spreads the demand evenly over the ready pods. One that is starting has
// no value yet.
func read(reading *decide.Reading, demand float64, ready int32) {
	if math.IsNaN(demand) {
		reading.Err = errGap
		return
	}
	each := decide.Sample{Present: true, Value: milli(demand / float64(max(ready, 1)))}
	reading.Err, reading.Value = nil, milli(demand)
	reading.Samples[settled], reading.Samples[warming] = each, each
}

// milli rounds to the nearest thousandth, as the metrics APIs do. Like the
// controller, it lets no positive value become 0.
func milli(value float64) int64 {
	if value > 0 {
		return max(int64(value*1000+0.5), 1)
	}
	return 0
}
