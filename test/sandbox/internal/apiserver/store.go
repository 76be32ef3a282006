package apiserver

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

type object interface {
	runtime.Object
	metav1.Object
}

// kind says how objects of type T differ from those of any other built-in kind.
type kind[T object] struct {
	short         string
	category      string
	clusterScoped bool
	defaults      func(T)
	validate      func(T) field.ErrorList
	// fields are those that selectors may name, besides name and namespace.
	fields map[string]func(T) string
	// columns stand between name and age in kubectl's tables.
	columns []column[T]
}

type column[T object] struct {
	name string
	cell func(T) string
}

// storedKind is a kind of any type.
type storedKind interface {
	New() runtime.Object
	addToScheme()
	addStores(paths map[string]rest.Storage, storage generic.RESTOptionsGetter) error
}

func (kind[T]) New() runtime.Object { return newObject[T]() }

func (k kind[T]) newList() runtime.Object {
	gvk := kindOf(k.New())
	list, err := clientscheme.Scheme.New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	utilruntime.Must(err)
	return list
}

func (k kind[T]) addToScheme() {
	addType(k.New())
	addType(k.newList())
	if k.defaults != nil {
		scheme.AddTypeDefaultingFunc(k.New(), func(obj any) { k.defaults(obj.(T)) })
	}
	utilruntime.Must(scheme.AddFieldLabelConversionFunc(kindOf(k.New()), func(name, value string) (string, string, error) {
		if k.fields[name] != nil {
			return name, value, nil
		}
		return runtime.DefaultMetaV1FieldSelectorConversion(name, value)
	}))
}

func (k kind[T]) addStores(paths map[string]rest.Storage, storage generic.RESTOptionsGetter) error {
	resource := resourceOf(k.New()).GroupResource()
	rules := newStrategy(k)
	store := &registry.Store{
		NewFunc:                   k.New,
		NewListFunc:               k.newList,
		DefaultQualifiedResource:  resource,
		SingularQualifiedResource: schema.GroupResource{Group: resource.Group, Resource: singular(k.New())},
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		TableConvertor:            k,
	}
	if err := store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: storage, AttrFunc: k.selectable}); err != nil {
		return err
	}
	paths[resource.Resource] = namedStore{store, k.short, k.category}
	if part(k.New(), "Status").IsValid() {
		status := *store
		status.UpdateStrategy = statusStrategy[T]{rules}
		paths[resource.Resource+"/status"] = statusStore{&status}
	}
	if reflect.TypeFor[T]() == reflect.TypeFor[*appsv1.Deployment]() {
		paths[resource.Resource+"/scale"] = scaleStore{store}
	}
	return nil
}

func (k kind[T]) selectable(obj runtime.Object) (labels.Set, fields.Set, error) {
	typed, ok := obj.(T)
	if !ok {
		return nil, nil, fmt.Errorf("got %T in place of %T", obj, typed)
	}
	set := fields.Set{"metadata.name": typed.GetName(), "metadata.namespace": typed.GetNamespace()}
	for name, value := range k.fields {
		set[name] = value(typed)
	}
	return typed.GetLabels(), set, nil
}

func (k kind[T]) ConvertToTable(_ context.Context, obj, _ runtime.Object) (*metav1.Table, error) {
	t := &metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}}
	for _, c := range k.columns {
		t.ColumnDefinitions = append(t.ColumnDefinitions, metav1.TableColumnDefinition{Name: c.name, Type: "string"})
	}
	t.ColumnDefinitions = append(t.ColumnDefinitions, metav1.TableColumnDefinition{Name: "Age", Type: "string"})

	t.ResourceVersion = obj.(metav1.Common).GetResourceVersion()
	if list, ok := obj.(metav1.ListInterface); ok {
		t.Continue = list.GetContinue()
	}
	var err error
	t.Rows, err = table.MetaToTableRow(obj, func(item runtime.Object, _ metav1.Object, name, age string) ([]any, error) {
		cells := []any{name}
		for _, c := range k.columns {
			cells = append(cells, c.cell(item.(T)))
		}
		return append(cells, age), nil
	})
	return t, err
}

type namedStore struct {
	*registry.Store
	short, category string
}

func (s namedStore) ShortNames() []string { return strings.Fields(s.short) }
func (s namedStore) Categories() []string { return strings.Fields(s.category) }

// statusStore offers only the verbs that a subresource has.
type statusStore struct{ store *registry.Store }

func (s statusStore) New() runtime.Object { return s.store.New() }
func (statusStore) Destroy()              {}

func (s statusStore) Get(ctx context.Context, name string, opts *metav1.GetOptions) (runtime.Object, error) {
	return s.store.Get(ctx, name, opts)
}

func (s statusStore) Update(
	ctx context.Context, name string, change rest.UpdatedObjectInfo,
	onCreate rest.ValidateObjectFunc, onUpdate rest.ValidateObjectUpdateFunc, _ bool, opts *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.store.Update(ctx, name, change, onCreate, onUpdate, false, opts)
}
