package share

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// memory is how long a request counts as recent: two periods of an HPA that
// syncs every 30 s, which is twice the default.
const memory = time.Minute

// recent is a bounded set of the values that were asked for within memory.
type recent struct {
	limit int
	asked map[string]*time.Time
	// overflowed is when a value last found no room.
	overflowed time.Time
	// swept is when old values were last dropped.
	swept time.Time
}

func (r *recent) add(now time.Time, values ...string) {
	if now.Sub(r.swept) > time.Second {
		r.sweep(now)
	}
	for _, value := range values {
		switch at := r.asked[value]; {
		case at != nil:
			*at = now
		case len(r.asked) >= r.limit:
			r.overflowed = now
			return
		default:
			// A clone, since the value may be a slice of a long request.
			r.asked[strings.Clone(value)] = new(now)
		}
	}
}

func (r *recent) sweep(now time.Time) {
	if r.asked == nil {
		r.asked = map[string]*time.Time{}
	}
	maps.DeleteFunc(r.asked, func(_ string, at *time.Time) bool { return now.Sub(*at) > memory })
	r.swept = now
}

func (r *recent) full() bool { return len(r.asked) >= r.limit }

// values returns the sorted values, or nil if there are too many to know.
func (r *recent) values(now time.Time) []string {
	if now.Sub(r.overflowed) <= memory {
		return nil
	}
	return slices.Sorted(maps.Keys(r.asked))
}

// reach is the sorted values of one key that a wide query matches. Nil is all.
type reach []string

func (r reach) covers(values ...string) bool {
	return r == nil || !slices.ContainsFunc(values, func(value string) bool {
		_, found := slices.BinarySearch(r, value)
		return !found
	})
}

func (r reach) bytes() (total int) {
	for _, value := range r {
		total += len(value) + len("|")
	}
	return total
}
