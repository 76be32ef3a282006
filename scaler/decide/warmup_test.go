package decide_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"trimtab.dev/trimtab/scaler/decide"
)

// coldStart returns each size of a workload whose load has just doubled, to what
// 8 pods can carry. A new pod is Ready at once, but for 90 s it runs at four times
// the target while its caches fill, and relieves no other.
func coldStart(t *testing.T, warmup string) []int32 {
	t.Helper()
	const load, coldFor = 80_000, 90 * time.Second
	policy, history := compile(t, "maxReplicas: 50, metrics: ["+rps+"], behavior: {}, "+warmup), &decide.History{}
	running, sizes := slices.Repeat(pods{ready(1)}, 4), []int32{4}
	for now := epoch; now.Before(epoch.Add(30 * time.Minute)); now = now.Add(5 * time.Second) {
		values := slices.Repeat([]int64{40_000}, len(running))
		warm := slices.IndexFunc(append(running, decide.Pod{ReadyChanged: now}), func(p decide.Pod) bool { return now.Sub(p.ReadyChanged) < coldFor })
		for i := range warm {
			values[i] = load / int64(warm)
		}
		size := int32(len(running))
		d := policy.Decide(&decide.Input{Now: now, Replicas: size, Pods: running, Readings: []decide.Reading{each(values...)}}, history)
		if d.Desired == size {
			continue
		}
		policy.Scaled(history, now, size, d.Desired)
		running, sizes = running[:min(size, d.Desired)], append(sizes, d.Desired)
		for range d.Desired - size {
			running = append(running, with(ready(1), func(p *decide.Pod) { p.Started, p.ReadyChanged = now, now }))
		}
	}
	return sizes
}

func TestWarmupEndsColdStartOvershoot(t *testing.T) {
	for warmup, want := range map[string][]int32{
		"":            {4, 8, 16, 32, 50, 8},
		"warmup: 90s": {4, 8},
	} {
		if diff := cmp.Diff(want, coldStart(t, warmup)); diff != "" {
			t.Errorf("sizes with %q (-want +got):\n%s", warmup, diff)
		}
	}
}
