package teams

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var enabled = metrics.NewGauge(&metrics.GaugeOpts{
	Name: "trimtab_team_rules_enabled",
	Help: "1 if the MetricRule CRD and the rights for it exist.",
})

func init() { legacyregistry.MustRegister(enabled) }
