// Package install tests both ways to install Trimtab, with real helm, kustomize
// and kubectl against a real API server.
package install

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"trimtab.dev/trimtab/test/controlplane"
)

const (
	customAPI   = "v1beta2.custom.metrics.k8s.io"
	externalAPI = "v1beta1.external.metrics.k8s.io"
)

// otherProvider is installed the way that KEDA's and metrics-server's plain
// manifests are.
const otherProvider = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: keda, name: keda-metrics-apiserver}
`

// site is a cluster with nothing of Trimtab in it yet.
type site struct {
	*controlplane.Cluster
	service *controlplane.Service
	port    string
}

func newSite(t *testing.T) site {
	t.Helper()
	c := controlplane.Start(t, controlplane.Options{})
	service := controlplane.NewService(t)
	return site{Cluster: c, service: service, port: strconv.Itoa(service.Port)}
}

// runPod starts a replica behind the Service, once the Deployment's pods have
// been admitted to the namespace.
func (s site) runPod(t *testing.T, namespace, name string, args ...string) *controlplane.Adapter {
	t.Helper()
	s.WaitForReplicas(t, namespace, name, 2)
	pod := s.RunPod(t, namespace, name, controlplane.PodOptions{Args: args})
	s.service.Add(pod)
	return pod
}

// field reads from an object that kubectl's arguments name.
func (s site) field(t *testing.T, jsonPath string, object ...string) string {
	t.Helper()
	return s.Kubectl(t, append([]string{"get", "--output=jsonpath=" + jsonPath}, object...)...)
}

func (s site) providerOf(t *testing.T, api string) string {
	t.Helper()
	return s.field(t, "{.spec.service.name}", "apiservice", api)
}

// expectVerifiedRoute checks that kube-apiserver reaches the server by an
// APIService that does not skip verification.
func (s site) expectVerifiedRoute(t *testing.T, api string) {
	t.Helper()
	version, group, _ := strings.Cut(api, ".")
	controlplane.Eventually(t, api, func() error {
		_, err := s.Get("/apis/" + group + "/" + version)
		return err
	})
	if skip := s.field(t, "{.spec.insecureSkipTLSVerify}", "apiservice", api); skip == "true" {
		t.Errorf("%s skips verification", api)
	}
}

// runExample applies the worked example, puts load on it and
// waits until it has scaled up.
func (s site) runExample(t *testing.T) {
	t.Helper()
	s.Kubectl(t, "wait", "--for=condition=Established", "crd/autoscalers.trimtab.dev")
	s.Kubectl(t, "apply", "--filename", controlplane.Path("manifests", "examples", "web.yaml"))
	controlplane.Eventually(t, "the example's pod", func() error {
		pod, err := s.TryKubectl("get", "pods", "--selector=app=web", "--output=jsonpath={.items[0].metadata.name}")
		if err == nil {
			// rate() spreads a young counter's growth over its whole range of 2m.
			s.Exporter.SetRate(fmt.Sprintf(`http_requests_total{namespace="default",pod=%q}`, pod), 2000)
		}
		return err
	})
	controlplane.Eventually(t, "the example to scale up", func() error {
		if s.exampleSize(t) == "1" {
			return fmt.Errorf("it has one replica:\n%s", s.Kubectl(t, "describe", "autoscaler", "web"))
		}
		return nil
	})
}

func (s site) exampleSize(t *testing.T) string {
	t.Helper()
	return s.field(t, "{.spec.replicas}", "deployment", "web")
}

// expectOnly waits until exactly these APIServices point at a Service.
func (s site) expectOnly(t *testing.T, want string) {
	t.Helper()
	controlplane.Eventually(t, "APIServices", func() error {
		if got := s.field(t, "{.items[?(@.spec.service.name)].metadata.name}", "apiservices"); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(controlplane.Path(path...))
	must(t, err)
	return content
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
