package share

import (
	"maps"

	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/queries/promql"
)

// separator is not valid UTF-8, so no label holds it.
const separator = "\xff"

// index holds a wide query's samples by the values of their keys, so that a
// request costs in proportion to its own objects and not to the fleet.
type index struct {
	// reaches has an element for each pinned key, then one for the object.
	reaches      []reach
	fresh, stale map[string][]prometheus.Sample
}

func newIndex(answer Answer, keys promql.Keys, added []string, reaches []reach) *index {
	return &index{reaches: reaches, fresh: byKeys(answer.Samples, keys, added), stale: byKeys(answer.Stale, keys, added)}
}

func byKeys(samples []prometheus.Sample, keys promql.Keys, added []string) map[string][]prometheus.Sample {
	grouped := make(map[string][]prometheus.Sample, len(samples))
	var key []byte
	for _, sample := range samples {
		key = key[:0]
		for _, label := range keys.Pinned {
			key = append(append(key, sample.Labels[label]...), separator...)
		}
		key = append(key, sample.Labels[keys.Object]...)
		if len(added) > 0 {
			sample.Labels = maps.Clone(sample.Labels)
			for _, label := range added {
				delete(sample.Labels, label)
			}
		}
		grouped[string(key)] = append(grouped[string(key)], sample)
	}
	return grouped
}

func (x *index) covers(request shape) bool {
	for i, value := range request.values {
		if !x.reaches[i].covers(value) {
			return false
		}
	}
	return x.reaches[len(request.values)].covers(request.names...)
}

// narrow adds a request's samples to an answer that has none.
func (x *index) narrow(answer Answer, request shape) Answer {
	prefix := make([]byte, 0, 256)
	for _, value := range request.values {
		prefix = append(append(prefix, value...), separator...)
	}
	if len(request.names) == 0 {
		answer.Samples, answer.Stale = x.fresh[string(prefix)], x.stale[string(prefix)]
		return answer
	}
	answer.Samples = make([]prometheus.Sample, 0, len(request.names))
	for _, name := range request.names {
		key := append(prefix, name...) //nolint:gocritic // Each key reuses the room behind the prefix.
		answer.Samples = append(answer.Samples, x.fresh[string(key)]...)
		answer.Stale = append(answer.Stale, x.stale[string(key)]...)
	}
	return answer
}
