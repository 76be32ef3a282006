package demand

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/scaler/replay"
)

const (
	// pagePoints stays under Prometheus's limit of 11,000 points for a series.
	pagePoints = 10_000
	// leastPagePoints is where making pages smaller stops being the cure.
	leastPagePoints = 100
)

// Backend runs range queries.
type Backend interface {
	QueryRange(ctx context.Context, query string, start, end time.Time, step time.Duration) (model.Matrix, error)
}

// Query is PromQL whose series add up to one metric's demand.
type Query struct {
	Backend Backend
	Text    string
	// WhenMissing, if set, stands in for no series and for NaN.
	WhenMissing *float64
}

// Range is the times at which to evaluate queries.
type Range struct {
	Start, End time.Time
	Step       time.Duration
}

// Fetch reads the history of each query, a page at a time, and tells progress
// the share that is done. A page that cannot be read is an error: only what
// Prometheus says it lacks is a gap.
func Fetch(ctx context.Context, queries []Query, span Range, progress func(share float64)) (*Recording, error) {
	// Whole steps let a caching query frontend reuse its results.
	r := &Recording{Start: span.Start.Truncate(span.Step)}
	points := int(span.End.Sub(r.Start)/span.Step) + 1
	if points > maxRows {
		return nil, fmt.Errorf("%d values are over the limit of %d; raise --step or shorten --since", points, maxRows)
	}
	for i := range points {
		r.Offsets = append(r.Offsets, time.Duration(i)*span.Step)
	}
	for i, query := range queries {
		if same := slices.Index(queries, query); same < i {
			r.Series = append(r.Series, Series{Query: query.Text, Values: r.Series[same].Values})
			continue
		}
		values, err := query.fetch(ctx, r.Start, span.Step, points, func(done int) {
			progress(float64(i*points+done) / float64(len(queries)*points))
		})
		if err != nil {
			return nil, fmt.Errorf("%w\nthe query was: %s", err, query.Text)
		}
		r.Series = append(r.Series, Series{Query: query.Text, Values: values})
	}
	return r, r.trim()
}

func (q *Query) fetch(ctx context.Context, start time.Time, step time.Duration, points int, progress func(done int)) ([]float64, error) {
	values := make([]float64, 0, points)
	for size := pagePoints; len(values) < points; {
		from, n := start.Add(time.Duration(len(values))*step), min(size, points-len(values))
		matrix, err := q.Backend.QueryRange(ctx, q.Text, from, from.Add(time.Duration(n-1)*step), step)
		if err != nil && n > leastPagePoints && ctx.Err() == nil && mayBeTooLarge(err) {
			size = n / 4
			continue
		} else if err != nil {
			return nil, err
		}
		values = append(values, sum(matrix, from, step, n)...)
		progress(len(values))
	}
	// Before the first value, Prometheus may simply have kept nothing.
	first := slices.IndexFunc(values, known)
	if first < 0 {
		return nil, errors.New("there is no value in that time; check --namespace, --pods and --since")
	}
	for i := first; i < len(values) && q.WhenMissing != nil; i++ {
		if !known(values[i]) {
			values[i] = *q.WhenMissing
		}
	}
	for i, value := range values {
		if value < 0 || value > replay.MaxDemand {
			values[i] = math.NaN()
		}
	}
	return values, nil
}

// mayBeTooLarge covers the limits on samples, on time and on a reply's size.
func mayBeTooLarge(err error) bool {
	return failure.Is(err, failure.QueryFailed) || failure.Is(err, failure.Timeout) || failure.Is(err, failure.BadReply)
}

// sum adds up the series at each of n steps. A step that none has is NaN, and
// one with a negative value is infinite, as that fails the whole metric.
func sum(matrix model.Matrix, from time.Time, step time.Duration, n int) []float64 {
	sums, seen := slices.Repeat([]float64{math.NaN()}, n), make([]bool, n)
	for _, series := range matrix {
		for _, sample := range series.Values {
			i, value := int(sample.Timestamp.Time().Sub(from).Round(step)/step), float64(sample.Value)
			if i < 0 || i >= n {
				continue
			}
			if value < 0 {
				value = math.Inf(1)
			}
			if seen[i] {
				value += sums[i]
			}
			sums[i], seen[i] = value, true
		}
	}
	return sums
}
