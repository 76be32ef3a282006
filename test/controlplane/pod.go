package controlplane

import (
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodOptions vary RunPod.
type PodOptions struct {
	// Args follow those of the container.
	Args []string
	// Binary defaults to a fresh build of cmd/trimtab.
	Binary string
	// Image is a folder that holds an image's files, with Binary among them. The
	// server then runs inside it as the pod's user, and finds the cluster the way
	// that pods do. This takes a test that runs as root.
	Image string
}

// RunPod does for one replica of an installed Trimtab what the kubelet would.
// It runs the server until the test ends, with the arguments, volumes and
// service account of the Deployment, and waits for its readiness probe.
func (c *Cluster) RunPod(t testing.TB, namespace, deployment string, options PodOptions) *Adapter {
	t.Helper()
	found, err := c.Client.AppsV1().Deployments(namespace).Get(t.Context(), deployment, metav1.GetOptions{})
	must(t, err)
	pod, port := found.Spec.Template.Spec, FreePort(t)
	a := &Adapter{URL: "https://" + address(port), Port: port, client: c.probeClient(t), Process: &Process{Path: options.Binary}}
	if a.Path == "" {
		a.Path = Build(t, "trimtab")
	}

	root := options.Image
	substitutions := []string{"$(POD_NAMESPACE)", namespace}
	if root != "" {
		a.Root, a.User, a.Env = root, uint32(*pod.SecurityContext.RunAsUser), c.mountServiceAccount(t, root, namespace, pod.ServiceAccountName)
	} else {
		root = t.TempDir()
		a.Args = []string{"--lister-kubeconfig=" + c.KubeconfigFor(t, namespace, pod.ServiceAccountName)}
		substitutions = append(substitutions, "=/", "="+root+"/")
	}
	a.Env = append(a.Env, "POD_NAMESPACE="+namespace)
	container := pod.Containers[0]
	for _, mount := range container.VolumeMounts {
		writeFiles(t, filepath.Join(root, mount.MountPath), c.volumeFiles(t, namespace, pod, mount.Name))
	}
	for _, arg := range container.Args {
		if path, ok := strings.CutPrefix(arg, "--config="); ok {
			a.ConfigFile = filepath.Join(root, path)
		}
		a.Args = append(a.Args, strings.NewReplacer(substitutions...).Replace(arg))
	}
	a.Args = append(append(a.Args, "--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(port)), options.Args...)
	a.Ready = answers(a.client, a.URL+container.ReadinessProbe.HTTPGet.Path)
	Run(t, a.Process)
	return a
}

// probeClient is the administrator's, but like the kubelet's probes it does
// not verify the server.
func (c *Cluster) probeClient(t testing.TB) *http.Client {
	t.Helper()
	admin, err := tls.LoadX509KeyPair(c.Config.CertFile, c.Config.KeyFile)
	must(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{admin}, InsecureSkipVerify: true}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config}, Timeout: c.HTTP.Timeout}
}

func (c *Cluster) mountServiceAccount(t testing.TB, root, namespace, name string) (env []string) {
	t.Helper()
	ca, err := os.ReadFile(c.ca.CertFile)
	must(t, err)
	writeFiles(t, filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount"),
		map[string]string{"token": c.Token(t, namespace, name), "namespace": namespace, "ca.crt": string(ca)})
	host, port, err := net.SplitHostPort(strings.TrimPrefix(c.Config.Host, "https://"))
	must(t, err)
	return []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}
}

func (c *Cluster) volumeFiles(t testing.TB, namespace string, pod corev1.PodSpec, name string) map[string]string {
	t.Helper()
	for _, volume := range pod.Volumes {
		if volume.Name == name && volume.ConfigMap != nil {
			found, err := c.Client.CoreV1().ConfigMaps(namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
			must(t, err)
			return found.Data
		}
	}
	t.Fatalf("volume %s is no ConfigMap, the only kind that RunPod mounts", name)
	return nil
}

func writeFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755))
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}
