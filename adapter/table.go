package adapter

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/metrics/pkg/apis/metrics"
)

// ConvertToTable gives "kubectl get podmetrics" the columns of metrics-server.
func (s usageStorage) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	table := &metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name", Description: "Name of the " + s.kind.singular},
		{Name: "cpu", Type: "string", Format: "quantity", Description: "CPU in use, in cores"},
		{Name: "memory", Type: "string", Format: "quantity", Description: "Memory in use, in bytes"},
		{Name: "Window", Type: "string", Format: "duration", Description: "Span over which usage was measured"},
	}}
	addRow := func(item runtime.Object) error {
		row := metav1.TableRow{Object: runtime.RawExtension{Object: item}}
		switch item := item.(type) {
		case *metrics.PodMetrics:
			row.Cells = cells(item.Name, total(item.Containers), item.Window)
		case *metrics.NodeMetrics:
			row.Cells = cells(item.Name, item.Usage, item.Window)
		default:
			return fmt.Errorf("no table for %T", item)
		}
		table.Rows = append(table.Rows, row)
		return nil
	}
	if meta.IsListType(object) {
		return table, meta.EachListItem(object, addRow)
	}
	return table, addRow(object)
}

func cells(name string, usage corev1.ResourceList, window metav1.Duration) []any {
	return []any{name, usage.Cpu().String(), usage.Memory().String(), window.Duration.String()}
}

func total(containers []metrics.ContainerMetrics) corev1.ResourceList {
	sums := corev1.ResourceList{}
	for _, container := range containers {
		for name, value := range container.Usage {
			sum := sums[name]
			sum.Add(value)
			sums[name] = sum
		}
	}
	return sums
}
