package teams

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"trimtab.dev/trimtab/internal/lease"
	"trimtab.dev/trimtab/queries/rules/v1alpha1"
)

// requestTimeout bounds every request but the watch.
const requestTimeout = 20 * time.Second

type client struct {
	rules   rest.Interface
	leases  coordination.LeasesGetter
	reviews authorization.SelfSubjectAccessReviewInterface
}

func newClient(cluster *rest.Config) (*client, error) {
	kube, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	own := rest.CopyConfig(cluster)
	own.APIPath = "/apis"
	own.ContentConfig = rest.ContentConfig{GroupVersion: &v1alpha1.GroupVersion, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()}
	rules, err := rest.RESTClientFor(own)
	return &client{rules: rules, leases: kube.CoordinationV1(), reviews: kube.AuthorizationV1().SelfSubjectAccessReviews()}, err
}

// lacking says what keeps team rules off. It asks only what anyone may, so that
// an install without the rights fills no audit log with refusals.
func (c *client) lacking(ctx context.Context, election lease.Config) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if installed, err := c.installed(ctx); err != nil {
		return "", err
	} else if !installed {
		return "the MetricRule CRD is not installed", nil
	}
	group, resource := v1alpha1.Resource.Group, v1alpha1.Resource.Resource
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "list", Group: group, Resource: resource},
		{Verb: "watch", Group: group, Resource: resource},
		{Verb: "update", Group: group, Resource: resource, Subresource: "status"},
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: election.Namespace, Name: election.Name},
	} {
		review, err := c.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right},
		}, metav1.CreateOptions{})
		if err != nil {
			return "", err
		}
		if !review.Status.Allowed {
			return fmt.Sprintf("a right is missing: %s %s in %s", right.Verb,
				path.Join(right.Resource+"."+right.Group, right.Subresource, right.Name), cmp.Or(right.Namespace, "all namespaces")), nil
		}
	}
	return "", nil
}

func (c *client) installed(ctx context.Context) (bool, error) {
	var group metav1.APIResourceList
	err := c.rules.Get().Do(ctx).Into(&group)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	for _, resource := range group.APIResources {
		if resource.Name == v1alpha1.Resource.Resource {
			return true, nil
		}
	}
	return false, err
}

// watch keeps the roster current until ctx ends. Through an outage of the API
// server, the last known rules go on being served.
func (c *client) watch(ctx context.Context, roster *roster, doubt chan<- struct{}) (filled, stopped <-chan struct{}, _ error) {
	source := cache.NewListWatchFromClient(c.rules, v1alpha1.Resource.Resource, metav1.NamespaceAll, fields.Everything())
	informer := cache.NewSharedInformer(source, &v1alpha1.MetricRule{}, 0)
	err := informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		klog.FromContext(ctx).V(2).Info("Cannot watch MetricRules", "err", err)
		select {
		case doubt <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, nil, err
	}
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { roster.set(object.(*v1alpha1.MetricRule)) },
		UpdateFunc: func(_, object any) { roster.set(object.(*v1alpha1.MetricRule)) },
		DeleteFunc: func(object any) {
			if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
				roster.remove(name)
			}
		},
	})
	if err != nil {
		return nil, nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		informer.RunWithContext(ctx)
	}()
	return handler.HasSyncedChecker().Done(), done, nil
}

// writeStatus fails with a conflict if the object has changed since it was read.
func (c *client) writeStatus(ctx context.Context, object *v1alpha1.MetricRule) error {
	return c.rules.Put().Namespace(object.Namespace).Resource(v1alpha1.Resource.Resource).Name(object.Name).SubResource("status").
		Timeout(requestTimeout).Body(object).Do(ctx).Error()
}
