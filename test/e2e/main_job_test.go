package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	custommetrics "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalmetrics "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"

	"trimtab.dev/trimtab/test/controlplane"
)

// One rule of each form: prometheus-adapter's two, and a plain query.
const mainJobConfig = `
rules:
- seriesQuery: 'main_sessions{namespace!="",pod!=""}'
  resources: {template: <<.Resource>>}
  metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
externalRules:
- seriesQuery: main_queue_depth
  resources: {template: <<.Resource>>}
  metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (queue)
metrics:
- name: load
  resource: pods
  query: sum by (pod) (main_load)
- name: backlog
  query: sum(main_backlog)
`

// mainJobScaler takes the API version, kind, name and further metrics. It has
// no window and no rate limit, so that only the metrics decide.
const mainJobScaler = `
apiVersion: %s
kind: %s
metadata: {name: %[3]s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[3]s}
  maxReplicas: 30
  behavior:
    scaleUp: {policies: [{type: Pods, value: 30, periodSeconds: 1}]}
    scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 30, periodSeconds: 1}]}
  metrics:
  - type: Pods
    pods: {metric: {name: load}, target: {type: AverageValue, averageValue: "1000"}}
%s`

const mainJobBacklog = `  - type: External
    external: {metric: {name: backlog}, target: {type: AverageValue, averageValue: "100"}}
`

func TestMainJob(t *testing.T) {
	e := serve(t, controlplane.AdapterOptions{Config: mainJobConfig, Args: []string{
		"--metrics-relist-interval=1s", "--metrics-max-age=1m", "--metrics-freshness=1s", "--horizontal-pod-autoscaler-sync-period=1s",
	}})
	for name, step := range map[string]func(*testing.T, env){
		"kubectl reads what Prometheus scraped":    mainJobServesValues,
		"a stock HPA scales on it":                 mainJobScales("autoscaling/v2", "HorizontalPodAutoscaler"),
		"an Autoscaler scales on it":               mainJobScales("trimtab.dev/v1alpha1", "Autoscaler"),
		"a failed metric holds but does not block": mainJobHolds,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			step(t, env{Cluster: e.Cluster, server: e.server, namespace: e.Namespace(t)})
		})
	}
}

func mainJobServesValues(t *testing.T, e env) {
	e.Kubectl(t, "wait", "--for=condition=Available", "apiservice",
		"v1beta1.custom.metrics.k8s.io", "v1beta2.custom.metrics.k8s.io", "v1beta1.external.metrics.k8s.io")
	e.Deployment(t, e.namespace, "web", 2)
	want := map[string]string{"orders": "42"}
	e.Exporter.Set(fmt.Sprintf(`main_queue_depth{namespace=%q,queue="orders"}`, e.namespace), 42)
	e.Exporter.Set(fmt.Sprintf(`main_queue_depth{namespace=%q,queue="mail"}`, e.namespace), 7)
	for i, pod := range strings.Fields(e.Kubectl(t, "get", "pods", "-n", e.namespace, "-o", "jsonpath={..metadata.name}")) {
		e.Exporter.Set(fmt.Sprintf(`main_sessions{namespace=%q,pod=%q}`, e.namespace, pod), 1.5+float64(i))
		want[pod] = fmt.Sprint(1500+1000*i, "m")
	}

	controlplane.Eventually(t, "the scraped values", func() error {
		var pods custommetrics.MetricValueList
		var queues externalmetrics.ExternalMetricValueList
		for path, list := range map[string]any{
			"/apis/custom.metrics.k8s.io/v1beta2/namespaces/%s/pods/*/main_sessions":                             &pods,
			"/apis/external.metrics.k8s.io/v1beta1/namespaces/%s/main_queue_depth?labelSelector=queue%%3Dorders": &queues,
		} {
			reply, err := e.TryKubectl("get", "--raw", fmt.Sprintf(path, e.namespace))
			if err == nil {
				err = json.Unmarshal([]byte(reply), list)
			}
			if err != nil {
				return err
			}
		}
		got := map[string]string{}
		for _, item := range pods.Items {
			got[item.DescribedObject.Name] = item.Value.String()
		}
		for _, item := range queues.Items {
			got[item.MetricLabels["queue"]] = item.Value.String()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("values (-want +got):\n%s", diff)
		}
		return nil
	})
}

// loadedWorkload starts a Deployment whose pods share a total load.
func loadedWorkload(t *testing.T, e env, name string, replicas int32, total int64) *atomic.Int64 {
	t.Helper()
	load := &atomic.Int64{}
	load.Store(total)
	e.Deployment(t, e.namespace, name, replicas)
	e.Exporter.Collect(t, e.PerPod(e.namespace, name, "main_load", func(pods int) float64 { return float64(load.Load()) / float64(pods) }))
	e.Prometheus.WaitFor(t, fmt.Sprintf(`count(main_load{namespace=%q,pod=~"%s-.*"}) == %d`, e.namespace, name, replicas))
	return load
}

func mainJobScales(apiVersion, kind string) func(*testing.T, env) {
	return func(t *testing.T, e env) {
		loadedWorkload(t, e, "busy", 10, 10*1500)
		loadedWorkload(t, e, "quiet", 10, 10*500)
		e.Apply(t, e.namespace, fmt.Sprintf(mainJobScaler, apiVersion, kind, "busy", "")+"---"+fmt.Sprintf(mainJobScaler, apiVersion, kind, "quiet", ""))
		for name, want := range map[string]int32{"busy": 15, "quiet": 5} {
			e.WaitForReplicas(t, e.namespace, name, want)
			// Events are listed oldest first: it got there in one step.
			controlplane.Eventually(t, "the first rescale of "+name, func() error {
				first, err := e.TryKubectl("get", "events", "-n", e.namespace, "-o", "jsonpath={.items[0].message}",
					"--field-selector=reason=SuccessfulRescale,involvedObject.name="+name)
				if err == nil && !strings.HasPrefix(first, fmt.Sprintf("New size: %d;", want)) {
					err = fmt.Errorf("it is %q, want a size of %d", first, want)
				}
				return err
			})
		}
	}
}

func mainJobHolds(t *testing.T, e env) {
	load := loadedWorkload(t, e, "web", 10, 10*500)
	e.Apply(t, e.namespace, fmt.Sprintf(mainJobScaler, "trimtab.dev/v1alpha1", "Autoscaler", "web", mainJobBacklog))
	controlplane.Eventually(t, "conditions that name the failure", func() error {
		conditions, err := e.TryKubectl("get", "autoscaler", "web", "-n", e.namespace, "-o",
			`jsonpath={range .status.conditions[*]}{.type}={.status} {.reason}: {.message}{"\n"}{end}`)
		for _, want := range []string{"ScalingActive=False FailedGetExternalMetric", "backlog", "NoData"} {
			if err == nil && !strings.Contains(conditions, want) {
				err = fmt.Errorf("no %q in:\n%s", want, conditions)
			}
		}
		return err
	})
	controlplane.Consistently(t, 4*time.Second, "a hold", func() error { return e.HasReplicas(e.namespace, "web", 10) })

	load.Store(10 * 1500)
	e.WaitForReplicas(t, e.namespace, "web", 15)

	load.Store(5000)
	e.Exporter.Set(fmt.Sprintf(`main_backlog{namespace=%q}`, e.namespace), 100)
	e.WaitForReplicas(t, e.namespace, "web", 5)
}
