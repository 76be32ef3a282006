package app

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/component-base/metrics/testutil"

	"trimtab.dev/trimtab/queries/rules"
)

// The kubelet updates a ConfigMap and a Secret in either order.
func TestAConfigThatComesBeforeItsCredentialsIsAppliedWithThem(t *testing.T) {
	failures := func() float64 {
		count, _ := testutil.GetCounterMetricValue(configReloads.WithLabelValues("failure"))
		return count
	}
	synctest.Test(t, func(t *testing.T) {
		file, before := &configFile{path: filepath.Join(t.TempDir(), "config.yaml")}, failures()
		if err := os.WriteFile(file.path, []byte("metrics: [{name: m, query: up}]"), 0o600); err != nil {
			t.Fatal(err)
		}
		var mounted atomic.Bool
		var applied atomic.Int32
		go file.follow(t.Context(), func(context.Context, *rules.Config) error {
			if !mounted.Load() {
				return fs.ErrNotExist
			}
			applied.Add(1)
			return nil
		})
		<-time.After(time.Minute)
		mounted.Store(true)
		<-time.After(time.Minute)
		current, _ := testutil.GetGaugeMetricValue(configCurrent)
		if applied.Load() != 1 || current != 1 || failures()-before != 1 {
			t.Errorf("applied %d times, current %v, %v failures counted; want 1 of each", applied.Load(), current, failures()-before)
		}
	})
}
