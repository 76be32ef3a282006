package adapter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/rules"
)

// usage is the CPU and memory of the same objects and containers, in the same
// order. What concerns both is in cpu.
type usage struct{ cpu, memory queries.Result }

func (a *Adapter) hasResourceRules() bool {
	return slices.ContainsFunc(a.engine.Catalog().States(), func(s catalog.State) bool { return s.Rule.API == rules.Resource })
}

// readBoth leaves out an object unless each of its containers has both figures:
// the API has no way to say that one is missing, and zero would be a lie.
func (a *Adapter) readBoth(ctx context.Context, request queries.Request) (usage, error) {
	var (
		u                 usage
		cpuErr, memoryErr error
		reads             sync.WaitGroup
	)
	cpu, memory := request, request
	cpu.Metric, memory.Metric = string(corev1.ResourceCPU), string(corev1.ResourceMemory)
	reads.Go(func() { u.memory, memoryErr = a.engine.Read(ctx, memory) })
	u.cpu, cpuErr = a.engine.Read(ctx, cpu)
	reads.Wait()

	u.cpu.Partial = cmp.Or(u.cpu.Partial, u.memory.Partial)
	u.cpu.Warnings = slices.Concat(u.cpu.Warnings, u.memory.Warnings)
	u.dropIncomplete()
	switch {
	case memoryErr != nil && !slices.Contains(withoutValue, failure.From(memoryErr).Kind):
		return u, memoryErr
	case cpuErr != nil || memoryErr != nil:
		return u, cmp.Or(cpuErr, memoryErr)
	case len(u.cpu.Readings) == 0 && len(request.Names) > 0:
		return u, failure.New(failure.NoData, "CPU and memory were found, but not for the same %s and containers", request.Resource)
	}
	return u, nil
}

func (u *usage) dropIncomplete() {
	type container struct{ object, name string }
	containers := func(result queries.Result) sets.Set[container] {
		set := make(sets.Set[container], len(result.Readings))
		for _, reading := range result.Readings {
			set.Insert(container{reading.Object, reading.Container})
		}
		return set
	}
	skipped := map[string]*failure.Error{}
	for odd := range containers(u.cpu).SymmetricDifference(containers(u.memory)) {
		skipped[odd.object] = failure.New(failure.NoData, "%s has only one of CPU and memory", cmp.Or(odd.name, odd.object))
	}
	maps.Copy(skipped, u.memory.Skipped)
	maps.Copy(skipped, u.cpu.Skipped)
	for _, result := range []*queries.Result{&u.cpu, &u.memory} {
		result.Skipped = skipped
		result.Readings = slices.DeleteFunc(result.Readings, func(r queries.Reading) bool { return skipped[r.Object] != nil })
	}
}

// readUsage reads one resource as our own metrics.k8s.io would report it.
func (a *Adapter) readUsage(ctx context.Context, request queries.Request) (queries.Result, error) {
	u, err := a.readBoth(ctx, request)
	switch corev1.ResourceName(request.Metric) {
	case corev1.ResourceCPU:
		return u.cpu, err
	case corev1.ResourceMemory:
		u.memory.Partial = u.cpu.Partial
		return u.memory, err
	default:
		return queries.Result{}, failure.New(failure.UnknownMetric, "resourceRules give cpu and memory, not %q", request.Metric)
	}
}
