package adapter

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1/fake"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/failure"
)

func TestOneListServesANamespaceAndHidesNoOutageForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy := v1beta1.ContainerMetrics{Name: "app", Usage: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m")}}
		var outage error
		client := &fake.FakeMetricsV1beta1{Fake: &clienttesting.Fake{}}
		client.AddReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &v1beta1.PodMetricsList{Items: []v1beta1.PodMetrics{
				{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Containers: []v1beta1.ContainerMetrics{busy}},
				{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Containers: []v1beta1.ContainerMetrics{busy}},
				{ObjectMeta: metav1.ObjectMeta{Name: "half"}, Containers: []v1beta1.ContainerMetrics{busy, {Name: "log"}}},
			}}, outage
		})
		usage := newClusterUsage(client, 5*time.Second)
		read := func(pod string, freshness time.Duration) (queries.Result, error) {
			return usage.read(t.Context(), queries.Request{Metric: "cpu", Namespace: "shop", Names: []string{pod}, Freshness: freshness})
		}

		for _, pod := range []string{"a", "b"} {
			if result, err := read(pod, 0); err != nil || len(result.Readings) != 1 || result.Readings[0].Value.MilliValue() != 250 {
				t.Errorf("%s: %+v, %v", pod, result, err)
			}
		}
		if _, err := read("half", 0); !failure.Is(err, failure.NoData) || len(client.Actions()) != 1 {
			t.Errorf("after %d lists: %v", len(client.Actions()), err)
		}

		outage = apierrors.NewServiceUnavailable("down")
		for _, freshness := range []time.Duration{time.Second, 0} {
			<-time.After(3 * time.Second)
			if _, err := read("a", freshness); !failure.Is(err, failure.Unavailable) {
				t.Errorf("with freshness %v: %v", freshness, err)
			}
		}
	})
}
