package apiserver

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
)

// strategy holds the rules for writing an object. Unlike Kubernetes it keeps
// the status of a new one, so that a test makes a ready pod in one call.
type strategy[T object] struct {
	runtime.ObjectTyper
	names.NameGenerator
	kind kind[T]
}

func newStrategy[T object](k kind[T]) strategy[T] {
	return strategy[T]{scheme, names.SimpleNameGenerator, k}
}

func (s strategy[T]) NamespaceScoped() bool                       { return !s.kind.clusterScoped }
func (strategy[T]) AllowCreateOnUpdate(context.Context) bool      { return false }
func (strategy[T]) AllowUnconditionalUpdate(context.Context) bool { return true }
func (strategy[T]) Canonicalize(runtime.Object)                   {}

func (strategy[T]) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (strategy[T]) WarningsOnUpdate(context.Context, runtime.Object, runtime.Object) []string {
	return nil
}

func (strategy[T]) PrepareForCreate(_ context.Context, obj runtime.Object) { obj.(T).SetGeneration(1) }

func (strategy[T]) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	keep(obj, old, "Status")
	if spec := part(obj, "Spec"); spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), part(old, "Spec").Interface()) {
		obj.(T).SetGeneration(old.(T).GetGeneration() + 1)
	}
}

func (s strategy[T]) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	if s.kind.validate == nil {
		return nil
	}
	return s.kind.validate(obj.(T))
}

func (s strategy[T]) ValidateUpdate(ctx context.Context, obj, _ runtime.Object) field.ErrorList {
	return s.Validate(ctx, obj)
}

type statusStrategy[T object] struct{ strategy[T] }

func (statusStrategy[T]) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	keep(obj, old, "Spec")
}

// part returns obj's Spec or Status, which is invalid if it has none.
func part(obj runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// keep undoes any change to that part.
func keep(obj, old runtime.Object, name string) {
	if value := part(obj, name); value.IsValid() {
		value.Set(part(old, name))
	}
}
