package scaler_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/scaler"
	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/scaler/decide"
)

func (a answer) Read(ctx context.Context, request queries.Request) (queries.Result, error) {
	return a(ctx, request)
}

func TestGather(t *testing.T) {
	const target = "target: {type: AverageValue, averageValue: 1}"
	object := func(ref string) string {
		return "{type: Object, object: {describedObject: " + ref + ", metric: {name: hits}, " + target + "}}"
	}
	readings := func(triples ...string) (all []queries.Reading) {
		for i := 0; i < len(triples); i += 3 {
			all = append(all, queries.Reading{Object: triples[i], Container: triples[i+1], Value: resource.MustParse(triples[i+2])})
		}
		return all
	}
	usage := readings("a", "app", "100n", "a", "proxy", "1100u", "gone", "app", "9")
	tests := []struct {
		name, metric  string
		readings      []queries.Reading
		request, read string
	}{
		{"containers are rounded up, then summed", cpu, usage,
			"resource cpu in shop: pods [a b] app=web <nil>", "[3 -]"},
		{"or one is picked", "{type: ContainerResource, containerResource: {name: cpu, container: proxy, " + target + "}}", usage,
			"resource cpu in shop: pods [a b] app=web <nil>", "[2 -]"},
		{"a Pods metric passes its selector", "{type: Pods, pods: {metric: {name: rps, selector: {matchLabels: {verb: GET}}}, " + target + "}}", readings("b", "", "7"),
			"custom rps in shop: pods [a b] app=web verb=GET", "[- 7000]"},
		{"an Object is in the same namespace", object("{apiVersion: v1, kind: Service, name: front}"), readings("front", "", "2"),
			"custom hits in shop: services [front] <nil> <nil>", "2000"},
		{"a Namespace is always the Autoscaler's own", object("{kind: Namespace, name: other}"), readings("shop", "", "2"),
			"custom hits in : namespaces [shop] <nil> <nil>", "2000"},
		{"an unknown kind", object("{apiVersion: example.com/v1, kind: Gate, name: g}"), nil, "", "LookupFailed"},
		{"a bad selector", "{type: External, external: {metric: {name: q, selector: {matchLabels: {uri: /login}}}, " + target + "}}", nil, "", "BadRequest"},
		{"external series are summed", queue, readings("", "", "100", "", "", "45.5"), "external queue in shop:  [] <nil> <nil>", "145500"},
		{"none is not 0", queue, nil, "", "NoData"},
		{"a negative one fails", queue, readings("", "", "100", "", "", "-1"), "", "OutOfRange"},
		{"so does a huge one", queue, readings("", "", "1e17"), "", "OutOfRange"},
		{"and a huge sum", queue, readings("", "", "9e15", "", "", "9e15"), "", "OutOfRange"},
	}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Service"), meta.RESTScopeNamespace)
	workload := scaler.Workload{Namespace: "shop", Replicas: 2, Selector: labels.SelectorFromSet(labels.Set{"app": "web"}), Pods: []decide.Pod{{Name: "a"}, {Name: "b"}}}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var spec v1alpha1.AutoscalerSpec
			check(t, yaml.UnmarshalStrict([]byte("{maxReplicas: 9, metrics: ["+test.metric+"]}"), &spec))
			policy, err := decide.Compile(&spec, decide.DefaultSettings())
			check(t, err)
			source := answer(func(context.Context, queries.Request) (queries.Result, error) {
				return queries.Result{Readings: test.readings}, nil
			})
			in, reads := scaler.Gather(t.Context(), source, mapper, policy, workload)
			r, request := reads[0].Request, ""
			if in.Readings[0].Err == nil {
				request = fmt.Sprintf("%s %s in %s: %s %v %v %v", r.API, r.Metric, r.Namespace, r.Resource, r.Names, r.Objects, r.Selector)
			}
			if diff := cmp.Diff([]string{test.request, test.read}, []string{request, summarize(in.Readings[0])}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestOnePodOutOfRangeBlocksOnlyScaleDown(t *testing.T) {
	var spec v1alpha1.AutoscalerSpec
	check(t, yaml.UnmarshalStrict([]byte(`{maxReplicas: 9, behavior: {scaleDown: {stabilizationWindowSeconds: 0}},
		metrics: [{type: Pods, pods: {metric: {name: rps}, target: {type: AverageValue, averageValue: 10}}}]}`), &spec))
	policy, err := decide.Compile(&spec, decide.DefaultSettings())
	check(t, err)
	workload := scaler.Workload{Replicas: 4, Pods: []decide.Pod{{Name: "a", Count: 3}, {Name: "b", Count: 1}}}
	for _, test := range []struct {
		others string
		odd    failure.Kind
		want   int32
	}{
		{"1", failure.OutOfRange, 4},
		{"20", failure.OutOfRange, 6},
		{"1", failure.NotANumber, 2}, // As from an idle pod's 0/0: it is a missing pod.
	} {
		source := answer(func(context.Context, queries.Request) (queries.Result, error) {
			return queries.Result{
				Readings: []queries.Reading{{Object: "a", Value: resource.MustParse(test.others)}},
				Skipped:  map[string]*failure.Error{"b": failure.New(test.odd, "pod b")},
			}, nil
		})
		in, _ := scaler.Gather(t.Context(), source, nil, policy, workload)
		if got := policy.Decide(in, &decide.History{}).Desired; got != test.want {
			t.Errorf("three pods at %s and one %s: %d replicas, want %d", test.others, test.odd, got, test.want)
		}
	}
}

func summarize(reading decide.Reading) string {
	if reading.Err != nil {
		return string(reading.Err.Kind)
	}
	if reading.Samples == nil {
		return fmt.Sprint(reading.Value)
	}
	var values []string
	for _, sample := range reading.Samples {
		values = append(values, map[bool]string{true: fmt.Sprint(sample.Value), false: "-"}[sample.Present])
	}
	return fmt.Sprint(values)
}
