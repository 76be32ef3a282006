package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"trimtab.dev/trimtab/cmd/trimtabctl/internal/cluster"
	"trimtab.dev/trimtab/cmd/trimtabctl/internal/explain"
)

// The text shows this much; -o json shows all.
const maxShownValues, maxShownQuery = 12, 600

type explainer func(ctx context.Context, c *cluster.Client, namespace, name string) (*explain.Report, error)

// explainers go by a kind's singular, without its group.
var explainers = map[string]explainer{"autoscaler": explain.OfAutoscaler, "hpa": explain.OfHPA, "horizontalpodautoscaler": explain.OfHPA}

// explainerOf takes a kind in any form that kubectl does. It is nil for a metric.
func explainerOf(kind string) explainer {
	kind = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kind), ".trimtab.dev"), ".autoscaling")
	return explainers[strings.TrimSuffix(kind, "s")]
}

type explainOptions struct {
	genericiooptions.IOStreams
	metricQuery
	output format
}

func newExplainCommand(streams genericiooptions.IOStreams) *cobra.Command {
	o := &explainOptions{IOStreams: streams}
	cmd := &cobra.Command{
		Use:   "explain (autoscaler/NAME | hpa/NAME | METRIC [TYPE[/NAME]])",
		Short: "Say why a metric or an autoscaler is what it is",
		Long: `Print the chain from a rule to its PromQL and values and, for an autoscaler, on
through each proposal, the window, the rate limit and the bounds. Where the chain
breaks, name the link and the fix, and exit with 1.`,
		Example: `  trimtabctl explain autoscaler/web -n shop
  trimtabctl explain hpa/web
  trimtabctl explain http_requests_per_second pods -l app=web
  trimtabctl explain orders_waiting -l queue=urgent`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: o.complete,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	o.addFlags(cmd)
	o.output.addFlag(cmd)
	return cmd
}

func (o *explainOptions) run(ctx context.Context, args []string) error {
	kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	ofObject := explainerOf(kind)
	if ofObject != nil {
		if args = []string{name}; name == "" || o.selector+o.metricSelector != "" {
			return usageErrorf("write %s/NAME, with no selector", kind)
		}
	} else if strings.Contains(args[0], "/") {
		return usageErrorf("%q names no autoscaler or metric; write autoscaler/NAME, hpa/NAME or METRIC [TYPE[/NAME]]", args[0])
	}
	if err := o.validate(args); err != nil {
		return err
	}
	report, err := o.report(ctx, ofObject, args)
	if err != nil {
		return err
	}
	if err := emit(o.Out, o.output, report, (*page).explanation); err != nil || len(report.Broken) == 0 {
		return err
	}
	return errFindings
}

func (o *explainOptions) report(ctx context.Context, ofObject explainer, args []string) (*explain.Report, error) {
	c, namespace, err := o.connect()
	if err != nil {
		return nil, err
	}
	if ofObject != nil {
		return ofObject(ctx, c, namespace, args[0])
	}
	request, err := o.request(ctx, c, namespace, args)
	if err != nil {
		return nil, err
	}
	return explain.OfMetric(ctx, c, request), nil
}

func (p *page) explanation(r *explain.Report) {
	if r.Subject != "" {
		p.heading(r.Subject)
		p.field("Target", r.Target)
		p.field("Mode", r.Mode)
	}
	for _, metric := range r.Metrics {
		p.metric(metric)
	}
	if r.Outcome != "" {
		p.decision(r)
	}
	p.list("Cannot be known", r.Unknown)
	for _, broken := range r.Broken {
		p.gap()
		p.line("%s", p.red(p.bold("Broken link: "+string(broken.Link))))
		p.field("Metric", broken.Metric)
		p.field("Cause", broken.Cause)
		p.field("Fix", broken.Fix)
	}
	p.list("What to change", r.Advice)
}

func (p *page) gap() {
	if p.text.Len() > 0 {
		p.line("")
	}
}

func (p *page) heading(text string) {
	p.gap()
	p.line("%s", p.bold(printable(text)))
}

func (p *page) field(name, value string) {
	if value != "" {
		p.line("  %s%s", p.dim(fmt.Sprintf("%-10s", name)), printable(value))
	}
}

func (p *page) list(heading string, items []string) {
	if len(items) > 0 {
		p.heading(heading)
	}
	for _, item := range items {
		p.line("  - %s", printable(item))
	}
}

func (p *page) metric(m explain.Metric) {
	p.heading(fmt.Sprintf("Metric %s (%s), for %s", m.Name, m.API, m.For))
	p.field("Route", m.Route.String())
	p.field("Note", m.Note)
	if a := m.Account; a != nil {
		query := []rune(strings.TrimSpace(a.Query))
		if len(query) > maxShownQuery {
			query = append(query[:maxShownQuery], []rune("… (-o json has it whole)")...)
		}
		p.field("Rule", a.Source)
		p.field("Series", a.Series)
		p.field("Scope", a.Scope)
		p.field("Backend", a.Backend)
		p.field("PromQL", string(query))
		p.field("Unshared", a.Unshared)
		for _, warning := range a.Warnings {
			p.field("Warning", warning)
		}
		p.field("Failure", string(a.Failure))
	}
	p.someValues(m.Values)
}

// someValues puts the odd ones first, as they are what the reader looks for.
func (p *page) someValues(values []cluster.Value) {
	if len(values) == 0 {
		return
	}
	values = slices.Clone(values)
	slices.SortStableFunc(values, func(a, b cluster.Value) int { return cmp.Compare(min(len(b.Note), 1), min(len(a.Note), 1)) })
	var rows [][]string
	for _, value := range values[:min(len(values), maxShownValues)] {
		rows = append(rows, []string{value.Of, cmp.Or(string(value.Value), "-"), value.Note})
	}
	p.line("  %s", p.dim("Values"))
	p.table("    ", rows)
	if more := len(values) - len(rows); more > 0 {
		p.line("    and %d more", more)
	}
}

func (p *page) decision(r *explain.Report) {
	if r.Decided == nil {
		p.heading("Decision, as worked out here")
	} else {
		p.heading(fmt.Sprintf("Decision, as the server reported it %s ago", duration.HumanDuration(time.Since(r.Decided.Time))))
	}
	var rows [][]string
	for _, step := range r.Steps {
		size := cmp.Or(step.Failure, "?")
		if step.Replicas != nil {
			size = fmt.Sprint(*step.Replicas)
		}
		detail, _, _ := strings.Cut(step.Detail, "; query: ")
		rows = append(rows, []string{cmp.Or(step.Metric, string(step.Stage)), size, detail})
	}
	p.table("  ", rows)
	outcome, _, _ := strings.Cut(r.Outcome, "; query: ")
	p.field("Result", outcome)
	for _, status := range r.Status {
		p.field("Status", status)
	}
}
