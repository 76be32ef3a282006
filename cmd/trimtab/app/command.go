// Package app holds the server's flags and wiring, so that the program, its
// tests and the sandbox all run the same code.
package app

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	logsapi "k8s.io/component-base/logs/api/v1"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/cmd"

	"trimtab.dev/trimtab/adapter"
	"trimtab.dev/trimtab/adapter/teams"
	"trimtab.dev/trimtab/cmd/trimtab/app/internal/registration"
	"trimtab.dev/trimtab/internal/version"
	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/scaler"
)

// minLookback is Prometheus's own look-back: any series that a query can see
// is also discovered, however short the relist interval.
const minLookback = 5 * time.Minute

type options struct {
	base         cmd.AdapterBase
	configFile   string
	prometheus   prometheus.Flags
	engine       queries.Options
	adapter      adapter.Options
	scaler       scaler.Options
	teams        teams.Options
	registration registration.Options
	logging      *logsapi.LoggingConfiguration

	shutdownDelay time.Duration
}

// NewCommand returns the server's command. It serves until its context ends.
func NewCommand() *cobra.Command {
	o := &options{logging: logsapi.NewLoggingConfiguration()}
	command := &cobra.Command{
		Use:     "trimtab --config FILE --prometheus-url URL",
		Short:   "Serve the Kubernetes metrics APIs from Prometheus, and scale workloads on them",
		Version: version.String(),
		// prometheus-adapter's chart passes "/adapter" as an argument.
		Args:          cobra.ArbitraryArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.complete(command.Flags()); err != nil {
				return err
			}
			return o.run(command.Context())
		},
	}
	o.addFlags(command.Flags())
	return command
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	o.addLibraryFlags(flags)
	o.prometheus.AddFlags(flags)
	o.scaler.AddFlags(flags)
	o.teams.AddFlags(flags)
	o.registration.AddFlags(flags)
	logsapi.AddFlags(o.logging, flags)

	flags.StringVar(&o.configFile, "config", "", "The `file` of rules. Required. Changes to it take effect within seconds.")
	flags.DurationVar(&o.engine.Relist, "metrics-relist-interval", 10*time.Minute,
		"Time between discoveries of series names. A request for an unknown metric brings the next one forward.")
	flags.DurationVar(&o.engine.Lookback, "metrics-max-age", 0,
		"How far back discovery looks for series. The default is the relist interval, and at least 5m.")
	flags.DurationVar(&o.engine.Freshness, "metrics-freshness", 5*time.Second,
		"The longest that the result of a query is reused. 0 sends a query for each request.")
	flags.BoolVar(&o.adapter.Custom, "enable-custom-metrics", true, "Serve custom.metrics.k8s.io.")
	flags.BoolVar(&o.adapter.External, "enable-external-metrics", true, "Serve external.metrics.k8s.io.")
	flags.BoolVar(&o.adapter.Resource, "enable-resource-metrics", true, "Serve metrics.k8s.io.")
	flags.BoolVar(&o.adapter.ListMetrics, "list-metrics", true,
		"Name every metric in the discovery of its API. If false, one placeholder is listed, and all can still be read.")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay-duration", 0,
		"After SIGTERM, how long to go on serving while not ready, so that the Service stops sending requests first.")
}

func (o *options) addLibraryFlags(flags *pflag.FlagSet) {
	o.base.Name, o.base.FlagSet = "trimtab", flags
	o.base.InstallFlags()
	flags.BoolVar(&o.base.SecureServing.DisableHTTP2Serving, "disable-http2", false, "The same as --disable-http2-serving.")

	// At the library's 5 requests a second, live lists would throttle the APIs.
	o.base.ClientQPS, o.base.ClientBurst, o.base.DiscoveryInterval = 100, 200, 10*time.Minute
	for _, name := range []string{"client-qps", "client-burst", "discovery-interval"} {
		flags.Lookup(name).DefValue = flags.Lookup(name).Value.String()
	}
	flags.Lookup("discovery-interval").Usage = "How long the cluster's list of resources is kept. An unknown resource refreshes it sooner."
	flags.Lookup("lister-kubeconfig").Usage = "The kubeconfig `file` for running outside the cluster. It is also the default for authentication and authorization."
}

// complete checks the flags, and fills in the defaults that depend on others.
func (o *options) complete(flags *pflag.FlagSet) error {
	switch {
	case o.configFile == "":
		return errors.New("--config is required: it names the file of rules, which may be empty")
	case o.engine.Relist <= 0:
		return fmt.Errorf("--metrics-relist-interval is %v, but must be positive", o.engine.Relist)
	case o.engine.Lookback < 0 || o.engine.Freshness < 0:
		return errors.New("--metrics-max-age and --metrics-freshness cannot be negative")
	}
	o.engine.Lookback = cmp.Or(o.engine.Lookback, max(o.engine.Relist, minLookback))
	for _, file := range []*string{&o.base.Authentication.RemoteKubeConfigFile, &o.base.Authorization.RemoteKubeConfigFile} {
		*file = cmp.Or(*file, o.base.RemoteKubeConfigFile)
	}
	o.scaler.Namespace = ownNamespace(o.base.RemoteKubeConfigFile)
	if err := cmp.Or(o.scaler.Validate(), o.teams.Validate()); err != nil {
		return err
	}
	if err := o.registration.Validate(o.base.SecureServing.ServerCert.CertKey.CertFile); err != nil {
		return err
	}
	// Logging is global, so a process that embeds the server keeps its own.
	if flags.Changed("v") || flags.Changed("vmodule") || flags.Changed("logging-format") || flags.Changed("log-flush-frequency") {
		return logsapi.ValidateAndApply(o.logging, nil)
	}
	return nil
}

// ownNamespace is the kubeconfig's namespace, or the pod's if there is no such
// file. A file that cannot be read is reported where it is first needed.
func ownNamespace(kubeconfig string) string {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}
	namespace, _, _ := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).Namespace()
	return namespace
}
