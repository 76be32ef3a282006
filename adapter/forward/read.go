package forward

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/rules"
)

// valueList holds what is needed of either API's list, in any version. Unlike
// with the API's own types, an item without a value does not read as zero.
type valueList struct {
	Kind  string `json:"kind"`
	Items []struct {
		Object struct {
			Name string `json:"name"`
		} `json:"describedObject"`
		Labels    map[string]string  `json:"metricLabels"`
		Timestamp time.Time          `json:"timestamp"`
		Value     *resource.Quantity `json:"value"`
	} `json:"items"`
}

func (l *listing) read(ctx context.Context, request queries.Request) (queries.Result, *failure.Error) {
	result := queries.Result{Source: fmt.Sprintf("provider %q", l.config.Name)}
	if request.Names != nil && len(request.Names) == 0 && request.API == rules.Custom {
		return result, nil
	}
	start := time.Now()
	readings, err := l.readings(ctx, request)
	if err == nil && len(readings) == 0 {
		err = l.failure(failure.NoData, "it has no value of %q for this request", request.Metric)
	}
	if err == nil || !errors.Is(err, context.Canceled) {
		l.observe(time.Since(start), err)
	}
	result.Readings = readings
	return result, err
}

func (l *listing) readings(ctx context.Context, request queries.Request) ([]queries.Reading, *failure.Error) {
	name := "*"
	if len(request.Names) == 1 && request.Objects == nil {
		name = request.Names[0]
	}
	path, params, err := address(request, name)
	if err != nil {
		return nil, err
	}
	reply, err := l.ask(ctx, request, path, params)
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(reply.Kind, "MetricValueList") {
		return nil, l.failure(failure.BadReply, "%s did not answer with a list of metric values", l.config.URL)
	}
	readings := make([]queries.Reading, len(reply.Items))
	for i, item := range reply.Items {
		if item.Value == nil {
			return nil, l.failure(failure.BadReply, "an item of %q has no value", request.Metric)
		}
		readings[i] = queries.Reading{Object: item.Object.Name, Labels: item.Labels, Value: *item.Value, Time: item.Timestamp}
	}
	switch {
	case request.API == rules.External:
	case name != "*" && len(readings) == 1:
		// Like the HPA, do not insist that the provider repeats the name.
		readings[0].Object = name
	case request.Names != nil:
		readings = named(readings, request.Names)
	}
	return readings, nil
}

// ask fails at once where waiting would hold up others: the stock HPA
// controller has five workers for all of a cluster's autoscalers.
func (l *listing) ask(ctx context.Context, request queries.Request, path string, params url.Values) (valueList, *failure.Error) {
	last := l.await(ctx)
	if last.err != nil && last.err.Kind == failure.Timeout {
		return valueList{}, last.err
	}
	select {
	case l.inFlight <- struct{}{}:
		defer func() { <-l.inFlight }()
	default:
		return valueList{}, l.failure(failure.Throttled, "%d requests are already waiting for it", maxInFlight)
	}

	reply, err := get[valueList](ctx, l.provider, last.groupVersion+"/"+path, params)
	switch {
	case err == nil:
	case err.Kind == failure.UnknownMetric && last.has(request):
		// Providers answer 404 for an object without a value, too.
		err = failure.New(failure.NoData, "%w", err.Unwrap())
	case err.Kind == failure.Timeout, err.Kind == failure.Unavailable:
		select {
		case l.doubt <- struct{}{}:
		default:
		}
	}
	return reply, err
}

// address returns the escaped path, below the API's version, and the parameters.
func address(request queries.Request, name string) (string, url.Values, *failure.Error) {
	params := url.Values{}
	var segments []string
	if request.Namespace != "" {
		segments = []string{"namespaces", request.Namespace}
	}
	switch {
	case request.API == rules.External:
		setSelector(params, "labelSelector", request.Selector)
	case request.Resource == schema.GroupResource{Resource: "namespaces"} && name != "*" && request.Namespace == "":
		segments = []string{"namespaces", name, "metrics"}
	default:
		segments = append(segments, request.Resource.String(), name)
	}
	if request.API == rules.Custom {
		setSelector(params, "labelSelector", request.Objects)
		setSelector(params, "metricLabelSelector", request.Selector)
	}

	// The request goes out with our rights, so a name from an Autoscaler must
	// not be able to reach another namespace's path.
	segments = append(segments, request.Metric)
	for i, segment := range segments {
		if segment == "" || segment == "." || segment == ".." || strings.ContainsAny(segment, "/%") {
			return "", nil, failure.New(failure.BadRequest, "%q cannot be part of a request to another provider", segment)
		}
		if segment != "*" {
			segments[i] = url.PathEscape(segment)
		}
	}
	return strings.Join(segments, "/"), params, nil
}

func setSelector(params url.Values, key string, selector labels.Selector) {
	if selector != nil && !selector.Empty() {
		params.Set(key, selector.String())
	}
}

// named keeps the readings of the given objects, in their order.
func named(readings []queries.Reading, names []string) []queries.Reading {
	byName := make(map[string]queries.Reading, len(readings))
	for _, reading := range readings {
		byName[reading.Object] = reading
	}
	var kept []queries.Reading
	for _, name := range names {
		if reading, ok := byName[name]; ok {
			kept = append(kept, reading)
		}
	}
	return kept
}
