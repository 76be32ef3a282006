package adapter

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/rules"
)

// placeholder is listed in place of no metrics at all, as many clients count an
// empty group as a broken one. Reading it is an UnknownMetric like any other.
const placeholder = "no_metrics_listed"

func (a *Adapter) listed(api rules.API) []catalog.Entry {
	if !a.options.ListMetrics {
		return nil
	}
	return a.engine.Catalog().List(api)
}

// ListAllMetrics answers from memory: availability probes call it.
func (p customProvider) ListAllMetrics() []provider.CustomMetricInfo {
	entries := p.listed(rules.Custom)
	infos := make([]provider.CustomMetricInfo, len(entries))
	for i, entry := range entries {
		infos[i] = provider.CustomMetricInfo{GroupResource: entry.Resource.GroupResource(), Namespaced: entry.Resource.Namespaced, Metric: entry.Name}
	}
	if len(infos) == 0 {
		return []provider.CustomMetricInfo{{GroupResource: schema.GroupResource{Resource: "namespaces"}, Metric: placeholder}}
	}
	return infos
}

// ListAllExternalMetrics answers from memory: availability probes call it.
func (p externalProvider) ListAllExternalMetrics() []provider.ExternalMetricInfo {
	entries := p.listed(rules.External)
	infos := make([]provider.ExternalMetricInfo, len(entries))
	for i, entry := range entries {
		infos[i].Metric = entry.Name
	}
	if len(infos) == 0 {
		return []provider.ExternalMetricInfo{{Metric: placeholder}}
	}
	return infos
}
