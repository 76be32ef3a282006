// Package promserver runs Prometheus's own TSDB, query engine, scraper and
// HTTP API inside the calling process, on loopback.
package promserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/common/promslog"
	"github.com/prometheus/common/route"
	"github.com/prometheus/prometheus/config"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/tsdb"
	apiv1 "github.com/prometheus/prometheus/web/api/v1"
)

// lookback is Prometheus's default for how old a selector's sample may be.
const lookback = 5 * time.Minute

// Options are all optional.
type Options struct {
	// ScrapeInterval defaults to one second.
	ScrapeInterval time.Duration
	// Wrap sees each API request first, to count it or to inject a fault.
	Wrap func(http.Handler) http.Handler
}

// Server is a running Prometheus.
type Server struct {
	// URL is what --prometheus-url takes.
	URL string
	// DB and Engine are the storage and the engine behind the API.
	DB     *tsdb.DB
	Engine *promql.Engine

	dir     string
	http    *http.Server
	scraper *scraper
	closing sync.Once
}

// TB is the part of testing.TB that New needs.
type TB interface {
	Helper()
	Fatal(args ...any)
	Cleanup(func())
}

// New starts a server that lasts as long as the test.
func New(t TB, opts Options) *Server {
	t.Helper()
	s, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	})
	return s
}

// Start starts a server with no data. The caller must close it.
func Start(opts Options) (*Server, error) {
	s := &Server{Engine: newEngine()}
	if err := s.start(opts); err != nil {
		return nil, errors.Join(fmt.Errorf("starting Prometheus: %w", err), s.Close())
	}
	return s, nil
}

func (s *Server) start(opts Options) (err error) {
	if s.dir, err = os.MkdirTemp("", "trimtab-prometheus-"); err != nil {
		return err
	}
	if s.DB, err = openDB(filepath.Join(s.dir, "data")); err != nil {
		return err
	}
	if s.scraper, err = startScraper(s.DB, opts.ScrapeInterval); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	handler := s.handler()
	if opts.Wrap != nil {
		handler = opts.Wrap(handler)
	}
	s.URL = "http://" + listener.Addr().String()
	s.http = &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // Ends with Close.
	return nil
}

// Close stops the server and deletes its data. Calling it early is how a test
// causes an outage; later calls do nothing.
func (s *Server) Close() (err error) {
	s.closing.Do(func() {
		if s.http != nil {
			err = s.http.Close()
		}
		if s.scraper != nil {
			s.scraper.stop()
		}
		if s.DB != nil {
			err = errors.Join(err, s.DB.Close())
		}
		err = errors.Join(err, s.Engine.Close(), os.RemoveAll(s.dir))
	})
	return err
}

func openDB(dir string) (*tsdb.DB, error) {
	opts := tsdb.DefaultOptions()
	opts.WALSegmentSize = -1 // No log: the data does not outlive the process.
	opts.RetentionDuration = 0
	// Tests write their history in any order.
	opts.OutOfOrderTimeWindow = (10 * 365 * 24 * time.Hour).Milliseconds()
	db, err := tsdb.Open(dir, promslog.NewNopLogger(), nil, opts, nil)
	if err != nil {
		return nil, err
	}
	db.DisableCompactions()
	return db, nil
}

// newEngine has the settings of a Prometheus started without flags.
func newEngine() *promql.Engine {
	return promql.NewEngine(promql.EngineOpts{
		MaxSamples:               50_000_000,
		Timeout:                  2 * time.Minute,
		LookbackDelta:            lookback,
		NoStepSubqueryIntervalFn: func(int64) int64 { return time.Minute.Milliseconds() },
		EnableAtModifier:         true,
		EnableNegativeOffset:     true,
		Parser:                   parser.NewParser(parser.Options{}),
	})
}

// handler serves the endpoints for queries, series, labels and targets.
func (s *Server) handler() http.Handler {
	manager := s.scraper.manager
	api := apiv1.NewAPI(
		s.Engine, s.DB, nil, s.DB,
		func(context.Context) apiv1.ScrapePoolsRetriever { return manager },
		func(context.Context) apiv1.TargetRetriever { return manager },
		nil, // Alertmanagers
		func() config.Config { return *s.scraper.config },
		nil, apiv1.GlobalURLOptions{},
		func(alwaysReady http.HandlerFunc) http.HandlerFunc { return alwaysReady },
		nil, "", false, false, 0, // administration and search
		promslog.NewNopLogger(),
		nil,     // rules
		0, 1, 0, // remote read
		false, nil, nil, &apiv1.PrometheusVersion{}, nil, nil, nil, nil, nil,
		false, nil, false, false, false, // remote write and OTLP
		lookback, false, false, nil, nil, apiv1.OpenAPIOptions{}, nil, false, 2*time.Minute,
	)
	router := route.New().WithPrefix("/api/v1")
	api.Register(router)

	mux := http.NewServeMux()
	for _, path := range []string{"query", "query_range", "series", "labels", "label/", "metadata", "targets", "status/buildinfo"} {
		mux.Handle("/api/v1/"+path, router)
	}
	return mux
}
