package promserver

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/model"
	"github.com/prometheus/common/promslog"
	"github.com/prometheus/prometheus/config"
	"github.com/prometheus/prometheus/discovery/targetgroup"
	"github.com/prometheus/prometheus/scrape"
	"github.com/prometheus/prometheus/storage"
)

const job = "sandbox"

// Target is a server whose /metrics is scraped.
type Target struct {
	// Address is host:port.
	Address string
	// Labels are added to its series, unless they bring their own.
	Labels model.LabelSet
}

// SetTargets replaces the scraped targets. The series of one that is left out
// go stale after about two intervals.
func (s *Server) SetTargets(targets ...Target) {
	group := &targetgroup.Group{}
	for _, target := range targets {
		address := model.LabelSet{model.AddressLabel: model.LabelValue(target.Address)}
		group.Targets = append(group.Targets, target.Labels.Merge(address))
	}
	select {
	case s.scraper.targets <- map[string][]*targetgroup.Group{job: {group}}:
	case <-s.scraper.stopped:
	}
}

type scraper struct {
	config  *config.Config
	manager *scrape.Manager
	targets chan map[string][]*targetgroup.Group
	stopped chan struct{}
}

func startScraper(db storage.AppendableV2, interval time.Duration) (*scraper, error) {
	logger := promslog.NewNopLogger()
	cfg, err := config.Load(fmt.Sprintf("scrape_configs: [{job_name: %s, scrape_interval: %s, honor_labels: true}]",
		job, model.Duration(cmp.Or(interval, time.Second))), logger)
	if err != nil {
		return nil, err
	}
	opts := &scrape.Options{DiscoveryReloadInterval: model.Duration(100 * time.Millisecond)}
	manager, err := scrape.NewManager(opts, logger, nil, nil, db, prometheus.NewRegistry())
	if err != nil {
		return nil, err
	}
	if err := manager.ApplyConfig(cfg); err != nil {
		return nil, err
	}
	s := &scraper{
		config:  cfg,
		manager: manager,
		targets: make(chan map[string][]*targetgroup.Group),
		stopped: make(chan struct{}),
	}
	go func() {
		defer close(s.stopped)
		_ = manager.Run(s.targets) // It has no way to fail.
	}()
	return s, nil
}

func (s *scraper) stop() {
	s.manager.Stop()
	<-s.stopped
}
