package scaler

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/rules"
	"trimtab.dev/trimtab/scaler/decide"
	"trimtab.dev/trimtab/scaler/internal/cluster"
)

// Metrics is where the loop reads its metrics.
type Metrics interface {
	Read(ctx context.Context, request queries.Request) (queries.Result, error)
}

// Mapper finds the resource of a kind, as any meta.RESTMapper does.
type Mapper interface {
	RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error)
}

// timeToAct is taken off the age at which a shared answer may be reused, so that
// a change is acted on within two intervals, the query and the write included.
const timeToAct = 400 * time.Millisecond

// Workload is an Autoscaler's target as it is now.
type Workload struct {
	Namespace string
	// Replicas, StatusReplicas and Selector come from the scale subresource.
	Replicas, StatusReplicas int32
	Selector                 labels.Selector
	// Pods are all that Selector matches; see decide.PodOf.
	Pods []decide.Pod
}

// Read is what was asked for one metric, and what came back. It is zero for a
// metric that was not read.
type Read struct {
	Request queries.Request
	Result  queries.Result
}

// Gather reads a policy's metrics, all at once, and returns the input for a
// decision; the caller sets its Now. A failure is part of the input. The mapper
// is needed only for Object metrics.
func Gather(ctx context.Context, source Metrics, mapper Mapper, policy *decide.Policy, workload Workload) (*decide.Input, []Read) {
	metrics := policy.Metrics()
	in := &decide.Input{
		Replicas:       workload.Replicas,
		StatusReplicas: workload.StatusReplicas,
		Pods:           workload.Pods,
		Readings:       make([]decide.Reading, len(metrics)),
	}
	reads := make([]Read, len(metrics))
	read := func(i int) {
		metric, r := &metrics[i], &reads[i]
		if !policy.Reads(i, workload.Replicas) || (metric.PerPod() && len(workload.Pods) == 0) {
			return
		}
		var err error
		if r.Request, err = RequestFor(policy, i, mapper, &workload); err == nil {
			r.Result, err = source.Read(ctx, r.Request)
		}
		if err != nil {
			in.Readings[i].Err = failure.From(err)
			return
		}
		in.Readings[i] = readingOf(metric, workload.Pods, &r.Result)
	}
	var others sync.WaitGroup
	for i := 1; i < len(metrics); i++ {
		others.Go(func() { read(i) })
	}
	if len(metrics) > 0 {
		read(0)
	}
	others.Wait()
	return in, reads
}

// RequestFor is how the loop asks for the policy's i'th metric.
func RequestFor(policy *decide.Policy, i int, mapper Mapper, workload *Workload) (request queries.Request, err error) {
	spec, metric := &policy.Spec().Metrics[i], &policy.Metrics()[i]
	if metric.Invalid != nil {
		return request, metric.Invalid
	}
	request = queries.Request{
		API: rules.Custom, Metric: metric.Name, Namespace: workload.Namespace,
		Freshness: policy.Spec().Interval.Duration - timeToAct,
	}
	if metric.PerPod() {
		request.Resource, request.Objects = schema.GroupResource{Resource: "pods"}, workload.Selector
		request.Names = make([]string, len(workload.Pods))
		for i := range workload.Pods {
			request.Names[i] = workload.Pods[i].Name
		}
	}
	var selector *metav1.LabelSelector
	switch spec.Type {
	case autoscalingv2.ResourceMetricSourceType, autoscalingv2.ContainerResourceMetricSourceType:
		request.API = rules.Resource
	case autoscalingv2.PodsMetricSourceType:
		selector = spec.Pods.Metric.Selector
	case autoscalingv2.ExternalMetricSourceType:
		request.API, selector = rules.External, spec.External.Metric.Selector
	case autoscalingv2.ObjectMetricSourceType:
		selector, err = spec.Object.Metric.Selector, describe(&request, spec.Object.DescribedObject, mapper)
	}
	if err == nil && selector != nil {
		if request.Selector, err = metav1.LabelSelectorAsSelector(selector); err != nil {
			err = failure.New(failure.BadRequest, "the metric's selector is invalid: %w", err)
		}
	}
	return request, err
}

// describe points a request at an object. A Namespace always means the
// Autoscaler's own, so that it cannot read another's metrics.
func describe(request *queries.Request, object autoscalingv2.CrossVersionObjectReference, mapper Mapper) error {
	kind := cluster.GroupKind(object)
	if kind == (schema.GroupKind{Kind: "Namespace"}) {
		request.Resource, request.Names, request.Namespace = schema.GroupResource{Resource: "namespaces"}, []string{request.Namespace}, ""
		return nil
	}
	mapping, err := mapper.RESTMapping(kind)
	if err != nil {
		return failure.New(failure.Lookup, "the described object: %w", err)
	}
	request.Resource, request.Names = mapping.Resource.GroupResource(), []string{object.Name}
	return nil
}

func readingOf(metric *decide.Metric, pods []decide.Pod, result *queries.Result) decide.Reading {
	reading := decide.Reading{Partial: result.Partial, Window: result.Window}
	if metric.PerPod() {
		reading.Samples, reading.Err = samplesOf(metric, pods, result)
		reading.Partial = cmp.Or(reading.Partial, outOfRange(pods, result))
		return reading
	}
	if len(result.Readings) == 0 {
		reading.Err = failure.New(failure.NoData, "the answer holds no value")
	}
	for i := 0; i < len(result.Readings) && reading.Err == nil; i++ {
		reading.Err = addMilli(&reading.Value, &result.Readings[i])
	}
	return reading
}

// outOfRange finds a pod that was left out for a value such as +Inf. Were it
// merely missing, it would count as on target, and the rest could shrink the
// workload.
func outOfRange(pods []decide.Pod, result *queries.Result) *failure.Error {
	for i := range pods {
		if err := result.Skipped[pods[i].Name]; err != nil && err.Kind == failure.OutOfRange {
			return err
		}
	}
	return nil
}

// samplesOf sums each pod's containers, or picks the metric's own.
func samplesOf(metric *decide.Metric, pods []decide.Pod, result *queries.Result) ([]decide.Sample, *failure.Error) {
	index := make(map[string]int, len(pods))
	for i := range pods {
		// metrics.k8s.io has no usage for a finished pod, though its series linger.
		if metric.Source == autoscalingv2.PodsMetricSourceType || pods[i].Phase != corev1.PodSucceeded {
			index[pods[i].Name] = i
		}
	}
	samples := make([]decide.Sample, len(pods))
	for i := range result.Readings {
		reading := &result.Readings[i]
		pod, listed := index[reading.Object]
		if !listed || (metric.Container != "" && metric.Container != reading.Container) {
			continue
		}
		sample := &samples[pod]
		if err := addMilli(&sample.Value, reading); err != nil {
			return nil, failure.New(err.Kind, "pod %s: %s", reading.Object, err.Message())
		}
		// The metrics APIs carry whole seconds.
		sample.Present, sample.Time = true, reading.Time.Truncate(time.Second)
	}
	return samples, nil
}

// addMilli rounds each reading up before adding it, as the stock controller does.
func addMilli(sum *int64, reading *queries.Reading) *failure.Error {
	milli, err := decide.Milli(reading.Value)
	if err == nil && milli > math.MaxInt64-*sum {
		err = failure.New(failure.OutOfRange, "the values add up to more than 9.2e15")
	}
	if err == nil {
		*sum += milli
	}
	return err
}
