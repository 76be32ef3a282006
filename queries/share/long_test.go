package share

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/internal/random"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

func TestAWorkloadOf5000PodsFitsCommonLimits(t *testing.T) {
	const size = 5000
	deployment, statefulSet := pods("shop"), pods("bank")
	samples := []promserver.Sample{gauge(`load{namespace="shop",pod="other"}`, 1), gauge(`load{namespace="bank",pod="db-5000"}`, 1)}
	suffixes := random.New(1)
	for i := range size {
		deployment.Names = append(deployment.Names, fmt.Sprintf("checkout-7d9f8b6c5d-%08x", suffixes.Uint32()))
		statefulSet.Names = append(statefulSet.Names, fmt.Sprint("db-", i))
		samples = append(samples,
			gauge(fmt.Sprintf(`load{namespace="shop",pod=%q}`, deployment.Names[i]), 1),
			gauge(fmt.Sprintf(`load{namespace="bank",pod=%q}`, statefulSet.Names[i]), 1))
	}
	backend := newReferee(t, samples...)
	const inseparable = `topk(5000, load{MATCHERS})`
	for name, test := range map[string]struct {
		text       string
		ask        Ask
		opaque     bool
		maxAge     time.Duration
		maxBytes   int
		maxQueries int
	}{
		"names dropped":              {text: perPod, ask: deployment, maxBytes: 8000, maxQueries: 1},
		"names dropped, with maxAge": {text: perPod, ask: deployment, maxAge: time.Minute, maxBytes: 8000, maxQueries: 1},
		"batches":                    {text: perPod, ask: deployment, opaque: true, maxBytes: 8000, maxQueries: 32},
		"batches, with maxAge":       {text: perPod, ask: deployment, opaque: true, maxAge: time.Minute, maxBytes: 8000, maxQueries: 128},
		"batches under a low limit":  {text: perPod, ask: deployment, opaque: true, maxBytes: 4000, maxQueries: 96},
		"factored":                   {text: inseparable, ask: statefulSet, maxBytes: 16 << 10, maxQueries: 1},
		"whole, where it is allowed": {text: inseparable, ask: deployment, maxQueries: 1},
	} {
		t.Run(name, func(t *testing.T) {
			source := template(backend, test.text)
			source.Opaque, source.MaxAge, backend.maxBytes = test.opaque, test.maxAge, test.maxBytes
			backend.asked()
			got := mustRead(t, New(freshness), source, test.ask).Samples
			if queries := len(backend.asked()); len(got) != size || len(byLabels(got)) != size || queries > test.maxQueries {
				t.Errorf("got %d samples from %d queries, want %d from at most %d", len(got), queries, size, test.maxQueries)
			}
		})
	}
	t.Run("refused where no way is right", func(t *testing.T) {
		backend.maxBytes = 8000
		_, err := New(freshness).Read(t.Context(), template(backend, inseparable), deployment)
		if !failure.Is(err, failure.QueryFailed) || !errors.Is(err, prometheus.ErrQueryTooLong) ||
			!strings.Contains(err.Error(), "5000 objects") || !strings.Contains(err.Error(), "cannot be split: topk(") {
			t.Errorf("got %v", err)
		}
	})
}

func TestBatchesShareOneDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ask, start := pods("shop"), time.Now()
		for i := range 5000 {
			ask.Names = append(ask.Names, fmt.Sprint("checkout-7d9f8b6c5d-", i))
		}
		_, err := New(0).Read(t.Context(), template(&stub{delay: 9 * time.Second}, perPod), ask)
		if took := time.Since(start); !failure.Is(err, failure.Timeout) || took != maxBatchTime {
			t.Errorf("got %v after %s, want Timeout after %s", err, took, maxBatchTime)
		}
	})
}
