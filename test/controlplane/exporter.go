package controlplane

import (
	"bufio"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"testing"
	"time"
)

// Series maps series, written as in `queue_depth{queue="a"}`, to values.
type Series map[string]float64

// Exporter is the one target that Prometheus scrapes. Prometheus keeps its
// labels as they are, and adds job="exporter" and instance where they lack.
type Exporter struct {
	mu      sync.Mutex
	series  map[string]ramp
	sources map[*func() Series]struct{}
}

// ramp is a value that changes steadily; a gauge has no slope.
type ramp struct {
	start, perSecond float64
	since            time.Time
}

func (r ramp) at(now time.Time) float64 { return r.start + r.perSecond*now.Sub(r.since).Seconds() }

// Set exports a series with a constant value, which may be NaN or infinite.
func (e *Exporter) Set(series string, value float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.series[series] = ramp{start: value}
}

// SetRate exports a counter that from now on grows at the given rate.
func (e *Exporter) SetRate(series string, perSecond float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	e.series[series] = ramp{start: e.series[series].at(now), perSecond: perSecond, since: now}
}

// Delete stops exporting a series, which goes stale at the next scrape.
func (e *Exporter) Delete(series string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.series, series)
}

// Collect exports what source returns at each scrape, until the test ends. It
// suits series that follow the cluster, such as one for each pod.
func (e *Exporter) Collect(t testing.TB, source func() Series) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sources[&source] = struct{}{}
	t.Cleanup(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.sources, &source)
	})
}

func (e *Exporter) serve(w http.ResponseWriter, _ *http.Request) {
	e.mu.Lock()
	series, sources := maps.Clone(e.series), maps.Clone(e.sources)
	e.mu.Unlock()

	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	out := bufio.NewWriter(w)
	defer out.Flush()
	now := time.Now()
	for name, value := range series {
		fmt.Fprintln(out, name, value.at(now))
	}
	for source := range sources {
		for name, value := range (*source)() {
			fmt.Fprintln(out, name, value)
		}
	}
}
