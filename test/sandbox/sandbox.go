// Package sandbox runs a small cluster inside the calling process: Kubernetes'
// API machinery on etcd, Prometheus, and pods that are HTTP servers. It needs
// no other program and listens on loopback only. docs/sandbox.md says which
// parts are stand-ins.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"trimtab.dev/trimtab/manifests/crds"
	"trimtab.dev/trimtab/test/sandbox/internal/apiserver"
	"trimtab.dev/trimtab/test/sandbox/internal/node"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

// Options are all optional.
type Options struct {
	Prometheus promserver.Options
	// PodStartDelay is the time from a pod's creation to its readiness.
	PodStartDelay time.Duration
	// Images says what a pod runs, by the image of its first container. With
	// any other image, it only counts http_requests_total.
	Images map[string]Program
}

// Sandbox is a running cluster that has Trimtab's CRDs.
type Sandbox struct {
	// Config, Client, Dynamic and the Kubeconfig file are those of a user who
	// may do anything.
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	Kubeconfig string
	Prometheus *promserver.Server

	dir string
	api *apiserver.Server

	mu      sync.Mutex
	closers []func() error
}

// New starts a sandbox that lasts as long as the test.
func New(t promserver.TB, opts Options) *Sandbox {
	t.Helper()
	s, err := Start(context.Background(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	})
	return s
}

// Start returns a sandbox that runs until it is closed; ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	s := &Sandbox{}
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), s.Close())
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, opts Options) (err error) {
	if s.dir, err = os.MkdirTemp("", "trimtab-sandbox-"); err != nil {
		return err
	}
	s.onClose(func() error { return os.RemoveAll(s.dir) })
	if s.Prometheus, err = promserver.Start(opts.Prometheus); err != nil {
		return err
	}
	s.onClose(s.Prometheus.Close)
	if s.api, err = apiserver.Start(s.dir); err != nil {
		return err
	}
	s.onClose(s.api.Close)
	if err := s.connect(); err != nil {
		return err
	}
	if err := s.startNode(ctx, opts); err != nil {
		return err
	}
	return s.installCRDs(ctx)
}

// Close stops everything, last started first, and deletes the sandbox's files.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	s.closers = nil
	return errors.Join(errs...)
}

func (s *Sandbox) onClose(closer func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, closer)
}

// background calls run until stop is called or the sandbox closes. The
// returned context ends with run, and has its error as the cause.
func (s *Sandbox) background(ctx context.Context, run func(context.Context) error) (running context.Context, stop func() error) {
	ctx = context.WithoutCancel(ctx)
	running, finish := context.WithCancelCause(ctx)
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() {
		err := run(ctx)
		finish(err)
		result <- err
	}()
	var once sync.Once
	stop = func() (err error) {
		once.Do(func() {
			cancel()
			err = <-result
		})
		return err
	}
	s.onClose(stop)
	return running, stop
}

func (s *Sandbox) connect() (err error) {
	const name = "sandbox"
	s.Config = rest.CopyConfig(s.api.Config)
	s.Config.BearerToken = s.api.Token(name)
	if s.Client, err = kubernetes.NewForConfig(s.Config); err != nil {
		return err
	}
	if s.Dynamic, err = dynamic.NewForConfig(s.Config); err != nil {
		return err
	}
	s.Kubeconfig = filepath.Join(s.dir, "kubeconfig")
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: s.Config.Host, CertificateAuthorityData: s.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: s.Config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, s.Kubeconfig)
}

func (s *Sandbox) startNode(ctx context.Context, opts Options) error {
	n := &node.Node{Client: s.Client, Prometheus: s.Prometheus, StartDelay: opts.PodStartDelay, Program: opts.program}
	s.background(ctx, n.Run)
	_, err := s.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, metav1.CreateOptions{})
	return err
}

func (s *Sandbox) installCRDs(ctx context.Context) error {
	names, err := fs.Glob(crds.Files, "*.yaml")
	if err != nil {
		return err
	}
	for _, name := range names {
		manifest, err := fs.ReadFile(crds.Files, name)
		if err != nil {
			return err
		}
		if err := s.Apply(ctx, string(manifest)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
