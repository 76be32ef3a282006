package apiserver

import (
	"cmp"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"trimtab.dev/trimtab/test/sandbox/internal/node"
)

// kinds are the built-in kinds that the sandbox stores.
var kinds = []storedKind{
	kind[*corev1.Namespace]{
		short: "ns", clusterScoped: true,
		defaults: func(ns *corev1.Namespace) { ns.Status.Phase = corev1.NamespaceActive },
	},
	kind[*corev1.Node]{short: "no", clusterScoped: true},
	kind[*corev1.Service]{short: "svc", category: "all"},
	kind[*corev1.ConfigMap]{short: "cm"},
	kind[*corev1.Secret]{},
	kind[*corev1.Pod]{
		short: "po", category: "all",
		defaults: func(pod *corev1.Pod) { pod.Status.Phase = cmp.Or(pod.Status.Phase, corev1.PodPending) },
		fields: map[string]func(*corev1.Pod) string{
			"spec.nodeName": func(pod *corev1.Pod) string { return pod.Spec.NodeName },
			"status.phase":  podPhase,
		},
		columns: []column[*corev1.Pod]{{"Ready", podReadiness}, {"Status", podPhase}},
	},
	kind[*corev1.Event]{
		short: "ev",
		fields: map[string]func(*corev1.Event) string{
			"involvedObject.kind":       func(e *corev1.Event) string { return e.InvolvedObject.Kind },
			"involvedObject.namespace":  func(e *corev1.Event) string { return e.InvolvedObject.Namespace },
			"involvedObject.name":       func(e *corev1.Event) string { return e.InvolvedObject.Name },
			"involvedObject.uid":        func(e *corev1.Event) string { return string(e.InvolvedObject.UID) },
			"involvedObject.apiVersion": func(e *corev1.Event) string { return e.InvolvedObject.APIVersion },
			"reason":                    func(e *corev1.Event) string { return e.Reason },
			"type":                      func(e *corev1.Event) string { return e.Type },
		},
		columns: []column[*corev1.Event]{
			{"Type", func(e *corev1.Event) string { return e.Type }},
			{"Reason", func(e *corev1.Event) string { return e.Reason }},
			{"Message", func(e *corev1.Event) string { return e.Message }},
		},
	},
	kind[*appsv1.Deployment]{
		short: "deploy", category: "all",
		defaults: func(d *appsv1.Deployment) {
			d.Spec.Replicas = cmp.Or(d.Spec.Replicas, new(int32(1)))
		},
		validate: validateDeployment,
		columns: []column[*appsv1.Deployment]{{"Ready", func(d *appsv1.Deployment) string {
			return fmt.Sprintf("%d/%d", d.Status.ReadyReplicas, *d.Spec.Replicas)
		}}},
	},
	kind[*autoscalingv2.HorizontalPodAutoscaler]{short: "hpa", category: "all"},
	kind[*coordinationv1.Lease]{},
	kind[*discoveryv1.EndpointSlice]{}, // The aggregator watches them.
	kind[*networkingv1.Ingress]{short: "ing"},
}

func podPhase(pod *corev1.Pod) string { return string(pod.Status.Phase) }

func podReadiness(pod *corev1.Pod) string {
	ready := 0
	for _, container := range pod.Status.ContainerStatuses {
		if container.Ready {
			ready++
		}
	}
	return strconv.Itoa(ready) + "/" + strconv.Itoa(len(pod.Spec.Containers))
}

// validateDeployment checks only what running and scaling one relies on.
func validateDeployment(d *appsv1.Deployment) (errs field.ErrorList) {
	spec := field.NewPath("spec")
	if *d.Spec.Replicas < 0 {
		errs = append(errs, field.Invalid(spec.Child("replicas"), *d.Spec.Replicas, "must not be negative"))
	}
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil || selector.Empty() || !selector.Matches(labels.Set(d.Spec.Template.Labels)) {
		errs = append(errs, field.Invalid(spec.Child("selector"), d.Spec.Selector, "must select the template's labels"))
	}
	if len(d.Spec.Template.Spec.Containers) == 0 {
		errs = append(errs, field.Required(spec.Child("template", "spec", "containers"), ""))
	}
	if _, err := node.ParseLoad(d.Annotations); err != nil {
		path := field.NewPath("metadata", "annotations").Key(node.LoadAnnotation)
		errs = append(errs, field.Invalid(path, d.Annotations[node.LoadAnnotation], err.Error()))
	}
	return errs
}
