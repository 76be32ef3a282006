package files

import (
	"encoding/json"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/internal/yamlfile"
)

// The annotations in which old versions carry what they have no field for.
const (
	metricsAnnotation  = "autoscaling.alpha.kubernetes.io/metrics"
	behaviorAnnotation = "autoscaling.alpha.kubernetes.io/behavior"
)

// hpaV2beta1 is a version that Kubernetes' libraries no longer have. Its
// metrics live on in autoscaling/v1, for the annotation.
type hpaV2beta1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ScaleTargetRef autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
		MinReplicas    *int32                                    `json:"minReplicas"`
		MaxReplicas    int32                                     `json:"maxReplicas"`
		Metrics        []autoscalingv1.MetricSpec                `json:"metrics"`
	} `json:"spec"`
}

func decodeV2beta1(object Object) (autoscalingv2.HorizontalPodAutoscaler, []yamlfile.Fault) {
	old, faults := yamlfile.DecodeObject[hpaV2beta1](object.Node)
	return old.upgrade(object, faults)
}

func decodeV1(object Object) (autoscalingv2.HorizontalPodAutoscaler, []yamlfile.Fault) {
	v1, faults := yamlfile.DecodeObject[autoscalingv1.HorizontalPodAutoscaler](object.Node)
	old := hpaV2beta1{ObjectMeta: v1.ObjectMeta}
	old.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference(v1.Spec.ScaleTargetRef)
	old.Spec.MinReplicas, old.Spec.MaxReplicas = v1.Spec.MinReplicas, v1.Spec.MaxReplicas
	faults = append(faults, annotation(object, metricsAnnotation, &old.Spec.Metrics)...)
	if percent := v1.Spec.TargetCPUUtilizationPercentage; percent != nil {
		old.Spec.Metrics = append(old.Spec.Metrics, autoscalingv1.MetricSpec{
			Type:     autoscalingv1.ResourceMetricSourceType,
			Resource: &autoscalingv1.ResourceMetricSource{Name: corev1.ResourceCPU, TargetAverageUtilization: percent},
		})
	}
	return old.upgrade(object, faults)
}

func (old *hpaV2beta1) upgrade(object Object, faults []yamlfile.Fault) (autoscalingv2.HorizontalPodAutoscaler, []yamlfile.Fault) {
	hpa := autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: old.ObjectMeta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: old.Spec.ScaleTargetRef, MinReplicas: old.Spec.MinReplicas, MaxReplicas: old.Spec.MaxReplicas,
	}}
	for _, metric := range old.Spec.Metrics {
		hpa.Spec.Metrics = append(hpa.Spec.Metrics, upgradeMetric(metric))
	}
	faults = append(faults, annotation(object, behaviorAnnotation, &hpa.Spec.Behavior)...)
	return hpa, faults
}

func annotation[T any](object Object, name string, target *T) []yamlfile.Fault {
	node := yamlfile.Find(object.Node, "metadata", "annotations", name)
	if node == nil {
		return nil
	}
	if err := json.Unmarshal([]byte(node.Value), target); err != nil {
		return []yamlfile.Fault{{ID: "hpa/annotation", Line: node.Line, Cause: fmt.Sprintf("annotation %s: %v", name, err), Fix: "correct its JSON"}}
	}
	return nil
}

func upgradeMetric(old autoscalingv1.MetricSpec) autoscalingv2.MetricSpec {
	metric := autoscalingv2.MetricSpec{Type: autoscalingv2.MetricSourceType(old.Type)}
	if s := old.Resource; s != nil {
		metric.Resource = &autoscalingv2.ResourceMetricSource{Name: s.Name, Target: target(s.TargetAverageUtilization, s.TargetAverageValue, nil)}
	}
	if s := old.ContainerResource; s != nil {
		metric.ContainerResource = &autoscalingv2.ContainerResourceMetricSource{
			Name: s.Name, Container: s.Container, Target: target(s.TargetAverageUtilization, s.TargetAverageValue, nil),
		}
	}
	if s := old.Pods; s != nil {
		metric.Pods = &autoscalingv2.PodsMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: s.MetricName, Selector: s.Selector}, Target: target(nil, &s.TargetAverageValue, nil),
		}
	}
	if s := old.Object; s != nil {
		metric.Object = &autoscalingv2.ObjectMetricSource{
			DescribedObject: autoscalingv2.CrossVersionObjectReference(s.Target),
			Metric:          autoscalingv2.MetricIdentifier{Name: s.MetricName, Selector: s.Selector}, Target: target(nil, s.AverageValue, &s.TargetValue),
		}
	}
	if s := old.External; s != nil {
		metric.External = &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: s.MetricName, Selector: s.MetricSelector}, Target: target(nil, s.TargetAverageValue, s.TargetValue),
		}
	}
	return metric
}

// target keeps the one figure that the controller would follow.
func target(utilization *int32, average, value *resource.Quantity) autoscalingv2.MetricTarget {
	switch {
	case average != nil:
		return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: average}
	case utilization != nil:
		return autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: utilization}
	default:
		return autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: value}
	}
}
