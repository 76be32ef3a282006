package controlplane

import (
	"crypto/x509/pkix"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Options vary a cluster. The zero value starts everything.
type Options struct {
	// APIServerArgs, ControllerManagerArgs and PrometheusArgs follow the
	// defaults, so for the first two a repeated flag overrides its default.
	APIServerArgs, ControllerManagerArgs, PrometheusArgs []string
	// Controllers replaces the list of controllers that run, which is
	// horizontalpodautoscaling, deployment, replicaset, namespace,
	// garbagecollector and clusterrole-aggregation.
	Controllers []string
	// ScrapeInterval defaults to one second, like the HPA's sync period.
	ScrapeInterval time.Duration

	NoControllerManager, NoKubelet, NoPrometheus bool
}

// Cluster is a running control plane. Its clients act as an administrator and
// have no rate limit.
type Cluster struct {
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	// HTTP trusts the cluster's authority and presents the administrator's
	// certificate, to kube-apiserver and to adapters alike.
	HTTP *http.Client

	Etcd, APIServer, ControllerManager *Process
	Prometheus                         *Prometheus
	Exporter                           *Exporter

	dir      string
	kubectl  string
	ca       *authority
	serving  KeyPair
	cleanups []func()
}

// Start starts a cluster that is stopped when the test ends.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{}
	t.Cleanup(c.stop)
	c.start(t, options)
	return c
}

// Shared is one cluster for all the tests of a package. It starts when the
// first of them asks for it; TestMain stops it.
type Shared struct {
	Options Options

	once    sync.Once
	cluster Cluster
	started bool
}

// Get returns the cluster, with the shipped CRDs and RBAC installed.
func (s *Shared) Get(t testing.TB) *Cluster {
	t.Helper()
	s.Options.require(t) // Outside once, so that every test is skipped alike.
	s.once.Do(func() {
		s.cluster.start(t, s.Options)
		s.cluster.Install(t)
		s.started = true
	})
	if !s.started {
		t.Fatal("the shared control plane did not start; see the first failed test")
	}
	return &s.cluster
}

// Stop ends the cluster's programs, if they were started.
func (s *Shared) Stop() { s.cluster.stop() }

func (o Options) require(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the real control plane")
	}
	for _, name := range []string{"kube-apiserver", "etcd", "kube-controller-manager", "kubectl"} {
		Program(t, name)
	}
	if !o.NoPrometheus {
		Program(t, "prometheus")
	}
}

func (c *Cluster) start(t testing.TB, options Options) {
	t.Helper()
	options.require(t)
	dir, err := os.MkdirTemp("", "trimtab-controlplane-") //nolint:usetesting // A shared cluster outlives the test that starts it.
	must(t, err)
	c.dir, c.kubectl = dir, Program(t, "kubectl")
	c.cleanups = append(c.cleanups, func() { _ = os.RemoveAll(dir) })
	c.ca = newAuthority(t, dir, "ca")
	c.serving = c.ca.issue(t, dir, pkix.Name{CommonName: "control-plane"})

	port := FreePort(t)
	c.connect(t, "https://"+address(port))
	if !options.NoPrometheus {
		// First, because it takes five seconds to begin scraping.
		c.launchPrometheus(t, options)
	}
	c.startAPIServer(t, port, c.startEtcd(t), options.APIServerArgs)
	if !options.NoControllerManager {
		c.startControllerManager(t, options)
	}
	if !options.NoKubelet {
		c.cleanups = append(c.cleanups, startKubelet(t, c.Client))
	}
	if !options.NoPrometheus {
		c.Prometheus.awaitReady(t)
	}
}

func (c *Cluster) stop() {
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
}

func (c *Cluster) connect(t testing.TB, url string) {
	t.Helper()
	admin := c.ca.issue(t, c.dir, pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}})
	c.Kubeconfig = filepath.Join(c.dir, "kubeconfig")
	c.writeKubeconfig(t, c.Kubeconfig, url, &clientcmdapi.AuthInfo{ClientCertificate: admin.CertFile, ClientKey: admin.KeyFile}, "default")

	var err error
	c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	must(t, err)
	c.Config.QPS = -1
	c.Client, err = kubernetes.NewForConfig(c.Config)
	must(t, err)
	c.Dynamic, err = dynamic.NewForConfig(c.Config)
	must(t, err)
	transport, err := rest.TransportFor(c.Config)
	must(t, err)
	c.HTTP = &http.Client{Transport: transport, Timeout: 30 * time.Second}
}

func (c *Cluster) writeKubeconfig(t testing.TB, path, url string, user *clientcmdapi.AuthInfo, namespace string) {
	t.Helper()
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: url, CertificateAuthority: c.ca.CertFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": user},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: namespace}},
		CurrentContext: "test",
	}, path))
}

// process describes a program that is killed with the cluster.
func (c *Cluster) process(t testing.TB, name, healthURL string, args ...string) *Process {
	t.Helper()
	p := &Process{Path: Program(t, name), Args: args, LogFile: filepath.Join(c.dir, name+".log"), Ready: answers(c.HTTP, healthURL)}
	c.cleanups = append(c.cleanups, p.Kill)
	return p
}

func (c *Cluster) startEtcd(t testing.TB) (url string) {
	t.Helper()
	url = "http://" + address(FreePort(t))
	peer := "http://" + address(FreePort(t))
	c.Etcd = c.process(t, "etcd", url+"/health",
		"--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	c.Etcd.Start(t)
	return url
}

func (c *Cluster) servingArgs(port int) []string {
	return []string{
		"--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port),
		"--tls-cert-file=" + c.serving.CertFile, "--tls-private-key-file=" + c.serving.KeyFile,
	}
}

func (c *Cluster) startAPIServer(t testing.TB, port int, etcd string, extra []string) {
	t.Helper()
	proxyCA := newAuthority(t, c.dir, "front-proxy-ca")
	proxy := proxyCA.issue(t, c.dir, pkix.Name{CommonName: "front-proxy-client"})
	c.APIServer = c.process(t, "kube-apiserver", c.Config.Host+"/readyz", slices.Concat(c.servingArgs(port), []string{
		"--etcd-servers=" + etcd,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=RBAC", "--client-ca-file=" + c.ca.CertFile,
		"--disable-admission-plugins=ServiceAccount",
		"--service-account-issuer=" + c.Config.Host,
		"--service-account-key-file=" + c.serving.KeyFile, "--service-account-signing-key-file=" + c.serving.KeyFile,
		"--requestheader-client-ca-file=" + proxyCA.CertFile,
		"--requestheader-allowed-names=front-proxy-client",
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + proxy.CertFile, "--proxy-client-key-file=" + proxy.KeyFile,
	}, extra)...)
	c.APIServer.Start(t)
}

func (c *Cluster) startControllerManager(t testing.TB, options Options) {
	t.Helper()
	controllers := options.Controllers
	if controllers == nil {
		controllers = []string{"horizontalpodautoscaling", "deployment", "replicaset", "namespace", "garbagecollector", "clusterrole-aggregation"}
	}
	port := FreePort(t)
	args := append(c.servingArgs(port),
		"--kubeconfig="+c.Kubeconfig, "--leader-elect=false",
		// The HPA controller reads metrics with its own, built-in role.
		"--use-service-account-credentials",
		"--kube-api-qps=500", "--kube-api-burst=1000",
		"--horizontal-pod-autoscaler-sync-period=1s")
	for _, controller := range controllers {
		args = append(args, "--controllers="+controller)
	}
	c.ControllerManager = c.process(t, "kube-controller-manager", "https://"+address(port)+"/healthz", append(args, options.ControllerManagerArgs...)...)
	c.ControllerManager.Start(t)
}
