// Package compat tests Trimtab in prometheus-adapter's place: in a cluster that
// has none of our CRDs, with the arguments and rights that its chart gives.
package compat

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"trimtab.dev/trimtab/test/controlplane"
)

// chartRights are those of prometheus-adapter's chart without resource rules,
// and one more that a user might add: to list ingresses, but not to watch them.
const chartRights = `
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: default, name: adapter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: adapter}
rules:
- {apiGroups: [""], resources: [namespaces, pods, services, configmaps], verbs: [get, list, watch]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list]}
`

func installAsTheChartDoes(t *testing.T, c *controlplane.Cluster) (kubeconfig string) {
	t.Helper()
	c.Apply(t, "", chartRights)
	const account = "--serviceaccount=default:adapter"
	c.Kubectl(t, "create", "clusterrolebinding", "adapter", "--clusterrole=adapter", account)
	c.Kubectl(t, "create", "clusterrolebinding", "adapter-auth", "--clusterrole=system:auth-delegator", account)
	c.Kubectl(t, "create", "rolebinding", "adapter", "--namespace=kube-system", "--role=extension-apiserver-authentication-reader", account)
	return c.KubeconfigFor(t, "default", "adapter")
}

const dropInRules = `
rules:
- seriesQuery: '{namespace!="",__name__=~"^load.*"}'
  seriesFilters: []
  resources: {template: <<.Resource>>}
  name: {matches: "", as: ""}
  metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
`

func TestAChangeOfImageKeepsAnHPAWorking(t *testing.T) {
	c := controlplane.Start(t, controlplane.Options{})
	ns := c.Namespace(t)
	c.Deployment(t, ns, "web", 2)
	c.Exporter.Collect(t, c.PerPod(ns, "web", "load", func(pods int) float64 { return 40 / float64(pods) }))
	c.Exporter.Set(`load{namespace="`+ns+`",ingress="front",deployment="web"}`, 3)
	c.Prometheus.WaitFor(t, `load{ingress="front"}`)
	server := c.StartAdapter(t, controlplane.AdapterOptions{
		Config: dropInRules, Kubeconfig: installAsTheChartDoes(t, c),
		Args: []string{"/adapter", "--cert-dir=" + t.TempDir(), "--metrics-relist-interval=1m", "--v=4", "--prometheus-verb=GET", "--disable-http2"},
	})
	c.Register(t, server, controlplane.CustomV1beta1)
	c.Apply(t, ns, `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 10
  metrics: [{type: Pods, pods: {metric: {name: load}, target: {type: AverageValue, averageValue: "10"}}}]
`)
	c.WaitForReplicas(t, ns, "web", 4)
	custom := "/apis/custom.metrics.k8s.io/v1beta1/namespaces/" + ns

	t.Run("pods come from a watch", func(t *testing.T) {
		c.Kubectl(t, "delete", "hpa", "web", "--namespace="+ns)
		before := requestsToKubernetes(t, server)
		const reads = 50
		for range reads {
			if body, err := server.Get(custom + "/pods/*/load"); err != nil {
				t.Fatalf("%s, %v", body, err)
			}
		}
		if made := requestsToKubernetes(t, server) - before; made > reads/2 {
			t.Errorf("%d reads made %d requests to kube-apiserver", reads, made)
		}
	})

	t.Run("what may be listed but not watched is never stale", func(t *testing.T) {
		lists := func(want bool) {
			t.Helper()
			controlplane.Eventually(t, "the ingresses", func() error {
				if body, err := c.Get(custom + "/ingresses.networking.k8s.io/*/load"); err != nil || strings.Contains(string(body), "front") != want {
					return fmt.Errorf("%s, %w", body, err)
				}
				return nil
			})
		}
		lists(false)
		c.Kubectl(t, "create", "ingress", "front", "--namespace="+ns, "--default-backend=web:80")
		lists(true)
		c.Kubectl(t, "delete", "ingress", "front", "--namespace="+ns)
		lists(false)
	})

	t.Run("what may not be listed says so", func(t *testing.T) {
		body, err := c.Get(custom + "/deployments.apps/*/load")
		if err == nil || !strings.Contains(string(body), "LookupFailed: cannot list deployments.apps") {
			t.Errorf("%s, %v", body, err)
		}
		if body, err := c.Get(custom + "/deployments.apps/web/load"); err != nil {
			t.Errorf("by name needs no rights: %s, %v", body, err)
		}
	})
}

var clientRequests = regexp.MustCompile(`(?m)^rest_client_requests_total\{.*method="GET"\} (\d+)$`)

func requestsToKubernetes(t *testing.T, server *controlplane.Adapter) (total int) {
	t.Helper()
	body, err := server.Get("/metrics")
	for _, match := range clientRequests.FindAllSubmatch(body, -1) {
		count, _ := strconv.Atoi(string(match[1]))
		total += count
	}
	if total == 0 {
		t.Fatalf("the server reports no requests of its own: %v", err)
	}
	return total
}
