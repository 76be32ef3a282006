package bench

import (
	"testing"
	"time"

	"trimtab.dev/trimtab/test/controlplane"
)

// BenchmarkController has the real HPA controller ask, at its own pace.
func BenchmarkController(b *testing.B) {
	const subject, rounds = "Round of 1,000 real HPAs", 4
	for _, name := range programs() {
		b.Run(name, func(b *testing.B) {
			f := startFleet(b, fleetSize, "horizontalpodautoscaling")
			q, t := f.wobbleQueues(b, syncPeriod), startTap(b, f.Prometheus)
			s := startServer(b, f.Cluster, name, fleetRules, "--prometheus-url="+t.url)
			f.Register(b, s.Adapter, controlplane.CustomV1beta2, controlplane.External)
			f.create(b, hpas, "")
			f.awaitDecisions(b, hpas)
			time.Sleep(3 * syncPeriod)

			// Each sync reads its target's scale once.
			syncs := func() float64 { return total(b, f.Get, "apiserver_request_total", `subresource="scale",verb="GET"`) }
			var done float64
			c := f.costOf(b, t, func() {
				before := syncs()
				time.Sleep(rounds * syncPeriod)
				done = (syncs() - before) / fleetSize
			})
			results.add(subject+": length (s)", name, rounds*syncPeriod.Seconds()/done)
			cost{c.queries / done, c.samples / done, c.cpuMillis / done}.report(subject, name, false)
			q.measureReaction(b, "1,000 real HPAs", name)
		})
	}
}
