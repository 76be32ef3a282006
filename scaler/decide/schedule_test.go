package decide_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"trimtab.dev/trimtab/scaler/decide"
)

func TestScheduleFollowsTheLocalClock(t *testing.T) {
	// Berlin skips 02:00 to 03:00 on 29 March 2026, and repeats it on 25 October.
	tests := []struct {
		name, start, end, zone, from string
		want                         []string
	}{
		{"office hours across the spring change", "0 9 * * *", "0 17 * * *", "Europe/Berlin", "2026-03-28",
			[]string{"Sat 08:00 on", "Sat 16:00 off", "Sun 07:00 on", "Sun 15:00 off"}},
		{"a start in the skipped hour", "30 2 * * *", "0 6 * * *", "Europe/Berlin", "2026-03-28",
			[]string{"Sat 01:30 on", "Sat 05:00 off", "Sun 01:00 on", "Sun 04:00 off"}},
		{"an end in the skipped hour", "0 22 * * 6", "30 2 * * 0", "Europe/Berlin", "2026-03-28",
			[]string{"Sat 21:00 on", "Sun 01:00 off"}},
		{"a start in the repeated hour", "30 2 * * 0", "0 6 * * 0", "Europe/Berlin", "2026-10-24",
			[]string{"Sun 00:30 on", "Sun 05:00 off"}},
		{"both in the repeated hour", "15 2 * * 0", "45 2 * * 0", "Europe/Berlin", "2026-10-24",
			[]string{"Sun 00:15 on", "Sun 00:45 off"}},
		{"a midnight that does not exist", "0 0 * * 0", "0 6 * * 0", "America/Santiago", "2026-09-05",
			[]string{"Sun 04:00 on", "Sun 09:00 off"}},
		{"an end that fires on days with no start", "0 9 * * 1-5", "0 17 * * *", "UTC", "2026-03-27",
			[]string{"Fri 09:00 on", "Fri 17:00 off"}},
		{"a start that lies months back", "0 0 1 11 *", "0 12 29 3 *", "UTC", "2026-03-28",
			[]string{"Sat 00:00 on", "Sun 12:00 off"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, 0, fmt.Sprintf("minReplicas: 0, metrics: [], %s schedules: [{start: %q, end: %q, timeZone: %s, replicas: 7}]", noWindow, test.start, test.end, test.zone))
			var err error
			if r.now, err = time.Parse(time.DateOnly, test.from); err != nil {
				t.Fatal(err)
			}
			var got []string
			for i := range 2 * 24 * 60 {
				if i%7 == 0 {
					r.history = &decide.History{} // A restart changes nothing.
				}
				at := r.now.Format("Mon 15:04")
				if d := r.step(time.Minute); d.Desired != d.Current {
					got = append(got, at+map[int32]string{7: " on", 0: " off"}[d.Desired])
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("in UTC (-want +got):\n%s", diff)
			}
		})
	}
}

func TestScheduleIsAFloor(t *testing.T) {
	// Each timeline begins at 12:00.
	const lunch = `schedules: [{start: "10 12 * * *", end: "30 12 * * *", replicas: 20}, {start: "0 12 * * *", end: "40 12 * * *", replicas: 3}], `
	play(t, []timeline{
		{"the highest holds, at once and whatever the metrics say", 1, onQueue + lunch + noWindow,
			[]phase{during(20*minute, outage), during(hour, total(1))},
			[]string{"3 at 0s", "20 at 10m0s", "3 at 30m0s", "1 at 40m0s"}},
		{"metrics may go above it", 20, onQueue + lunch + noWindow,
			[]phase{during(hour, total(30))},
			[]string{"30 at 0s"}},
		{"it can be all that wakes a workload scaled on CPU", 0, "minReplicas: 0, metrics: [" + cpu(50) + "], " + lunch + noWindow,
			[]phase{during(hour, each(10))},
			[]string{"3 at 0s", "20 at 10m0s", "3 at 30m0s", "0 at 40m0s"}},
	})
}
