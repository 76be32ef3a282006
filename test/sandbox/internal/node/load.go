package node

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// LoadAnnotation on a Deployment is how many HTTP requests to send its
	// pods each second.
	LoadAnnotation = "sandbox.trimtab.dev/requests-per-second"
	maxLoad        = 2000
	loadTick       = 20 * time.Millisecond
)

// ParseLoad reads the value of a LoadAnnotation, where none means no load.
func ParseLoad(annotations map[string]string) (float64, error) {
	text, ok := annotations[LoadAnnotation]
	if !ok {
		return 0, nil
	}
	if rate, err := strconv.ParseFloat(text, 64); err == nil && rate >= 0 && rate <= maxLoad {
		return rate, nil
	}
	return 0, fmt.Errorf("must be a number from 0 to %d", maxLoad)
}

// load sends requests to one Deployment's ready pods in turn.
type load struct {
	route atomic.Pointer[route]
	stop  context.CancelFunc
}

type route struct {
	perSecond float64
	addresses []string
}

// steerLoads starts, redirects and stops loads to match the annotations.
func (n *Node) steerLoads(ctx context.Context, deployments []appsv1.Deployment) {
	previous := n.loads
	n.loads = map[types.UID]*load{}
	for _, d := range deployments {
		rate, _ := ParseLoad(d.Annotations) // The API server has checked it.
		addresses := n.addresses(d.UID)
		if rate == 0 || len(addresses) == 0 {
			continue
		}
		l, running := previous[d.UID]
		if !running {
			l = &load{}
		}
		l.route.Store(&route{rate, addresses})
		if !running {
			var own context.Context
			own, l.stop = context.WithCancel(ctx)
			n.running.Go(func() { l.run(own) })
		}
		delete(previous, d.UID)
		n.loads[d.UID] = l
	}
	for _, l := range previous {
		l.stop()
	}
}

func (n *Node) addresses(owner types.UID) (addresses []string) {
	for _, p := range n.processes {
		if p.owner == owner && p.address != "" {
			addresses = append(addresses, p.address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// run does not wait for replies: like real users, it keeps its pace when the
// pods are slow. It goes by the clock, so a late tick loses no requests.
func (l *load) run(ctx context.Context) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 5 * time.Second}}
	defer client.CloseIdleConnections()
	var requests sync.WaitGroup
	defer requests.Wait()
	ticker := time.NewTicker(loadTick)
	defer ticker.Stop()

	sent, due, last := 0, 0.0, time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		r, now := l.route.Load(), time.Now()
		// A laptop that has slept does not make up for the night.
		due += r.perSecond * min(now.Sub(last), time.Second).Seconds()
		for last = now; due >= 1; due-- {
			address := r.addresses[sent%len(r.addresses)]
			sent++
			requests.Go(func() { get(ctx, client, address) })
		}
	}
}

// get ignores failures: a request is lost when its pod is deleted.
func get(ctx context.Context, client *http.Client, address string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, http.NoBody)
	if err != nil {
		return
	}
	if response, err := client.Do(request); err == nil {
		_ = response.Body.Close()
	}
}
