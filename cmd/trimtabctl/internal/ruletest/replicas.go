package ruletest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"trimtab.dev/trimtab/scaler"
	"trimtab.dev/trimtab/scaler/decide"
)

// simulation is an autoscaler at work on a workload whose pods are named
// TARGET-0, TARGET-1 and so on.
type simulation struct {
	*test
	policy    *decide.Policy
	history   decide.History
	container decide.Container
	// created holds when each pod was.
	created []time.Time
	next    time.Time
	last    decide.Decision
}

func (t *test) checkReplicas(ctx context.Context) error {
	if len(t.Replicas) == 0 {
		return nil
	}
	s, err := t.simulation()
	if err != nil {
		return err
	}
	order := make([]int, len(t.Replicas))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(t.Replicas[a].At, t.Replicas[b].At) })
	for _, i := range order {
		want, path := t.Replicas[i], fmt.Sprintf("%s.replicas[%d]", t.path, i)
		switch {
		case want.Count == nil:
			return t.invalid(path, errors.New("count is missing"))
		case time.Duration(want.At) > maxSpan:
			return t.invalid(path, fmt.Errorf("a test may last for at most %v", maxSpan))
		}
		for until := t.start.Add(time.Duration(want.At)); !s.next.After(until) && ctx.Err() == nil; {
			s.decide(ctx)
		}
		if d := &s.last; ctx.Err() == nil && d.Desired != *want.Count {
			t.fail(path, s.steps(), "at %s, the replicas are %d, want %d", want.At, d.Desired, *want.Count)
		} else if ctx.Err() == nil && want.Reason != "" && d.Reason() != want.Reason {
			t.fail(path, s.steps(), "at %s, the reason is %s, want %s", want.At, d.Reason(), want.Reason)
		}
	}
	return nil
}

func (t *test) simulation() (*simulation, error) {
	spec, settings := t.autoscaler.Spec.DeepCopy(), decide.DefaultSettings()
	if spec.Default(); t.autoscaler.HPA != nil {
		spec.Interval.Duration = settings.SyncPeriod
	}
	policy, err := decide.Compile(spec, settings)
	size := *cmp.Or(t.Workload.Replicas, spec.MinReplicas)
	switch {
	case err != nil:
		return nil, t.invalid(t.path+".autoscaler", fmt.Errorf("%s: %w", t.autoscaler.Source, err))
	case spec.Interval.Duration < time.Second || spec.MaxReplicas < max(*spec.MinReplicas, 1):
		return nil, t.invalid(t.path+".autoscaler", fmt.Errorf("%s is not valid; trimtabctl check says why", t.autoscaler.Source))
	case size < 0 || max(size, spec.MaxReplicas) > maxReplicas:
		return nil, t.invalid(t.path+".workload", fmt.Errorf("a test's workload has from 0 to %d replicas, maxReplicas included", maxReplicas))
	}
	s := &simulation{test: t, policy: policy, next: t.start, container: decide.Container{Name: cmp.Or(t.Workload.Container, "app")}}
	cpu, cpuErr := request(t.Workload.Requests.CPU)
	memory, memoryErr := request(t.Workload.Requests.Memory)
	if err := cmp.Or(cpuErr, memoryErr); err != nil {
		return nil, t.invalid(t.path+".workload.requests", err)
	}
	s.container.Requests = decide.Requests{CPU: cpu, Memory: memory}
	// The first pods are long past their start.
	s.created = slices.Repeat([]time.Time{t.start.Add(-maxSpan)}, int(size))
	return s, nil
}

// request is in milli-units.
func request(text string) (int64, error) {
	if text == "" {
		return decide.NoRequest, nil
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() < 0 {
		return 0, fmt.Errorf("%q is not a request such as 100m or 256Mi", text)
	}
	return quantity.MilliValue(), nil
}

// decide makes the next decision, and acts on it whatever the mode.
func (s *simulation) decide(ctx context.Context) {
	now, size := s.next, int32(len(s.created))
	s.store.now, s.next = now, now.Add(s.policy.Spec().Interval.Duration)
	input, _ := scaler.Gather(ctx, s.engine, s.mapper, s.policy, scaler.Workload{
		Namespace: s.Namespace, Replicas: size, StatusReplicas: size, Selector: labels.Everything(), Pods: s.pods(now),
	})
	input.Now = now
	if s.last = s.policy.Decide(input, &s.history); s.last.Desired == size {
		return
	}
	s.policy.Scaled(&s.history, now, size, s.last.Desired)
	for len(s.created) < int(s.last.Desired) {
		s.created = append(s.created, now)
	}
	s.created = s.created[:s.last.Desired]
}

func (s *simulation) pods(now time.Time) []decide.Pod {
	pods := make([]decide.Pod, len(s.created))
	for i, created := range s.created {
		pods[i] = decide.Pod{
			Name: fmt.Sprintf("%s-%d", s.policy.Spec().ScaleTargetRef.Name, i), Count: 1, Containers: []decide.Container{s.container},
			Started: created, Phase: corev1.PodPending, Ready: corev1.ConditionFalse, ReadyChanged: created,
		}
		if ready := created.Add(time.Duration(s.Workload.Startup)); !now.Before(ready) {
			pods[i].Phase, pods[i].Ready, pods[i].ReadyChanged = corev1.PodRunning, corev1.ConditionTrue, ready
		}
	}
	return pods
}

func (s *simulation) steps() (lines []string) {
	for _, step := range s.last.Steps() {
		size := cmp.Or(step.Failure, "-")
		if step.Replicas != nil {
			size = fmt.Sprint(*step.Replicas)
		}
		lines = append(lines, fmt.Sprintf("%s: %s (%s)", cmp.Or(step.Metric, string(step.Stage)), size, step.Detail))
	}
	return lines
}
