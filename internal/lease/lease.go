// Package lease lets one replica at a time do a job, and stops the writes of one
// that may have lost its turn.
package lease

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// ErrNotHeld is the error of a write that Fence refused.
var ErrNotHeld = errors.New("this replica no longer holds the lease")

// Config names the Lease and sets the pace of the election.
type Config struct {
	Namespace, Name                      string
	Duration, RenewDeadline, RetryPeriod time.Duration
}

// Validate reports what the election would refuse later.
func (c Config) Validate() error {
	if c.Duration.Truncate(time.Second) <= c.RenewDeadline {
		return errors.New("the lease duration, in whole seconds, must be longer than the renew deadline")
	}
	if c.RetryPeriod <= 0 || float64(c.RenewDeadline) <= leaderelection.JitterFactor*float64(c.RetryPeriod) {
		return errors.New("the retry period must be positive, and the renew deadline over 1.2 times as long")
	}
	return nil
}

// Term is one replica's time as the holder.
type Term struct {
	lock *lock
}

// Hold waits for the lease, then runs job until it returns, with a context that
// ends when ctx does or the lease is lost. The lease is released only after
// that, so the next holder never overlaps with this one.
func Hold(ctx context.Context, leases coordinationv1.LeasesGetter, config Config, job func(context.Context, Term)) error {
	jobCtx, stopJob := context.WithCancel(ctx)
	defer stopJob()
	host, _ := os.Hostname() // Only a courtesy: the UUID makes the identity unique.
	held := &lock{validity: config.RenewDeadline, deposed: stopJob, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: config.Namespace, Name: config.Name},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}
	elected := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:            held,
		LeaseDuration:   config.Duration,
		RenewDeadline:   config.RenewDeadline,
		RetryPeriod:     config.RetryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: stopJob,
		},
	})
	if err != nil {
		return err
	}
	electionCtx, release := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer release()
		select {
		case <-elected:
			job(jobCtx, Term{held})
		case <-jobCtx.Done():
		}
	}()
	elector.Run(electionCtx)
	<-electionCtx.Done()
	return nil
}

// Fence wraps a transport so that it refuses writes unless the lease was renewed
// within the renew deadline. A cancelled context is not enough: a process that
// was frozen wakes up with its work under way and its contexts still live.
func (t Term) Fence(next http.RoundTripper) http.RoundTripper { return fence{next, t.lock} }

type fence struct {
	next http.RoundTripper
	lock *lock
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	renewed := f.lock.renewed.Load()
	if request.Method == http.MethodGet || (renewed != nil && time.Since(*renewed) < f.lock.validity) {
		return f.next.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, ErrNotHeld
}

// lock notes when the lease was last known to be ours.
type lock struct {
	resourcelock.Interface

	validity time.Duration
	renewed  atomic.Pointer[time.Time]
	deposed  func()
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() && l.renewed.Swap(nil) != nil {
		l.deposed()
	}
	return record, raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if record.HolderIdentity != l.Identity() {
		// client-go would release a lease that it has just read as another's.
		if l.renewed.Swap(nil) == nil {
			return nil
		}
		return send(ctx, record)
	}
	sent := time.Now()
	err := send(ctx, record)
	if err == nil {
		l.renewed.Store(&sent)
	}
	return err
}
