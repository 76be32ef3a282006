package main

import (
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"trimtab.dev/trimtab/cmd/trimtabctl/internal/ruletest"
)

func newTestCommand(streams genericiooptions.IOStreams) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run unit tests of rules and autoscalers",
		Long: `Feed series to rules and an autoscaler, and compare the metrics and the replicas
over time with what the file expects. The queries run on Prometheus's own engine
in simulated time, and nothing is contacted. docs/cli.md describes the file.`,
		Example:           `  trimtabctl test tests/*.yaml`,
		Args:              someFiles,
		ValidArgsFunction: yamlFiles,
		RunE: func(cmd *cobra.Command, names []string) error {
			var all []ruletest.Result
			for _, name := range names {
				results, err := ruletest.Run(unlogged(cmd.Context()), name, streams.In)
				if err != nil {
					return err
				}
				all = append(all, results...)
			}
			if err := emit(streams.Out, output, all, (*page).tested); err != nil {
				return err
			}
			if slices.ContainsFunc(all, func(r ruletest.Result) bool { return len(r.Failures) > 0 }) {
				return errFindings
			}
			return nil
		},
	}
	output.addFlag(cmd)
	return cmd
}

func (p *page) tested(results []ruletest.Result) {
	failed := 0
	for _, result := range results {
		if len(result.Failures) == 0 {
			p.line("%s    %s (%s)", p.green("ok"), printable(result.Name), counted(result.Checks, "check"))
			continue
		}
		failed++
		p.line("%s  %s", p.red("FAIL"), printable(result.Name))
		for _, failure := range result.Failures {
			p.line("  %s:%d: %s", printable(result.File), failure.Line, printable(failure.Message))
			for _, detail := range failure.Details {
				p.line("      %s", p.dim(printable(detail)))
			}
		}
	}
	p.line("%d passed, %d failed.", len(results)-failed, failed)
}
