package apiserver

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
)

// scaleStore serves deployments/scale.
type scaleStore struct{ deployments *registry.Store }

func (scaleStore) New() runtime.Object { return &autoscalingv1.Scale{} }
func (scaleStore) Destroy()            {}

func (s scaleStore) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return kindOf(s.New())
}

func (s scaleStore) Get(ctx context.Context, name string, opts *metav1.GetOptions) (runtime.Object, error) {
	obj, err := s.deployments.Get(ctx, name, opts)
	if err != nil {
		return nil, err
	}
	return scaleOf(obj.(*appsv1.Deployment)), nil
}

func (s scaleStore) Update(
	ctx context.Context, name string, change rest.UpdatedObjectInfo,
	_ rest.ValidateObjectFunc, _ rest.ValidateObjectUpdateFunc, _ bool, opts *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	resize := func(ctx context.Context, _, old runtime.Object) (runtime.Object, error) {
		deployment := old.(*appsv1.Deployment).DeepCopy()
		if deployment.ResourceVersion == "" {
			return nil, apierrors.NewNotFound(s.deployments.DefaultQualifiedResource, name)
		}
		changed, err := change.UpdatedObject(ctx, scaleOf(deployment))
		if err != nil {
			return nil, err
		}
		scale := changed.(*autoscalingv1.Scale)
		// The store refuses the write if the client's version is out of date.
		deployment.ResourceVersion, deployment.Spec.Replicas = scale.ResourceVersion, &scale.Spec.Replicas
		return deployment, nil
	}
	obj, _, err := s.deployments.Update(ctx, name, rest.DefaultUpdatedObjectInfo(nil, resize), nil, nil, false, opts)
	if err != nil {
		return nil, false, err
	}
	return scaleOf(obj.(*appsv1.Deployment)), false, nil
}

func scaleOf(d *appsv1.Deployment) *autoscalingv1.Scale {
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name: d.Name, Namespace: d.Namespace, UID: d.UID,
			ResourceVersion: d.ResourceVersion, CreationTimestamp: d.CreationTimestamp,
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: *d.Spec.Replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: d.Status.Replicas, Selector: metav1.FormatLabelSelector(d.Spec.Selector)},
	}
}
