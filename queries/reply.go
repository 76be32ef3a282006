package queries

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"k8s.io/apimachinery/pkg/api/resource"

	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/queries/rules"
	"trimtab.dev/trimtab/queries/share"
)

// maxQuoted is how much of a query goes into a message, in bytes.
const maxQuoted = 400

// reply turns a backend's answer into the readings of a Result.
type reply struct {
	entry  catalog.Entry
	ask    share.Ask
	answer share.Answer
	result *Result
}

// external gives a reading for each sample. Readers add them up, so one that is
// not a value fails them all.
func (r reply) external() error {
	if len(r.answer.Stale) > 0 {
		return r.stale()
	}
	readings := make([]Reading, 0, max(1, len(r.answer.Samples)))
	for _, sample := range r.answer.Samples {
		value, err := r.value(sample)
		if err != nil {
			return r.fail(err.Kind, "%s", err.Message())
		}
		readings = append(readings, Reading{Labels: sample.Labels, Value: value, Time: r.answer.Time})
	}
	if len(readings) == 0 {
		value, ok := r.standIn()
		if !ok {
			return r.noData("")
		}
		readings = append(readings, Reading{Value: value, Time: r.answer.Time})
	}
	r.result.Readings = readings
	return nil
}

// objects gives readings for each object that was asked for, and leaves out
// those whose series are not values.
func (r reply) objects() error {
	if r.answer.Scalar {
		return r.fail(failure.BadRule, "the result is a scalar, which belongs to no %s", r.entry.Resource.Singular)
	}
	samples, stale := r.byObject(r.answer.Samples), r.byObject(r.answer.Stale)
	if len(samples)+len(stale) == 0 && len(r.answer.Samples)+len(r.answer.Stale) > 0 {
		return r.fail(failure.BadRule, "the result has no label %q to say which %s a value belongs to; keep it, as in sum by (%[1]s) (...)",
			r.entry.ObjectLabel, r.entry.Resource.Singular)
	}
	r.result.Readings = make([]Reading, 0, len(r.ask.Names))
	for _, name := range r.ask.Names {
		if len(stale[name]) > 0 {
			r.skip(name, r.stale())
		} else if err := r.object(name, samples[name]); err != nil {
			r.skip(name, r.fail(err.Kind, "%s %q: %s", r.entry.Resource.Singular, name, err.Message()))
		}
	}
	if len(r.result.Readings) > 0 {
		return nil
	}
	for _, name := range r.ask.Names {
		if err, skipped := r.result.Skipped[name]; skipped {
			return err
		}
	}
	return r.noData(r.strangers(samples))
}

func (r reply) byObject(samples []prometheus.Sample) map[string][]prometheus.Sample {
	byName := make(map[string][]prometheus.Sample, len(samples))
	for i, sample := range samples {
		if name := sample.Labels[r.entry.ObjectLabel]; byName[name] != nil {
			byName[name] = append(byName[name], sample)
		} else if name != "" {
			byName[name] = samples[i : i+1 : i+1]
		}
	}
	return byName
}

// object adds all the readings of one object, or none.
func (r reply) object(name string, samples []prometheus.Sample) *failure.Error {
	if len(samples) == 0 {
		if value, ok := r.standIn(); ok {
			r.result.Readings = append(r.result.Readings, Reading{Object: name, Value: value, Time: r.answer.Time})
		}
		return nil
	}
	if len(samples) > 1 && r.entry.Rule.Query.Plain() != nil {
		return failure.New(failure.BadRule, "%d series belong to it; combine them, as in sum by (%s) (...)", len(samples), r.entry.ObjectLabel)
	}
	readings := r.result.Readings
	for _, sample := range r.oneEach(samples) {
		value, err := r.value(sample)
		if err != nil {
			return err
		}
		readings = append(readings, Reading{Object: name, Container: r.container(sample), Value: value, Time: r.answer.Time})
	}
	r.result.Readings = readings
	return nil
}

// container is "" outside the resource API's pods.
func (r reply) container(sample prometheus.Sample) string {
	return sample.Labels[r.entry.Rule.Labels.Container]
}

// oneEach leaves one sample for each container, or one for an object that has
// none. Like prometheus-adapter it keeps the last, or for a node the first, but
// in the order of their labels, so that the choice does not vary.
func (r reply) oneEach(samples []prometheus.Sample) []prometheus.Sample {
	if len(samples) == 1 {
		return samples
	}
	samples = slices.Clone(samples)
	// cAdvisor also reports the whole pod and its sandbox, which would double the sum.
	wholePod := func(s prometheus.Sample) bool { return r.container(s) == "" || r.container(s) == "POD" }
	if slices.ContainsFunc(samples, func(s prometheus.Sample) bool { return !wholePod(s) }) {
		samples = slices.DeleteFunc(samples, wholePod)
	}
	slices.SortFunc(samples, func(a, b prometheus.Sample) int {
		return labels.Compare(labels.FromMap(a.Labels), labels.FromMap(b.Labels))
	})
	if r.entry.Rule.API != rules.Resource || r.entry.Resource.Namespaced {
		slices.Reverse(samples)
	}
	slices.SortStableFunc(samples, func(a, b prometheus.Sample) int { return strings.Compare(r.container(a), r.container(b)) })
	all := len(samples)
	samples = slices.CompactFunc(samples, func(a, b prometheus.Sample) bool { return r.container(a) == r.container(b) })
	if len(samples) < all {
		r.warn(fmt.Sprintf("%s gives several series for one %s, and only one is served; combine them in the query", r.entry.Rule, r.entry.Resource.Singular))
	}
	return samples
}

func (r reply) value(sample prometheus.Sample) (resource.Quantity, *failure.Error) {
	switch {
	case sample.Histogram:
		return resource.Quantity{}, failure.New(failure.NotANumber, "the sample is a native histogram; take its histogram_count, histogram_avg or histogram_quantile")
	case math.IsNaN(sample.Value):
		if value, ok := r.standIn(); ok {
			return value, nil
		}
	case sample.Value < 0 && r.entry.Rule.API == rules.Resource:
		return resource.Quantity{}, failure.New(failure.OutOfRange, "usage is negative: %v", sample.Value)
	}
	return quantity(sample.Value)
}

// standIn is the rule's whenMissing. What a partial answer lacks may exist.
func (r reply) standIn() (resource.Quantity, bool) {
	if r.entry.Rule.WhenMissing == nil || r.answer.Partial != nil {
		return resource.Quantity{}, false
	}
	value, err := quantity(*r.entry.Rule.WhenMissing)
	return value, err == nil
}

func (r reply) skip(name string, err *failure.Error) {
	if r.result.Skipped == nil {
		r.result.Skipped = map[string]*failure.Error{}
	}
	r.result.Skipped[name] = err
}

func (r reply) warn(text string) {
	if !slices.Contains(r.result.Warnings, text) {
		r.result.Warnings = append(r.result.Warnings, text)
	}
}

func (r reply) stale() *failure.Error {
	return r.fail(failure.Stale, "the newest sample is older than maxAge, %v", r.entry.Rule.MaxAge)
}

func (r reply) noData(hint string) *failure.Error {
	switch {
	case r.answer.Partial != nil:
		return r.answer.Partial
	case r.entry.Unseen() && len(r.answer.Samples) == 0:
		return r.fail(failure.UnknownMetric, "metric %q has no series yet: nothing matches %s", r.entry.Name, r.entry.Rule.Discovery.SeriesQuery)
	default:
		return r.fail(failure.NoData, "no series%s", hint)
	}
}

// strangers says what an answer held in place of the objects that were asked
// for. It gives no names, as a query without matchers can span namespaces.
func (r reply) strangers(samples map[string][]prometheus.Sample) string {
	hint := fmt.Sprintf(" with a %s's name in label %q", r.entry.Resource.Singular, r.entry.ObjectLabel)
	if len(samples) > 0 {
		hint += fmt.Sprintf("; the result has %d other value(s) there", len(samples))
	}
	return hint
}

// fail says which rule and query a failure came from.
func (r reply) fail(kind failure.Kind, format string, args ...any) *failure.Error {
	var query string
	if len(r.answer.Queries) > 0 {
		query = r.answer.Queries[0]
	}
	if len(query) > maxQuoted {
		query = strings.ToValidUTF8(query[:maxQuoted], "") + "…"
	}
	return failure.New(kind, "%s: %s; query: %s", r.entry.Rule, fmt.Sprintf(format, args...), strings.Join(strings.Fields(query), " "))
}
