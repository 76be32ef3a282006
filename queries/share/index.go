package share

import (
	"slices"
	"strings"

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
	fresh, stale table
}

func newIndex(answer Answer, keys promql.Keys, added []string, reaches []reach) *index {
	return &index{reaches: reaches, fresh: newTable(answer.Samples, keys, added), stale: newTable(answer.Stale, keys, added)}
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
	names, pinned := request.names, request.pinned()
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		answer.Samples = x.fresh.find(answer.Samples, pinned+name)
		answer.Stale = x.stale.find(answer.Stale, pinned+name)
	}
	return answer
}

// table is sorted by key. It takes a third of the room of samples with maps.
type table []row

type row struct {
	key       string
	labels    []label
	value     float64
	histogram bool
}

type label struct{ name, value string }

// newTable leaves out the labels that were added to tell requests apart.
func newTable(samples []prometheus.Sample, keys promql.Keys, added []string) table {
	rows := make(table, len(samples))
	var key []byte
	for i, sample := range samples {
		key = key[:0]
		for _, name := range keys.Pinned {
			key = append(append(key, sample.Labels[name]...), separator...)
		}
		rows[i] = row{key: string(key) + sample.Labels[keys.Object], value: sample.Value, histogram: sample.Histogram}
		for name, value := range sample.Labels {
			if !slices.Contains(added, name) {
				rows[i].labels = append(rows[i].labels, label{name, value})
			}
		}
	}
	// Stable, to keep the order of a query such as sort().
	slices.SortStableFunc(rows, func(a, b row) int { return strings.Compare(a.key, b.key) })
	return rows
}

// find appends the samples that have the key.
func (t table) find(samples []prometheus.Sample, key string) []prometheus.Sample {
	i, _ := slices.BinarySearchFunc(t, key, func(r row, key string) int { return strings.Compare(r.key, key) })
	for ; i < len(t) && t[i].key == key; i++ {
		labels := make(map[string]string, len(t[i].labels))
		for _, l := range t[i].labels {
			labels[l.name] = l.value
		}
		samples = append(samples, prometheus.Sample{Labels: labels, Value: t[i].value, Histogram: t[i].histogram})
	}
	return samples
}

func (t table) bytes() (total int) {
	for _, r := range t {
		total += rowBytes + len(r.key)
		for _, l := range r.labels {
			total += labelBytes + len(l.value)
		}
	}
	return total
}
