package scaler_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/scaler"
	"trimtab.dev/trimtab/test/controlplane"
)

var shortLease = []string{"--leader-elect-lease-duration=4s", "--leader-elect-renew-deadline=3s"}

func (s space) leaseHolder() string {
	s.t.Helper()
	lease, err := s.Client.CoordinationV1().Leases(controlplane.InstallNamespace).Get(s.t.Context(), "trimtab", metav1.GetOptions{})
	check(s.t, err)
	return *lease.Spec.HolderIdentity
}

func TestTheNextLeaderCarriesOnTheDownWindow(t *testing.T) {
	const window = 10 * time.Second
	s := web(t, 4)
	first := startReplica(t, shortLease...)
	s.set("queue", value("4"))
	s.autoscale("web", onQueue, "behavior: {scaleDown: {stabilizationWindowSeconds: 10}}")
	s.awaitCondition("web", autoscalingv2.ScalingActive, "True")

	s.set("queue", value("1"))
	var lastHigh time.Time
	controlplane.Eventually(t, "the start of the window to be saved", func() error {
		history := s.status("web").History
		if history.StandingHigh != 1 {
			return fmt.Errorf("the history is %+v", history)
		}
		lastHigh = history.Highs[0].Time.Time
		return nil
	})
	first.kill()
	second := startReplica(t, shortLease...)
	s.awaitReplicas("web", 1)
	s.awaitEvent("New size: 1")

	// The saved change says when it was decided, however slow this machine is.
	controlplane.Eventually(t, "the change to be saved", func() error { return equal(len(s.status("web").History.Changes), 1) })
	shrunk := s.status("web").History.Changes[0].Time.Time
	if shrunk.Sub(lastHigh) < window {
		t.Errorf("it shrank %s into a window of %s", shrunk.Sub(lastHigh), window)
	}
	lease, err := s.Client.CoordinationV1().Leases(controlplane.InstallNamespace).Get(t.Context(), "trimtab", metav1.GetOptions{})
	check(t, err)
	if tookOver := lease.Spec.AcquireTime.Time; shrunk.Sub(tookOver) >= window {
		t.Errorf("it shrank %s after taking over, so the window of %s began again", shrunk.Sub(tookOver), window)
	}
	if second.stop(); s.leaseHolder() != "" {
		t.Errorf("the lease is still held by %s after a clean stop", s.leaseHolder())
	}
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	s := web(t, 1)
	first := startReplica(t, shortLease...)
	s.set("queue", value("1"))
	s.autoscale("web", onQueue, noLimits)
	s.awaitCondition("web", autoscalingv2.ScalingActive, "True")
	holder := s.leaseHolder()

	// Its renewal hangs past all deadlines, as in a frozen process, so the loop
	// runs on without being told that it has lost.
	var writes atomic.Int32
	var thawed atomic.Bool
	thaw := make(chan struct{})
	first.intercept(func(r *http.Request) error {
		if strings.Contains(r.URL.Path, "/leases/") && !thawed.Load() {
			<-thaw
			return errors.New("frozen")
		}
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
		return nil
	})
	second := startReplica(t, shortLease...)
	second.awaitLog(t, "Successfully acquired lease")
	if s.leaseHolder() == holder {
		t.Error("the lease did not change hands")
	}
	// With the new leader's writes held back, only the old one could scale.
	second.intercept(func(r *http.Request) error {
		if strings.HasSuffix(r.URL.Path, "/scale") && r.Method == http.MethodPut {
			return errors.New("held back")
		}
		return nil
	})
	writes.Store(0)
	s.set("queue", value("3"))
	first.awaitLog(t, "this replica no longer holds the lease")
	s.stays("web", 1)
	if writes.Load() > 0 {
		t.Errorf("the deposed leader made %d writes", writes.Load())
	}

	thawed.Store(true)
	close(thaw)
	second.stop()
	s.awaitReplicas("web", 3) // The first stands again, and wins.
}

func TestTheLoopComesOnWithItsCRDAndRights(t *testing.T) {
	s := web(t, 1)
	crd := controlplane.Path("manifests", "crds", "trimtab.dev_autoscalers.yaml")
	t.Cleanup(func() { s.Install(t) })
	s.Kubectl(t, "delete", "--filename="+crd)
	s.Kubectl(t, "create", "serviceaccount", "newcomer", "--namespace="+controlplane.InstallNamespace)
	r := startReplicaAs(t, s.KubeconfigFor(t, controlplane.InstallNamespace, "newcomer"))
	r.awaitLog(t, "a right is missing")

	const account = "--serviceaccount=" + controlplane.InstallNamespace + ":newcomer"
	s.Kubectl(t, "create", "rolebinding", "newcomer", "--role=trimtab", account, "--namespace="+controlplane.InstallNamespace)
	s.Kubectl(t, "create", "clusterrolebinding", "newcomer", "--clusterrole=trimtab", account)
	const noCRD = "the Autoscaler CRD is not installed"
	for round, replicas := range []int32{2, 3} {
		controlplane.Eventually(t, "the loop to be off", func() error { return equal(strings.Count(r.log.String(), noCRD), round+1) })
		s.Install(t)
		s.set("queue", value(fmt.Sprint(replicas)))
		s.autoscale("web", onQueue)
		s.awaitReplicas("web", replicas)
		if round == 0 {
			s.Kubectl(t, "delete", "--filename="+crd)
		}
	}
	if log := r.log.String(); strings.Count(log, "Part is off") != 3 {
		t.Errorf("want one line for each time that it was off:\n%s", log)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for flag, want := range map[string]string{
		"--horizontal-pod-autoscaler-sync-period=0":               "sync-period must be positive",
		"--horizontal-pod-autoscaler-tolerance=NaN":               "tolerance must be 0 or more",
		"--horizontal-pod-autoscaler-downscale-stabilization=-1s": "may be negative",
		"--leader-elect-lease-duration=10500ms":                   "must be longer than the renew deadline",
		"--leader-elect-retry-period=9s":                          "over 1.2 times as long",
	} {
		var options scaler.Options
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		options.AddFlags(flags)
		check(t, flags.Parse([]string{flag}))
		if err := mentions(fmt.Sprint(scaler.Run(t.Context(), nil, &metrics, options)), want); err != nil {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
