package scaler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/klog/v2"

	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/scaler/decide"
)

// A status is written at once when something happens: a scale, a failure, a new
// spec. What merely follows a wobbling metric shares a budget among all
// Autoscalers, so a small fleet's statuses are always fresh, and a large one
// costs the API server no more than a small one.
const (
	// refreshesPerSecond is the budget for statuses in which only figures moved.
	refreshesPerSecond = 5
	// longestSettle is the longest that a lower proposal must last to be saved.
	longestSettle = 30 * time.Second
	// repeatWarningsAfter keeps a lasting problem among the events, which expire.
	repeatWarningsAfter = 20 * time.Minute
)

// reporter is what a worker has told the cluster.
type reporter struct {
	// status is the last one built. It is shared, and never changed.
	status   *v1alpha1.AutoscalerStatus
	reported time.Time
	headline headline
	detail   detail
	warned   map[warningKey]time.Time
}

// headline holds what must be reported as soon as it changes.
type headline struct {
	generation int64
	replicas   int32
	outcome    decide.Outcome
	stopped    string
	rival      string
	failures   string
	writeFails bool
	problems   problems
}

// detail holds what is worth reporting early if the budget allows.
type detail struct {
	desired, hpaDesired int32
	reason              string
}

func (w *worker) summarize(r *round) (headline, detail) {
	if r.stopped != nil {
		return headline{generation: w.object.Generation, replicas: r.decision.Current, stopped: r.stopped.reason}, detail{}
	}
	d := &r.decision
	h := headline{
		generation: w.object.Generation,
		replicas:   d.Current,
		outcome:    d.Outcome,
		rival:      r.rival,
		writeFails: r.writeErr != nil,
		problems:   w.findProblems(r),
	}
	if d.Obstacle != nil {
		h.failures = d.Obstacle.Reason
	}
	for i := range d.Metrics {
		if m := &d.Metrics[i]; m.Err != nil {
			h.failures += m.Metric.Name + string(m.Err.Kind)
		}
	}
	more := detail{desired: d.Desired, reason: d.Reason(), hpaDesired: -1}
	if r.hpa != nil {
		more.hpaDesired = r.hpa.Desired
	}
	return h, more
}

// report publishes the round's status and events, if they are due.
func (w *worker) report(ctx context.Context, r *round) {
	head, more := w.summarize(r)
	refresh := max(w.interval(), time.Duration(w.fleet.Load())*time.Second/refreshesPerSecond)
	settle := min(refresh, longestSettle)
	drift := decide.Faithful
	if r.stopped == nil {
		drift = w.policy.Drift(w.history, w.status.History, settle)
	}
	news := r.scaled || head != w.headline || drift == decide.Unsafe ||
		(drift == decide.Cautious && w.publisher.histories.Allow()) ||
		(more != w.detail && w.publisher.details.Allow())
	// The period makes the budget fair, and the budget spreads out a fleet whose
	// periods all end at once.
	if !news && (r.now.Sub(w.reported) < refresh || !w.publisher.refreshes.Allow()) {
		return
	}
	b := w.describe(r, head.problems)
	if r.stopped == nil {
		b.status.History = w.policy.Save(w.history, settle)
	} else if w.history == nil && w.inherited == nil {
		b.status.History = nil
	}
	w.reported, w.headline, w.detail = r.now, head, more
	w.announce(ctx, r, b.warnings)
	if news || drift != decide.Faithful || !sameFigures(w.status, b.status) {
		w.status = b.status
		w.publisher.publish(w.name, w.object.UID, b.status)
	}
}

// sameFigures reports whether two statuses differ only by the passing of time.
func sameFigures(a, b *v1alpha1.AutoscalerStatus) bool {
	timeless := func(status v1alpha1.AutoscalerStatus) *v1alpha1.AutoscalerStatus {
		status.History = nil
		if status.Decision != nil {
			status.Decision = new(*status.Decision)
			status.Decision.Time.Reset()
		}
		return &status
	}
	return equality.Semantic.DeepEqual(timeless(*a), timeless(*b))
}

// warning is a Warning event. One with the same key is not repeated for a while,
// even if its message differs.
type warning struct {
	warningKey

	message string
}

type warningKey struct{ reason, subject string }

func (w *worker) announce(ctx context.Context, r *round, warnings []warning) {
	if r.scaled {
		w.events.Eventf(w.object, corev1.EventTypeNormal, "SuccessfulRescale", "New size: %d; reason: %s", r.decision.Desired, r.decision.Message())
	}
	earlier := w.warned
	w.warned = nil
	for _, warning := range warnings {
		at := earlier[warning.warningKey]
		if r.now.Sub(at) >= repeatWarningsAfter {
			at = r.now
			w.events.Event(w.object, corev1.EventTypeWarning, warning.reason, warning.message)
			klog.FromContext(ctx).V(1).Info("Warning", "autoscaler", w.name, "reason", warning.reason, "message", warning.message)
		}
		if w.warned == nil {
			w.warned = map[warningKey]time.Time{}
		}
		w.warned[warning.warningKey] = at
	}
}
