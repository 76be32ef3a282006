package queries

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/queries/rules"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

// fixture is an Engine on a real Prometheus.
type fixture struct {
	*Engine
	t          *testing.T
	prometheus *promserver.Server
}

type series = map[string]float64

func newFixture(t *testing.T, config string, data series, wrap func(http.Handler) http.Handler, args ...string) fixture {
	t.Helper()
	server := promserver.New(t, promserver.Options{Wrap: wrap})
	var samples []promserver.Sample
	for name, value := range data {
		samples = append(samples, promserver.Sample{Series: name, Value: value})
	}
	must(t, server.Append(samples...))

	var backendFlags prometheus.Flags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	backendFlags.AddFlags(flags)
	must(t, flags.Parse(append(args, "--prometheus-url="+server.URL)))
	backend, err := backendFlags.Backend()
	must(t, err)
	t.Cleanup(backend.Close)

	resources := catalog.NewResources(func() (meta.RESTMapper, error) { return testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), nil }, 0)
	engine, err := NewEngine(t.Context(), parse(t, config), Options{Default: backend, Resources: resources, Relist: time.Hour, Lookback: time.Hour})
	must(t, err)
	return fixture{engine, t, server}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) *rules.Config {
	t.Helper()
	config, err := rules.Parse("rules.yaml", []byte(text))
	must(t, err)
	return config
}

func pods(metric string, names ...string) Request {
	return Request{API: rules.Custom, Metric: metric, Namespace: "shop", Resource: schema.GroupResource{Resource: "pods"}, Names: names}
}

func external(metric string) Request {
	return Request{API: rules.External, Metric: metric, Namespace: "shop"}
}

func (r Request) in(namespace string) Request {
	r.Namespace = namespace
	return r
}

func (r Request) of(resource string) Request {
	r.Resource = schema.ParseGroupResource(resource)
	return r
}

func (r Request) where(selector string) Request {
	var err error
	if r.Selector, err = labels.Parse(selector); err != nil {
		panic(err)
	}
	return r
}

// want checks the readings, written as "a=1 b=2500m", or as "1 2" if external.
func (f fixture) want(request Request, want string) Result {
	f.t.Helper()
	result, err := f.Read(f.t.Context(), request)
	var got []string
	for _, reading := range result.Readings {
		name := strings.Trim(reading.Object+"/"+reading.Container, "/")
		got = append(got, strings.TrimPrefix(fmt.Sprintf("%s=%s", name, &reading.Value), "="))
	}
	if err != nil || strings.Join(got, " ") != want {
		f.t.Errorf("%s %v: got %q, %v; want %q", request.Metric, request.Selector, got, err, want)
	}
	return result
}

func (f fixture) wantFailure(request Request, kind failure.Kind, text string) {
	f.t.Helper()
	result, err := f.Read(f.t.Context(), request)
	if !failure.Is(err, kind) || !strings.Contains(err.Error(), text) || len(result.Readings) > 0 {
		f.t.Errorf("%s: got %v, %v; want %s with %q", request.Metric, result.Readings, err, kind, text)
	}
}

func TestReloadReplacesTheRulesWhollyOrNotAtAll(t *testing.T) {
	f := newFixture(t, `metrics: [{name: m, query: vector(1)}, {name: old, query: vector(1)}]`, nil, nil)
	f.want(external("m"), "1")
	must(t, f.Apply(t.Context(), parse(t, `metrics: [{name: m, query: vector(2)}]`)))
	f.want(external("m"), "2")
	f.wantFailure(external("old"), failure.UnknownMetric, `no rule serves external metric "old"`)

	broken := parse(t, `{metrics: [{name: m, query: vector(3)}], backends: [{name: b, url: "https://127.0.0.1:1", tls_config: {ca_file: absent.pem}}]}`)
	if err := f.Apply(t.Context(), broken); err == nil || !strings.Contains(err.Error(), "absent.pem") {
		t.Errorf("got %v, want the missing file named", err)
	}
	f.want(external("m"), "2")
}

func TestEachRuleReadsItsOwnBackend(t *testing.T) {
	mesh := promserver.New(t, promserver.Options{})
	must(t, mesh.Set(`x{namespace="shop"}`, 2))
	f := newFixture(t, `
backends: [{name: mesh, url: `+mesh.URL+`}]
metrics: [{name: near, query: x}, {name: far, query: x, backend: mesh}]`, series{`x{namespace="shop"}`: 1}, nil)
	f.want(external("near"), "1")
	f.want(external("far"), "2")
	must(t, mesh.Close())
	f.wantFailure(external("far"), failure.Unavailable, "mesh")
	f.want(external("near"), "1")
}
