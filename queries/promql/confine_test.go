package promql

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/prometheus/model/labels"
	engine "github.com/prometheus/prometheus/promql"

	"trimtab.dev/trimtab/queries/internal/random"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

var now = time.Unix(1_700_000_000, 0)

// world holds a team's series, always the same, beside those of neighbours
// that differ with the seed.
func world(t *testing.T, team string, seed uint64) *promserver.Server {
	t.Helper()
	samples := random.New(0).Series(team, now)
	neighbours := random.New(seed)
	for _, namespace := range []string{team + "-2", "bank", ""} {
		samples = append(samples, neighbours.Series(namespace, now)...)
	}
	server := promserver.New(t, promserver.Options{})
	if err := server.Append(samples...); err != nil {
		t.Fatal(err)
	}
	return server
}

func evaluate(t *testing.T, server *promserver.Server, text string) (engine.Vector, error) {
	t.Helper()
	query, err := server.Engine.NewInstantQuery(t.Context(), server.DB, nil, text, now)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	defer query.Close()
	vector, err := query.Exec(t.Context()).Vector()
	return slices.Clone(vector), err
}

// outcome is a query's values by their labels, or its error.
func outcome(t *testing.T, server *promserver.Server, text string) map[string]float64 {
	t.Helper()
	vector, err := evaluate(t, server, text)
	if err != nil {
		return map[string]float64{"failed": 1}
	}
	values := map[string]float64{}
	for _, sample := range vector {
		values[sample.Metric.String()] = sample.F
	}
	return values
}

func TestOtherNamespacesNeverChangeAConfinedResult(t *testing.T) {
	const queries = 2000
	before, after := world(t, "shop", 1), world(t, "shop", 2)
	team := labels.MustNewMatcher(labels.MatchEqual, "namespace", "shop")
	near := cmp.Options{cmpopts.EquateNaNs(), cmpopts.EquateApprox(1e-9, 1e-9)}
	exposed := 0
	for seed := range uint64(queries) {
		source := random.New(seed)
		// The team's own matchers try to reach the neighbours.
		reaching := source.Pick(`namespace=~".*"`, `namespace=~"shop|bank"`, `namespace!="shop"`, `pod!="db"`)
		query := mustParse(t, strings.ReplaceAll(source.Query(3), random.Matchers, reaching))
		if err := query.Confine(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		confined := query.With(team)
		if diff := cmp.Diff(outcome(t, before, confined), outcome(t, after, confined), near); diff != "" {
			t.Fatalf("seed %d: %s\n%s", seed, confined, diff)
		}
		if !cmp.Equal(outcome(t, before, query.With()), outcome(t, after, query.With()), near) {
			exposed++
		}
	}
	if exposed < queries/3 {
		t.Errorf("only %d of %d queries would have seen the change unconfined", exposed, queries)
	}
}

func TestKeepsNeverDeniesALabelThatTheEngineReturns(t *testing.T) {
	server := world(t, "shop", 1)
	for seed := range uint64(2000) {
		text := strings.ReplaceAll(random.New(seed).Query(3), random.Matchers, "")
		query := mustParse(t, text)
		vector, _ := evaluate(t, server, text) // A failed join returns no labels.
		for _, sample := range vector {
			sample.Metric.Range(func(label labels.Label) {
				if !query.Keeps(label.Name) {
					t.Fatalf("seed %d: %s returned %s", seed, text, label.Name)
				}
			})
		}
	}
}
