package referee

import (
	"fmt"
	"math/rand/v2"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	stepsPerHistory = 14
	stepLength      = 5 * time.Second
	// outage is a step at which the metric has no series.
	outage = -1
)

// history is a workload whose one metric proposes a given size at each step.
type history struct {
	name string
	spec autoscalingv2.HorizontalPodAutoscalerSpec
	// demand begins with the workload's first size.
	demand []int32
	// ours is the Autoscaler's outcome, where that differs on purpose.
	ours string
}

func histories() []*history {
	var all []*history
	for i := range 30 {
		d := dice{rand.New(rand.NewPCG(2, uint64(i)))}
		h := &history{name: fmt.Sprintf("history-%02d", i), demand: []int32{d.between(3, 20)}}
		h.spec.MinReplicas, h.spec.MaxReplicas = new(d.between(1, 3)), pick[int32](d, 25, 100)
		if i%5 > 0 {
			h.spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: newRules(d, 0, 0, 8, 13), ScaleDown: newRules(d, 0, 8, 13)}
		}
		for len(h.demand) < stepsPerHistory {
			h.demand = append(h.demand, pick(d, h.demand[len(h.demand)-1], h.demand[len(h.demand)-1], d.between(0, 8), d.between(0, 8), d.between(10, 60)))
		}
		all = append(all, h)
	}
	return append(all, &history{
		name:   "window-outlasts-an-outage",
		spec:   autoscalingv2.HorizontalPodAutoscalerSpec{MaxReplicas: 20},
		demand: []int32{10, 10, outage, outage, outage, outage, outage, 2, 2, 2, 2, 2, 2, 2},
		ours:   "[10 10 10 10 10 10 10 10 10 10 2 2 2 2]",
	})
}

// specFor labels the metric with the twin's name, so that each is answered apart.
func (h *history) specFor(twin string) autoscalingv2.HorizontalPodAutoscalerSpec {
	spec := h.spec
	id := autoscalingv2.MetricIdentifier{Name: "demand", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"twin": twin}}}
	spec.Metrics = []autoscalingv2.MetricSpec{externalMetric(id, averageValue("1"))}
	return spec
}
