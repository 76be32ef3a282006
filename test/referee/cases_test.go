// Package referee compares Autoscalers with the stock HorizontalPodAutoscaler.
//
// `make referee` runs both on a real control plane, as twins that see the same
// pods and series, and records what the stock controller did. Every `make test`
// replays that record through the pure decision function. The record holds only
// outcomes: the inputs come from fixed seeds, so a change to a generator needs a
// new recording.
package referee

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/scaler/decide"
)

// settings are given to both controllers. The CPU periods are long, so that no
// pod changes class in the course of a run.
var settings = decide.Settings{
	SyncPeriod:              time.Second,
	Tolerance:               0.1,
	DownscaleStabilization:  17500 * time.Millisecond,
	CPUInitializationPeriod: 3 * time.Hour,
	InitialReadinessDelay:   time.Minute,
}

// usageWindow is the span over which CPU usage is said to be measured.
const usageWindow = time.Hour

// scenario is a workload and its autoscaler at their first decision.
type scenario struct {
	name                     string
	spec                     autoscalingv2.HorizontalPodAutoscalerSpec
	replicas, statusReplicas int32
	// selector is that of the scale; pods have the label workload=<name>.
	selector string
	pods     []*corev1.Pod
	// samples maps a metric's name to its series.
	samples map[string][]sample
	// ours is the Autoscaler's outcome, where that differs on purpose.
	ours string
}

// sample is one series. An Object or External metric's has no pod.
type sample struct {
	pod, container string
	value          float64
}

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) between(low, high int32) int32 { return low + d.Int32N(high-low+1) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func scenarios(now time.Time) []*scenario {
	var all []*scenario
	for i := range 600 {
		all = append(all, newScenario(dice{rand.New(rand.NewPCG(1, uint64(i)))}, fmt.Sprintf("case-%03d", i), now))
	}
	return append(all, deliberateDifferences()...)
}

func newScenario(d dice, name string, now time.Time) *scenario {
	s := &scenario{name: name, selector: "workload=" + name, samples: map[string][]sample{}, replicas: d.between(1, 7)}
	s.spec.MinReplicas, s.spec.MaxReplicas = new(pick[int32](d, 1, 1, 1, 1, 1, 1, 1, 2)), pick[int32](d, 6, 12, 100, 100, 100, 100)
	if d.chance(2) {
		s.selector = ""
	}
	if d.chance(5) {
		s.replicas = 0
		if d.chance(75) {
			return s.asleep(d)
		}
	}
	s.statusReplicas = max(0, s.replicas+pick[int32](d, 0, 0, 0, 0, -1, 1, 2))
	for i := range s.statusReplicas {
		s.pods = append(s.pods, newPod(d, name, fmt.Sprintf("%s-%d", name, i), now))
	}
	load := pick(d, 0, 0.1, 0.3, 0.5, 0.8, 0.9, 0.95, 1, 1.1, 1.12, 1.2, 1.5, 2, 3, 7)
	s.addUsage(d, load)
	for range pick(d, 1, 1, 1, 2, 2, 3) {
		if d.chance(65) {
			s.addPerPodMetric(d, load)
		} else {
			s.addSharedMetric(d, load)
		}
	}
	s.spec.Behavior = newBehavior(d)
	return s
}

func (s *scenario) asleep(d dice) *scenario {
	s.spec.MinReplicas = new(int32(0))
	s.addSharedMetric(d, pick(d, 0, 0.01, 1, 3.5, 20))
	s.spec.Behavior = pick(d, nil, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	return s
}

func newPod(d dice, workload, name string, now time.Time) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"workload": workload}}}
	container := func(name, cpu, memory string) corev1.Container {
		requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
		if d.chance(1) {
			delete(requests, pick(d, corev1.ResourceCPU, corev1.ResourceMemory))
		}
		return corev1.Container{Name: name, Image: "never-pulled", Resources: corev1.ResourceRequirements{Requests: requests}}
	}
	pod.Spec.Containers = []corev1.Container{container("app", pick(d, "1", "1", "1", "700m"), "100Mi")}
	if d.chance(25) {
		sidecar := container("proxy", "150m", "20Mi")
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
	}
	if d.chance(15) {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container("migrate", "1500m", "200Mi"))
	}
	if d.chance(12) {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: pick(d,
			corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")},
			corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("300Mi")})}
	}
	if d.chance(15) {
		pod.Spec.RuntimeClassName, pod.Spec.Overhead = new("sandboxed"), corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m")}
	}
	setState(d, pod, now)
	return pod
}

func setState(d dice, pod *corev1.Pod, now time.Time) {
	ago := func(age time.Duration) metav1.Time { return metav1.NewTime(now.Add(-age)) }
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: ago(24 * time.Hour)}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(ago(24 * time.Hour))}
	switch d.IntN(36) {
	case 0, 1, 2:
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
		return
	case 3:
		pod.Status.Phase, ready.Status = pick(d, corev1.PodFailed, corev1.PodSucceeded), corev1.ConditionFalse
	case 4:
		pod.DeletionTimestamp = new(ago(0))
	case 5:
		return // no Ready condition
	case 6:
		pod.Status.StartTime = nil
	case 7: // never Ready, or no longer
		ready.Status, ready.LastTransitionTime = corev1.ConditionFalse, ago(pick(d, 24*time.Hour-30*time.Second, 5*time.Hour))
	case 8:
		ready.Status = corev1.ConditionUnknown
	case 9, 10, 11: // young, and Ready for less or more than the usage window
		pod.Status.StartTime, ready.LastTransitionTime = new(ago(2*time.Hour)), ago(pick(d, 10*time.Minute, 90*time.Minute))
		ready.Status = pick(d, corev1.ConditionTrue, corev1.ConditionTrue, corev1.ConditionFalse)
	}
	pod.Status.Conditions = []corev1.PodCondition{ready}
}

// vary is mostly 1, so that many ratios fall exactly on a tolerance's edge.
func (d dice) vary() float64 { return pick(d, 1, 1, 1, 0.5+d.Float64()) }

func round(x float64, decimals int) float64 {
	return math.Round(x*math.Pow10(decimals)) / math.Pow10(decimals)
}

// addUsage makes a load of 1 half of the main container's usual requests.
func (s *scenario) addUsage(d dice, load float64) {
	for _, pod := range s.pods {
		if d.chance(12) {
			continue
		}
		for i, c := range decide.PodOf(pod).Containers {
			share := []float64{1, 0.15}[i] * load
			s.samples["cpu"] = append(s.samples["cpu"], sample{pod.Name, c.Name, round(0.5*share*d.vary(), 5)})
			s.samples["memory"] = append(s.samples["memory"], sample{pod.Name, c.Name, round((50<<20)*share*d.vary(), 0)})
		}
	}
}

func (s *scenario) addPerPodMetric(d dice, load float64) {
	name := pick(d, corev1.ResourceCPU, corev1.ResourceCPU, corev1.ResourceMemory)
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(pick[int32](d, 50, 50, 50, 33, 150))}
	if d.chance(30) {
		target = averageValue(map[corev1.ResourceName]string{corev1.ResourceCPU: "500m", corev1.ResourceMemory: "50Mi"}[name])
	}
	metric := autoscalingv2.MetricSpec{Type: pick(d, autoscalingv2.ResourceMetricSourceType, autoscalingv2.ResourceMetricSourceType,
		autoscalingv2.ContainerResourceMetricSourceType, autoscalingv2.PodsMetricSourceType)}
	switch metric.Type {
	case autoscalingv2.ResourceMetricSourceType:
		metric.Resource = &autoscalingv2.ResourceMetricSource{Name: name, Target: target}
	case autoscalingv2.ContainerResourceMetricSourceType:
		metric.ContainerResource = &autoscalingv2.ContainerResourceMetricSource{Name: name, Container: "app", Target: target}
	default:
		id := s.identifier("per_pod")
		metric.Pods = &autoscalingv2.PodsMetricSource{Metric: id, Target: averageValue("10")}
		for _, pod := range s.pods {
			if !d.chance(15) {
				s.samples[id.Name] = append(s.samples[id.Name], sample{pod: pod.Name, value: round(10*load*d.vary(), 3)})
			}
		}
	}
	s.spec.Metrics = append(s.spec.Metrics, metric)
}

func (s *scenario) addSharedMetric(d dice, load float64) {
	target, total := autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: new(resource.MustParse("30"))}, 30*load*d.vary()
	if d.chance(50) {
		target, total = averageValue("30"), total*float64(max(s.statusReplicas, 1))
	}
	id, parts := s.identifier(pick(d, "external", "external", "of_service", "of_namespace")), 1
	metric := autoscalingv2.MetricSpec{Type: autoscalingv2.ObjectMetricSourceType, Object: &autoscalingv2.ObjectMetricSource{Metric: id, Target: target}}
	switch family(id.Name) {
	case "of_service":
		metric.Object.DescribedObject = autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: "Service", Name: "front"}
	case "of_namespace":
		metric.Object.DescribedObject = autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: "Namespace", Name: "taken-to-mean-our-own"}
	default:
		metric, parts = externalMetric(id, target), pick(d, 1, 1, 3)
	}
	if !d.chance(12) {
		for range parts {
			s.samples[id.Name] = append(s.samples[id.Name], sample{value: round(total/float64(parts), 3)})
		}
	}
	s.spec.Metrics = append(s.spec.Metrics, metric)
}

// identifier names the scenario's next metric, as <family>_<index>.
func (s *scenario) identifier(family string) autoscalingv2.MetricIdentifier {
	return autoscalingv2.MetricIdentifier{
		Name:     fmt.Sprintf("%s_%d", family, len(s.spec.Metrics)),
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"workload": s.name}},
	}
}

func family(metric string) string { return metric[:len(metric)-len("_0")] }

func averageValue(quantity string) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse(quantity))}
}

func externalMetric(id autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{Metric: id, Target: target}}
}

// newBehavior mostly lifts the windows and limits, which would hide the proposal.
func newBehavior(d dice) *autoscalingv2.HorizontalPodAutoscalerBehavior {
	if d.chance(15) {
		return pick(d, nil, nil, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	}
	rules := func() *autoscalingv2.HPAScalingRules {
		r := &autoscalingv2.HPAScalingRules{
			StabilizationWindowSeconds: new(int32(0)),
			Policies:                   []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 100, PeriodSeconds: 60}},
		}
		if d.chance(35) {
			r = newRules(d, 0, 0, 0, 0, 0, 60)
		}
		if d.chance(25) {
			r.Tolerance = new(resource.MustParse(pick(d, "0", "0.05", "0.2", "0.5")))
		}
		return r
	}
	return &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: rules(), ScaleDown: rules()}
}

func newRules(d dice, windows ...int32) *autoscalingv2.HPAScalingRules {
	rules := &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(pick(d, windows...))}
	if d.chance(50) {
		rules.SelectPolicy = new(pick[autoscalingv2.ScalingPolicySelect](d, "Min", "Min", "Min", "Max", "Max", "Disabled"))
	}
	for range d.between(1, 2) {
		// Each period ends halfway between two steps of a history.
		policy := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: d.between(1, 4), PeriodSeconds: pick[int32](d, 3, 8, 13, 23)}
		if d.chance(50) {
			policy.Type, policy.Value = autoscalingv2.PercentScalingPolicy, pick[int32](d, 10, 25, 50, 80, 100, 200)
		}
		rules.Policies = append(rules.Policies, policy)
	}
	return rules
}

// deliberateDifferences show that the referee can tell the twins apart.
func deliberateDifferences() []*scenario {
	queue := func(name string, replicas int32, value float64, ours string) *scenario {
		s := &scenario{name: name, selector: "workload=" + name, replicas: replicas, statusReplicas: replicas, ours: ours}
		id := s.identifier("external")
		s.samples = map[string][]sample{id.Name: {{value: value}}}
		s.spec = autoscalingv2.HorizontalPodAutoscalerSpec{
			MinReplicas: new(int32(0)), MaxReplicas: 10, Metrics: []autoscalingv2.MetricSpec{externalMetric(id, averageValue("1"))},
			Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: &autoscalingv2.HPAScalingRules{}},
		}
		return s
	}
	const woken = "1 SucceededRescale ValidMetricFound "
	percent := queue("woken-with-only-percent", 0, 3, woken+"ScaleUpLimit ?")
	percent.spec.Behavior.ScaleUp.Policies = []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}}
	window := queue("woken-despite-the-window", 0, 3, woken+"DesiredWithinRange ?")
	window.spec.Behavior.ScaleUp.StabilizationWindowSeconds = new(int32(60))
	garbled := queue("selector-does-not-parse", 2, 3, "2 SucceededGetScale InvalidSelector -")
	garbled.selector = "workload in ("
	return []*scenario{percent, window, garbled, queue("negative-value", 2, -1, "2 SucceededGetScale FailedGetExternalMetric - -")}
}
