package share

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	reads = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "trimtab_sharing_reads_total",
		Help: "Reads of a metric, by whether a shared query or the request's own answered them.",
	}, []string{"query"})
	splits = metrics.NewCounter(&metrics.CounterOpts{
		Name: "trimtab_sharing_splits_total",
		Help: "Shared queries that gave way to narrower ones, after a failure or for want of memory.",
	})

	sharedReads, ownReads metrics.CounterMetric
)

func init() {
	legacyregistry.MustRegister(reads, splits)
	sharedReads, ownReads = reads.WithLabelValues("shared"), reads.WithLabelValues("own")
}
