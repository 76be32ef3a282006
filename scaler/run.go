package scaler

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"trimtab.dev/trimtab/internal/lease"
	"trimtab.dev/trimtab/internal/optional"
	"trimtab.dev/trimtab/scaler/internal/cluster"
)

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
	clients, err := cluster.NewClients(config, nil)
	if err != nil {
		return err
	}
	election := options.Lease()
	lead := func(ctx context.Context, term lease.Term, doubt chan<- struct{}) error {
		leader.Set(1)
		defer leader.Set(0)
		fenced, err := cluster.NewClients(config, term.Fence)
		if err != nil {
			return err
		}
		if err := runLoop(ctx, fenced, metrics, options.settings, doubt); ctx.Err() == nil {
			return err
		}
		return nil
	}
	return optional.Part{
		Name: "scaling loop",
		Probe: func(ctx context.Context) (string, error) {
			return clients.Probe(ctx, election.Namespace, election.Name)
		},
		Work: func(ctx context.Context, doubt chan<- struct{}) (err error) {
			loopEnabled.Set(1)
			defer loopEnabled.Set(0)
			for err == nil && ctx.Err() == nil {
				var leadErr error
				err = lease.Hold(ctx, clients.Kube.CoordinationV1(), election, func(ctx context.Context, term lease.Term) {
					leadErr = lead(ctx, term, doubt)
				})
				err = errors.Join(err, leadErr)
			}
			return err
		},
	}.Run(ctx)
}
