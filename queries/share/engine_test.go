package share

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/prometheus/model/labels"
	engine "github.com/prometheus/prometheus/promql"

	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/internal/random"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

const freshness = 5 * time.Second

var epoch = time.Unix(1_700_000_000, 0)

// referee is Prometheus's own engine, evaluating at the epoch.
type referee struct {
	*promserver.Server
	// maxBytes, if set, is the longest query that it takes, once encoded.
	maxBytes int

	mu      sync.Mutex
	queries []string
}

func newReferee(t *testing.T, samples ...promserver.Sample) *referee {
	t.Helper()
	server := promserver.New(t, promserver.Options{})
	if err := server.Append(samples...); err != nil {
		t.Fatal(err)
	}
	return &referee{Server: server}
}

func (r *referee) Query(ctx context.Context, text string) (prometheus.Answer, error) {
	r.mu.Lock()
	r.queries = append(r.queries, text)
	r.mu.Unlock()
	if r.maxBytes > 0 && encodedLength(text) > r.maxBytes {
		return prometheus.Answer{}, failure.New(failure.QueryFailed, "%w", prometheus.ErrQueryTooLong)
	}
	query, err := r.Engine.NewInstantQuery(ctx, r.DB, nil, text, epoch)
	if err != nil {
		return prometheus.Answer{}, fmt.Errorf("invalid PromQL %s: %w", text, err)
	}
	defer query.Close()
	result := query.Exec(ctx)
	if result.Err != nil {
		return prometheus.Answer{}, failure.New(failure.QueryFailed, "%w", result.Err)
	}
	answer := prometheus.Answer{Time: epoch}
	switch value := result.Value.(type) {
	case engine.Scalar:
		answer.Scalar, answer.Samples = true, []prometheus.Sample{{Value: value.V}}
	case engine.Vector:
		for _, sample := range value {
			answer.Samples = append(answer.Samples, prometheus.Sample{Labels: sample.Metric.Map(), Value: sample.F})
		}
	}
	return answer, nil
}

// asked returns the queries since it was last called.
func (r *referee) asked() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	queries := r.queries
	r.queries = nil
	return queries
}

// template is a rule that prints the matchers wherever it says MATCHERS.
func template(backend Backend, text string) *Source {
	return &Source{Backend: backend, Render: func(matchers []*labels.Matcher) (string, error) {
		texts := make([]string, len(matchers))
		for i, matcher := range matchers {
			texts[i] = matcher.String()
		}
		return strings.ReplaceAll(text, random.Matchers, strings.Join(texts, ",")), nil
	}}
}

// newReader returns a Reader whose clock moves only by the function.
func newReader() (*Reader, func(time.Duration)) {
	reader, now := New(freshness), epoch
	reader.now = func() time.Time { return now }
	return reader, func(d time.Duration) { now = now.Add(d) }
}

func pods(namespace string, names ...string) Ask {
	return Ask{NamespaceLabel: "namespace", Namespace: namespace, ObjectLabel: "pod", Names: names}
}

func mustRead(t *testing.T, reader *Reader, source *Source, ask Ask) Answer {
	t.Helper()
	answer, err := reader.Read(t.Context(), source, ask)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func gauge(series string, value float64) promserver.Sample {
	return promserver.Sample{Series: series, Value: value, Time: epoch}
}

// byLabels keeps duplicates, which a wrong merge would produce.
func byLabels(samples []prometheus.Sample) map[string][]float64 {
	values := map[string][]float64{}
	for _, sample := range samples {
		key := labels.FromMap(sample.Labels).String()
		values[key] = append(values[key], sample.Value)
		slices.Sort(values[key])
	}
	return values
}

var sameSamples = cmp.Options{cmp.Transformer("byLabels", byLabels), cmpopts.EquateNaNs(), cmpopts.EquateApprox(1e-9, 1e-9)}

func encodedLength(query string) int { return len(url.QueryEscape(query)) }
