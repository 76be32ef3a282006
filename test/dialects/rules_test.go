// Package dialects runs one set of rules against Prometheus 2, the engine of
// Prometheus 3 and VictoriaMetrics, which must all give the same readings.
package dialects

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/queries/rules"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

const config = `
rules:
- seriesQuery: '{__name__=~"http_.*_total",namespace!=""}'
  resources: {template: <<.Resource>>}
  name: {matches: '^http_(.*)_total$', as: '${1}_per_second'}
  metricsQuery: sum by (<<.GroupBy>>) (rate(<<.Series>>{<<.LabelMatchers>>}[2m]))
externalRules:
- seriesQuery: queue_depth
  resources: {overrides: {namespace: {resource: namespace}}}
  metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>})
- seriesQuery: queue_depth
  name: {as: metricsql}
  resources: {overrides: {namespace: {resource: namespace}}}
  metricsQuery: WITH (d = <<.Series>>{<<.LabelMatchers>>}) sum(d)
metrics:
- {name: rps, resource: pods, query: 'sum by (pod) (rate(http_requests_total[2m]))'}
- name: error_share
  resource: pods
  query: sum by (pod) (rate(http_errors_total[2m])) / sum by (pod) (rate(http_requests_total[2m]))
- name: p90
  resource: pods
  query: histogram_quantile(0.9, sum by (pod, le) (rate(latency_bucket[2m])))
- {name: p90_or_zero, resource: pods, whenMissing: 0, query: 'histogram_quantile(0.9, sum by (pod, le) (rate(latency_bucket[2m])))'}
- {name: busy, resource: pods, query: 'max by (pod) (busy)'}
- {name: busy_lately, resource: pods, maxAge: 1m, query: 'max by (pod) (max_over_time(busy[10m]))'}
- {name: depth, query: 'sum(queue_depth)'}
- {name: fresh_depth, maxAge: 1m, query: 'sum(queue_depth)'}
- {name: deepest, query: 'topk(1, queue_depth)'}
- {name: anywhere, namespaces: [shop], query: 'sum(queue_depth{queue="orders"})'}
- {name: size, query: 'sum(size)'}
- {name: nan, query: 'sum(queue_depth) * 0 / 0'}
- {name: constant, query: '6 * 7'}
- {name: clash, query: 'queue_depth + on (namespace) queue_depth'}
`

// lastSeries is written last, so it shows that all have arrived.
const lastSeries = "written"

func fleet() []string {
	names := make([]string, 5000)
	for i := range names {
		names[i] = fmt.Sprintf("worker-%08x", uint32(i)*2654435761)
	}
	return names
}

func samples() []promserver.Sample {
	gauge := func(series string, value float64) []promserver.Sample {
		all := promserver.Counter(series, 0)
		for i := range all {
			all[i].Value = value
		}
		return all
	}
	endedTwoMinutesAgo := func(all []promserver.Sample) []promserver.Sample {
		return slices.DeleteFunc(all, func(s promserver.Sample) bool { return time.Since(s.Time) < 2*time.Minute })
	}
	all := slices.Concat(
		promserver.Counter(`http_requests_total{namespace="shop",pod="a",service="web",verb="GET"}`, 8),
		promserver.Counter(`http_requests_total{namespace="shop",pod="a",service="web",verb="PUT"}`, 2),
		promserver.Counter(`http_requests_total{namespace="shop",pod="b",service="web",verb="GET"}`, 0),
		promserver.Counter(`http_requests_total{namespace="other",pod="a",service="web",verb="GET"}`, 100),
		promserver.Counter(`http_errors_total{namespace="shop",pod="a"}`, 1),
		promserver.Counter(`http_errors_total{namespace="shop",pod="b"}`, 0),
		gauge(`queue_depth{namespace="shop",queue="orders"}`, 30),
		gauge(`queue_depth{namespace="shop",queue="mail"}`, 12),
		gauge(`queue_depth{namespace="other",queue="orders"}`, 500),
		endedTwoMinutesAgo(gauge(`queue_depth{namespace="quiet",queue="orders-old"}`, 7)),
		gauge(`busy{namespace="shop",pod="a"}`, 3),
		endedTwoMinutesAgo(gauge(`busy{namespace="shop",pod="b"}`, 4)),
		gauge(`size{namespace="shop",of="small"}`, 0.0004),
		gauge(`size{namespace="shop",of="large"}`, 1e17),
		gauge(`size{namespace="shop",of="infinite"}`, math.Inf(1)),
	)
	for le, perSecond := range map[string]float64{"0.1": 8, "0.5": 10, "+Inf": 10} {
		all = append(all, promserver.Counter(`latency_bucket{namespace="shop",pod="a",le="`+le+`"}`, perSecond)...)
		all = append(all, promserver.Counter(`latency_bucket{namespace="shop",pod="b",le="`+le+`"}`, 0)...)
	}
	for _, pod := range fleet() {
		all = append(all, promserver.Sample{Series: `busy{namespace="fleet",pod="` + pod + `"}`, Value: 1, Time: time.Now().Add(-time.Minute)})
	}
	return append(all, gauge(lastSeries, 1)...)
}

func external(namespace, metric string, selector labels.Set) queries.Request {
	return queries.Request{API: rules.External, Namespace: namespace, Metric: metric, Selector: selector.AsSelector()}
}

func custom(namespace, resource, metric string, selector labels.Set, names ...string) queries.Request {
	request := external(namespace, metric, selector)
	request.API, request.Resource, request.Names = rules.Custom, schema.GroupResource{Resource: resource}, names
	return request
}

var cases = []struct {
	name    string
	request queries.Request
	want    string
	// inVictoria replaces want where MetricsQL differs.
	inVictoria string
}{
	{"plain rule", custom("shop", "pods", "rps", nil, "a", "b", "gone"), "a=10 b=0", ""},
	{"same pod name elsewhere", custom("other", "pods", "rps", nil, "a"), "a=100", ""},
	{"metric selector", custom("shop", "pods", "rps", labels.Set{"verb": "PUT"}, "a", "b"), "a=2", ""},
	{"discovered for pods", custom("shop", "pods", "requests_per_second", nil, "a"), "a=10", ""},
	{"discovered for services", custom("shop", "services", "requests_per_second", nil, "web"), "web=10", ""},
	{"discovered for namespaces", custom("", "namespaces", "errors_per_second", nil, "shop"), "shop=1", ""},
	{"label that the series lacks", custom("shop", "services", "errors_per_second", nil, "web"), "UnknownMetric", ""},
	{"ratio with 0/0", custom("shop", "pods", "error_share", nil, "a", "b"), "a=100m b:NotANumber", "a=100m"},
	{"quantile of an idle pod", custom("shop", "pods", "p90", nil, "a", "b"), "a=300m b:NotANumber", "a=300m"},
	{"whenMissing", custom("shop", "pods", "p90_or_zero", nil, "a", "b", "new"), "a=300m b=0 new=0", ""},
	{"maxAge for one pod", custom("shop", "pods", "busy_lately", nil, "a", "b"), "a=3 b:StaleData", ""},
	{"discovered external", external("shop", "queue_depth", labels.Set{"queue": "mail"}), "=12", ""},
	{"plain external", external("shop", "depth", nil), "=42", ""},
	{"no series", external("shop", "depth", labels.Set{"queue": "none"}), "NoData", ""},
	{"topk", external("shop", "deepest", nil), "=30", ""},
	{"topk elsewhere", external("other", "deepest", nil), "=500", ""},
	{"across namespaces", external("shop", "anywhere", nil), "=530", ""},
	{"within maxAge", external("shop", "fresh_depth", nil), "=42", ""},
	{"beyond maxAge", external("quiet", "fresh_depth", nil), "StaleData", ""},
	{"small", external("shop", "size", labels.Set{"of": "small"}), "=400u", ""},
	{"large", external("shop", "size", labels.Set{"of": "large"}), "=100P", ""},
	{"infinite", external("shop", "size", labels.Set{"of": "infinite"}), "OutOfRange", ""},
	{"NaN", external("shop", "nan", nil), "NotANumber", "NoData"},
	{"scalar", external("shop", "constant", nil), "=42", ""},
	{"failing join", external("shop", "clash", nil), "QueryFailed", ""},
	{"MetricsQL is passed through", external("shop", "metricsql", nil), "QueryFailed", "=42"},
}

func TestRulesGiveTheSameReadingsEverywhere(t *testing.T) {
	for store, start := range stores {
		t.Run(store, func(t *testing.T) {
			url := start(t, samples())
			// The second engine shares queries, and widens them as it sees demand.
			for _, freshness := range []time.Duration{0, time.Minute} {
				engine := newEngine(t, url, freshness)
				for _, tc := range slices.Concat(cases, cases) {
					want := tc.want
					if store == victoria {
						want = cmp.Or(tc.inVictoria, want)
					}
					result, err := engine.Read(t.Context(), tc.request)
					if got := summary(result, err); got != want {
						t.Errorf("%s, freshness %v: got %q, want %q; error %v; queries %q", tc.name, freshness, got, want, err, result.Queries)
					}
				}

				// Naming these takes five times what VictoriaMetrics allows a query.
				result, err := engine.Read(t.Context(), custom("fleet", "pods", "busy", nil, fleet()...))
				if err != nil || len(result.Readings) != len(fleet()) {
					t.Errorf("freshness %v: %d pods of %d have a reading: %v", freshness, len(result.Readings), len(fleet()), err)
				}
			}
		})
	}
}

func summary(result queries.Result, err error) string {
	if err != nil {
		return string(failure.From(err).Kind)
	}
	var parts []string
	for _, reading := range result.Readings {
		parts = append(parts, reading.Object+"="+reading.Value.String())
	}
	for object, why := range result.Skipped {
		parts = append(parts, object+":"+string(why.Kind))
	}
	if result.Partial != nil {
		parts = append(parts, result.Partial.Error())
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func newEngine(t *testing.T, url string, freshness time.Duration) *queries.Engine {
	backend, err := prometheus.New(prometheus.Config{Name: "default", URL: url, Timeout: time.Minute})
	must(t, err)
	t.Cleanup(backend.Close)
	parsed, err := rules.Parse("config.yaml", []byte(config))
	must(t, err)

	core := schema.GroupVersion{Version: "v1"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{core})
	mapper.Add(core.WithKind("Pod"), meta.RESTScopeNamespace)
	mapper.Add(core.WithKind("Service"), meta.RESTScopeNamespace)
	mapper.Add(core.WithKind("Namespace"), meta.RESTScopeRoot)
	engine, err := queries.NewEngine(t.Context(), parsed, queries.Options{
		Default:   backend,
		Resources: catalog.NewResources(func() (meta.RESTMapper, error) { return mapper, nil }, 0),
		Relist:    time.Hour, Lookback: 5 * time.Minute, Freshness: freshness,
	})
	must(t, err)
	return engine
}
