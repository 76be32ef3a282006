package cluster

import (
	"context"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// mirror is an informer that keeps a trimmed T for each object, under one index.
// It starts on first use.
type mirror[T metav1.ObjectMetaAccessor] struct {
	informer cache.SharedIndexInformer
	start    func()
	// watching is false from a failed request until a watch is open again.
	watching atomic.Bool
}

const onlyIndex = "only"

// source is the part of any client that a mirror needs.
type source[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// newMirror mirrors until ctx ends. keys may be nil.
func newMirror[Full, List runtime.Object, T metav1.ObjectMetaAccessor](ctx context.Context, from source[List], example Full, trim func(Full) T, keys func(T) []string) *mirror[T] {
	m := &mirror[T]{}
	indexers := cache.Indexers{}
	if keys != nil {
		indexers[onlyIndex] = func(object any) ([]string, error) { return keys(object.(T)), nil }
	}
	m.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return from.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := from.Watch(ctx, options)
			m.watching.Store(err == nil)
			return events, err
		},
	}, example, 0, indexers)
	// These two fail only on an informer that has been started.
	utilruntime.Must(m.informer.SetTransform(func(object any) (any, error) {
		if full, ok := object.(Full); ok {
			return trim(full), nil
		}
		return object, nil
	}))
	utilruntime.Must(m.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		// Some kinds are optional, and the loop reports the lack of the others.
		m.watching.Store(false)
		klog.FromContext(ctx).V(2).Info("Cannot watch", "type", r.TypeDescription(), "err", err)
	}))
	m.start = sync.OnceFunc(func() { go m.informer.RunWithContext(ctx) })
	return m
}

// wait returns once the mirror is filled.
func (m *mirror[T]) wait(ctx context.Context) error {
	m.start()
	select {
	case <-m.informer.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// current reports whether the mirror is following the cluster.
func (m *mirror[T]) current() bool {
	m.start()
	return m.watching.Load() && m.informer.HasSynced()
}

func (m *mirror[T]) get(name cache.ObjectName) (object T, found bool) {
	item, _, _ := m.informer.GetStore().GetByKey(name.String()) // A store in memory cannot fail.
	object, found = item.(T)
	return object, found
}

func (m *mirror[T]) indexed(key string) []T {
	m.start()
	items, _ := m.informer.GetIndexer().ByIndex(onlyIndex, key) // Only an unknown index fails.
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}
