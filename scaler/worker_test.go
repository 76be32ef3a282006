package scaler

import (
	"testing"
	"time"
)

func TestWhenTheNextRoundBegins(t *testing.T) {
	const interval = 5 * time.Second
	began := time.Unix(1_800_000_002, 0)
	for name, c := range map[string]struct {
		waited, want time.Duration
		scaled       bool
	}{
		"the wait is part of the interval": {waited: 2 * time.Second, want: interval},
		"missed beats are skipped":         {waited: 11 * time.Second, want: 3 * interval},
		"a change starts a new beat":       {waited: 2 * time.Second, scaled: true, want: 2*time.Second + interval},
	} {
		r := round{now: began.Add(c.waited), scaled: c.scaled}
		if got := r.next(began, interval).Sub(began); got != c.want {
			t.Errorf("%s: after %v, want %v", name, got, c.want)
		}
	}
}
