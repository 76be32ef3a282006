package referee

import (
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/scaler/api/v1alpha1"
)

// pacer stands in for Prometheus, to keep the two controllers in lockstep. Each
// reads its clock once it has its metric, so by holding every query until the
// next step, the pacer gives each twin one decision a step, at the same moment.
type pacer struct {
	// over ends the queries that still wait when the last step is done.
	over      chan struct{}
	histories []*history
	twins     map[string]*twin
}

var kinds = []schema.GroupVersionResource{hpas, v1alpha1.Resource}

type twin struct {
	// asked is signalled by a query, which then waits for its answer.
	asked  chan struct{}
	answer chan int32
	sizes  []int32
}

func newPacer(histories []*history) *pacer {
	p := &pacer{over: make(chan struct{}), histories: histories, twins: map[string]*twin{}}
	for _, h := range histories {
		for _, kind := range kinds {
			p.twins[twinName(kind, h.name)] = &twin{asked: make(chan struct{}, 1), answer: make(chan int32)}
		}
	}
	return p
}

var twinLabel = regexp.MustCompile(`twin="([^"]+)"`)

func (p *pacer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result := ""
	if match := twinLabel.FindStringSubmatch(r.FormValue("query")); match != nil {
		twin := p.twins[match[1]]
		select {
		case twin.asked <- struct{}{}:
		default:
		}
		select {
		case demand := <-twin.answer:
			if demand != outage {
				result = fmt.Sprintf(`{"metric":{},"value":[%d,"%d"]}`, time.Now().Unix(), demand)
			}
		case <-p.over:
		}
	}
	fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[%s]}}`, result)
}

// play runs all the histories at once, and compares the twins' sizes at each step.
func (p *pacer) play(c court, record outcomes) {
	defer close(p.over)
	for _, kind := range kinds {
		inParallel(c.t, p.histories, func(h *history) error {
			// With no status replicas, no tolerance applies: the demand is the proposal.
			s := &scenario{name: h.name, spec: h.specFor(twinName(kind, h.name)), replicas: h.demand[0], selector: "workload=" + h.name}
			return c.createTwin(kind, s, time.Second)
		})
	}
	p.awaitQueries(c, time.Now().Add(40*time.Second))
	start := time.Now()
	for step := range stepsPerHistory {
		for _, h := range p.histories {
			for _, kind := range kinds {
				p.twins[twinName(kind, h.name)].answer <- h.demand[step]
			}
		}
		next := start.Add(time.Duration(step+1) * stepLength)
		p.awaitQueries(c, next)
		p.noteSizes(c)
		time.Sleep(time.Until(next)) // The stock controller's clock cannot be set.
	}
	c.Kubectl(c.t, "delete", "hpa,autoscalers", "--all", "--wait=false")
	for _, h := range p.histories {
		record[h.name] = fmt.Sprint(p.twins[twinName(hpas, h.name)].sizes)
		judge(c.t, h.name, record[h.name], fmt.Sprint(p.twins[twinName(v1alpha1.Resource, h.name)].sizes), h.ours)
	}
}

// awaitQueries returns once every twin has finished a decision and begun the next.
func (p *pacer) awaitQueries(c court, deadline time.Time) {
	for name, twin := range p.twins {
		select {
		case <-twin.asked:
		case <-time.After(time.Until(deadline)):
			c.t.Fatalf("%s fell out of step: the machine may be too busy", name)
		}
	}
}

func (p *pacer) noteSizes(c court) {
	var reads sync.WaitGroup
	for name, twin := range p.twins {
		reads.Go(func() {
			size, err := c.replicas(name)
			if err != nil {
				c.t.Error(err)
			}
			twin.sizes = append(twin.sizes, size)
		})
	}
	reads.Wait()
}
