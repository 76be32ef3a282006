package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/test/controlplane"
)

// reply is an answer of any of the three APIs, without its timestamps.
type reply struct {
	code    int // 0 for success
	message string
	figures []figure
}

// figure is one value, under everything that the answer says about it.
type figure struct {
	about string
	value resource.Quantity
}

// item has the fields of the items of all three APIs.
type item struct {
	Metadata        metav1.ObjectMeta
	DescribedObject corev1.ObjectReference
	MetricName      string
	MetricLabels    map[string]string
	Metric          json.RawMessage
	Selector        json.RawMessage
	Window          json.RawMessage
	Value           *resource.Quantity
	Usage           corev1.ResourceList
	Containers      []struct {
		Name  string
		Usage corev1.ResourceList
	}
}

func ask(server *controlplane.Adapter, path string) reply {
	body, err := server.Get(path)
	if err != nil {
		status := metav1.Status{Code: 404} // a group that is not installed answers in plain text
		_ = json.Unmarshal(body, &status)
		return reply{code: int(status.Code), message: status.Message}
	}
	var answer struct {
		item
		Items []item
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return reply{code: -1, message: err.Error()}
	}
	var r reply
	for _, item := range append(answer.Items, answer.item) {
		r.figures = append(r.figures, item.figures()...)
	}
	slices.SortFunc(r.figures, func(a, b figure) int { return cmp.Compare(a.about, b.about) })
	return r
}

func (i item) figures() (all []figure) {
	object := i.DescribedObject
	about := fmt.Sprintf("%s %s %s/%s %s%s%s %v %s", strings.TrimPrefix(object.APIVersion, "/"), object.Kind,
		object.Namespace+i.Metadata.Namespace, object.Name+i.Metadata.Name, i.MetricName, i.Metric, i.Selector, []map[string]string{i.MetricLabels, i.Metadata.Labels}, i.Window)
	if i.Value != nil {
		all = append(all, figure{about, *i.Value})
	}
	usage := func(container string, list corev1.ResourceList) {
		for name, value := range list {
			all = append(all, figure{about + " " + container + " " + string(name), value})
		}
	}
	usage("", i.Usage)
	for _, container := range i.Containers {
		usage(container.Name, container.Usage)
	}
	return all
}

func (r reply) String() string {
	if r.code != 0 {
		return fmt.Sprint(r.code, " ", r.message)
	}
	text := "200"
	for _, f := range r.figures {
		text += fmt.Sprintf("\n  %s = %s", f.about, &f.value)
	}
	return text
}

func (r reply) failedAs(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return strings.HasPrefix(r.message, kind+":") })
}

// agree reports whether two lists describe the same things, with values at most
// slack apart.
func agree(a, b []figure, slack float64) bool {
	return slices.EqualFunc(a, b, func(a, b figure) bool {
		return a.about == b.about && (a.value.Cmp(b.value) == 0 || math.Abs(a.value.AsApproximateFloat64()-b.value.AsApproximateFloat64()) < slack)
	})
}
