package scaler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/scaler/decide"
)

type conditionType = autoscalingv2.HorizontalPodAutoscalerConditionType

const (
	ableToScale    = autoscalingv2.AbleToScale
	scalingActive  = autoscalingv2.ScalingActive
	scalingLimited = autoscalingv2.ScalingLimited
)

// The reasons that more than one place refers to.
const (
	reasonPaused            = "Paused"
	reasonInvalidSpec       = "InvalidSpec"
	reasonAnotherWriter     = "AnotherWriter"
	reasonFailedGetScale    = "FailedGetScale"
	reasonFailedUpdateScale = "FailedUpdateScale"
	reasonFailedGetPods     = "FailedGetPods"
	reasonInvalidSelector   = "InvalidSelector"
	reasonAmbiguousSelector = "AmbiguousSelector"
	reasonMissingRequest    = "MissingRequest"
)

// bulletin is a status in the making, with the warnings that go with it. As in
// the stock controller, a condition that a round does not reach stays as it was.
type bulletin struct {
	now      time.Time
	status   *v1alpha1.AutoscalerStatus
	warnings []warning
}

func (w *worker) describe(r *round, found problems) *bulletin {
	b := &bulletin{now: r.now, status: new(*w.status)}
	s := b.status
	s.Conditions, s.CurrentMetrics = slices.Clone(s.Conditions), nil
	s.ObservedGeneration, s.Target = new(w.object.Generation), targetName(w.object)
	w.describeProblems(b, r, found)
	d := &r.decision
	if r.sized {
		s.CurrentReplicas = d.Current
	}
	if r.sized && r.writeErr == nil {
		s.DesiredReplicas = d.Desired
	}
	if r.stopped != nil {
		b.describeStop(r.stopped)
		return b
	}
	s.Decision = d.Explain()
	for i := range d.Metrics {
		s.CurrentMetrics = append(s.CurrentMetrics, metricStatus(&w.policy.Spec().Metrics[i], &d.Metrics[i]))
	}
	b.describeAbility(r)
	b.describeActivity(d, w.selector == "")
	b.describeHealth(d)
	return b
}

func (b *bulletin) describeStop(stopped *stop) {
	b.status.Decision = &v1alpha1.Decision{Time: metav1.NewTime(b.now), Reason: stopped.reason, Message: stopped.message}
	kind := scalingActive
	if stopped.reason == reasonFailedGetScale {
		kind = ableToScale
	}
	b.set(kind, false, stopped.reason, stopped.message)
	if stopped.reason != reasonPaused {
		b.warn(stopped.reason, "", stopped.message)
	}
}

func (b *bulletin) describeAbility(r *round) {
	d, explained := &r.decision, b.status.Decision
	switch {
	case r.rival != "":
		explained.Reason = reasonAnotherWriter
		explained.Message = fmt.Sprintf("%s also scales %s, so this Autoscaler only recommends", r.rival, b.status.Target)
		b.set(ableToScale, false, explained.Reason, explained.Message)
		b.warn(explained.Reason, r.rival, explained.Message)
	case r.writeErr != nil:
		explained.Reason = reasonFailedUpdateScale
		explained.Message = fmt.Sprintf("cannot scale %s to %d: %v", b.status.Target, d.Desired, r.writeErr)
		b.set(ableToScale, false, explained.Reason, explained.Message)
		b.warn("FailedRescale", "", explained.Message)
	case r.scaled:
		b.status.LastScaleTime = new(metav1.NewTime(b.now))
		b.set(ableToScale, true, "SucceededRescale", fmt.Sprintf("scaled from %d to %d", d.Current, d.Desired))
		if d.Desired == 0 {
			b.set(autoscalingv2.ScaledToZero, true, "ScaledToZero", "this Autoscaler took the workload to zero")
		} else {
			b.set(autoscalingv2.ScaledToZero, false, "NotScaledToZero", "the last change left the workload running")
		}
	case d.Outcome != decide.Decided:
		b.set(ableToScale, true, "SucceededGetScale", "the target's scale was read")
	default:
		b.set(ableToScale, true, cmp.Or(d.WindowReason(), "ReadyForNewScale"), b.detail(v1alpha1.StageWindow))
	}
}

func (b *bulletin) describeActivity(d *decide.Decision, noSelector bool) {
	message := d.Message()
	switch failed := d.Failed(); {
	case d.Outcome == decide.OutOfBounds:
	case d.Outcome == decide.Disabled:
		b.set(scalingActive, false, decide.ReasonScalingDisabled, message)
	case d.Obstacle != nil:
		b.set(scalingActive, false, d.Obstacle.Reason, message)
		if noSelector {
			b.warn("SelectorRequired", "", d.Obstacle.Message)
		} else {
			b.warn(d.Obstacle.Reason, "", d.Obstacle.Message)
		}
	case failed != nil && (d.Outcome == decide.Held || d.Winner() == nil):
		// The fallback does not make the metrics valid.
		b.set(scalingActive, false, failed.Metric.FailureReason(), message)
	default:
		b.set(scalingActive, true, "ValidMetricFound", b.detail(v1alpha1.StageMaximum))
	}
	switch {
	case d.Outcome == decide.Held:
		b.warn("FailedComputeMetricsReplicas", "", message)
	case d.Outcome != decide.Decided:
	case d.Limited != "":
		b.set(scalingLimited, true, d.Limited, message)
	default:
		b.set(scalingLimited, false, "DesiredWithinRange", "no rate limit or bound holds the size back")
	}
}

func (b *bulletin) describeHealth(d *decide.Decision) {
	var reason string
	var causes []string
	for i := range d.Metrics {
		m := &d.Metrics[i]
		if m.Err == nil {
			continue
		}
		kind, cause := string(m.Err.Kind), fmt.Sprintf("%s: %v", m.Metric, m.Err)
		if errors.Is(m.Err, decide.ErrNoRequest) {
			kind, cause = reasonMissingRequest, fmt.Sprintf("%s: %s; set the request, or use an AverageValue target", m.Metric, m.Err.Message())
		}
		reason, causes = cmp.Or(reason, kind), append(causes, cause)
		b.warn(m.Metric.FailureReason(), m.Metric.String()+kind, cause)
	}
	if reason != "" {
		b.set(v1alpha1.MetricsHealthy, false, reason, strings.Join(causes, "; "))
	} else if d.Outcome == decide.Decided {
		b.set(v1alpha1.MetricsHealthy, true, "AllMetricsRead", "no metric failed")
	}
}

func (b *bulletin) detail(stage v1alpha1.Stage) string {
	steps := b.status.Decision.Steps
	return steps[slices.IndexFunc(steps, func(s v1alpha1.Step) bool { return s.Stage == stage })].Detail
}

func (b *bulletin) set(kind conditionType, holds bool, reason, message string) {
	condition := b.status.Condition(kind)
	if condition == nil {
		b.status.Conditions = append(b.status.Conditions, autoscalingv2.HorizontalPodAutoscalerCondition{Type: kind})
		condition = b.status.Condition(kind)
	}
	status := corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	if condition.Status != status {
		condition.Status, condition.LastTransitionTime = status, metav1.NewTime(b.now)
	}
	condition.Reason, condition.Message, condition.ObservedGeneration = reason, message, b.status.ObservedGeneration
}

func (b *bulletin) remove(kind conditionType) {
	b.status.Conditions = slices.DeleteFunc(b.status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Type == kind })
}

func (b *bulletin) warn(reason, subject, message string) {
	b.warnings = append(b.warnings, warning{warningKey{reason, subject}, message})
}

// metricStatus is blank for a metric with no value.
func metricStatus(spec *autoscalingv2.MetricSpec, p *decide.Proposal) autoscalingv2.MetricStatus {
	if !p.Measured {
		return autoscalingv2.MetricStatus{}
	}
	var current autoscalingv2.MetricValueStatus
	switch {
	case p.Metric.Kind == autoscalingv2.UtilizationMetricType:
		current.AverageUtilization = new(int32(p.Level))
		current.AverageValue = resource.NewMilliQuantity(p.Total/int64(p.Pods), resource.DecimalSI)
	case p.Metric.Kind == autoscalingv2.AverageValueMetricType && p.Pods > 0:
		current.AverageValue = resource.NewMilliQuantity(p.Level, resource.DecimalSI)
	default: // With no replicas there is no average.
		current.Value = resource.NewMilliQuantity(p.Total, resource.DecimalSI)
	}
	status := autoscalingv2.MetricStatus{Type: spec.Type}
	switch spec.Type {
	case autoscalingv2.ResourceMetricSourceType:
		status.Resource = &autoscalingv2.ResourceMetricStatus{Name: spec.Resource.Name, Current: current}
	case autoscalingv2.ContainerResourceMetricSourceType:
		status.ContainerResource = &autoscalingv2.ContainerResourceMetricStatus{Name: spec.ContainerResource.Name, Container: spec.ContainerResource.Container, Current: current}
	case autoscalingv2.PodsMetricSourceType:
		status.Pods = &autoscalingv2.PodsMetricStatus{Metric: spec.Pods.Metric, Current: current}
	case autoscalingv2.ObjectMetricSourceType:
		status.Object = &autoscalingv2.ObjectMetricStatus{Metric: spec.Object.Metric, DescribedObject: spec.Object.DescribedObject, Current: current}
	case autoscalingv2.ExternalMetricSourceType:
		status.External = &autoscalingv2.ExternalMetricStatus{Metric: spec.External.Metric, Current: current}
	}
	return status
}
