package node

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"trimtab.dev/trimtab/test/sandbox/promserver"
)

// process is the running side of a pod.
type process struct {
	owner   types.UID
	readyAt time.Time
	// address and stop are set once it serves.
	address string
	stop    context.CancelFunc
}

// runPods makes the processes, and Prometheus's targets, match the pods.
func (n *Node) runPods(ctx context.Context, pods []corev1.Pod) error {
	var errs []error
	var targets []promserver.Target
	previous := n.processes
	n.processes = map[types.UID]*process{}
	for i := range pods {
		pod := &pods[i]
		p, ok := previous[pod.UID]
		if !ok {
			p = n.admit(pod)
		}
		delete(previous, pod.UID)
		n.processes[pod.UID] = p
		if p.address == "" && !time.Now().Before(p.readyAt) {
			errs = append(errs, n.serve(ctx, p, pod))
		}
		if p.address != "" {
			targets = append(targets, promserver.Target{Address: p.address, Labels: targetLabels(pod)})
		}
		errs = append(errs, n.reportPod(ctx, pod, p.address != ""))
	}
	for _, p := range previous {
		if p.stop != nil {
			p.stop()
		}
	}
	n.Prometheus.SetTargets(targets...)
	return errors.Join(errs...)
}

func (n *Node) admit(pod *corev1.Pod) *process {
	p := &process{readyAt: time.Now().Add(n.StartDelay)}
	if owner := metav1.GetControllerOf(pod); owner != nil {
		p.owner = owner.UID
	}
	time.AfterFunc(n.StartDelay, n.wake)
	return p
}

func (n *Node) serve(ctx context.Context, p *process, pod *corev1.Pod) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, p.stop = context.WithCancel(ctx)
	p.address = listener.Addr().String()
	server := &http.Server{Handler: n.Program(ctx, pod.DeepCopy()), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	n.running.Go(func() { _ = server.Serve(listener) })
	return nil
}

// targetLabels are the pod's name and labels, as scrape configs commonly map them.
func targetLabels(pod *corev1.Pod) model.LabelSet {
	set := model.LabelSet{}
	for name, value := range pod.Labels {
		set[model.LabelName(model.EscapeName(name, model.UnderscoreEscaping))] = model.LabelValue(value)
	}
	set["namespace"], set["pod"] = model.LabelValue(pod.Namespace), model.LabelValue(pod.Name)
	return set
}

func (n *Node) reportPod(ctx context.Context, pod *corev1.Pod, ready bool) error {
	if pod.Status.StartTime != nil && isReady(pod) == ready {
		return nil
	}
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if ready {
		condition.Status = corev1.ConditionTrue
	}
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: "127.0.0.1", StartTime: &pod.CreationTimestamp,
		Conditions: []corev1.PodCondition{condition},
	}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: ready,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}},
		})
	}
	_, err := n.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
