package queries

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"trimtab.dev/trimtab/internal/explained"
	"trimtab.dev/trimtab/queries/catalog"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/queries/promql"
	"trimtab.dev/trimtab/queries/rules"
	"trimtab.dev/trimtab/queries/share"
)

// An inquiry looks at no more selectors, and series of each, than these.
const maxInquired, maxSampled = 4, 50

// namespaceLabels are where scrape configs commonly put the namespace.
var namespaceLabels = []string{"namespace", "exported_namespace", "kubernetes_namespace", "k8s_namespace_name", "kube_namespace", "ns"}

// inquiry finds out why a query gave nothing, by asking for its selectors with
// fewer of the request's matchers. It reads only series that the rule opens to
// the request's namespace, that name that namespace, or that name none; and it
// repeats no label's value.
type inquiry struct {
	backend share.Backend
	entry   catalog.Entry
	request Request
}

// matcherList is a vector selector.
type matcherList []*labels.Matcher

func (s matcherList) String() string {
	selector := parser.VectorSelector{LabelMatchers: s}
	for _, m := range s {
		if m.Name == model.MetricNameLabel && m.Type == labels.MatchEqual && model.LegacyValidation.IsValidMetricName(m.Value) {
			selector.Name = m.Value
		}
	}
	return selector.String()
}

func (s matcherList) with(label, value string) matcherList {
	return append(slices.Clip(s), &labels.Matcher{Type: labels.MatchEqual, Name: label, Value: value})
}

// without removes the last matcher equal to m, which is the request's own.
func (s matcherList) without(m *labels.Matcher) (rest matcherList, found bool) {
	for i, own := range slices.Backward(s) {
		if own.String() == m.String() {
			return slices.Delete(slices.Clone(s), i, i+1), true
		}
	}
	return s, false
}

func (q inquiry) clues(ctx context.Context, query string) []explained.Clue {
	if parsed, err := promql.Parse(query); err == nil && q.entry.ObjectLabel != "" && !parsed.Keeps(q.entry.ObjectLabel) {
		return []explained.Clue{{
			WrongLabel: true, Fact: fmt.Sprintf("the query drops label %q, so no value can be matched to a %s", q.entry.ObjectLabel, q.entry.Resource.Singular),
			Fix: fmt.Sprintf("keep it, as in sum by (%s) (...)", q.entry.ObjectLabel),
		}}
	}
	var clues []explained.Clue
	for _, selector := range q.selectors() {
		if clue, err := q.examine(ctx, selector); err == nil && clue.Fact != "" {
			clues = append(clues, clue)
		}
	}
	return clues
}

func (q inquiry) namespace() *labels.Matcher {
	return &labels.Matcher{Type: labels.MatchEqual, Name: q.entry.NamespaceLabel, Value: q.request.Namespace}
}

// selectors are those of the rule's query with the namespace matcher alone.
func (q inquiry) selectors() []matcherList {
	rule := q.entry.Rule
	if q.request.Namespace == "" || rule.Query.Opaque {
		return nil // There is nothing to confine the inquiry by.
	}
	// The matcher that stands in for none matches every series.
	matcher := &labels.Matcher{Type: labels.MatchRegexp, Name: "trimtab_any", Value: ".*"}
	if rule.Scoped() {
		matcher = q.namespace()
	}
	text, _ := newSource(q.entry, nil).Render([]*labels.Matcher{matcher})
	parsed, err := promql.Parse(text)
	if err != nil {
		return nil
	}
	var all []matcherList
	for _, selector := range parsed.Selectors() {
		own, err := parser.NewParser(parser.Options{}).ParseMetricSelector(selector)
		if err != nil || len(all) == maxInquired {
			break
		}
		if !rule.Scoped() {
			own, _ = matcherList(own).without(matcher)
		}
		all = append(all, own)
	}
	return all
}

func (q inquiry) sample(ctx context.Context, s matcherList) ([]prometheus.Sample, error) {
	answer, err := q.backend.Query(ctx, fmt.Sprintf("topk(%d, %s)", maxSampled, s))
	if err == nil && answer.Partial != nil {
		return nil, answer.Partial
	}
	return answer.Samples, err
}

func (q inquiry) examine(ctx context.Context, s matcherList) (explained.Clue, error) {
	samples, err := q.sample(ctx, s)
	switch {
	case err != nil:
		return explained.Clue{}, err
	case len(samples) == 0:
		return q.elsewhere(ctx, s)
	}
	if clue := q.objectLabel(s, samples); clue.Fact != "" {
		return clue, nil
	}
	asked, _ := matchersFor(q.request.Selector, true)
	if len(asked) == 0 || !q.entry.Rule.Query.PrintsMatchers() {
		return explained.Clue{}, nil
	}
	if samples, err = q.sample(ctx, slices.Concat(s, asked)); err != nil || len(samples) > 0 {
		return explained.Clue{}, err
	}
	return explained.Clue{
		WrongLabel: true, Fact: fmt.Sprintf("%s has series, but none matches the selector %s", s, q.request.Selector),
		Fix: "correct the metric's selector: it filters by the labels of series, not of pods",
	}, nil
}

// elsewhere looks for the series under another namespace label, or none.
func (q inquiry) elsewhere(ctx context.Context, s matcherList) (explained.Clue, error) {
	nothing := explained.Clue{Fact: fmt.Sprintf("nothing matches %s now", s), Fix: "check that the series is scraped, and how its name and labels are spelt"}
	anywhere, confined := s.without(q.namespace())
	if !confined || !q.entry.Rule.Scoped() {
		return nothing, nil
	}
	unlabelled := anywhere.with(q.entry.NamespaceLabel, "")
	for _, label := range namespaceLabels {
		if label == q.entry.NamespaceLabel {
			continue
		}
		unlabelled = unlabelled.with(label, "")
		if samples, err := q.sample(ctx, anywhere.with(label, q.request.Namespace)); err != nil || len(samples) > 0 {
			return explained.Clue{
				WrongLabel: true, Fact: fmt.Sprintf("%s has the namespace in label %q, but the rule looks in %q", anywhere, label, q.entry.NamespaceLabel),
				Fix: q.remap(label, "namespaceLabel", "namespace"),
			}, err
		}
	}
	samples, err := q.sample(ctx, unlabelled)
	// The namespace may yet be in a label that is not on the list.
	if !slices.ContainsFunc(samples, inNoNamespace) {
		return nothing, err
	}
	return explained.Clue{
		WrongLabel: true, Fact: fmt.Sprintf("%s has no label %q, so the namespace matcher leaves nothing", anywhere, q.entry.NamespaceLabel),
		Fix: fmt.Sprintf("add namespaces: [%s] to the rule: that drops the namespace matcher, and keeps the selector", q.request.Namespace),
	}, nil
}

func inNoNamespace(sample prometheus.Sample) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(sample.Labels)), func(label string) bool { return strings.Contains(strings.ToLower(label), "namespace") })
}

// objectLabel says if the objects' names are not where the rule looks.
func (q inquiry) objectLabel(s matcherList, samples []prometheus.Sample) explained.Clue {
	want, kind := q.entry.ObjectLabel, q.entry.Resource.Singular
	holders, labelled := map[string]bool{}, false
	for _, sample := range samples {
		labelled = labelled || sample.Labels[want] != ""
		for label, value := range sample.Labels {
			if slices.Contains(q.request.Names, value) {
				holders[label] = true
			}
		}
	}
	switch {
	case want == "" || holders[want]:
		return explained.Clue{}
	case len(holders) > 0:
		label := slices.Min(slices.Collect(maps.Keys(holders)))
		return explained.Clue{
			WrongLabel: true, Fact: fmt.Sprintf("%s has the %s's name in label %q, but the rule looks in %q", s, kind, label, want),
			Fix: q.remap(label, "objectLabel", kind),
		}
	case !labelled:
		return explained.Clue{
			WrongLabel: true, Fact: fmt.Sprintf("%s has series, but without label %q", s, want),
			Fix: fmt.Sprintf("have the scrape config add the %s's name as a label, or make the metric an external one", kind),
		}
	default:
		return explained.Clue{
			Fact: fmt.Sprintf("%s has series, but none that was looked at has the name of such a %s in label %q", s, kind, want),
			Fix:  fmt.Sprintf("check that it is scraped, and that label %q holds the name of a %s, not of something else", want, kind),
		}
	}
}

// remap says how this form of rule names the label that holds a resource.
func (q inquiry) remap(label, key, resource string) string {
	if rule := q.entry.Rule; rule.Discovery == nil && rule.API != rules.Resource {
		return fmt.Sprintf("set %s: %s in the rule", key, label)
	}
	return fmt.Sprintf("under resources.overrides, write %s: {resource: %s}", label, resource)
}
