package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/cmd/trimtabctl/internal/demand"
	"trimtab.dev/trimtab/cmd/trimtabctl/internal/files"
	"trimtab.dev/trimtab/queries/rules"
)

// readDemand returns a series for each metric.
func (f *replayFlags) readDemand(ctx context.Context, metrics []replayMetric) (*demand.Recording, error) {
	zone, err := time.LoadLocation(f.timezone)
	if err != nil {
		return nil, usageErrorf("--timezone %q is not an IANA time zone, such as Europe/Berlin", f.timezone)
	}
	if f.csv != "" {
		return f.readCSV(metrics, zone)
	}
	return f.readPrometheus(ctx, metrics, zone)
}

func (f *replayFlags) readCSV(metrics []replayMetric, zone *time.Location) (*demand.Recording, error) {
	var columns []demand.Column
	for _, m := range metrics {
		if _, err := m.nature(""); err != nil {
			return nil, err
		}
		columns = append(columns, demand.Column{Metric: m.name, Heading: m.column, Lone: len(m.subject.metrics) == 1})
	}
	name, source := "<stdin>", f.streams.In
	if f.csv != "-" {
		file, err := os.Open(f.csv)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		name, source = f.csv, file
	}
	return demand.ReadCSV(name, source, columns, demand.Options{
		Zone: zone, DateOrder: f.dateOrder.value, MaxGap: f.maxGap,
		Decimal: map[string]rune{"point": '.', "comma": ','}[f.decimal.value],
	})
}

func (f *replayFlags) readPrometheus(ctx context.Context, metrics []replayMetric, zone *time.Location) (*demand.Recording, error) {
	span, err := f.history(zone)
	if err != nil {
		return nil, err
	}
	ctx, stopDiscovery := context.WithCancel(ctx)
	defer stopDiscovery()
	source, err := f.connect(ctx, metrics, span.End)
	if err != nil {
		return nil, err
	}
	var all []demand.Query
	for _, m := range metrics {
		query, err := f.queryFor(ctx, source, m)
		if err != nil {
			return nil, err
		}
		if _, err := m.nature(query.Text); err != nil {
			return nil, err
		}
		all = append(all, query)
	}
	progress := newProgress(f.streams.ErrOut, "Reading history")
	defer progress.finish()
	return demand.Fetch(ctx, all, span, progress.showIfWatched)
}

func (f *replayFlags) history(zone *time.Location) (demand.Range, error) {
	end, err := time.Now(), error(nil)
	if f.until != "" {
		if end, err = time.Parse(time.RFC3339, f.until); err != nil {
			return demand.Range{}, usageErrorf("--until %q is not a time such as 2024-05-01T12:00:00Z", f.until)
		}
	}
	end = end.In(zone)
	return demand.Range{Start: end.Add(-time.Duration(f.since)), End: end, Step: time.Duration(f.step)}, nil
}

func (f *replayFlags) connect(ctx context.Context, metrics []replayMetric, at time.Time) (*demand.Source, error) {
	if _, err := regexp.Compile(f.pods); err != nil {
		return nil, usageErrorf("--pods: %w", err)
	}
	config := &rules.Config{}
	if f.config != "" {
		file, err := files.Read(f.config, f.streams.In)
		if err != nil {
			return nil, err
		}
		if config, err = file.Config(); err != nil {
			return nil, err
		}
	}
	usesDefault := len(f.query) > 0 || slices.ContainsFunc(config.Rules, func(r *rules.Rule) bool { return r.Backend == rules.DefaultBackend })
	if usesDefault && !f.set.Changed("prometheus-url") {
		return nil, usageErrorf("say where Prometheus is with --prometheus-url")
	}
	backend, err := f.prometheus.Backend()
	if err != nil {
		return nil, usageError{err}
	}
	var kinds []schema.GroupVersionKind
	for _, m := range metrics {
		if object := m.subject.policy.Spec().Metrics[m.index].Object; object != nil {
			kinds = append(kinds, schema.FromAPIVersionAndKind(object.DescribedObject.APIVersion, object.DescribedObject.Kind))
		}
	}
	return demand.NewSource(ctx, config, backend, at, kinds)
}

func (f *replayFlags) queryFor(ctx context.Context, source *demand.Source, m replayMetric) (demand.Query, error) {
	if m.query != "" {
		return source.Plain(m.query), nil
	}
	namespace := m.subject.Namespace
	if namespace == "" || f.set.Changed("namespace") {
		namespace = f.namespace
	}
	query, err := source.ByRule(ctx, m.subject.policy, m.index, namespace, f.pods)
	if err != nil {
		return query, fmt.Errorf("%s: %w\nWithout a rule, give the PromQL for the total with --query '%s=…'", m.subject.file, err, m.name)
	}
	return query, nil
}
