package share

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"k8s.io/klog/v2"

	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/queries/promql"
)

const (
	// crowd is how many different recent requests it takes to widen a query. A
	// wide query reads everyone's series at each refresh, which for fewer costs
	// the backend more than their own queries do.
	crowd = 5
	// maxValues of one key are remembered. More would not fit in a query.
	maxValues = 256
	maxPools  = 1024
	// maxShapeBytes keeps requests with enormous selectors out of the pools.
	maxShapeBytes = 4 << 10
	// shortReach, in bytes, is not what makes a wide query long.
	shortReach = 256
	// splitFor is how long a pool rests after its wide query failed, or its
	// result found no room.
	splitFor = time.Minute
)

type poolKey struct {
	source *Source
	shape  string
}

// pool is the requests that one wide query can answer.
type pool struct {
	source *Source
	keys   promql.Keys
	wide   func() (*promql.Wide, error)
	// used is guarded by the Reader's mutex.
	used time.Time

	mu      sync.Mutex
	callers recent
	// demand has an element for each pinned key, then one for the object.
	demand  []recent
	splitAt time.Time
}

// readShared answers from a wide query, unless the request has to send its own.
// A long request needs no company: one query without its names beats batches.
func (r *Reader) readShared(ctx context.Context, source *Source, ask Ask, long bool) (_ Answer, shared bool, _ error) {
	if r.freshness <= 0 || source.Opaque {
		return Answer{}, false, nil
	}
	for _, scope := range ask.scopes() {
		shape := ask.shape(scope)
		p := r.pool(source, shape)
		if p == nil {
			break
		}
		crowded, split := p.join(r.now(), shape)
		if !crowded && (!long || len(ask.Names) <= fewNames) {
			break
		}
		if _, refusal := p.wide(); split || refusal != nil {
			continue
		}
		wide, err := r.results.get(ctx, cacheKey{source: source, pool: p}, r.reuseFor(ask), func(ctx context.Context) (*result, error) {
			return p.fetch(ctx, r.now)
		})
		switch {
		case err == nil && wide.index.covers(shape):
			return wide.index.narrow(wide.Answer, shape), true, nil
		case err == nil:
			// The next wide query covers this newcomer. Sending it now would
			// make every new pod cost a reading of the whole fleet.
			return Answer{}, false, nil
		case !narrowerMayWork(err):
			return Answer{}, true, discreet(failure.From(err))
		}
	}
	return Answer{}, false, nil
}

// narrowerMayWork reports whether err may be due to other requests' series,
// such as duplicates in a join, or to their sheer number.
func narrowerMayWork(err error) bool {
	return failure.Is(err, failure.QueryFailed) || failure.Is(err, failure.BadReply) || failure.Is(err, failure.BadRule) ||
		errors.Is(err, prometheus.ErrQueryTooLong)
}

// quotation matches where a backend's message starts to quote matchers or
// series, plainly or in a URL, or has been shortened to a part that may.
var quotation = regexp.MustCompile(`[{|…]|%7[BbCc]`)

// discreet keeps one request from learning the names in the others from what a
// backend says about their shared query.
func discreet(err *failure.Error) *failure.Error {
	if err == nil {
		return nil
	}
	if at := quotation.FindStringIndex(err.Message()); at != nil {
		return failure.New(err.Kind, "%s… (cut, as the query is shared with other requests)", err.Message()[:at[0]])
	}
	return err
}

func (r *Reader) pool(source *Source, shape shape) *pool {
	key := poolKey{source, shape.id()}
	if len(key.shape) > maxShapeBytes {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now, p := r.now(), r.pools[key]
	if p == nil {
		r.makeRoom(now)
		p = newPool(source, shape.common, shape.keys)
		r.pools[key] = p
	}
	p.used = now
	return p
}

// makeRoom drops the pools with no recent demand, and if need be the one that
// has gone unused for longest.
func (r *Reader) makeRoom(now time.Time) {
	var idlest poolKey
	since := now
	for key, p := range r.pools {
		if now.Sub(p.used) > memory {
			delete(r.pools, key)
		} else if !p.used.After(since) {
			idlest, since = key, p.used
		}
	}
	if len(r.pools) >= maxPools {
		delete(r.pools, idlest)
	}
}

func newPool(source *Source, common []*labels.Matcher, keys promql.Keys) *pool {
	return &pool{
		source:  source,
		keys:    keys,
		wide:    sync.OnceValues(func() (*promql.Wide, error) { return source.widen(common, keys) }),
		callers: recent{limit: crowd},
		demand:  slices.Repeat([]recent{{limit: maxValues}}, len(keys.Pinned)+1),
	}
}

// join records a request's demand.
func (p *pool) join(now time.Time, shape shape) (crowded, split bool) {
	caller := strings.Join(shape.values, separator)
	if len(shape.names) > 0 {
		caller += separator + shape.names[0]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.callers.add(now, caller)
	for i, value := range shape.values {
		p.demand[i].add(now, value)
	}
	p.demand[len(shape.values)].add(now, shape.names...)
	return p.callers.full(), now.Sub(p.splitAt) < splitFor
}

// fetch runs the wide query for the recent demand.
func (p *pool) fetch(ctx context.Context, now func() time.Time) (*result, error) {
	wide, err := p.wide()
	if err != nil {
		return nil, err
	}
	query, reaches := p.query(wide, now())
	answer, err := p.source.run(ctx, query)
	if err != nil {
		// After a timeout those waiting have no time left to try again, but
		// those who come later should not wait for the same query.
		if narrowerMayWork(err) || failure.Is(err, failure.Timeout) {
			p.split(now())
		}
		klog.FromContext(ctx).V(2).Info("A shared query failed", "query", wide.With(), "err", err)
		return nil, err
	}
	whole := &result{index: newIndex(answer, p.keys, wide.Added, reaches), bytes: answer.bytes()}
	whole.Time, whole.Partial = answer.Time, discreet(answer.Partial)
	return whole, nil
}

func (p *pool) split(now time.Time) {
	splits.Inc()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.splitAt = now
}

// query matches the recent values of each key. While that is too long, it stops
// matching on the key that takes the most room.
func (p *pool) query(wide *promql.Wide, now time.Time) (string, []reach) {
	reaches := p.reaches(now)
	names := append(slices.Clip(p.keys.Pinned), p.keys.Object)
	for {
		var matchers []*labels.Matcher
		longest := 0
		for i, values := range reaches {
			if values != nil {
				matchers = append(matchers, oneOf(names[i], values...))
			}
			if values.bytes() > reaches[longest].bytes() {
				longest = i
			}
		}
		if query := wide.With(matchers...); p.source.fits(query) || reaches[longest].bytes() <= shortReach {
			return query, reaches
		}
		reaches[longest] = nil
	}
}

func (p *pool) reaches(now time.Time) []reach {
	p.mu.Lock()
	defer p.mu.Unlock()
	reaches := make([]reach, len(p.demand))
	for i := range p.demand {
		reaches[i] = p.demand[i].values(now)
	}
	return reaches
}
