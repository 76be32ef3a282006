// Package e2e tests Trimtab against real Kubernetes and Prometheus programs.
//
// The tests share one control plane, and each runs its own server with its own
// config. An APIService routes for the whole cluster, so they do not run in
// parallel.
package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/test/controlplane"
)

var shared controlplane.Shared

func TestMain(m *testing.M) {
	defer shared.Stop()
	m.Run()
}

// env is a test's own server and namespace in the shared cluster.
type env struct {
	*controlplane.Cluster
	server    *controlplane.Adapter
	namespace string
}

// serve runs the server under the shipped service account until the test ends,
// and routes the given API versions to it: by default, custom and external.
func serve(t *testing.T, options controlplane.AdapterOptions, versions ...schema.GroupVersion) env {
	t.Helper()
	c := shared.Get(t)
	server := c.StartAdapter(t, options)
	c.Register(t, server, versions...)
	return env{Cluster: c, server: server, namespace: c.Namespace(t)}
}
