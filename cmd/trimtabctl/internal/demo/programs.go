package demo

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"trimtab.dev/trimtab/test/sandbox"
)

const (
	requestTime = 200 * time.Millisecond
	jobTime     = time.Second
	// workerSlots is how many jobs one worker runs at once.
	workerSlots = 12
	queueLength = 10_000
)

// programs are what runs in the demo's pods.
type programs struct {
	// broken makes the web pods stop exporting a metric, as a bad release might.
	broken atomic.Bool

	waiting    chan struct{}
	unfinished prometheus.Gauge
}

func newPrograms() *programs {
	return &programs{
		waiting:    make(chan struct{}, queueLength),
		unfinished: prometheus.NewGauge(prometheus.GaugeOpts{Name: "queue_jobs_unfinished", Help: "Jobs waiting or running."}),
	}
}

func (p *programs) images() map[string]sandbox.Program {
	return map[string]sandbox.Program{"demo/web": p.web, "demo/queue": p.queue, "demo/worker": p.worker}
}

func (p *programs) web(_ context.Context, metrics prometheus.Registerer) http.HandlerFunc {
	open := prometheus.NewGauge(prometheus.GaugeOpts{Name: "http_requests_open", Help: "Requests being answered."})
	metrics.MustRegister(prometheus.CollectorFunc(func(samples chan<- prometheus.Metric) {
		if !p.broken.Load() {
			open.Collect(samples)
		}
	}))
	return func(http.ResponseWriter, *http.Request) {
		open.Inc()
		defer open.Dec()
		time.Sleep(requestTime)
	}
}

// queue turns each request into a job.
func (p *programs) queue(_ context.Context, metrics prometheus.Registerer) http.HandlerFunc {
	metrics.MustRegister(p.unfinished)
	return func(w http.ResponseWriter, _ *http.Request) {
		select {
		case p.waiting <- struct{}{}:
			p.unfinished.Inc()
		default:
			http.Error(w, "the queue is full", http.StatusServiceUnavailable)
		}
	}
}

// worker finishes the jobs it has begun even when its pod is deleted.
func (p *programs) worker(ctx context.Context, _ prometheus.Registerer) http.HandlerFunc {
	for range workerSlots {
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-p.waiting:
					time.Sleep(jobTime)
					p.unfinished.Dec()
				}
			}
		}()
	}
	return nil
}
