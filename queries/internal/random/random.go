// Package random generates PromQL and series for property tests. Its world is
// small, so that names collide and joins find partners.
package random

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"trimtab.dev/trimtab/test/sandbox/promserver"
)

// The values of the labels namespace, pod and code. Pods have the same names in
// every namespace, one of which matches another if it is not escaped.
var (
	Namespaces = []string{"shop", "bank", "lab"}
	Pods       = []string{"web-1", "web.1", "db", ""}
	Codes      = []string{"200", "500", ""}
)

// Matchers marks where a generated query takes a request's matchers.
const Matchers = "MATCHERS"

// Source draws from a seeded sequence.
type Source struct{ *rand.Rand }

// New returns the same sequence for the same seed.
func New(seed uint64) Source { return Source{rand.New(rand.NewPCG(seed, 0))} }

// Pick returns one of the choices.
func (s Source) Pick(choices ...string) string { return choices[s.IntN(len(choices))] }

// Some returns each of the choices with even odds.
func (s Source) Some(choices ...string) []string {
	return slices.DeleteFunc(slices.Clone(choices), func(string) bool { return s.IntN(2) == 0 })
}

// Series returns ten minutes of a namespace's samples up to now. Some series
// are missing, and some ended three minutes ago.
func (s Source) Series(namespace string, now time.Time) []promserver.Sample {
	var samples []promserver.Sample
	add := func(name, labels string, scale float64) {
		if s.IntN(5) == 0 {
			return
		}
		series := fmt.Sprintf("%s{namespace=%q%s}", name, namespace, labels)
		slope, lastAge := scale*(1+s.Float64()), 3*(s.IntN(5)/4)
		for age := 10; age >= lastAge; age-- {
			at := now.Add(-time.Duration(age)*time.Minute - time.Second)
			samples = append(samples, promserver.Sample{Series: series, Value: slope * float64(11-age), Time: at})
		}
	}
	add("quota", "", 1)
	for _, pod := range Pods {
		add("owner", fmt.Sprintf(",pod=%q,team=%q", pod, s.Pick("red", "blue")), 1)
		for _, code := range Codes {
			labels := fmt.Sprintf(",pod=%q,code=%q", pod, code)
			add("requests", labels, 1)
			add("errors", labels, 1)
			for i, bound := range []string{"1", "2", "+Inf"} {
				add("latency_bucket", fmt.Sprintf("%s,le=%q", labels, bound), float64(int(1)<<i))
			}
		}
	}
	return samples
}

// Query returns a vector expression that is at most depth constructs deep.
func (s Source) Query(depth int) string {
	if depth == 0 {
		return s.leaf()
	}
	inner := func() string { return "(" + s.Query(s.IntN(depth)) + ")" }
	switch s.IntN(12) {
	case 0, 1, 2:
		return s.Pick("sum", "avg", "min", "max", "count", "group", "stddev") + s.labels("by", "without") + inner()
	case 3, 4, 5:
		return inner() + s.Pick("+", "/", ">", "<= bool") + s.matching() + inner()
	case 6, 7:
		return inner() + s.Pick(" and ", " or ", " unless ") + s.labels("on", "ignoring") + inner()
	case 8:
		// Which of two equal series is picked is up to the engine, so no two are.
		return s.Pick("topk", "bottomk") + s.labels("by", "without") + "(" + s.Pick("1", "2") + ", " + s.leaf() + ")"
	case 9:
		buckets := "rate(" + s.selector("latency_bucket") + "[5m])"
		return "histogram_quantile(0.7, " + s.Pick("", "sum by (le, pod)", "sum by (le)", "sum without (code)") + "(" + buckets + "))"
	case 10:
		return s.relabel(inner())
	default:
		return fmt.Sprintf(s.Pick(
			"abs(%s)", "-%s", "%s * 2", "%s > 15", "clamp_max(%s, 15)", "max_over_time(%s[4m:1m])", "sort(%s)",
			"quantile"+s.labels("by", "without")+"(0.3, %s)",
			"%s or vector(0)", "%s or on () vector(0)", "absent(%s)", "vector(scalar(%s))",
			"%s / scalar(sum("+s.leaf()+"))", "quantile by (pod) (1 / scalar(count("+s.leaf()+")), %s)",
		), inner())
	}
}

func (s Source) relabel(inner string) string {
	to, from := s.Pick("team", "team", "pod", "namespace", "code"), s.Pick("pod", "namespace", "code")
	switch s.IntN(3) {
	case 0:
		return fmt.Sprintf(`label_replace(%s, %q, "$1", %q, "(.*)")`, inner, to, from)
	case 1:
		return fmt.Sprintf(`label_join(%s, %q, "", "team", %q)`, inner, to, from)
	default:
		return fmt.Sprintf(`count_values%s(%q, round(%s, 10))`, s.labels("by", "without"), to, inner)
	}
}

func (s Source) leaf() string {
	selector := s.selector(s.Pick("requests", "requests", "errors", "errors", "owner", "quota"))
	return fmt.Sprintf(s.Pick("%s", "%s", "%s offset 1m", "rate(%s[5m])", "avg_over_time(%s[6m])"), selector)
}

// selector mostly takes the matchers, as in a template that joins a request's
// series with everyone's.
func (s Source) selector(name string) string {
	return name + s.Pick("{"+Matchers+"}", "{"+Matchers+"}", "{"+Matchers+"}", `{code!="500",`+Matchers+"}", "")
}

func (s Source) matching() string {
	matching := s.labels("on", "ignoring")
	if matching == "" || s.IntN(2) == 0 {
		return matching
	}
	include := s.Pick("", "", "team", "code", "namespace")
	if strings.Contains(matching, include) {
		include = ""
	}
	return matching + s.Pick("group_left", "group_right") + " (" + include + ") "
}

// labels returns a clause that lists labels to keep or to drop. It keeps the pod
// more often than not, as real rules do.
func (s Source) labels(keep, drop string) string {
	names := s.Some("namespace", "code", "team")
	switch s.IntN(8) {
	case 0:
		return ""
	case 1:
		return " " + keep + " (" + strings.Join(names, ", ") + ") "
	case 2, 3:
		return " " + drop + " (" + strings.Join(append(names, s.Some(s.Some("pod")...)...), ", ") + ") "
	default:
		return " " + keep + " (" + strings.Join(append(names, "pod"), ", ") + ") "
	}
}
