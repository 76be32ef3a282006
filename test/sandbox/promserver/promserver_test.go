package promserver

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/wait"
)

// values queries over HTTP and returns the values, separated by spaces.
func values(t *testing.T, s *Server, query string) string {
	t.Helper()
	client, err := api.NewClient(api.Config{Address: s.URL})
	if err != nil {
		t.Fatal(err)
	}
	result, _, _, err := promv1.NewAPI(client).Query(t.Context(), query, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, sample := range result.(model.Vector) {
		got = append(got, sample.Value.String())
	}
	return strings.Join(got, " ")
}

func TestAppendedSamplesAreServed(t *testing.T) {
	s := New(t, Options{})
	for _, err := range []error{
		s.Append(Counter(`requests_total{pod="a"}`, 7)...),
		s.Set("depth", 1), s.Set("depth", 2),
		s.Set("gone", 1), s.Set("gone", Stale),
		s.Append(Sample{Series: "depth", Value: 9, Time: time.Now().Add(-30 * 24 * time.Hour)}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for query, want := range map[string]string{
		`round(rate(requests_total{pod="a"}[2m]), 0.5)`: "7",
		"depth":            "2",
		"depth offset 30d": "9",
		"gone":             "",
	} {
		if got := values(t, s, query); got != want {
			t.Errorf("%s = %q, want %q", query, got, want)
		}
	}
}

func TestTargetsAreScrapedUntilRemoved(t *testing.T) {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintln(w, "depth 42")
	}))
	defer target.Close()
	s := New(t, Options{ScrapeInterval: 200 * time.Millisecond})
	await := func(want string) {
		t.Helper()
		err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true,
			func(context.Context) (bool, error) { return values(t, s, `depth{pod="a"}`) == want, nil })
		if err != nil {
			t.Fatalf("depth never became %q: %v", want, err)
		}
	}

	s.SetTargets(Target{Address: target.Listener.Addr().String(), Labels: model.LabelSet{"pod": "a"}})
	await("42")
	s.SetTargets()
	await("")
}
