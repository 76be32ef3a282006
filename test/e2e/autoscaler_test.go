package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"trimtab.dev/trimtab/test/controlplane"
)

const loopRules = `
metrics:
- {name: errors, query: sum(loop_errors)}
- {name: errors_or_zero, query: sum(loop_errors), whenMissing: 0}
`

// loopScaler takes the API version, kind, name, metric and further fields.
const loopScaler = `
apiVersion: %s
kind: %s
metadata: {name: %[3]s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[3]s}
  maxReplicas: 10
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
  metrics: [%s]
  %s
`

func (e env) awaitStatus(t *testing.T, autoscaler, path, want string) {
	t.Helper()
	controlplane.Eventually(t, "the status of "+autoscaler, func() error {
		if got := e.Kubectl(t, "get", "autoscaler", autoscaler, "--namespace="+e.namespace, "--output=jsonpath="+path); got != want {
			return fmt.Errorf("%s is %q, want %q", path, got, want)
		}
		return nil
	})
}

// Another provider owns the APIService. Two replicas with no APIService and no
// resourceRules run the loop.
func TestTheLoopBesideAnotherProvider(t *testing.T) {
	e := serve(t, controlplane.AdapterOptions{Config: usageRules, Args: []string{"--autoscaler=false"}}, controlplane.Resource)
	replicas := []*controlplane.Adapter{
		e.StartAdapter(t, controlplane.AdapterOptions{Config: loopRules}),
		e.StartAdapter(t, controlplane.AdapterOptions{Config: loopRules}),
	}
	autoscale := func(name, metric, fields string) {
		e.Apply(t, e.namespace, fmt.Sprintf(loopScaler, "trimtab.dev/v1alpha1", "Autoscaler", name, metric, "interval: 1s\n  "+fields))
	}
	errorRate := func(rule string) string {
		return "{type: External, external: {metric: {name: " + rule + "}, target: {type: AverageValue, averageValue: 1}}}"
	}

	t.Run("Recommend agrees with a live HPA on the cluster's CPU metrics", func(t *testing.T) {
		const cpu = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}"
		e.Deployment(t, e.namespace, "web", 1)
		e.Exporter.Collect(t, func() controlplane.Series {
			series := controlplane.Series{}
			for name, cores := range e.PerPod(e.namespace, "web", "", func(pods int) float64 { return 0.15 / float64(pods) })() {
				name = strings.Replace(name, "{", `{container="app",`, 1)
				series["usage_cores"+name], series["usage_bytes"+name] = cores, 1
			}
			return series
		})
		autoscale("web", cpu, "mode: Recommend")
		e.awaitStatus(t, "web", "{.status.currentReplicas} {.status.desiredReplicas}", "1 3")
		e.Apply(t, e.namespace, fmt.Sprintf(loopScaler, "autoscaling/v2", "HorizontalPodAutoscaler", "web", cpu, ""))
		e.awaitStatus(t, "web", `{.status.currentReplicas} {.status.conditions[?(@.type=="AgreesWithHPA")].status}`, "3 True")
		e.awaitStatus(t, "web", "{.status.lastScaleTime}", "")
	})

	t.Run("a series that is absent holds, unless its rule says what that means", func(t *testing.T) {
		e.Deployment(t, e.namespace, "strict", 2)
		e.Deployment(t, e.namespace, "lenient", 2)
		autoscale("strict", errorRate("errors"), "")
		autoscale("lenient", errorRate("errors_or_zero"), "")
		series := fmt.Sprintf("loop_errors{namespace=%q}", e.namespace)
		for _, held := range []int32{2, 4} { // Before its first sample, and after its last.
			e.Exporter.Delete(series)
			e.WaitForReplicas(t, e.namespace, "lenient", 1)
			e.awaitStatus(t, "strict", "{.status.decision.reason} {.status.decision.metrics}", "NoData errors: <NoData>/1")
			controlplane.Consistently(t, time.Second, "a hold", func() error { return e.HasReplicas(e.namespace, "strict", held) })
			e.Exporter.Set(series, 4)
			e.WaitForReplicas(t, e.namespace, "strict", 4)
			e.WaitForReplicas(t, e.namespace, "lenient", 4)
		}
	})

	t.Run("both replicas serve, and one leads", func(t *testing.T) {
		leaders := 0
		for _, replica := range replicas {
			if _, err := replica.Get("/apis/external.metrics.k8s.io/v1beta1/namespaces/" + e.namespace + "/errors_or_zero"); err != nil {
				t.Error(err)
			}
			text, err := replica.Get("/metrics")
			if err != nil {
				t.Fatal(err)
			}
			leaders += strings.Count(string(text), "\ntrimtab_autoscaler_leader 1\n")
		}
		if leaders != 1 {
			t.Errorf("%d replicas lead", leaders)
		}
	})
}
