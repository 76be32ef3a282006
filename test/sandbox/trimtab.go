package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"trimtab.dev/trimtab/cmd/trimtab/app"
)

// metricsAPIs are what a server may serve, each group's preferred version first.
var metricsAPIs = []schema.GroupVersion{
	{Group: "custom.metrics.k8s.io", Version: "v1beta2"},
	{Group: "custom.metrics.k8s.io", Version: "v1beta1"},
	{Group: "external.metrics.k8s.io", Version: "v1beta1"},
	{Group: "metrics.k8s.io", Version: "v1"},
	{Group: "metrics.k8s.io", Version: "v1beta1"},
}

// Trimtab is a running server.
type Trimtab struct {
	// Config reaches the server itself, not the aggregator in front of it.
	Config *rest.Config
	// ConfigFile is reloaded when it changes.
	ConfigFile string
	// Stop ends the server before the sandbox closes.
	Stop func() error

	running context.Context
}

// StartTrimtab runs the unchanged server with the text of a config file and
// any further flags. It returns once the cluster's metrics APIs lead to it.
func (s *Sandbox) StartTrimtab(ctx context.Context, config string, flags ...string) (*Trimtab, error) {
	dir, err := os.MkdirTemp(s.dir, "server-")
	if err != nil {
		return nil, err
	}
	port, err := freePort(ctx)
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort("127.0.0.1", port)
	t := &Trimtab{Config: rest.CopyConfig(s.Config), ConfigFile: filepath.Join(dir, "config.yaml")}
	t.Config.Host = "https://" + address
	if err := os.WriteFile(t.ConfigFile, []byte(config), 0o600); err != nil {
		return nil, err
	}

	command := app.NewCommand()
	command.SetArgs(append([]string{
		"--config", t.ConfigFile,
		"--prometheus-url", s.Prometheus.URL,
		"--lister-kubeconfig", s.Kubeconfig,
		"--bind-address", "127.0.0.1",
		"--secure-port", port,
		"--tls-cert-file", s.api.Certificate.CertFile,
		"--tls-private-key-file", s.api.Certificate.KeyFile,
	}, flags...))
	t.running, t.Stop = s.background(ctx, command.ExecuteContext)

	served, err := t.awaitAPIs(ctx)
	if err == nil {
		err = s.api.Aggregate(ctx, address, served...)
	}
	if err != nil {
		// If the server has given up, its own error is the one that helps.
		return nil, fmt.Errorf("starting Trimtab: %w", cmp.Or(t.Stop(), err))
	}
	return t, nil
}

// awaitAPIs waits until the server is ready, and returns the APIs it serves.
func (t *Trimtab) awaitAPIs(ctx context.Context) (served []schema.GroupVersion, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.running, cancel)()

	client, err := discovery.NewDiscoveryClientForConfig(t.Config)
	if err != nil {
		return nil, err
	}
	get := func(path string) error { return client.RESTClient().Get().AbsPath(path).Do(ctx).Error() }
	if err := Await(ctx, func(context.Context) error { return get("/readyz") }); err != nil {
		return nil, err
	}
	for _, gv := range metricsAPIs {
		if err := get("/apis/" + gv.String()); err == nil {
			served = append(served, gv)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return served, nil
}

// freePort is needed because the server takes --secure-port 0 to mean none.
func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}
