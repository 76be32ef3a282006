package forward

import (
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"trimtab.dev/trimtab/queries/failure"
)

var (
	providerUp = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "trimtab_provider_up",
		Help: "Whether another provider listed its metrics when last asked.",
	}, []string{"provider", "api"})
	requests = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "trimtab_provider_requests_total",
		Help: "Reads forwarded to another provider, by result: ok, or the kind of failure.",
	}, []string{"provider", "result"})
	requestDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name: "trimtab_provider_request_duration_seconds",
		Help: "Time that reads forwarded to another provider took.",
	}, []string{"provider"})
)

func init() { legacyregistry.MustRegister(providerUp, requests, requestDuration) }

func (p *provider) observe(took time.Duration, err *failure.Error) {
	result := "ok"
	if err != nil {
		result = err.Kind.Label()
	}
	requests.WithLabelValues(p.config.Name, result).Inc()
	requestDuration.WithLabelValues(p.config.Name).Observe(took.Seconds())
}
