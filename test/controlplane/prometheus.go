package controlplane

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/common/model"
)

// Prometheus is a real Prometheus that scrapes the cluster's Exporter.
type Prometheus struct {
	*Process
	URL string
	// ConfigFile ends with the list of scrape jobs.
	ConfigFile string
	// DataDir holds the TSDB. Remove it between two runs to start empty.
	DataDir string

	client *http.Client
}

const prometheusConfig = `global:
  scrape_interval: %s
scrape_configs:
- job_name: exporter
  honor_labels: true
  static_configs: [{targets: [%q]}]
`

func (c *Cluster) launchPrometheus(t testing.TB, options Options) {
	t.Helper()
	c.Exporter = &Exporter{series: map[string]ramp{}, sources: map[*func() Series]struct{}{}}
	target := httptest.NewServer(http.HandlerFunc(c.Exporter.serve))
	c.cleanups = append(c.cleanups, target.Close)

	listen := address(FreePort(t))
	p := &Prometheus{
		URL:        "http://" + listen,
		ConfigFile: filepath.Join(c.dir, "prometheus.yaml"),
		DataDir:    filepath.Join(c.dir, "tsdb"),
		client:     c.HTTP,
	}
	interval := model.Duration(cmp.Or(options.ScrapeInterval, time.Second))
	must(t, os.WriteFile(p.ConfigFile, fmt.Appendf(nil, prometheusConfig, interval, target.Listener.Addr()), 0o600))
	args := []string{"--config.file=" + p.ConfigFile, "--storage.tsdb.path=" + p.DataDir, "--web.listen-address=" + listen}
	p.Process = c.process(t, "prometheus", p.URL+"/-/ready", append(args, options.PrometheusArgs...)...)
	c.Prometheus = p
	p.launch(t)
}

// Query runs an instant query whose result is a vector.
func (p *Prometheus) Query(query string) (model.Vector, error) {
	body, err := get(p.client, p.URL+"/api/v1/query?query="+url.QueryEscape(query))
	if err != nil {
		return nil, err
	}
	var reply struct{ Data struct{ Result model.Vector } }
	err = json.Unmarshal(body, &reply)
	return reply.Data.Result, err
}

// WaitFor waits until a query, such as `queue_depth == 40`, returns something.
func (p *Prometheus) WaitFor(t testing.TB, query string) {
	t.Helper()
	Eventually(t, "data in Prometheus", func() error {
		result, err := p.Query(query)
		if err == nil && len(result) == 0 {
			return fmt.Errorf("%s is empty", query)
		}
		return err
	})
}
