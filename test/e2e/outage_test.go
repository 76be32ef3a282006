package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/test/controlplane"
)

var allVersions = []schema.GroupVersion{controlplane.CustomV1beta1, controlplane.CustomV1beta2, controlplane.External, controlplane.Resource, resourceV1}

func TestWithNoRulesEveryGroupIsStillWellFormed(t *testing.T) {
	e := serve(t, controlplane.AdapterOptions{}, allVersions...)
	for _, version := range allVersions {
		if len(e.listedNames(t, "/apis/"+version.String())) == 0 {
			t.Errorf("%s lists nothing", version)
		}
		if got := e.request(t, e.server.URL+"/openapi/v3/apis/"+version.String()); got.code != http.StatusOK || !strings.Contains(got.body, "Quantity") {
			t.Errorf("OpenAPI v3 of %s: %d %.200s", version, got.code, got.body)
		}
	}
	v2 := e.request(t, e.server.URL+"/openapi/v2")
	for _, kind := range []string{"v1beta2.MetricValueList", "v1beta1.ExternalMetricValueList", "v1beta1.PodMetrics", "v1.NodeMetrics"} {
		if !strings.Contains(v2.body, kind) {
			t.Errorf("OpenAPI v2 lacks %s: %d %.200s", kind, v2.code, v2.body)
		}
	}
	controlplane.Eventually(t, "kube-apiserver to publish our OpenAPI", func() error {
		_, err := e.TryKubectl("explain", "podmetrics.containers")
		return err
	})
	e.Kubectl(t, "api-resources")
	succeeds(t, e.answers(t, "/apis/metrics.k8s.io/v1beta1/nodes", "404 UnknownMetric"))
}

func TestAnOutageIsNamedAndIsNoBurdenOnTheCluster(t *testing.T) {
	var fault atomic.Pointer[http.HandlerFunc]
	setFault := func(handler http.HandlerFunc) { fault.Store(&handler) }
	// From the start, Prometheus accepts requests and never answers them.
	setFault(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		<-r.Context().Done()
	})
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*fault.Load())(w, r) }))
	t.Cleanup(backend.Close)
	e := serve(t, controlplane.AdapterOptions{
		Config: wireRules + usageRules + "metrics: [{name: plain, resource: pods, query: x, whenMissing: 0}]",
		Args: []string{
			"--prometheus-url=" + strings.Replace(backend.URL, "//", "//user:hunter2@", 1) + "?key=hunter2",
			"--prometheus-header=X-Key=hunter2", "--prometheus-timeout=1s", "--metrics-freshness=0",
		},
	}, allVersions...)
	e.barePods(t, "web", "a")
	paths := []string{
		customV1beta2 + "/namespaces/NS/pods/*/plain", customV1beta2 + "/namespaces/NS/pods/a/plain",
		"/apis/metrics.k8s.io/v1beta1/namespaces/NS/pods", "/apis/metrics.k8s.io/v1beta1/namespaces/NS/pods/a",
	}
	e.awaitAnswer(t, paths[0], "504 BackendTimeout")

	doomed := e.Namespace(t)
	succeeds(t, e.Client.CoreV1().Namespaces().Delete(t.Context(), doomed, metav1.DeleteOptions{}))
	controlplane.Eventually(t, "a namespace to be deleted", func() error {
		if namespace, err := e.Client.CoreV1().Namespaces().Get(t.Context(), doomed, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%+v, %w", namespace.Status, err)
		}
		return nil
	})

	reply := func(code int, body string) func() {
		return func() {
			setFault(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(code)
				fmt.Fprint(w, strings.ReplaceAll(body, "KEY", r.Header.Get("X-Key")))
			})
		}
	}
	for _, tt := range []struct {
		inject func()
		want   string
		also   []string
	}{
		{reply(http.StatusOK, `{"status":"success","isPartial":true,"data":{"resultType":"vector","result":[]}}`), "503 PartialAnswer", nil},
		{reply(http.StatusOK, `<html>Sign in</html>`), "502 BadReply", nil},
		{reply(http.StatusUnauthorized, `bad key KEY`), "502 BackendDenied", nil},
		{func() { backend.CloseClientConnections(); backend.Close() }, "503 BackendUnavailable", []string{
			customV1beta2 + "/namespaces/NS/pods/*/undiscovered", externalAPI + "/namespaces/NS/depth",
		}},
	} {
		tt.inject()
		for _, path := range slices.Concat(paths, tt.also) {
			e.awaitAnswer(t, path, tt.want)
			if body := e.request(t, path).body; strings.Contains(body, "hunter2") {
				t.Errorf("a credential is in the answer: %s", body)
			}
		}
	}
	if strings.Contains(e.server.Log(), "hunter2") {
		t.Error("a credential is in the log")
	}
}
