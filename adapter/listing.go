package adapter

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"trimtab.dev/trimtab/adapter/forward"
	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/rules"
)

// listed is our metrics and then the other providers'. Each comes once, since
// the aggregator refuses a list that gives one resource two scopes.
func (a *Adapter) listed(api rules.API) []forward.Metric {
	if !a.options.ListMetrics {
		return nil
	}
	var all []forward.Metric
	for _, entry := range a.engine.Catalog().List(api) {
		all = append(all, forward.Metric{Resource: entry.Resource.GroupResource(), Name: entry.Name, Namespaced: entry.Resource.Namespaced})
	}
	seen := map[forward.Metric]bool{}
	return slices.DeleteFunc(append(all, a.router.List(api)...), func(metric forward.Metric) bool {
		metric.Namespaced = false
		repeated := seen[metric]
		seen[metric] = true
		return repeated || metric.Name == catalog.Placeholder
	})
}

// ListAllMetrics answers from memory: availability probes call it.
func (p customProvider) ListAllMetrics() []provider.CustomMetricInfo {
	metrics := p.listed(rules.Custom)
	infos := make([]provider.CustomMetricInfo, len(metrics))
	for i, metric := range metrics {
		infos[i] = provider.CustomMetricInfo{GroupResource: metric.Resource, Namespaced: metric.Namespaced, Metric: metric.Name}
	}
	if len(infos) == 0 {
		return []provider.CustomMetricInfo{{GroupResource: schema.GroupResource{Resource: "namespaces"}, Metric: catalog.Placeholder}}
	}
	return infos
}

// ListAllExternalMetrics answers from memory: availability probes call it.
func (p externalProvider) ListAllExternalMetrics() []provider.ExternalMetricInfo {
	metrics := p.listed(rules.External)
	infos := make([]provider.ExternalMetricInfo, len(metrics))
	for i, metric := range metrics {
		infos[i].Metric = metric.Name
	}
	if len(infos) == 0 {
		return []provider.ExternalMetricInfo{{Metric: catalog.Placeholder}}
	}
	return infos
}
