package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"trimtab.dev/trimtab/cmd/trimtab/app"
	"trimtab.dev/trimtab/cmd/trimtabctl/internal/files"
	"trimtab.dev/trimtab/cmd/trimtabctl/internal/finding"
	"trimtab.dev/trimtab/cmd/trimtabctl/internal/lint"
	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/prometheus"
)

// maxShownNames is how many series or metrics a line names; -o json has all.
const maxShownNames = 5

type checkOptions struct {
	genericiooptions.IOStreams
	connection
	lint               lint.Options
	prometheus         prometheus.Flags
	output             format
	strict, useCluster bool
}

func newCheckCommand(streams genericiooptions.IOStreams) *cobra.Command {
	o := &checkOptions{IOStreams: streams}
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Find mistakes in rules and autoscalers",
		Long: `Check rules, MetricRules, Autoscalers and HPAs, and exit with 1 if any has an
error. A file may be a config, a ConfigMap, Helm values, a Flux HelmRelease, an
Argo CD Application or several of these; - is standard input.

Nothing is contacted unless a flag names it, and never an address in a file.`,
		Example: `  trimtabctl check values.yaml autoscalers/*.yaml
  kubectl get configmap prometheus-adapter -o yaml | trimtabctl check -
  trimtabctl check values.yaml --prometheus-url http://localhost:9090 --use-cluster`,
		Args:              someFiles,
		ValidArgsFunction: yamlFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(unlogged(cmd.Context()), cmd.Flags(), args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.strict, "strict", false, "Exit with 1 for warnings too.")
	flags.BoolVar(&o.useCluster, "use-cluster", false, "Ask the cluster which resources exist. --kubeconfig and --context imply it.")
	flags.StringSliceVar(&o.lint.Teams.NamespaceLabels, "team-namespace-labels", []string{"namespace"}, "As on the server: the labels that a MetricRule may take the namespace from.")
	o.prometheus.AddFlags(flags)
	address := flags.Lookup("prometheus-url")
	address.DefValue, address.Usage = "", "Also show what each rule makes of the series in this Prometheus."
	o.addFlags(cmd, false)
	o.output.addFlag(cmd)
	return cmd
}

func (o *checkOptions) run(ctx context.Context, flags *pflag.FlagSet, names []string) (err error) {
	inputs := make([]lint.Input, len(names))
	for i, name := range names {
		if inputs[i].Name, inputs[i].Data, err = files.Contents(name, o.In); err != nil {
			return err
		}
	}
	server := app.NewCommand().Flags()
	o.lint.ServerFlag = func(name string) bool { return server.Lookup(name) != nil }
	if flags.Changed("prometheus-url") {
		backend, err := o.prometheus.Backend()
		if err != nil {
			return usageError{err}
		}
		defer backend.Close()
		o.lint.Prometheus = backend
	}
	if o.useCluster || flags.Changed("kubeconfig") || flags.Changed("context") {
		c, _, err := o.connect()
		if err != nil {
			return err
		}
		if o.lint.Cluster, err = catalog.ClusterResources(c.Config, 0); err != nil {
			return err
		}
	}
	report := lint.Check(ctx, inputs, o.lint)
	if err := emit(o.Out, o.output, report, (*page).checked); err != nil {
		return err
	}
	if report.Findings.Count(finding.Error) > 0 || o.strict && report.Findings.Count(finding.Warning) > 0 {
		return errFindings
	}
	return nil
}

func (p *page) checked(report lint.Report) {
	for _, rule := range report.Live {
		p.liveRule(rule)
	}
	if len(report.Live) > 0 {
		p.gap()
	}
	p.findings(report.Findings)
	p.line("Checked %s and %s: %s, %s.", counted(report.Rules, "rule"), counted(report.Autoscalers, "autoscaler"),
		counted(report.Findings.Count(finding.Error), "error"), counted(report.Findings.Count(finding.Warning), "warning"))
}

func (p *page) liveRule(rule lint.LiveRule) {
	p.line("%s %s", p.bold(fmt.Sprintf("%s:%d:", printable(rule.File), rule.Line)), printable(rule.Rule))
	if rule.Unasked != "" {
		p.field("Unknown", rule.Unasked)
		return
	}
	p.field("Found", counted(rule.Series, "series name"))
	for _, why := range slices.Sorted(maps.Keys(rule.Dropped)) {
		p.field("Dropped", fmt.Sprintf("%s (%s)", someNames(rule.Dropped[why]), why))
	}
	p.field("Serves", someNames(rule.Metrics))
}

func someNames(names []string) string {
	switch more := len(names) - maxShownNames; {
	case len(names) == 0:
		return "nothing"
	case more > 0:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxShownNames], ", "), more)
	default:
		return strings.Join(names, ", ")
	}
}
