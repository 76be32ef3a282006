package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
)

// The one Service that APIServices can point at.
const serviceNamespace, serviceName = "trimtab", "trimtab"

// backend resolves that Service to a loopback address, and no other at all.
type backend struct{ address atomic.Pointer[string] }

func (b *backend) ResolveEndpoint(namespace, name string, _ int32) (*url.URL, error) {
	address := b.address.Load()
	if namespace != serviceNamespace || name != serviceName || address == nil {
		return nil, fmt.Errorf("nothing in the sandbox serves service %s/%s", namespace, name)
	}
	return &url.URL{Scheme: "https", Host: *address}, nil
}

// Aggregate routes group versions, the preferred ones first, to the server at
// address, which must present the Certificate. It returns once they answer.
func (s *Server) Aggregate(ctx context.Context, address string, groupVersions ...schema.GroupVersion) error {
	s.backend.address.Store(&address)
	for i, gv := range groupVersions {
		service := newAPIService(gv)
		service.Spec.VersionPriority -= int32(i)
		service.Spec.Service = &registrationv1.ServiceReference{Namespace: serviceNamespace, Name: serviceName}
		service.Spec.CABundle = s.Certificate.pem
		// One left by an earlier server would be checked only every 30 s.
		if err := s.apiServices.Delete(ctx, service.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err := s.register(ctx, service); err != nil {
			return err
		}
	}
	for _, gv := range groupVersions {
		if err := Await(ctx, func(ctx context.Context) error { return s.answers(ctx, gv) }); err != nil {
			return fmt.Errorf("waiting for %s: %w", gv, err)
		}
	}
	return nil
}

func (s *Server) answers(ctx context.Context, gv schema.GroupVersion) error {
	service, err := s.apiServices.Get(ctx, newAPIService(gv).Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !helper.IsAPIServiceConditionTrue(service, registrationv1.Available) {
		return fmt.Errorf("not available: %v", service.Status.Conditions)
	}
	return s.Client.Discovery().RESTClient().Get().AbsPath("/apis", gv.Group, gv.Version).Do(ctx).Error()
}

// newAPIService has the aggregator list gv and pass it to the next layer.
func newAPIService(gv schema.GroupVersion) *registrationv1.APIService {
	priority := int32(1000)
	if !strings.Contains(gv.Group, ".") {
		priority = 18000 // As in Kubernetes, the oldest groups win ambiguous names.
	}
	return &registrationv1.APIService{
		ObjectMeta: metav1.ObjectMeta{Name: gv.Version + "." + gv.Group},
		Spec: registrationv1.APIServiceSpec{
			Group: gv.Group, Version: gv.Version, GroupPriorityMinimum: priority, VersionPriority: 100,
		},
	}
}

func (s *Server) register(ctx context.Context, service *registrationv1.APIService) error {
	_, err := s.apiServices.Create(ctx, service, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// registerCustomGroups gives the group of each new CRD its APIService.
func (s *Server) registerCustomGroups(layer *apiextensions.CustomResourceDefinitions) error {
	definitions := layer.Informers.Apiextensions().V1().CustomResourceDefinitions().Informer()
	_, err := definitions.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) {
		spec := obj.(*apiextensionsv1.CustomResourceDefinition).Spec
		for _, version := range spec.Versions {
			gv := schema.GroupVersion{Group: spec.Group, Version: version.Name}
			utilruntime.HandleError(s.register(context.Background(), newAPIService(gv)))
		}
	}})
	return err
}

// bootstrap creates what a new cluster holds, and what an aggregated server
// needs in order to trust the aggregator.
func (s *Server) bootstrap(ctx context.Context) error {
	var errs []error
	for _, gv := range append(servedGroupVersions(), apiextensionsv1.SchemeGroupVersion) {
		errs = append(errs, s.register(ctx, newAPIService(gv)))
	}
	core := s.Client.CoreV1()
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, serviceNamespace} {
		_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		errs = append(errs, err)
	}
	_, err := core.Services(serviceNamespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: serviceName},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}, metav1.CreateOptions{})
	errs = append(errs, err)

	_, err = core.ConfigMaps(metav1.NamespaceSystem).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "extension-apiserver-authentication"},
		Data: map[string]string{
			"client-ca-file":                     string(s.Certificate.pem),
			"requestheader-client-ca-file":       string(s.Certificate.pem),
			"requestheader-allowed-names":        `[]`,
			"requestheader-username-headers":     `["X-Remote-User"]`,
			"requestheader-group-headers":        `["X-Remote-Group"]`,
			"requestheader-extra-headers-prefix": `["X-Remote-Extra-"]`,
		},
	}, metav1.CreateOptions{})
	return errors.Join(append(errs, err)...)
}
