package catalog

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/queries/failure"
)

// Resource is a kind of object as the cluster names it.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Singular   string
	Namespaced bool
}

// minReload spaces the reloads that unknown names cause.
const minReload = 5 * time.Second

// Resources normalises the names of resources, and notices new ones.
type Resources struct {
	load   func() (meta.RESTMapper, error)
	maxAge time.Duration
	now    func() time.Time

	loading sync.Mutex
	current atomic.Pointer[mapping]
}

// mapping is what one load found.
type mapping struct {
	mapper meta.RESTMapper // from the last load that worked
	err    error
	loaded time.Time
	known  sync.Map // schema.GroupResource to Resource; a mapper searches linearly
}

// NewResources returns Resources that call load when first used, when asked for
// a name that they do not know, and when what they know is older than maxAge,
// unless that is zero.
func NewResources(load func() (meta.RESTMapper, error), maxAge time.Duration) *Resources {
	r := &Resources{load: load, maxAge: maxAge, now: time.Now}
	r.current.Store(&mapping{})
	return r
}

// Resolve accepts a singular or plural in any case, with all, part or none of
// its group. It fails as UnknownMetric if the cluster has no such resource.
func (r *Resources) Resolve(name schema.GroupResource) (Resource, error) {
	name.Resource = strings.ToLower(name.Resource)
	m := r.current.Load()
	resource, err := m.resolve(name)
	switch age := r.now().Sub(m.loaded); {
	case err != nil && age > minReload:
		r.loading.Lock()
		return r.reloadAndUnlock(m).resolve(name)
	case err == nil && r.maxAge > 0 && age > r.maxAge && r.loading.TryLock():
		go r.reloadAndUnlock(m)
	}
	return resource, err
}

func (r *Resources) reloadAndUnlock(stale *mapping) *mapping {
	defer r.loading.Unlock()
	if current := r.current.Load(); current != stale {
		return current
	}
	mapper, err := r.load()
	if err != nil {
		mapper = stale.mapper
	}
	fresh := &mapping{mapper: mapper, err: err, loaded: r.now()}
	r.current.Store(fresh)
	return fresh
}

func (m *mapping) resolve(name schema.GroupResource) (Resource, error) {
	if cached, ok := m.known.Load(name); ok {
		if resource, ok := cached.(Resource); ok {
			return resource, nil
		}
	}
	if m.mapper == nil {
		return Resource{}, failure.New(failure.Lookup, "cannot list the cluster's resources: %w", m.err)
	}
	resource, err := describe(m.mapper, name)
	if meta.IsNoMatchError(err) || name.Resource == "" {
		return Resource{}, failure.New(failure.UnknownMetric, "the cluster has no resource %q", name)
	} else if err != nil {
		return Resource{}, failure.New(failure.UnknownMetric, "resource %q: %w", name, err)
	}
	m.known.Store(name, resource)
	return resource, nil
}

func describe(mapper meta.RESTMapper, name schema.GroupResource) (Resource, error) {
	kind, err := mapper.KindFor(name.WithVersion(""))
	if err != nil {
		return Resource{}, err
	}
	rest, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return Resource{}, err
	}
	singular, err := mapper.ResourceSingularizer(rest.Resource.Resource)
	if err != nil {
		singular = strings.ToLower(kind.Kind)
	}
	return Resource{
		GroupVersionResource: rest.Resource, Kind: kind.Kind, Singular: singular,
		Namespaced: rest.Scope.Name() == meta.RESTScopeNameNamespace,
	}, nil
}
