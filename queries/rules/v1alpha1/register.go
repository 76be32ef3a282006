// Package v1alpha1 defines the MetricRule, with which a team ships metrics for
// its own namespace.
//
// +kubebuilder:object:generate=true
// +groupName=trimtab.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// whenMissing is a float, so that 0.5 needs no quotes, as in the config file.
//go:generate go tool controller-gen object crd:allowDangerousTypes=true paths=. output:crd:dir=../../../manifests/crds

// Kind is the MetricRule's kind.
const Kind = "MetricRule"

var (
	// GroupVersion is the MetricRule's apiVersion.
	GroupVersion = schema.GroupVersion{Group: "trimtab.dev", Version: "v1alpha1"}
	// Resource is where the API server keeps MetricRules.
	Resource = GroupVersion.WithResource("metricrules")
)

// AddToScheme registers the MetricRule and its list.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &MetricRule{}, &MetricRuleList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
