package scaler

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"trimtab.dev/trimtab/scaler/internal/cluster"
	"trimtab.dev/trimtab/scaler/internal/lease"
)

// How often to check for the CRD and the rights, while the loop is off and on.
const probeWhileOff, probeWhileOn = 3 * time.Second, 30 * time.Second

// Run scales workloads until ctx ends, whenever the Autoscaler CRD and the rights
// exist and this replica holds the Lease. It releases the Lease before it
// returns. Only bad options or a bad config make it fail.
func Run(ctx context.Context, config *rest.Config, metrics Metrics, options Options) error {
	if err := options.Validate(); err != nil {
		return err
	}
	if !options.enabled {
		<-ctx.Done()
		return nil
	}
	options.lease.Namespace = cmp.Or(options.lease.Namespace, options.Namespace, metav1.NamespaceDefault)
	clients, err := cluster.NewClients(config, nil)
	if err != nil {
		return err
	}
	s := &supervisor{config: config, clients: clients, metrics: metrics, options: options, doubt: make(chan struct{}, 1)}
	for s.awaitProbe(ctx, true, probeWhileOff) {
		if err := s.serve(ctx); err != nil {
			return err
		}
	}
	return nil
}

// supervisor turns the loop on and off.
type supervisor struct {
	config  *rest.Config
	clients *cluster.Clients
	metrics Metrics
	options Options
	// doubt asks for a probe now.
	doubt chan struct{}
	// lacking is why the loop is off, as last logged.
	lacking string
}

// serve stands for election again and again, until ctx ends or a probe fails.
func (s *supervisor) serve(ctx context.Context) error {
	klog.FromContext(ctx).Info("The scaling loop is on", "lease", klog.KRef(s.options.lease.Namespace, s.options.lease.Name))
	loopEnabled.Set(1)
	defer loopEnabled.Set(0)
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer stop()
		s.awaitProbe(ctx, false, probeWhileOn)
	}()
	var err error
	for err == nil && ctx.Err() == nil {
		err = lease.Hold(ctx, s.clients.Kube.CoordinationV1(), s.options.lease, s.lead)
	}
	stop()
	<-stopped
	return err
}

func (s *supervisor) lead(ctx context.Context, term lease.Term) {
	leader.Set(1)
	defer leader.Set(0)
	clients, err := cluster.NewClients(s.config, term.Fence)
	if err == nil {
		err = runLoop(ctx, clients, s.metrics, s.options.settings, s.doubt)
	}
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot start the scaling loop")
		s.pause(ctx, probeWhileOff)
	}
}

// awaitProbe returns true once the cluster says that the loop can run, or that it
// cannot, whichever is wanted; and false if ctx ends. An outage says neither.
func (s *supervisor) awaitProbe(ctx context.Context, want bool, period time.Duration) bool {
	for ctx.Err() == nil {
		lacking, err := s.clients.Probe(ctx, s.options.lease.Namespace, s.options.lease.Name)
		if err != nil {
			klog.FromContext(ctx).V(2).Info("Cannot tell whether the scaling loop can run", "err", err)
		} else {
			if lacking != "" && lacking != s.lacking {
				klog.FromContext(ctx).Info("The scaling loop is off, and will come on by itself", "reason", lacking)
			}
			if s.lacking = lacking; (lacking == "") == want {
				return true
			}
		}
		s.pause(ctx, period)
	}
	return false
}

func (s *supervisor) pause(ctx context.Context, period time.Duration) {
	select {
	case <-ctx.Done():
	case <-s.doubt:
	case <-time.After(period):
	}
}
