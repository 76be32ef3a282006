package adapter

import (
	"context"

	"trimtab.dev/trimtab/adapter/forward"
	"trimtab.dev/trimtab/internal/explained"
	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/rules"
)

// Apply replaces the rules and the other providers, wholly or not at all. Calls
// must not overlap.
func (a *Adapter) Apply(ctx context.Context, config *rules.Config) error {
	commit, err := a.router.Prepare(ctx, config.Providers)
	if err != nil {
		return err
	}
	if err := a.engine.Apply(ctx, config); err != nil {
		return err
	}
	commit()
	return nil
}

// detour is a request on its way to another provider.
type detour struct {
	route    forward.Route
	request  queries.Request
	resource catalog.Resource
	// unserved is why no rule answers.
	unserved error
}

// detour returns nil unless no rule serves the request and a provider might.
// That includes a name that only a pattern might yield during an outage of
// Prometheus, so that the outage does not take the providers' metrics with it.
func (a *Adapter) detour(ctx context.Context, request queries.Request) *detour {
	if !a.router.Serves(request.API) {
		return nil
	}
	entry, unserved := a.engine.Lookup(ctx, request)
	if entry.Rule != nil {
		return nil
	}
	d := &detour{request: request, unserved: unserved}
	if request.API == rules.Custom {
		var err error
		if d.resource, err = a.engine.Resolve(request.Resource); err != nil {
			return nil
		}
		d.request.Resource = d.resource.GroupResource()
	}
	var found bool
	if d.route, found = a.router.Route(ctx, d.request); !found {
		return nil
	}
	return d
}

func (d *detour) read(ctx context.Context) (queries.Result, error) {
	result, err := d.route.Read(ctx, d.request, d.unserved)
	explained.Record(ctx, func() explained.Read { return queries.Account(d.request, result, err) })
	return result, err
}
