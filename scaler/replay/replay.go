package replay

import (
	"context"
	"time"

	"trimtab.dev/trimtab/scaler/decide"
)

// Run replays w through the policy, as if its mode were Active. If timeline is
// not nil, it receives all that happened.
func Run(ctx context.Context, policy *decide.Policy, w *Workload, timeline *Timeline) (Summary, error) {
	if err := w.fits(policy); err != nil {
		return Summary{}, err
	}
	return simulate(ctx, policy, w, newLoop(policy, w, timeline), timeline)
}

// Foresight is Run for a scaler that knows the future. Within the policy's
// bounds, it starts each pod just in time and stops it once it is not needed.
func Foresight(ctx context.Context, policy *decide.Policy, w *Workload, timeline *Timeline) (Summary, error) {
	if err := w.fits(policy); err != nil {
		return Summary{}, err
	}
	return simulate(ctx, policy, w, newOracle(w, boundsOf(policy)), timeline)
}

// pilot chooses the size of the fleet.
type pilot interface {
	initial() int32
	// steer returns the size from now on, and when to be asked again.
	steer(now time.Duration, row int, pods *fleet) (replicas int32, next time.Duration)
}

// spansPerCheck spaces the looks at the context, which cost more than a span.
const spansPerCheck = 1 << 14

// simulate goes from one event to the next: a new value, a pod that becomes
// ready, a decision. The sums are therefore exact, whatever the interval.
func simulate(ctx context.Context, policy *decide.Policy, w *Workload, p pilot, timeline *Timeline) (Summary, error) {
	size := p.initial()
	pods := &fleet{startup: w.Startup, replicas: size, ready: size}
	if warmup := policy.Spec().Warmup; warmup != nil {
		pods.warmup = warmup.Duration
	}
	meter := newMeter(w, boundsOf(policy))

	var now, nextDecision time.Duration
	for row, spans := 0, 0; now < w.Duration(); spans++ {
		if spans%spansPerCheck == 0 && ctx.Err() != nil {
			return Summary{}, ctx.Err()
		}
		if now == w.Offsets[row+1] {
			row++
		}
		pods.age(now)
		if now == nextDecision {
			if size, nextDecision = p.steer(now, row, pods); size != pods.replicas {
				pods.resize(now, size)
				meter.events++
			}
		}
		until := min(nextDecision, w.Offsets[row+1], pods.nextReady())
		short := meter.add(until-now, w.Loads, row, pods)
		timeline.addState(State{now, pods.replicas, pods.ready, short})
		now = until
	}
	return meter.summary(), nil
}
