package replay

import (
	"math"
	"time"
)

// oracle is the pilot that knows the future. It keeps as many pods as the worst
// moment within one start-up time needs.
type oracle struct {
	workload *Workload
	// needs are the pods that each row needs. A gap keeps the last.
	needs []int32
	// peaks are the rows in sight that no later one in sight outdoes, so the
	// first needs the most. unseen is the next row to come into sight.
	peaks  []int
	unseen int
}

func newOracle(w *Workload, within bounds) *oracle {
	o := &oracle{workload: w, needs: make([]int32, len(w.Offsets)-1)}
	for _, load := range w.Loads {
		need := within.least
		if first := firstKnown(load.Values); !math.IsNaN(first) {
			need = podsFor(first, load.Capacity, within)
		}
		for row := range o.needs {
			if demand := load.Values[row]; !math.IsNaN(demand) {
				need = podsFor(demand, load.Capacity, within)
			}
			o.needs[row] = max(o.needs[row], need)
		}
	}
	return o
}

func (o *oracle) initial() int32 {
	size, _ := o.steer(0, 0, nil)
	return size
}

func (o *oracle) steer(now time.Duration, row int, _ *fleet) (int32, time.Duration) {
	offsets, startup := o.workload.Offsets, o.workload.Startup
	for ; o.unseen < len(o.needs) && offsets[o.unseen] <= now+startup; o.unseen++ {
		for len(o.peaks) > 0 && o.needs[o.peaks[len(o.peaks)-1]] <= o.needs[o.unseen] {
			o.peaks = o.peaks[:len(o.peaks)-1]
		}
		o.peaks = append(o.peaks, o.unseen)
	}
	for o.peaks[0] < row {
		o.peaks = o.peaks[1:]
	}
	next := offsets[row+1]
	if o.unseen < len(o.needs) {
		next = min(next, offsets[o.unseen]-startup)
	}
	return o.needs[o.peaks[0]], next
}
