package demand

import (
	"context"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/common/model"

	"trimtab.dev/trimtab/queries/failure"
)

// strained stands in for a Prometheus with a limit on samples, or a fault. Its
// one series is the time in seconds.
type strained struct {
	mostPoints int
	fault      error
}

func (s strained) QueryRange(_ context.Context, _ string, start, end time.Time, step time.Duration) (model.Matrix, error) {
	if int(end.Sub(start)/step) >= s.mostPoints {
		return nil, s.fault
	}
	series := &model.SampleStream{}
	for at := start; !at.After(end); at = at.Add(step) {
		series.Values = append(series.Values, model.SamplePair{Timestamp: model.TimeFromUnix(at.Unix()), Value: model.SampleValue(at.Unix())})
	}
	return model.Matrix{series}, nil
}

func TestFetchShrinksPagesThatAreTooLarge(t *testing.T) {
	backend := strained{1000, failure.New(failure.QueryFailed, "too many samples")}
	var done float64
	got, err := Fetch(t.Context(), []Query{{Backend: backend}}, Range{time.Unix(0, 0), time.Unix(25_000, 0), time.Second}, func(share float64) { done = share })
	if err != nil || done != 1 || len(got.Offsets) != 25_001 {
		t.Fatal(err, done)
	}
	for i, value := range got.Series[0].Values {
		if value != got.Offsets[i].Seconds() {
			t.Fatalf("value %d is %v", i, value)
		}
	}
}

func TestAnOutageIsAnErrorAndNoGap(t *testing.T) {
	for _, kind := range []failure.Kind{failure.Unavailable, failure.Partial, failure.QueryFailed} {
		query := Query{Backend: strained{0, failure.New(kind, "no")}, Text: "up", WhenMissing: new(0.0)}
		_, err := Fetch(t.Context(), []Query{query}, Range{time.Unix(0, 0), time.Unix(25_000, 0), time.Second}, func(float64) {})
		if !failure.Is(err, kind) || !strings.HasSuffix(err.Error(), "the query was: up") {
			t.Errorf("got %v, want %s", err, kind)
		}
	}
}

type fixed model.Matrix

func (f *fixed) QueryRange(context.Context, string, time.Time, time.Time, time.Duration) (model.Matrix, error) {
	return model.Matrix(*f), nil
}

func TestFetchAddsUpSeriesAndKeepsGaps(t *testing.T) {
	gap := math.NaN()
	backend := &fixed{
		{Values: []model.SamplePair{{Timestamp: 1000, Value: 1}, {Timestamp: 3000, Value: model.SampleValue(gap)}, {Timestamp: 4000, Value: -1}}},
		{Values: []model.SamplePair{{Timestamp: 1000, Value: 2}, {Timestamp: 3000, Value: 2}, {Timestamp: 4000, Value: 2}}},
	}
	got, err := Fetch(t.Context(), []Query{{Backend: backend}, {Backend: backend, WhenMissing: new(7.0)}}, Range{time.Unix(0, 0), time.Unix(4, 0), time.Second}, func(float64) {})
	if err != nil {
		t.Fatal(err)
	}
	want := []Series{{Values: []float64{3, gap, gap, gap}}, {Values: []float64{3, 7, 7, gap}}}
	if diff := cmp.Diff(want, got.Series, cmpopts.EquateNaNs()); diff != "" {
		t.Error(diff)
	}
}

func TestPodNames(t *testing.T) {
	long := strings.Repeat("a", 52)
	for _, tc := range []struct {
		kind, name, pod string
		want            bool
	}{
		{"Deployment", "web", "web-7d4b9c8f6d-x2k9p", true},
		{"Rollout", "web", "web-5c9f8b7d4-bcdfg", true},
		{"Deployment", "web", "web-api-7d4b9c8f6d-x2k9p", false},
		{"Deployment", "web", "web-api-x2k9p", false},
		{"Deployment", "a.b", "axb-7d4b9c8f6d-x2k9p", false},
		{"Deployment", long, long + "-7d4b9x2k9p", true},
		{"StatefulSet", "db", "db-12", true},
		{"StatefulSet", "db", "db-backup-0", false},
		{"ReplicaSet", "web", "web-x2k9p", true},
	} {
		if got := regexp.MustCompile("^" + podNames(tc.kind, tc.name) + "$").MatchString(tc.pod); got != tc.want {
			t.Errorf("%s %s: %s matches is %v", tc.kind, tc.name, tc.pod, got)
		}
	}
}
