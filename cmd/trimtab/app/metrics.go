package app

import (
	"sync/atomic"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/catalog"
)

var (
	configReloads = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "trimtab_config_reloads_total",
		Help: `Changes of the config file, by result: "success" or "failure".`,
	}, []string{"result"})
	configCurrent = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "trimtab_config_last_reload_successful",
		Help: "1 if the config file is the one being served, 0 if it was refused.",
	})
	ruleState = metrics.NewDesc("trimtab_rule_state",
		`1 for the state that a rule of the config file is in, and 0 for the others: "pending", "serving", "empty" or "failing".`,
		[]string{"rule", "state"}, nil, metrics.ALPHA, "")
	ruleMetrics = metrics.NewDesc("trimtab_rule_metrics",
		"How many metrics a rule of the config file serves.",
		[]string{"rule"}, nil, metrics.ALPHA, "")

	ruleStates ruleCollector
)

func init() {
	legacyregistry.MustRegister(configReloads, configCurrent)
	legacyregistry.CustomMustRegister(&ruleStates)
	// A counter that starts at 1 shows no increase.
	configReloads.WithLabelValues("success")
	configReloads.WithLabelValues("failure")
}

// ruleCollector reads the rules at each scrape, so that none outlives a reload.
type ruleCollector struct {
	metrics.BaseStableCollector
	engine atomic.Pointer[queries.Engine]
}

// exportRuleStates shows an engine's rules until the returned function is called.
func exportRuleStates(engine *queries.Engine) (stop func()) {
	ruleStates.engine.Store(engine)
	return func() { ruleStates.engine.CompareAndSwap(engine, nil) }
}

func (*ruleCollector) DescribeWithStability(descriptions chan<- *metrics.Desc) {
	descriptions <- ruleState
	descriptions <- ruleMetrics
}

func (c *ruleCollector) CollectWithStability(samples chan<- metrics.Metric) {
	engine := c.engine.Load()
	if engine == nil {
		return
	}
	for _, state := range engine.Catalog().States() {
		rule := state.Rule.String()
		samples <- metrics.NewLazyConstMetric(ruleMetrics, metrics.GaugeValue, float64(len(state.Metrics)), rule)
		for _, phase := range []catalog.Phase{catalog.Pending, catalog.Serving, catalog.Empty, catalog.Failing} {
			value := 0.0
			if phase == state.Phase() {
				value = 1
			}
			samples <- metrics.NewLazyConstMetric(ruleState, metrics.GaugeValue, value, rule, string(phase))
		}
	}
}
