package registration

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	certificateExpiry = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "trimtab_serving_certificate_expiry_timestamp_seconds",
		Help: "When the serving certificate expires; 0 if the server does not manage it.",
	})
	routed = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "trimtab_api_service_routed",
		Help: "Whether an APIService named in --create-api-services points at this server.",
	}, []string{"api_service"})
)

func init() { legacyregistry.MustRegister(certificateExpiry, routed) }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
