package scaler

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/scaler/decide"
	"trimtab.dev/trimtab/scaler/internal/cluster"
)

// readTimeout is a last resort: backends have shorter deadlines of their own.
const readTimeout = time.Minute

// worker is the state of one Autoscaler.
type worker struct {
	*loop

	name   cache.ObjectName
	object *v1alpha1.Autoscaler
	// policy is nil if the spec is invalid.
	policy  *decide.Policy
	invalid error

	target    cluster.Target
	scale     *cluster.Scale
	selector  string
	selection *cluster.Selection

	// history is nil until the first decision, which starts from inherited.
	history   *decide.History
	inherited *v1alpha1.History
	// replicas is the workload's size after the last decision.
	replicas int32

	reporter
}

// round is what one pass over an Autoscaler found and did.
type round struct {
	now time.Time
	// stopped is set if no decision could be made.
	stopped *stop
	// sized says whether the decision's Current and Desired are set, even so.
	sized bool
	// rival is the autoscaler that keeps an Active one from writing.
	rival    string
	hpa      *cluster.HPA
	pods     []*cluster.Pod
	decision decide.Decision
	scaled   bool
	writeErr error
}

// stop is a reason not to decide.
type stop struct{ reason, message string }

func newWorker(l *loop, name cache.ObjectName, object *v1alpha1.Autoscaler) *worker {
	w := &worker{loop: l, name: name}
	w.adopt(object)
	w.status = &object.Status
	if object.Status.Target == targetName(object) {
		w.inherited = object.Status.History
	}
	return w
}

// adopt takes up a new spec. The history stays, unless it was another workload's.
func (w *worker) adopt(object *v1alpha1.Autoscaler) {
	if !cluster.SameSpec(w.object, object) {
		w.policy, w.invalid = decide.Compile(&object.Spec, w.settings)
		if target := cluster.TargetOf(object.Namespace, object.Spec.ScaleTargetRef); target != w.target {
			w.forget()
			w.target, w.scale = target, w.scales.Of(object.Namespace, object.Spec.ScaleTargetRef)
		}
	}
	w.object = object
}

func (w *worker) forget() {
	w.selection.Claim(false)
	w.selection, w.history, w.inherited = nil, nil, nil
}

func (w *worker) retire() {
	w.forget()
	forgetGauges(w.name)
}

// sync makes one decision, acts on it and reports it. It returns when the next
// is due.
func (w *worker) sync(ctx context.Context, object *v1alpha1.Autoscaler) (next time.Time) {
	w.adopt(object)
	r := &round{now: time.Now()}
	began := r.now
	switch {
	case object.Spec.Mode == v1alpha1.ModePaused:
		w.standBy(ctx, r, &stop{reasonPaused, "the mode is Paused, so nothing is decided"})
	case w.invalid != nil:
		w.standBy(ctx, r, &stop{reasonInvalidSpec, w.invalid.Error()})
	default:
		if overtaken := w.decide(ctx, r); overtaken {
			return time.Now()
		}
	}
	if ctx.Err() == nil {
		w.report(ctx, r)
		observe(r, time.Since(began))
		setGauges(w.name, object.Spec.MaxReplicas, r)
	}
	return r.next(began, w.interval())
}

// next keeps the beat, so that the wait for metrics does not add to the interval.
// A round that overran skips the beats it missed, which lets a slow backend rest.
func (r *round) next(began time.Time, interval time.Duration) time.Time {
	if r.scaled {
		// From the change, so that no decision falls just short of a policy's period.
		began = r.now
	}
	return began.Add(r.now.Sub(began).Truncate(interval) + interval)
}

// standBy only notes the workload's size. On resuming, the Autoscaler sits out a
// whole window like a new one.
func (w *worker) standBy(ctx context.Context, r *round, why *stop) {
	w.forget()
	r.stopped = why
	if scale, err := w.scale.Get(ctx); err == nil {
		r.sized, r.decision = true, decide.Decision{Current: scale.Spec.Replicas, Desired: scale.Spec.Replicas}
	}
}

func (w *worker) interval() time.Duration {
	if w.policy == nil {
		return time.Minute // A change of spec does not wait for this.
	}
	return max(w.policy.Spec().Interval.Duration, time.Second)
}

// decide fills in r, unless the spec or the replicas changed during the read.
func (w *worker) decide(ctx context.Context, r *round) (overtaken bool) {
	scale, err := w.scale.Get(ctx)
	if err != nil {
		w.selection.Claim(false)
		if w.history != nil {
			// It may come back much later, or be another workload: take over anew.
			w.history, w.inherited = nil, w.status.History
		}
		r.stopped = &stop{reasonFailedGetScale, fmt.Sprintf("cannot read the scale of %s: %v", targetName(w.object), err)}
		return false
	}
	w.findRival(r)
	in := w.read(ctx, scale, r)
	if ctx.Err() != nil || w.overtaken(ctx, scale) {
		return true
	}
	r.now = time.Now()
	in.Now = r.now
	w.findRival(r)
	if w.history == nil {
		w.history, w.inherited = w.policy.Restore(w.inherited, r.now, in.Replicas), nil
	} else if !w.writes(r) && in.Replicas != w.replicas {
		// Count another's changes against the rate limits, as if they were ours.
		w.policy.Scaled(w.history, r.now, w.replicas, in.Replicas)
	}
	r.sized, r.decision, w.replicas = true, w.policy.Decide(in, w.history), in.Replicas
	if w.writes(r) && r.decision.Desired != r.decision.Current {
		w.write(ctx, r)
	}
	return false
}

func (w *worker) overtaken(ctx context.Context, before *autoscalingv1.Scale) bool {
	if !cluster.SameSpec(w.object, w.autoscalers.Get(w.name)) {
		return true
	}
	if !w.scale.Outdated() {
		return false
	}
	after, err := w.scale.Get(ctx)
	return err != nil || after.Spec.Replicas != before.Spec.Replicas
}

func (w *worker) writes(r *round) bool {
	return w.policy.Spec().Mode == v1alpha1.ModeActive && r.rival == ""
}

func (w *worker) write(ctx context.Context, r *round) {
	d := &r.decision
	if r.writeErr = w.scale.Set(ctx, d.Desired); r.writeErr != nil {
		return
	}
	r.scaled, w.replicas = true, d.Desired
	w.policy.Scaled(w.history, r.now, d.Current, d.Desired)
	klog.FromContext(ctx).V(1).Info("Scaled", "autoscaler", w.name, "from", d.Current, "to", d.Desired, "reason", d.Reason())
}

func (w *worker) read(ctx context.Context, scale *autoscalingv1.Scale, r *round) *decide.Input {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if obstacle := w.selectPods(ctx, scale.Status.Selector, r); obstacle != nil {
		return &decide.Input{Replicas: scale.Spec.Replicas, Obstacle: obstacle}
	}
	workload := Workload{
		Namespace:      w.name.Namespace,
		Replicas:       scale.Spec.Replicas,
		StatusReplicas: scale.Status.Replicas,
		Selector:       w.selection.Selector,
		Pods:           make([]decide.Pod, len(r.pods)),
	}
	for i, pod := range r.pods {
		workload.Pods[i] = pod.State
	}
	in, _ := Gather(ctx, w.metrics, w.kinds, w.policy, workload)
	return in
}

func (w *worker) selectPods(ctx context.Context, text string, r *round) *decide.Obstacle {
	if w.selection == nil || text != w.selector {
		w.selection.Claim(false)
		w.selection, w.selector = nil, text
		if strings.TrimSpace(text) == "" {
			return &decide.Obstacle{Reason: reasonInvalidSelector, Message: "the target's scale has no selector"}
		}
		selector, err := labels.Parse(text)
		if err != nil {
			return &decide.Obstacle{Reason: reasonInvalidSelector, Message: fmt.Sprintf("the target's selector is invalid: %v", err)}
		}
		if w.selection, err = w.pods.Select(ctx, w.name.Namespace, w.name.Name, w.target, selector); err != nil {
			return &decide.Obstacle{Reason: reasonFailedGetPods, Message: fmt.Sprintf("cannot list the pods: %v", err)}
		}
	}
	w.selection.Claim(w.writes(r))
	r.pods = w.selection.Pods()
	if others := w.selection.Overlaps(r.pods); len(others) > 0 {
		return &decide.Obstacle{
			Reason:  reasonAmbiguousSelector,
			Message: fmt.Sprintf("pods matching %s also belong to the target of Autoscaler %s", text, strings.Join(others, ", ")),
		}
	}
	return nil
}

// findRival looks for another writer of the same workload. Any
// HorizontalPodAutoscaler comes first, since it will not stand down.
func (w *worker) findRival(r *round) {
	r.hpa, r.rival = w.neighbours.HPA(w.target), ""
	if w.policy.Spec().Mode != v1alpha1.ModeActive {
		return
	}
	if r.hpa != nil {
		r.rival = r.hpa.String()
		return
	}
	var first *v1alpha1.Autoscaler
	for _, a := range w.autoscalers.Of(w.target) {
		if a.Spec.Mode == v1alpha1.ModeActive && (first == nil || precedes(a, first)) {
			first = a
		}
	}
	if first != nil && first.UID != w.object.UID {
		r.rival = "Autoscaler " + first.Name
	}
}

// precedes puts the older Autoscaler first. Creation times are whole seconds; within
// one, the Autoscaler that is already at work keeps the job.
func precedes(a, b *v1alpha1.Autoscaler) bool {
	return cmp.Or(
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(standing(a), standing(b)),
		cmp.Compare(a.Name, b.Name),
	) < 0
}

// standing is 0 for an Autoscaler whose status shows it at work, and else 1.
func standing(a *v1alpha1.Autoscaler) int {
	if able := a.Status.Condition(ableToScale); able != nil && able.Reason != reasonAnotherWriter {
		return 0
	}
	return 1
}

func targetName(a *v1alpha1.Autoscaler) string {
	return a.Spec.ScaleTargetRef.Kind + "/" + a.Spec.ScaleTargetRef.Name
}
