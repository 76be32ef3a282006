package queries

import (
	"context"
	"sync"
	"time"

	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/prometheus"
)

// maxSlotWait is how long a team's query waits for its turn.
const maxSlotWait = 10 * time.Second

// slots divide a backend's concurrency, so that a slow rule leaves room for its
// team's others, a slow team for other teams, and all teams for the config file.
// Shares go by name: editing a rule gains no slots while its queries run on.
type slots struct {
	mu    sync.Mutex
	inUse map[holder]*allowance
}

// holder is a rule, a namespace (no rule), or all teams (neither).
type holder struct{ backend, namespace, rule string }

func (h holder) String() string {
	switch {
	case h.rule != "":
		return "this rule"
	case h.namespace != "":
		return "this namespace's rules"
	default:
		return "team rules"
	}
}

// allowance lasts while any query holds or awaits one of its slots.
type allowance struct {
	taken chan struct{}
	users int
}

// limitedBackend is a backend as one team rule may use it.
type limitedBackend struct {
	slots           *slots
	backend         *prometheus.Backend
	namespace, rule string
}

func (b limitedBackend) Query(ctx context.Context, query string) (prometheus.Answer, error) {
	waiting, cancel := context.WithTimeout(ctx, maxSlotWait)
	defer cancel()
	name, all := b.backend.Name(), b.backend.MaxConcurrency()
	// Narrowest first, so that a query that waits holds only its own team's slots.
	for _, share := range []struct {
		holder holder
		size   int
	}{
		{holder{name, b.namespace, b.rule}, all / 8},
		{holder{name, b.namespace, ""}, all / 4},
		{holder{name, "", ""}, all * 3 / 4},
	} {
		release, err := b.slots.take(waiting, share.holder, max(share.size, 1))
		if err != nil {
			return prometheus.Answer{}, err
		}
		defer release()
	}
	return b.backend.Query(ctx, query)
}

func (s *slots) take(ctx context.Context, h holder, size int) (release func(), err error) {
	a := s.join(h, size)
	select {
	case a.taken <- struct{}{}:
		return func() { <-a.taken; s.leave(h, a) }, nil
	case <-ctx.Done():
		s.leave(h, a)
		return nil, failure.New(failure.Timeout, "backend %q: %w: waited %v behind other queries of %s, which may run %d at once",
			h.backend, prometheus.ErrNoTurn, maxSlotWait, h, cap(a.taken))
	}
}

func (s *slots) join(h holder, size int) *allowance {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inUse == nil {
		s.inUse = map[holder]*allowance{}
	}
	if s.inUse[h] == nil {
		s.inUse[h] = &allowance{taken: make(chan struct{}, size)}
	}
	s.inUse[h].users++
	return s.inUse[h]
}

func (s *slots) leave(h holder, a *allowance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.users--; a.users == 0 {
		delete(s.inUse, h)
	}
}
