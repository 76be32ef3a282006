package replay

import (
	"fmt"
	"testing"
	"time"
)

const day = 24 * time.Hour

// Equal ns/decision shows that time grows in step with the history.
func BenchmarkRun(b *testing.B) {
	for _, days := range []int{3, 30, 300} {
		b.Run(fmt.Sprintf("%dd", days), func(b *testing.B) {
			policy, w := policyOf(b, perPod), daily(time.Duration(days)*day)
			for b.Loop() {
				mustRun(b, policy, w, nil)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(len(w.Offsets)), "ns/decision")
		})
	}
}

func BenchmarkTune500On14d(b *testing.B) {
	for _, interval := range []string{"15s", "5s"} {
		b.Run(interval, func(b *testing.B) {
			w := daily(14 * day)
			w.Loads[0].Capacity = 15
			for b.Loop() {
				mustTune(b, perPod+"interval: "+interval, w, TuneOptions{MaxShortfall: 0.01, Holdout: 0.3, Trials: 500})
			}
		})
	}
}
