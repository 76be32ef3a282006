package sandbox

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"trimtab.dev/trimtab/test/sandbox/internal/node"
)

// LoadAnnotation on a Deployment is how many HTTP requests the sandbox sends
// its pods each second.
const LoadAnnotation = node.LoadAnnotation

// Program starts what runs in one pod, until ctx ends. What it registers in
// metrics is scraped, and the handler it returns answers the pod's requests.
type Program func(ctx context.Context, metrics prometheus.Registerer) http.HandlerFunc

// SetLoad sets a Deployment's LoadAnnotation.
func (s *Sandbox) SetLoad(ctx context.Context, namespace, deployment string, perSecond int) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%d"}}}`, LoadAnnotation, perSecond)
	_, err := s.Client.AppsV1().Deployments(namespace).Patch(ctx, deployment, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// program serves a pod's metrics, and counts all other requests to it.
func (o Options) program(ctx context.Context, pod *corev1.Pod) http.Handler {
	registry := prometheus.NewRegistry()
	requests := promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Name: "http_requests_total", Help: "Requests that the pod has received.",
	})
	var answer http.HandlerFunc
	if containers := pod.Spec.Containers; len(containers) > 0 && o.Images[containers[0].Image] != nil {
		answer = o.Images[containers[0].Image](ctx, registry)
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		requests.Inc()
		if answer != nil {
			answer(w, r)
		}
	})
	return mux
}
