package objects

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// byLabel indexes objects by namespace and label, so that finding a workload's
// pods costs the same in a namespace of any size.
const byLabel = "label"

// watch is an informer that gives up when it is refused, as its copy would
// otherwise go stale in silence.
type watch struct {
	informer cache.SharedIndexInformer
	started  time.Time
	running  context.Context
}

func startWatch(ctx context.Context, client metadata.Interface, set Set) *watch {
	ctx, stop := context.WithCancel(ctx)
	indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc, byLabel: labelKeys}
	informer := metadatainformer.NewFilteredMetadataInformer(client, set.Resource, metav1.NamespaceAll, 0, indexers,
		func(options *metav1.ListOptions) { options.FieldSelector = set.Fields }).Informer()
	utilruntime.Must(informer.SetTransform(trim))
	utilruntime.Must(informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
			cache.DefaultWatchErrorHandler(ctx, r, err)
			return
		}
		klog.FromContext(ctx).V(2).Info("Cannot watch, so each request lists live", "resource", set.Resource.GroupResource(), "err", err)
		stop()
	}))
	go func() {
		defer stop()
		informer.RunWithContext(ctx)
	}()
	return &watch{informer: informer, started: time.Now(), running: ctx}
}

func (w *watch) refused() bool { return w.running.Err() != nil }

// find answers from memory, if the watch can be trusted.
func (w *watch) find(query Query) (found []Object, ok bool) {
	if w.refused() || !w.informer.HasSynced() {
		return nil, false
	}
	for _, item := range w.candidates(query) {
		if object, ok := item.(*Object); ok && query.Labels.Matches(object.Labels) {
			found = append(found, *object)
		}
	}
	return found, true
}

// candidates takes the narrowest way into the store. Its errors are for indexes
// that do not exist.
func (w *watch) candidates(query Query) []any {
	store := w.informer.GetIndexer()
	if query.Name != "" {
		item, _, _ := store.GetByKey(cache.NewObjectName(query.Namespace, query.Name).String())
		return []any{item}
	}
	if query.Namespace == "" {
		return store.List()
	}
	var fewest []any
	indexed := false
	requirements, _ := query.Labels.Requirements()
	for _, requirement := range requirements {
		if value, exact := query.Labels.RequiresExactMatch(requirement.Key()); exact {
			items, _ := store.ByIndex(byLabel, labelKey(query.Namespace, requirement.Key(), value))
			if !indexed || len(items) < len(fewest) {
				fewest, indexed = items, true
			}
		}
	}
	if !indexed {
		fewest, _ = store.ByIndex(cache.NamespaceIndex, query.Namespace)
	}
	return fewest
}

func labelKey(namespace, key, value string) string { return namespace + "/" + key + "=" + value }

func labelKeys(item any) ([]string, error) {
	var keys []string
	if object, ok := item.(*Object); ok {
		for key, value := range object.Labels.All {
			keys = append(keys, labelKey(object.Namespace, key, value))
		}
	}
	return keys, nil
}

func trim(item any) (any, error) {
	if full, ok := item.(*metav1.PartialObjectMetadata); ok {
		return new(objectOf(full)), nil
	}
	return item, nil
}
