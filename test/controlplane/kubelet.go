package controlplane

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// ManualPod is the annotation, of any value, that keeps the kubelet's stand-in
// away from a pod, so that a test can set the pod's status itself.
const ManualPod = "test.trimtab.dev/manual-status"

// kubelet stands in for the real one: it marks Pending pods Running and Ready.
type kubelet struct {
	client  kubernetes.Interface
	pending cache.Store
	queue   workqueue.TypedRateLimitingInterface[string]
}

func startKubelet(t testing.TB, client kubernetes.Interface) (stop func()) {
	t.Helper()
	k := &kubelet{client: client, queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]())}
	watch := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll,
		fields.OneTermEqualSelector("status.phase", string(corev1.PodPending)))
	informer := cache.NewSharedInformer(watch, &corev1.Pod{}, 0)
	k.pending = informer.GetStore()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		k.queue.Add(cache.MetaObjectToName(object.(*corev1.Pod)).String())
	}})
	must(t, err)

	ctx, cancel := context.WithCancel(context.Background()) // A shared cluster outlives the test that starts it.
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	for range 4 {
		running.Go(func() { k.work(ctx) })
	}
	return func() {
		cancel()
		k.queue.ShutDown()
		running.Wait()
	}
}

func (k *kubelet) work(ctx context.Context) {
	for {
		key, stopped := k.queue.Get()
		if stopped {
			return
		}
		if err := k.markReady(ctx, key); err != nil {
			k.queue.AddRateLimited(key)
		} else {
			k.queue.Forget(key)
		}
		k.queue.Done(key)
	}
}

func (k *kubelet) markReady(ctx context.Context, key string) error {
	object, exists, err := k.pending.GetByKey(key)
	if err != nil || !exists {
		return err
	}
	pod := object.(*corev1.Pod).DeepCopy()
	if metav1.HasAnnotation(pod.ObjectMeta, ManualPod) {
		return nil
	}
	// Back-dated, so that no pod sits out the HPA's CPU initialisation period.
	since := metav1.NewTime(time.Now().Add(-time.Hour))
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &since
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: since}}
	_, err = k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
