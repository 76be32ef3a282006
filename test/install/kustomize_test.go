package install

import (
	"crypto/tls"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"trimtab.dev/trimtab/test/controlplane"
)

func TestKustomizeInstallRotateUninstall(t *testing.T) {
	s := newSite(t)
	manifests := controlplane.Path("manifests")
	s.Apply(t, "", otherProvider)

	t.Log("install beside another provider")
	s.Kubectl(t, "apply", "--kustomize", manifests)
	s.RouteToLoopback(t, "trimtab", "trimtab")
	args := []string{"--prometheus-url=" + s.Prometheus.URL, "--service-port=" + s.port, "--serving-cert-lifetime=15s", "--shutdown-delay-duration=0"}
	pods := []*controlplane.Adapter{s.runPod(t, "trimtab", "trimtab", args...), s.runPod(t, "trimtab", "trimtab", args...)}
	s.expectVerifiedRoute(t, customAPI)
	first := servedCertificate(t, pods[0])
	if got := s.providerOf(t, externalAPI); got != "keda-metrics-apiserver" {
		t.Errorf("the other provider lost its API to %s", got)
	}
	if log := pods[0].Log(); !strings.Contains(log, "Another provider holds this API") {
		t.Errorf("the server did not say so:\n%s", log)
	}
	s.runExample(t)

	t.Log("apply again, and take the API over on purpose")
	built, err := controlplane.Output(exec.Command(controlplane.Program(t, "kustomize"), "build", manifests))
	must(t, err)
	s.Apply(t, "", built)
	takeOver := read(t, "manifests", "plain", "apiservices.yaml")
	s.Apply(t, "", strings.ReplaceAll(string(takeOver), "port: 443", "port: "+s.port))
	s.expectVerifiedRoute(t, externalAPI)

	t.Log("every request succeeds until the first certificate has expired")
	controlplane.Consistently(t, max(time.Until(first)+time.Second, 6*time.Second), "answers", func() error {
		_, err := s.Get("/apis/custom.metrics.k8s.io/v1beta2")
		return err
	})
	for _, pod := range pods {
		if expiry := servedCertificate(t, pod); !expiry.After(first) {
			t.Errorf("a replica still serves a certificate that expires at %s", expiry)
		}
		if err := pod.Stop(); err != nil {
			t.Errorf("on SIGTERM: %v", err)
		}
	}

	t.Log("uninstall")
	size := s.exampleSize(t)
	s.Kubectl(t, "delete", "--kustomize", manifests, "--wait=false")
	s.expectOnly(t, "")
	if got := s.exampleSize(t); got != size {
		t.Errorf("the workload went from %s to %s replicas", size, got)
	}
}

// servedCertificate returns the expiry of the certificate that a replica shows.
func servedCertificate(t *testing.T, pod *controlplane.Adapter) time.Time {
	t.Helper()
	connection, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", pod.Port), &tls.Config{InsecureSkipVerify: true})
	must(t, err)
	defer connection.Close()
	return connection.ConnectionState().PeerCertificates[0].NotAfter
}
