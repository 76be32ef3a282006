package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"trimtab.dev/trimtab/internal/slim"
	"trimtab.dev/trimtab/scaler/decide"
)

// Pod is what the loop keeps of a pod.
type Pod struct {
	slim.Meta

	Labels slim.Labels
	State  decide.Pod
	// Unschedulable is the scheduler's message, if no node can take the pod.
	Unschedulable string
}

func trimPod(full *corev1.Pod) *Pod {
	pod := &Pod{Meta: slim.MetaOf(full), Labels: slim.LabelsOf(full.Labels), State: decide.PodOf(full)}
	for _, c := range full.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable && full.DeletionTimestamp == nil {
			pod.Unschedulable = cmp.Or(c.Message, c.Reason)
		}
	}
	return pod
}

// anchor is a label that all the pods of a selector have, or else just their
// namespace. Pods and selectors are both filed under anchors, so that matching
// one against the other costs the size of a workload, not of a namespace.
type anchor struct{ namespace, key, value string }

func (a anchor) String() string { return a.namespace + " " + a.key + "=" + a.value }

func (p *Pod) anchors(yield func(anchor) bool) {
	if !yield(anchor{namespace: p.Namespace}) {
		return
	}
	for key, value := range p.Labels.All {
		if !yield(anchor{p.Namespace, key, value}) {
			return
		}
	}
}

// Pods follows all pods from the first time that any are asked for, and knows
// which Autoscalers lay claim to them.
type Pods struct {
	mirror *mirror[*Pod]

	mu     sync.RWMutex
	claims map[anchor][]*Selection
}

// WatchPods follows the pods until ctx ends.
func WatchPods(ctx context.Context, clients *Clients) *Pods {
	keys := func(pod *Pod) (keys []string) {
		for a := range pod.anchors {
			keys = append(keys, a.String())
		}
		return keys
	}
	return &Pods{
		mirror: newMirror(ctx, clients.Kube.CoreV1().Pods(metav1.NamespaceAll), &corev1.Pod{}, trimPod, keys),
		claims: map[anchor][]*Selection{},
	}
}

// Selection is one Autoscaler's pod selector.
type Selection struct {
	Selector labels.Selector

	pods    *Pods
	owner   string
	target  Target
	anchor  anchor
	claimed bool
}

// Select prepares a selector for the Autoscaler named owner, once the pods are
// known. The caller must not use the Selection from two goroutines at once.
func (p *Pods) Select(ctx context.Context, namespace, owner string, target Target, selector labels.Selector) (*Selection, error) {
	if err := p.mirror.wait(ctx); err != nil {
		return nil, err
	}
	s := &Selection{Selector: selector, pods: p, owner: owner, target: target, anchor: anchor{namespace: namespace}}
	requirements, _ := selector.Requirements()
	fewest := -1
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			candidate := anchor{namespace, requirement.Key(), value}
			if count := len(p.mirror.indexed(candidate.String())); fewest < 0 || count < fewest {
				s.anchor, fewest = candidate, count
			}
		}
	}
	return s, nil
}

// Pods returns the pods that match, by name. They must not be changed.
func (s *Selection) Pods() []*Pod {
	pods := slices.DeleteFunc(s.pods.mirror.indexed(s.anchor.String()), func(pod *Pod) bool { return !s.matches(pod) })
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

func (s *Selection) matches(pod *Pod) bool { return s.Selector.Matches(pod.Labels) }

// Claim says whether the owner acts on these pods. It may be called on nil.
func (s *Selection) Claim(claimed bool) {
	if s == nil || s.claimed == claimed {
		return
	}
	s.claimed = claimed
	s.pods.mu.Lock()
	defer s.pods.mu.Unlock()
	claims := s.pods.claims
	if claimed {
		claims[s.anchor] = append(claims[s.anchor], s)
	} else if claims[s.anchor] = slices.DeleteFunc(claims[s.anchor], func(c *Selection) bool { return c == s }); len(claims[s.anchor]) == 0 {
		delete(claims, s.anchor)
	}
}

// Overlaps names the Autoscalers of other workloads that claim any of the pods.
func (s *Selection) Overlaps(pods []*Pod) (owners []string) {
	s.pods.mu.RLock()
	defer s.pods.mu.RUnlock()
	for _, pod := range pods {
		for a := range pod.anchors {
			for _, other := range s.pods.claims[a] {
				if other.target != s.target && !slices.Contains(owners, other.owner) && other.matches(pod) {
					owners = append(owners, other.owner)
				}
			}
		}
	}
	slices.Sort(owners)
	return owners
}
