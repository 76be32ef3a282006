package scaler

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"trimtab.dev/trimtab/internal/lease"
	"trimtab.dev/trimtab/scaler/decide"
)

// Options configure the loop. AddFlags fills in the defaults.
type Options struct {
	// Namespace is where the Lease lives unless a flag names another: the
	// server's own. If it is empty too, the Lease lives in "default".
	Namespace string

	enabled  bool
	settings decide.Settings
	lease    lease.Config
}

// AddFlags sets the options to their defaults, and binds them to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.enabled, "autoscaler", true,
		"Run the scaling loop for Autoscaler objects, once their CRD and the rights for it exist.")

	defaults := decide.DefaultSettings()
	flags.DurationVar(&o.settings.SyncPeriod, "horizontal-pod-autoscaler-sync-period", defaults.SyncPeriod,
		"However short its interval, an Autoscaler applies one reading only once in this time, and without a behavior at most doubles its workload.")
	flags.Float64Var(&o.settings.Tolerance, "horizontal-pod-autoscaler-tolerance", defaults.Tolerance,
		"How far the ratio of a metric to its target may be from 1 without scaling, unless a behavior says otherwise.")
	flags.DurationVar(&o.settings.DownscaleStabilization, "horizontal-pod-autoscaler-downscale-stabilization", defaults.DownscaleStabilization,
		"The scale-down window, unless a behavior says otherwise.")
	flags.DurationVar(&o.settings.CPUInitializationPeriod, "horizontal-pod-autoscaler-cpu-initialization-period", defaults.CPUInitializationPeriod,
		"For this long after a pod starts, its CPU usage counts only if it was measured while the pod was Ready.")
	flags.DurationVar(&o.settings.InitialReadinessDelay, "horizontal-pod-autoscaler-initial-readiness-delay", defaults.InitialReadinessDelay,
		"A pod that turned unready within this time of its start is taken never to have been Ready.")

	flags.StringVar(&o.lease.Namespace, "leader-elect-resource-namespace", "",
		"The namespace of the Lease that elects the replica which runs the loop. The default is the server's own.")
	flags.StringVar(&o.lease.Name, "leader-elect-resource-name", "trimtab", "The name of that Lease.")
	flags.DurationVar(&o.lease.Duration, "leader-elect-lease-duration", 15*time.Second,
		"How long the other replicas wait for a silent leader before they take over.")
	flags.DurationVar(&o.lease.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second,
		"How long a leader goes on writing after it last renewed the Lease.")
	flags.DurationVar(&o.lease.RetryPeriod, "leader-elect-retry-period", 2*time.Second,
		"The time between attempts to take or renew the Lease.")
}

// Lease is the election that the flags describe.
func (o *Options) Lease() lease.Config {
	config := o.lease
	config.Namespace = cmp.Or(config.Namespace, o.Namespace, "default")
	return config
}

// Validate reports flags that make no sense. Run calls it too.
func (o *Options) Validate() error {
	s := o.settings
	if s.SyncPeriod <= 0 {
		return errors.New("--horizontal-pod-autoscaler-sync-period must be positive")
	}
	if !(s.Tolerance >= 0) { // NaN included
		return errors.New("--horizontal-pod-autoscaler-tolerance must be 0 or more")
	}
	if min(s.DownscaleStabilization, s.CPUInitializationPeriod, s.InitialReadinessDelay) < 0 {
		return errors.New("no --horizontal-pod-autoscaler-* duration may be negative")
	}
	if err := o.lease.Validate(); err != nil {
		return fmt.Errorf("--leader-elect-*: %w", err)
	}
	return nil
}
