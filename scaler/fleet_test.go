package scaler_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/test/controlplane"
)

func TestASteadyFleetCostsFewRequests(t *testing.T) {
	const fleet, rounds = 150, 6
	s := newSpace(t)
	var manifests []string
	for i := range fleet {
		deployment := controlplane.NewDeployment(fmt.Sprint("web-", i), 3)
		deployment.Spec.Paused = true // It needs no pods.
		_, err := s.Client.AppsV1().Deployments(s.name).Create(t.Context(), deployment, metav1.CreateOptions{})
		check(t, err)
		manifests = append(manifests, manifest(deployment.Name, onQueue))
	}
	s.Apply(t, s.name, strings.Join(manifests, "---\n"))
	var reads atomic.Int32
	s.set("queue", func(ctx context.Context, request queries.Request) (queries.Result, error) {
		reads.Add(1)
		return value(fmt.Sprintf("%dm", 1500+rand.IntN(1500)))(ctx, request) // It proposes 2 or 3.
	})
	r := startReplica(t, "--leader-elect-retry-period=2s")
	controlplane.Eventually(t, "every status", func() error {
		return equal(len(strings.Fields(s.kubectl("get", "autoscalers", "--output=jsonpath={..status.target}"))), fleet)
	})

	var requests, scales atomic.Int32
	r.intercept(func(request *http.Request) error {
		if requests.Add(1); strings.Contains(request.URL.Path, s.name) && strings.HasSuffix(request.URL.Path, "/scale") {
			scales.Add(1)
		}
		return nil
	})
	began, enough := time.Now(), reads.Load()+fleet*rounds
	controlplane.Eventually(t, "more decisions", func() error { return equal(min(reads.Load(), enough), enough) })
	rate := float64(requests.Load()) / time.Since(began).Seconds()
	t.Logf("%.1f requests a second", rate)
	if rate >= 20 || scales.Load() > 0 {
		t.Errorf("%.1f requests a second, %d of them to a scale; want under 20, and none", rate, scales.Load())
	}
}
