package promserver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql/parser"
)

// Stale is the value that ends a series, as when its target goes away.
var Stale = math.Float64frombits(value.StaleNaN)

// Sample is one value of a series written as in PromQL: up{job="web"}.
type Sample struct {
	Series string
	Value  float64
	// Time defaults to now.
	Time time.Time
}

// Set gives a series a value from now on, for the five minutes of lookback.
func (s *Server) Set(series string, v float64) error {
	return s.Append(Sample{Series: series, Value: v})
}

// Append stores all the samples or none. They may come in any order.
func (s *Server) Append(samples ...Sample) error {
	now := thisMillisecond()
	parse := parser.NewParser(parser.Options{})
	parsed := map[string]labels.Labels{}
	appender := s.DB.Appender(context.Background())
	for _, sample := range samples {
		if sample.Time.IsZero() {
			sample.Time = now
		}
		var err error
		series, ok := parsed[sample.Series]
		if !ok {
			series, err = parse.ParseMetric(sample.Series)
			parsed[sample.Series] = series
		}
		if err == nil {
			_, err = appender.Append(0, series, sample.Time.UnixMilli(), sample.Value)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("appending to %s: %w", sample.Series, err), appender.Rollback())
		}
	}
	return appender.Commit()
}

// thisMillisecond returns the present, and lets it pass: a series holds one
// sample per millisecond, so the next call must see a later one.
func thisMillisecond() time.Time {
	now := time.Now().Truncate(time.Millisecond)
	time.Sleep(time.Until(now.Add(time.Millisecond)))
	return now
}

// Counter returns the samples of a counter that grows by perSecond, one for
// every 15 s from ten minutes ago to ten minutes ahead. Its rate is therefore
// steady for as long as any test runs.
func Counter(series string, perSecond float64) []Sample {
	const step, span = 15 * time.Second, 10 * time.Minute
	start := time.Now().Add(-span)
	var samples []Sample
	for age := time.Duration(0); age <= 2*span; age += step {
		samples = append(samples, Sample{Series: series, Value: perSecond * age.Seconds(), Time: start.Add(age)})
	}
	return samples
}
