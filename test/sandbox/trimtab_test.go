package sandbox_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	external "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"

	"trimtab.dev/trimtab/test/sandbox"
)

const ordersPath = "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/orders"

func readOrders(ctx context.Context, config *rest.Config) (string, error) {
	body, err := kubernetes.NewForConfigOrDie(config).Discovery().RESTClient().Get().AbsPath(ordersPath).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var list external.ExternalMetricValueList
	if err := json.Unmarshal(body, &list); err != nil || len(list.Items) != 1 {
		return string(body), err
	}
	return list.Items[0].Value.String(), nil
}

func TestMetricsAPIsLeadToTheLatestServer(t *testing.T) {
	s := sandbox.New(t, sandbox.Options{})
	must(t, s.Prometheus.Set(`queued{namespace="default"}`, 21))
	for query, want := range map[string]string{"sum(queued)": "21", "sum(queued) * 2": "42"} {
		server, err := s.StartTrimtab(t.Context(), "metrics: [{name: orders, query: "+query+"}]")
		must(t, err)
		for route, config := range map[string]*rest.Config{"aggregated": s.Config, "direct": server.Config} {
			if got, err := readOrders(t.Context(), config); got != want {
				t.Errorf("%s, %s: got %q, %v; want %s", query, route, got, err, want)
			}
		}
		if _, err := readOrders(t.Context(), rest.AnonymousClientConfig(server.Config)); !apierrors.IsForbidden(err) {
			t.Errorf("an anonymous caller got %v, want Forbidden", err)
		}
		must(t, server.Stop())
	}

	_, err := s.StartTrimtab(t.Context(), "metrics: [{name: orders, query: 'sum('}]")
	if err == nil || !strings.Contains(err.Error(), "config.yaml:1") {
		t.Errorf("a bad config gave %v, want the server's own message", err)
	}
}
