package dialects

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/promql/parser"

	"trimtab.dev/trimtab/test/controlplane"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

const victoria = "VictoriaMetrics"

// stores each start a real program holding the samples, and return its URL.
var stores = map[string]func(*testing.T, []promserver.Sample) string{
	"Prometheus 2": startPrometheus2,
	"Prometheus 3": startPrometheus3,
	victoria:       startVictoriaMetrics,
}

func startPrometheus3(t *testing.T, samples []promserver.Sample) string {
	server := promserver.New(t, promserver.Options{})
	must(t, server.Append(samples...))
	return server.URL
}

func startPrometheus2(t *testing.T, samples []promserver.Sample) string {
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yaml")
	must(t, os.WriteFile(config, nil, 0o600))
	url := run(t, controlplane.Program(t, "prometheus"), "--web.listen-address=", "/-/ready",
		"--config.file="+config, "--storage.tsdb.path="+dir, "--web.enable-remote-write-receiver")
	write(t, url, samples)
	return url
}

// victoriaMetrics finds the program, or installs it as the harness does the rest.
func victoriaMetrics(t *testing.T) string {
	if program, err := exec.LookPath("victoria-metrics"); err == nil {
		return program
	}
	if _, err := controlplane.Output(exec.CommandContext(t.Context(), "./install-victoria-metrics.sh")); err != nil {
		report := t.Skipf
		if os.Getenv("CI") == "true" {
			report = t.Fatalf
		}
		report("victoria-metrics is missing: put it on PATH, or run this on Debian or Ubuntu (%v)", err)
	}
	return controlplane.Path(".tools", "victoria", "victoria-metrics")
}

func startVictoriaMetrics(t *testing.T, samples []promserver.Sample) string {
	program := victoriaMetrics(t)
	url := run(t, program, "-httpListenAddr=", "/health", "-storageDataPath="+t.TempDir())
	write(t, url, samples)
	controlplane.Eventually(t, "the samples to be searchable", func() error {
		if _, err := send(http.MethodGet, url+"/internal/force_flush", nil); err != nil {
			return err
		}
		last, err := send(http.MethodGet, url+"/api/v1/query?nocache=1&query="+lastSeries, nil)
		if err == nil && !bytes.Contains(last, []byte(lastSeries)) {
			err = fmt.Errorf("got %s", last)
		}
		return err
	})
	return url
}

func run(t *testing.T, program, listenFlag, readyPath string, args ...string) (url string) {
	address := fmt.Sprintf("127.0.0.1:%d", controlplane.FreePort(t))
	controlplane.Run(t, &controlplane.Process{Path: program, Args: append(args, listenFlag+address), Ready: func() error {
		_, err := send(http.MethodGet, "http://"+address+readyPath, nil)
		return err
	}})
	return "http://" + address
}

// write stores samples by remote write, which lets them have a history.
func write(t *testing.T, url string, samples []promserver.Sample) {
	var request prompb.WriteRequest
	parse := parser.NewParser(parser.Options{})
	for i, sample := range samples {
		if i == 0 || samples[i-1].Series != sample.Series {
			series, err := parse.ParseMetric(sample.Series)
			must(t, err)
			request.Timeseries = append(request.Timeseries, prompb.TimeSeries{Labels: prompb.FromLabels(series, nil)})
		}
		series := &request.Timeseries[len(request.Timeseries)-1]
		series.Samples = append(series.Samples, prompb.Sample{Value: sample.Value, Timestamp: sample.Time.UnixMilli()})
	}
	body, err := request.Marshal()
	must(t, err)
	_, err = send(http.MethodPost, url+"/api/v1/write", snappy.Encode(nil, body))
	must(t, err)
}

func send(method, url string, body []byte) ([]byte, error) {
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %s: %s", url, resp.Status, reply)
	}
	return reply, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
