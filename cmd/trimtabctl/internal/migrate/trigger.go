package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"trimtab.dev/trimtab/scaler/api/v1alpha1"
)

type trigger struct {
	Type             string                         `json:"type"`
	Name             string                         `json:"name"`
	MetricType       autoscalingv2.MetricTargetType `json:"metricType"`
	UseCachedMetrics bool                           `json:"useCachedMetrics"`
	Metadata         settings                       `json:"metadata"`
	Authentication   *struct {
		Name string `json:"name"`
		Kind string `json:"kind"`
	} `json:"authenticationRef"`
}

// settings are a trigger's metadata. What nothing takes is left to be named.
type settings map[string]json.RawMessage

// take also reads a number or a boolean that lacks its quotes.
func (s settings) take(key string) string {
	raw := s[key]
	delete(s, key)
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return strings.TrimSpace(text)
}

func (k *kedaConversion) trigger(path string, t trigger) {
	var carried bool
	switch t.Type {
	case "prometheus":
		carried = k.prometheus(path, t)
	case "cron":
		carried = k.cron(path, t)
	case "cpu", "memory":
		carried = k.usage(path, t)
	default:
		k.lost(path, fmt.Sprintf("a trigger of type %q is not carried over", t.Type), "export its figure to Prometheus and add a rule, or keep KEDA for this workload")
	}
	if !carried {
		return
	}
	// Only the keys are named: a value may be a credential.
	for _, key := range slices.Sorted(maps.Keys(t.Metadata)) {
		k.todo(path+".metadata."+key, fmt.Sprintf("the trigger's %s is not carried over", key), "if it matters, set its like on the backend; see docs/backends.md")
	}
	if t.Authentication != nil {
		k.todo(path+".authenticationRef", fmt.Sprintf("the credentials in %q are not carried over", t.Authentication.Name), "if it holds any, give them to the backend; see docs/backends.md")
	}
}

// amount reads a setting that must be a number above zero, or at least zero if optional.
func (k *kedaConversion) amount(path string, t trigger, key string, optional bool) (resource.Quantity, bool) {
	text := t.Metadata.take(key)
	if text == "" && optional {
		return resource.Quantity{}, true
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() < 0 || quantity.IsZero() && !optional {
		k.lost(path+".metadata."+key, fmt.Sprintf("the trigger is not carried over: its %s is %q", key, text), "write a number above 0")
		return quantity, false
	}
	return quantity, true
}

func (k *kedaConversion) prometheus(path string, t trigger) bool {
	threshold, ok := k.amount(path, t, "threshold", false)
	activation, alsoOK := k.amount(path, t, "activationThreshold", true)
	if !ok || !alsoOK {
		return false
	}
	var whenMissing *float64
	if ignore, err := strconv.ParseBool(t.Metadata.take("ignoreNullValues")); ignore || err != nil {
		whenMissing = new(0.0)
	}
	label := cmp.Or(t.Name, t.Metadata.take("metricName"), t.Type)
	delete(t.Metadata, "metricName")
	name := k.rule(path+".metadata.query", label, t.Metadata.take("query"), whenMissing)
	if name == "" {
		return false
	}
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: &threshold}
	if t.MetricType == autoscalingv2.ValueMetricType {
		target = autoscalingv2.MetricTarget{Type: t.MetricType, Value: &threshold}
	}
	k.spec.Metrics, k.activations = append(k.spec.Metrics, external(name, target)), append(k.activations, activation)

	server := "the trigger's serverAddress"
	if address, err := url.Parse(t.Metadata.take("serverAddress")); err == nil && address.Host != "" {
		server = address.Host + address.Path
	}
	k.changed(path+".metadata.serverAddress", "the query goes to the server's default backend", "if that is not "+server+", add a backend and name it in the rule")
	return true
}

func (k *kedaConversion) cron(path string, t trigger) bool {
	replicas, ok := k.amount(path, t, "desiredReplicas", false)
	if ok {
		k.spec.Schedules = append(k.spec.Schedules, v1alpha1.Schedule{
			Name: t.Name, Start: t.Metadata.take("start"), End: t.Metadata.take("end"), TimeZone: t.Metadata.take("timezone"),
			Replicas: int32(min(replicas.Value(), int64(k.spec.MaxReplicas))),
		})
	}
	return ok
}

func (k *kedaConversion) usage(path string, t trigger) bool {
	value, ok := k.amount(path, t, "value", false)
	if !ok {
		return false
	}
	var target autoscalingv2.MetricTarget
	switch kind := cmp.Or(t.MetricType, autoscalingv2.MetricTargetType(t.Metadata.take("type"))); kind {
	case autoscalingv2.UtilizationMetricType:
		target = autoscalingv2.MetricTarget{Type: kind, AverageUtilization: new(int32(min(value.Value(), 1e9)))}
	case autoscalingv2.AverageValueMetricType:
		target = autoscalingv2.MetricTarget{Type: kind, AverageValue: &value}
	default:
		k.lost(path, fmt.Sprintf("the trigger is not carried over: its metricType is %q", kind), "write Utilization or AverageValue")
		return false
	}
	name := corev1.ResourceName(t.Type)
	metric := autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: target}}
	if container := t.Metadata.take("containerName"); container != "" {
		metric = autoscalingv2.MetricSpec{
			Type:              autoscalingv2.ContainerResourceMetricSourceType,
			ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: name, Container: container, Target: target},
		}
	}
	k.spec.Metrics = append(k.spec.Metrics, metric)
	return true
}
