package controlplane

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Service stands in for kube-proxy: each new connection to its port goes to
// one of the replicas that are ready, and stays there.
type Service struct {
	Port int

	mu       sync.Mutex
	replicas []*Adapter
}

// NewService listens until the test ends.
func NewService(t testing.TB) *Service {
	t.Helper()
	s := &Service{Port: FreePort(t)}
	listener, err := net.Listen("tcp", address(s.Port))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(client)
		}
	}()
	return s
}

// Add puts replicas behind the Service.
func (s *Service) Add(replicas ...*Adapter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replicas = append(s.replicas, replicas...)
}

func (s *Service) forward(client net.Conn) {
	defer client.Close()
	s.mu.Lock()
	replicas := slices.Clone(s.replicas)
	s.mu.Unlock()
	for _, i := range rand.Perm(len(replicas)) {
		probe := &http.Client{Transport: replicas[i].client.Transport, Timeout: 2 * time.Second}
		if _, err := get(probe, replicas[i].URL+"/readyz"); err != nil {
			continue
		}
		server, err := net.Dial("tcp", address(replicas[i].Port))
		if err != nil {
			continue
		}
		// Either side ends the connection by closing it, which is no error.
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}

// RouteToLoopback makes an installed Service name this machine, as no pod
// network exists. The port that APIServices give for it is then a local one.
func (c *Cluster) RouteToLoopback(t testing.TB, namespace, service string) {
	t.Helper()
	patch := []byte(`{"spec": {"type": "ExternalName", "externalName": "localhost"}}`)
	_, err := c.Client.CoreV1().Services(namespace).Patch(t.Context(), service, types.MergePatchType, patch, metav1.PatchOptions{})
	must(t, err)
}
