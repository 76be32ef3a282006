package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"trimtab.dev/trimtab/test/controlplane"
)

func BenchmarkGrowth(b *testing.B) {
	const interval = 5 * time.Second
	for _, size := range []int{fleetSize, 10 * fleetSize} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			subject := fmt.Sprintf("%d,000 Autoscalers at %s", size/1000, interval)
			f := startFleet(b, size)
			f.create(b, autoscalers, fmt.Sprint("interval: ", interval))
			f.wobbleQueues(b, interval)
			controlplane.Build(b, "trimtab")
			start, before := time.Now(), cpuTime(b, f.APIServer)
			s := startServer(b, f.Cluster, trimtab, fleetRules)
			f.awaitDecisions(b, autoscalers)
			results.add(subject+": launch to the last first status (s)", trimtab, time.Since(start).Seconds())
			results.add(subject+": kube-apiserver CPU until then (s)", trimtab, (cpuTime(b, f.APIServer) - before).Seconds())
			f.measureSteady(b, s, subject)
		})
	}
}
