package adapter

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/queries/rules"
	"trimtab.dev/trimtab/queries/rules/v1alpha1"
)

func TestAnOutageHandsNoRulesMetricToAProvider(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(down.Close)
	other := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"kind":"ExternalMetricValueList","items":[{"value":"7"}]}`)
	}))
	t.Cleanup(other.Close)
	config, err := rules.Parse("config.yaml", fmt.Appendf(nil, `
providers: [{name: other, url: %q, apis: [external], tls_config: {ca: %q}}]
externalRules:
- {seriesQuery: '{queue!=""}', metricsQuery: up}
- {seriesQuery: '{queue!=""}', metricsQuery: up, name: {as: ours}}
`, other.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw})))
	must(err)
	backend, err := prometheus.New(prometheus.Config{Name: rules.DefaultBackend, URL: down.URL, AllowTeamRules: true})
	must(err)
	t.Cleanup(backend.Close)
	engine, err := queries.NewEngine(t.Context(), config, queries.Options{Default: backend, Relist: time.Hour})
	must(err)
	var team v1alpha1.MetricRule
	team.Namespace, team.Spec.Metrics = "shop", []v1alpha1.Metric{{Name: "teams", Query: "up"}, {Name: "invalid", Query: "up +"}}
	engine.SetTeamRules(team.Namespace, rules.TeamPolicy{}.Compile(&team))
	a, err := New(t.Context(), engine, &rest.Config{Host: down.URL}, Options{Providers: config.Providers})
	must(err)

	for metric, want := range map[string]failure.Kind{"ours": failure.Unavailable, "teams": failure.Unavailable, "invalid": failure.BadRule, "theirs": ""} {
		result, err := a.Read(t.Context(), queries.Request{API: rules.External, Namespace: "shop", Metric: metric})
		if want == "" && err != nil || want != "" && !failure.Is(err, want) {
			t.Errorf("%s: got %v from %s, want %q", metric, err, result.Source, want)
		}
	}
}
