package bench

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// syncPeriod is how often the HPA controller asks for each workload.
const syncPeriod = 15 * time.Second

// cost is what Prometheus did for one round.
type cost struct{ queries, samples, cpuMillis float64 }

// round asks once for each workload, evenly over the sync period.
func (f *fleet) round(b *testing.B, s server, t *tap, r request, workloads []workload) cost {
	var group errgroup.Group
	group.SetLimit(callers)
	t.drain()
	start, before := time.Now(), cpuTime(b, f.Prometheus.Process)
	for i, w := range workloads {
		time.Sleep(time.Until(start.Add(syncPeriod * time.Duration(i) / time.Duration(len(workloads)))))
		group.Go(func() error { return r.send(s.Get, w) })
	}
	must(b, group.Wait())
	time.Sleep(time.Until(start.Add(syncPeriod)))
	cpu, queries := cpuTime(b, f.Prometheus.Process)-before, t.drain()
	return cost{float64(len(queries)), samplesRead(b, f.Prometheus, queries), cpu.Seconds() * 1e3}
}

func (c cost) report(subject, program string, charted bool) {
	results.add(subject+": Prometheus queries", program, c.queries).charted = charted
	results.add(subject+": Prometheus CPU (ms)", program, c.cpuMillis).charted = charted
	results.add(subject+": samples read", program, c.samples).charted = charted
}

// steadyRound is a round after one that made the demand known, and whose results
// have expired.
func (f *fleet) steadyRound(b *testing.B, s server, t *tap, r request, freshness time.Duration) cost {
	r.warmUp(b, s, f.workloads)
	time.Sleep(freshness)
	return f.round(b, s, t, r, f.workloads)
}

func BenchmarkRound(b *testing.B) {
	const defaultFreshness = 5 * time.Second
	f := startFleet(b, fleetSize)
	t := startTap(b, f.Prometheus)
	for _, name := range programs() {
		s := startServer(b, f.Cluster, name, fleetRules, "--prometheus-url="+t.url)
		f.steadyRound(b, s, t, podsRequest, defaultFreshness).report("Round of 1,000 Pods requests", name, true)
		f.steadyRound(b, s, t, externalRequest, defaultFreshness).report("Round of 1,000 External requests", name, false)
		must(b, s.Stop())
	}
}

func BenchmarkFreshness(b *testing.B) {
	f := startFleet(b, fleetSize)
	t := startTap(b, f.Prometheus)
	for _, freshness := range []time.Duration{0, time.Second, syncPeriod} {
		flag := fmt.Sprint("--metrics-freshness=", freshness)
		s := startServer(b, f.Cluster, trimtab, fleetRules, "--prometheus-url="+t.url, flag)
		f.steadyRound(b, s, t, podsRequest, freshness).report("Pods round with "+flag, trimtab, false)
		must(b, s.Stop())
	}
}

func BenchmarkFewWorkloads(b *testing.B) {
	f := startFleet(b, fleetSize)
	t, few := startTap(b, f.Prometheus), []workload{f.workloads[0], f.workloads[fleetSize/2], f.workloads[fleetSize-1]}
	var servers []server
	for _, name := range programs() {
		s := startServer(b, f.Cluster, name, fleetRules, "--prometheus-url="+t.url)
		podsRequest.warmUp(b, s, few)
		servers = append(servers, s)
	}
	// Prometheus collects its garbage in one round or the other, which costs more
	// than three queries do.
	cheapest := map[string]cost{}
	for range 2 {
		for _, s := range servers {
			c := f.round(b, s, t, podsRequest, few)
			if best, ok := cheapest[s.name]; !ok || c.cpuMillis < best.cpuMillis {
				cheapest[s.name] = c
			}
		}
	}
	for _, name := range programs() {
		cheapest[name].report("Round of 3 Pods requests", name, false)
	}
}
