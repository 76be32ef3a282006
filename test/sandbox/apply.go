package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/restmapper"

	"trimtab.dev/trimtab/test/sandbox/internal/apiserver"
)

// Apply does what kubectl apply --server-side does with YAML documents. After
// a CRD, it waits until that kind is served.
func (s *Sandbox) Apply(ctx context.Context, manifests string) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		var obj unstructured.Unstructured
		if err := decoder.Decode(&obj.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(obj.Object) == 0 {
			continue
		}
		if err := s.apply(ctx, &obj); err != nil {
			return fmt.Errorf("applying %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
}

func (s *Sandbox) apply(ctx context.Context, obj *unstructured.Unstructured) error {
	mapping, err := s.mapping(obj.GroupVersionKind())
	if err != nil {
		return err
	}
	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
	}
	_, err = s.Dynamic.Resource(mapping.Resource).Namespace(namespace).
		Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "sandbox", Force: true})
	if err != nil || obj.GetKind() != "CustomResourceDefinition" {
		return err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return err
	}
	return Await(ctx, func(context.Context) error {
		_, err := s.mapping(schema.GroupVersionKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind})
		return err
	})
}

func (s *Sandbox) mapping(gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	groups, err := restmapper.GetAPIGroupResources(s.Client.Discovery())
	if err != nil {
		return nil, err
	}
	return restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(gvk.GroupKind(), gvk.Version)
}

// Await retries until try succeeds. If two minutes pass or ctx ends first, the
// last error says what was still wrong.
func Await(ctx context.Context, try func(context.Context) error) error {
	return apiserver.Await(ctx, try)
}
