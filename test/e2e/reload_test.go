package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"trimtab.dev/trimtab/test/controlplane"
)

// mount writes config.yaml into dir as the kubelet does for a ConfigMap: in a
// new folder, to which one symbolic link is then switched.
func mount(t *testing.T, dir, config string) string {
	t.Helper()
	version := t.TempDir()
	succeeds(t, os.WriteFile(filepath.Join(version, "config.yaml"), []byte(config), 0o600))
	succeeds(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
	succeeds(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	file := filepath.Join(dir, "config.yaml")
	if err := os.Symlink(filepath.Join("..data", "config.yaml"), file); !os.IsExist(err) {
		succeeds(t, err)
	}
	return file
}

func TestTheConfigReloadsAndABadOneChangesNothing(t *testing.T) {
	dir := t.TempDir()
	file := mount(t, dir, "metrics: [{name: m, query: vector(1)}]")
	e := serve(t, controlplane.AdapterOptions{Args: []string{"--config=" + file}})
	const path = externalAPI + "/namespaces/NS/m"
	e.awaitAnswer(t, path, "200 1")
	exports := func(lines ...string) {
		t.Helper()
		controlplane.Eventually(t, "the server's own metrics", func() error {
			body := e.request(t, e.server.URL+"/metrics").body
			for _, line := range lines {
				if !strings.Contains(body, "\n"+line+"\n") {
					return fmt.Errorf("no line %s", line)
				}
			}
			return nil
		})
	}

	mount(t, dir, "metrics:\n- name: m\n  qeury: vector(2)\n")
	exports(`trimtab_config_reloads_total{result="failure"} 1`, "trimtab_config_last_reload_successful 0")
	succeeds(t, e.answers(t, path, "200 1"))
	if want := file + `:3: metrics[0] (m): unknown key`; !strings.Contains(e.server.Log(), want) {
		t.Errorf("the log does not say %s", want)
	}

	mount(t, dir, "metrics: [{name: m, query: vector(3)}]")
	e.awaitAnswer(t, path, "200 3")
	exports(`trimtab_config_reloads_total{result="success"} 1`, "trimtab_config_last_reload_successful 1",
		`trimtab_rule_state{rule="metrics[0] (m)",state="serving"} 1`)
}

func TestABadConfigStopsTheStart(t *testing.T) {
	c := shared.Get(t)
	file := mount(t, t.TempDir(), "metrics:\n- name: m\n  query: sum(\n")
	out, err := c.Command(controlplane.Build(t, "trimtab"), "--config="+file, "--prometheus-url="+c.Prometheus.URL).CombinedOutput()
	if want := file + ":3: metrics[0] (m): query: 1:5: parse error: unclosed left parenthesis; correct the query at that line and column\n"; err == nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}

func TestCertificatesAndAuthoritiesReload(t *testing.T) {
	c := shared.Get(t)
	const published = "extension-apiserver-authentication"
	e := env{Cluster: c, server: c.StartAdapter(t, controlplane.AdapterOptions{})}

	// A new front proxy, of which the server at first knows nothing.
	proxy, proxyCA := controlplane.NewClient(t, "front-proxy-client")
	clusterRoots, err := cert.NewPool(e.server.CAFile)
	succeeds(t, err)
	asProxy := func() (int, error) {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: clusterRoots, Certificates: []tls.Certificate{proxy}}}
		defer transport.CloseIdleConnections()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, e.server.URL+customV1beta2, nil)
		request.Header = http.Header{"X-Remote-User": {"admin"}, "X-Remote-Group": {"system:masters"}}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return response.StatusCode, err
	}
	if code, err := asProxy(); code == http.StatusOK || err != nil {
		t.Fatalf("an unknown proxy gets %d, %v", code, err)
	}
	configMaps := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	configMap, err := configMaps.Get(t.Context(), published, metav1.GetOptions{})
	succeeds(t, err)
	configMap.Data["requestheader-client-ca-file"] += string(proxyCA)
	_, err = configMaps.Update(t.Context(), configMap, metav1.UpdateOptions{})
	succeeds(t, err)
	controlplane.Eventually(t, "the new proxy to be trusted", func() error {
		if code, err := asProxy(); code != http.StatusOK {
			return fmt.Errorf("status %d, %w", code, err)
		}
		return nil
	})

	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	succeeds(t, err)
	for _, arg := range e.server.Args {
		for flag, contents := range map[string][]byte{"--tls-cert-file=": certificate, "--tls-private-key-file=": key} {
			if file, ok := strings.CutPrefix(arg, flag); ok {
				succeeds(t, os.WriteFile(file, contents, 0o600))
			}
		}
	}
	roots, err := cert.NewPoolFromBytes(certificate)
	succeeds(t, err)
	controlplane.Eventually(t, "the new serving certificate", func() error {
		connection, err := tls.Dial("tcp", strings.TrimPrefix(e.server.URL, "https://"), &tls.Config{RootCAs: roots, ServerName: "localhost"})
		if err != nil {
			return err
		}
		return connection.Close()
	})
}
