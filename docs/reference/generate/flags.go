package main

import (
	"strings"

	"github.com/spf13/pflag"
	logsapi "k8s.io/component-base/logs/api/v1"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/cmd"

	"trimtab.dev/trimtab/cmd/trimtab/app"
)

func flagsPage() string {
	library := cmd.AdapterBase{FlagSet: pflag.NewFlagSet("", pflag.ContinueOnError)}
	library.InstallFlags()
	logsapi.AddFlags(logsapi.NewLoggingConfiguration(), library.FlagSet)

	var own strings.Builder
	var generic []string
	app.NewCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		if same := library.FlagSet.Lookup(flag.Name); same != nil && same.Usage == flag.Usage && same.DefValue == flag.DefValue {
			generic = append(generic, code("--"+flag.Name))
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		own.WriteString(row(code(strings.TrimSpace("--"+flag.Name+" "+argument)), code(strings.TrimSuffix(flag.DefValue, "[]")), prose(usage)))
	})
	return "# Flags of the server\n\n" + tableHead("Flag", "Default", "Meaning") + own.String() +
		"\n## Flags of any Kubernetes API server\n\n`trimtab --help` describes these.\n\n" + strings.Join(generic, ",\n") + "\n"
}
