package adapter

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	externalmetrics "k8s.io/metrics/pkg/apis/external_metrics"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/rules"
)

// externalProvider is external.metrics.k8s.io.
type externalProvider struct{ *Adapter }

func (p externalProvider) GetExternalMetric(
	ctx context.Context, namespace string, selector labels.Selector, info provider.ExternalMetricInfo,
) (*externalmetrics.ExternalMetricValueList, error) {
	result, err := p.Read(ctx, queries.Request{API: rules.External, Metric: info.Metric, Namespace: namespace, Selector: selector})
	if err := served(ctx, result, err, failure.NoData); err != nil {
		return nil, err
	}
	items := make([]externalmetrics.ExternalMetricValue, len(result.Readings))
	for i, reading := range result.Readings {
		items[i] = externalmetrics.ExternalMetricValue{
			MetricName: info.Metric, MetricLabels: reading.Labels, Timestamp: metav1.NewTime(reading.Time), Value: reading.Value,
		}
	}
	return &externalmetrics.ExternalMetricValueList{Items: items}, nil
}
