package catalog

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/internal/spelling"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/rules"
)

// patience is how long a request waits for a first discovery that could change
// its answer.
const patience = 10 * time.Second

// Lookup finds a metric. One that is absent is an UnknownMetric only if every
// rule that could serve it has been heard; otherwise that rule's failure is
// returned.
func (c *Catalog) Lookup(ctx context.Context, api rules.API, resource schema.GroupResource, name string) (Entry, error) {
	wanted := key{api: api, name: name}
	if api != rules.External {
		resolved, err := c.options.Resources.Resolve(resource)
		if err != nil {
			return Entry{}, err
		}
		wanted.resource = resolved.GroupResource()
	}
	c.awaitFirstDiscovery(ctx, wanted)
	x := c.index.Load()
	entry, ok := x.find(wanted)
	if !ok || entry.Unseen() {
		x.hurry(wanted)
	}
	if !ok {
		return Entry{}, x.absent(wanted)
	}
	return entry, nil
}

func (x *index) find(wanted key) (Entry, bool) {
	entry, ok := x.entries[wanted]
	if !ok && wanted.api == rules.External {
		entry, ok = x.folded[wanted.name]
	}
	return entry, ok
}

func (s *State) mayDiscover(wanted key) bool {
	return s.selector != nil && s.Rule.API == wanted.api && s.Rule.Discovery.MayServe(wanted.name)
}

func (c *Catalog) awaitFirstDiscovery(ctx context.Context, wanted key) {
	var timeout <-chan time.Time
	for {
		s := c.index.Load().undecided(wanted)
		if s == nil {
			return
		}
		if timeout == nil {
			timeout = time.After(patience)
		}
		select {
		case <-s.tried:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}

// undecided returns a selector whose first discovery may yet take the name.
func (x *index) undecided(wanted key) *selector {
	entry, found := x.find(wanted)
	for order := range x.states {
		state := &x.states[order]
		outranked := found && (order == entry.order || !entry.Unseen() && (order < entry.order || state.Series > 0))
		if state.Pending && !outranked && state.mayDiscover(wanted) {
			return state.selector
		}
	}
	return nil
}

// hurry brings forward the discoveries that could find a missing metric.
func (x *index) hurry(wanted key) {
	for i := range x.states {
		if state := &x.states[i]; state.mayDiscover(wanted) {
			select {
			case state.selector.hurry <- struct{}{}:
			default:
			}
		}
	}
}

// doubt returns the failure of a discovery that might have found a metric.
func (x *index) doubt(wanted key) error {
	for i := range x.states {
		switch state := &x.states[i]; {
		case !state.mayDiscover(wanted):
		case state.Pending:
			return failure.New(failure.Timeout, "cannot tell whether metric %q exists: the first discovery of %s is still running", wanted.name, state.Rule)
		case outage(state.Err):
			cause := failure.From(state.Err)
			return failure.New(cause.Kind, "cannot tell whether metric %q exists: discovery for %s failed: %s", wanted.name, state.Rule, cause.Message())
		}
	}
	return nil
}

func (x *index) absent(wanted key) error {
	if err := x.doubt(wanted); err != nil {
		return err
	}
	subject := fmt.Sprintf("metric %q for %s", wanted.name, wanted.resource)
	if wanted.api == rules.External {
		subject = fmt.Sprintf("external metric %q", wanted.name)
	}
	return failure.New(failure.UnknownMetric, "no rule serves %s%s", subject, x.hint(wanted))
}

// outage tells a fault of the backend from one of the rule, which must not
// make other names look doubtful.
func outage(err error) bool {
	return err != nil && !failure.Is(err, failure.BadRule) && !failure.Is(err, failure.QueryFailed)
}

// hint says what was probably meant, or what became of it.
func (x *index) hint(wanted key) string {
	var elsewhere, siblings []string
	for _, api := range []rules.API{rules.Custom, rules.External} {
		for _, entry := range x.listed[api] {
			if entry.Name == wanted.name {
				elsewhere = append(elsewhere, string(api)+" metric "+entry.Path())
			} else if api == wanted.api && entry.Resource.GroupResource() == wanted.resource {
				siblings = append(siblings, entry.Name)
			}
		}
	}
	if len(elsewhere) > 0 {
		return "; it exists as " + strings.Join(elsewhere, ", ")
	}
	for i := len(x.states) - 1; i >= 0; i-- {
		if fate := x.states[i].fate(wanted); fate != "" {
			return "; " + fate
		}
	}
	if nearest, near := spelling.Nearest(wanted.name, siblings); near {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// fate says why a rule that looks meant for a metric does not serve it.
func (s *State) fate(wanted key) string {
	if s.Rule.API != wanted.api {
		return ""
	}
	if s.Err != nil && (s.Rule.Name == wanted.name || s.mayDiscover(wanted)) {
		return fmt.Sprintf("%s is broken: %s", s.Rule, failure.From(s.Err).Message())
	}
	for _, series := range []string{wanted.name, wanted.name + "_total", strings.TrimSuffix(wanted.name, "_per_second") + "_total", strings.TrimSuffix(wanted.name, "_per_second")} {
		if why, dropped := s.Dropped[series]; dropped {
			return fmt.Sprintf("%s found series %s, but %s", s.Rule, series, why)
		}
	}
	return ""
}
