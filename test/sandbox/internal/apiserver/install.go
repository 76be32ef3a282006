package apiserver

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	registry "k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	generic "k8s.io/apiserver/pkg/server"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

var (
	scheme = runtime.NewScheme()
	codecs = serializer.NewCodecFactory(scheme)
)

func init() {
	for _, k := range kinds {
		k.addToScheme()
	}
	for _, r := range reviews(nil) {
		addType(r.New())
	}
	addType(&autoscalingv1.Scale{})
	for _, gv := range servedGroupVersions() {
		metav1.AddToGroupVersion(scheme, gv)
		utilruntime.Must(scheme.SetVersionPriority(gv))
	}
}

// addType registers obj as its own internal version too, so that Kubernetes'
// handlers, which work on internal types, have nothing to convert.
func addType(obj runtime.Object) {
	gv := kindOf(obj).GroupVersion()
	scheme.AddKnownTypes(gv, obj)
	scheme.AddKnownTypes(schema.GroupVersion{Group: gv.Group, Version: runtime.APIVersionInternal}, obj)
}

func reviews(t *tokens) []rest.Storage {
	return []rest.Storage{
		review[*authenticationv1.TokenReview](t.reviewToken),
		review[*authorizationv1.SubjectAccessReview](reviewAccess),
		review[*authorizationv1.SelfSubjectAccessReview](reviewOwnAccess),
	}
}

func servedGroupVersions() []schema.GroupVersion {
	all := []schema.GroupVersion{authenticationv1.SchemeGroupVersion, authorizationv1.SchemeGroupVersion}
	for _, k := range kinds {
		if gv := kindOf(k.New()).GroupVersion(); !slices.Contains(all, gv) {
			all = append(all, gv)
		}
	}
	return all
}

// install serves the built-in kinds.
func install(server *generic.GenericAPIServer, storage registry.RESTOptionsGetter, t *tokens) error {
	paths := map[schema.GroupVersion]map[string]rest.Storage{}
	for _, gv := range servedGroupVersions() {
		paths[gv] = map[string]rest.Storage{}
	}
	for _, r := range reviews(t) {
		resource := resourceOf(r.New())
		paths[resource.GroupVersion()][resource.Resource] = r
	}
	for _, k := range kinds {
		resource := resourceOf(k.New())
		if err := k.addStores(paths[resource.GroupVersion()], storage); err != nil {
			return fmt.Errorf("storing %s: %w", resource.Resource, err)
		}
	}
	var groups []*generic.APIGroupInfo
	for gv, stores := range paths {
		group := generic.NewDefaultAPIGroupInfo(gv.Group, scheme, metav1.ParameterCodec, codecs)
		group.PrioritizedVersions = []schema.GroupVersion{gv}
		group.VersionedResourcesStorageMap[gv.Version] = stores
		if gv.Group != "" {
			groups = append(groups, &group)
		} else if err := server.InstallLegacyAPIGroup(generic.DefaultLegacyAPIPrefix, &group); err != nil {
			return err
		}
	}
	return server.InstallAPIGroups(groups...)
}

// newObject returns an empty object of a pointer type.
func newObject[T runtime.Object]() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

func kindOf(obj runtime.Object) schema.GroupVersionKind {
	gvks, _, err := clientscheme.Scheme.ObjectKinds(obj)
	utilruntime.Must(err)
	return gvks[0]
}

func resourceOf(obj runtime.Object) schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(kindOf(obj))
	return plural
}

func singular(obj runtime.Object) string { return strings.ToLower(kindOf(obj).Kind) }
