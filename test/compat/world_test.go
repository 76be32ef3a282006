package compat

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"trimtab.dev/trimtab/test/controlplane"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

const objects = `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: NS}}
- {apiVersion: v1, kind: Node, metadata: {name: node-1}}
- {apiVersion: v1, kind: Service, metadata: {namespace: NS, name: multipaper}, spec: {type: ExternalName, externalName: localhost}}
- {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: NS, name: front}, spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}
- {apiVersion: v1, kind: Pod, metadata: {namespace: NS, name: a, labels: {app: web}}, spec: {containers: [{name: app, image: none}]}}
- {apiVersion: v1, kind: Pod, metadata: {namespace: NS, name: b.1, labels: {app: web}}, spec: {containers: [{name: app, image: none}]}}
- {apiVersion: v1, kind: Pod, metadata: {namespace: NS, name: silent}, spec: {containers: [{name: app, image: none}]}}
`

// everyLabel says where a series is from, in each way that exporters spell it.
const everyLabel = `namespace="NS",kubernetes_namespace="NS",exported_namespace="NS",team="NS",` +
	`pod="POD",pod_name="POD",kubernetes_pod_name="POD",exported_pod="POD",container="app",container_name="app",` +
	`service="multipaper",ingress="front",deployment="web",target_name="web",node="node-1",instance="node-1",` +
	`job="govuk-chat-worker",consumergroup="billing",model="small",id="/"`

// The series of common exporters, for which people write rules.
var (
	counters = strings.Fields(`http_requests_total istio_requests_total nginx_ingress_controller_requests emqx_connections_total
		vllm:num_incoming_requests_total http_request_duration_seconds_sum http_request_duration_seconds_count process_cpu_seconds_total
		container_cpu_usage_seconds_total container_network_receive_bytes_total node_cpu_seconds_total`)
	gauges = strings.Fields(`http_connections dcgm_gpu_utilization vllm:num_requests_waiting wva_desired_replicas kafka_consumergroup_lag
		sidekiq_queue_backlog probe_success kube_statefulset_status_replicas_ready desired_worker_scale sessions_counter minecraft_players_total
		container_memory_working_set_bytes node_memory_MemAvailable_bytes`)
)

// populate fills two namespaces with objects of the same names, and returns a
// Prometheus with steady series for them.
func populate(t *testing.T, c *controlplane.Cluster) *promserver.Server {
	t.Helper()
	var samples []promserver.Sample
	gauge := func(series string, value float64) {
		for _, sample := range promserver.Counter(series, 0) {
			sample.Value = value
			samples = append(samples, sample)
		}
	}
	for i, namespace := range []string{"shop", "staging"} {
		c.Apply(t, "", strings.ReplaceAll(objects, "NS", namespace))
		c.Kubectl(t, "wait", "pods", "--all", "--for=condition=Ready", "--namespace="+namespace)
		for j, pod := range []string{"a", "b.1"} {
			labels := strings.NewReplacer("NS", namespace, "POD", pod).Replace(everyLabel)
			size := float64(1 + j + 2*i)
			for k, name := range counters {
				samples = append(samples, promserver.Counter(name+"{"+labels+"}", size*float64(k+1)/7)...)
			}
			for k, name := range gauges {
				gauge(name+"{"+labels+"}", size*float64(k+1)*1.25)
			}
			gauge("node_memory_MemTotal_bytes{"+labels+"}", 1<<30)
			for k, le := range []string{"0.1", "1", "+Inf"} {
				// One pod is idle, so that its quantile is NaN.
				samples = append(samples, promserver.Counter(fmt.Sprintf("inference_processing_seconds_bucket{%s,le=%q}", labels, le), float64(j*min(k+1, 2)))...)
			}
		}
	}
	gauge(`minecraft_replica_total{namespace="shop",service="multipaper"}`, 4)
	for name, value := range map[string]float64{"nan": math.NaN(), "inf": math.Inf(1), "tiny": 0.0004, "huge": 1e17, "negative": -2.5} {
		gauge("odd_"+name+`{namespace="shop",pod="a"}`, value)
	}
	// Every query is evaluated at one instant, so that counters stand still.
	instant := strconv.FormatInt(time.Now().Unix(), 10)
	prometheus := promserver.New(t, promserver.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ParseForm() == nil {
				r.Form.Set("time", instant)
			}
			next.ServeHTTP(w, r)
		})
	}})
	if err := prometheus.Append(samples...); err != nil {
		t.Fatal(err)
	}
	return prometheus
}
