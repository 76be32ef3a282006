package cluster

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
)

// rediscoverAfter is the least time between two rounds of discovery.
const rediscoverAfter = 10 * time.Second

// Kinds maps kinds to resources, and notices kinds that are installed later.
type Kinds struct {
	mapper meta.ResettableRESTMapper

	mu         sync.RWMutex
	known      map[schema.GroupKind]*meta.RESTMapping
	discovered time.Time
}

// NewKinds asks the cluster nothing until it is used.
func NewKinds(clients *Clients) *Kinds {
	return &Kinds{
		mapper:     restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(clients.Kube.Discovery())),
		known:      map[schema.GroupKind]*meta.RESTMapping{},
		discovered: time.Now(),
	}
}

// RESTMapping returns the kind's preferred version, whichever are asked for.
func (k *Kinds) RESTMapping(kind schema.GroupKind, _ ...string) (*meta.RESTMapping, error) {
	k.mu.RLock()
	mapping := k.known[kind]
	k.mu.RUnlock()
	if mapping != nil {
		return mapping, nil
	}
	mapping, err := k.mapper.RESTMapping(kind)
	if err != nil {
		k.doubt(kind)
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.known[kind] = mapping
	return mapping, nil
}

// doubt has the kind discovered anew, unless discovery is recent.
func (k *Kinds) doubt(kind schema.GroupKind) {
	k.mu.Lock()
	due := time.Since(k.discovered) >= rediscoverAfter
	if due {
		k.discovered = time.Now()
	}
	delete(k.known, kind)
	k.mu.Unlock()
	if due {
		k.mapper.Reset()
	}
}
