package promql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"
)

const (
	// markLabel tells the series that report stale data from the query's own.
	markLabel = "trimtab_stale"
	// lookback is Prometheus's default, for the selectors of a subquery.
	lookback = 5 * time.Minute
)

// Aged is a query that also finds out which of its results rest on old samples.
// A result's own timestamp cannot tell, since it is the time of evaluation.
//
// A result is stale if one of the selectors read series for it, and none of
// those has a sample within the maximum age. One series that ended, beside
// others that go on, is therefore not stale data.
type Aged struct {
	// Text gives the original results and, in the same evaluation, a mark for
	// each group of series that has no recent sample.
	Text string
	// Scalar says that the original result was a scalar. Text gives a vector.
	Scalar bool
	// groupings[i] are the labels that tie a mark of value i to its results.
	groupings []labelSet
}

// Age adds the check for samples older than maxAge to a query. A selector with
// an offset is judged at the time that it reads.
func Age(text string, maxAge time.Duration) (*Aged, error) {
	tree, err := parse(text)
	if err != nil {
		return nil, err
	}
	aged := &Aged{Text: "(" + tree.String() + ")", Scalar: tree.Type() == parser.ValueTypeScalar}
	if aged.Scalar {
		aged.Text = "vector" + aged.Text
	}
	parser.Inspect(tree, func(node parser.Node, path []parser.Node) error {
		if selector, ok := node.(*parser.VectorSelector); ok {
			err = aged.check(selector, path, maxAge)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return aged, nil
}

// check adds the marks for one selector, whose ancestors are path.
func (a *Aged) check(selector *parser.VectorSelector, path []parser.Node, maxAge time.Duration) error {
	grouping := allBut(model.MetricNameLabel)
	path = append(slices.Clip(path), selector)
	for i, child := range path[1:] {
		if onlyRemoves(path[i], child) {
			return nil
		}
		grouping = grouping.intersect(carried(path[i], child))
	}
	read, err := spanAlong(path)
	if err != nil {
		return err
	}
	if read.length > 0 && read.length <= maxAge {
		return nil
	}
	count := func(length time.Duration) string {
		return "count " + grouping.clause() + " (" + seriesIn(selector, span{length, read.offset}) + ")"
	}
	a.Text += fmt.Sprintf(` or label_replace(%s unless %s, %q, "%d", "", "")`,
		count(read.length), count(maxAge), markLabel, len(a.groupings))
	a.groupings = append(a.groupings, grouping)
	return nil
}

// onlyRemoves reports whether the series of child can take results away from
// parent, but never stand behind one.
func onlyRemoves(parent, child parser.Node) bool {
	switch parent := parent.(type) {
	case *parser.BinaryExpr:
		return parent.Op == parser.LUNLESS && child == parent.RHS
	case *parser.Call:
		return effects[parent.Func.Name] == detectsAbsence
	default:
		return false
	}
}

// spanAlong is what the selector at the end of path reads. Its length is zero
// for the latest sample alone.
func spanAlong(path []parser.Node) (span, error) {
	var total span
	for i, node := range path {
		own, err := spanOf(node)
		if err != nil {
			return span{}, fmt.Errorf("%s: %w", excerpt(node.String()), err)
		}
		if i == len(path)-1 && total.length > 0 && !isRange(path[i-1]) {
			own.length = lookback
		}
		total = span{plus(total.length, own.length), plus(total.offset, own.offset)}
	}
	return total, nil
}

func isRange(node parser.Node) bool {
	_, ok := node.(*parser.MatrixSelector)
	return ok
}

// seriesIn is a query for the selector's series that have a sample in the span.
func seriesIn(selector *parser.VectorSelector, within span) string {
	moved := &parser.VectorSelector{Name: selector.Name, LabelMatchers: selector.LabelMatchers, OriginalOffset: within.offset}
	if within.length == 0 {
		return moved.String()
	}
	return "last_over_time(" + (&parser.MatrixSelector{VectorSelector: moved, Range: within.length}).String() + ")"
}

func (s labelSet) clause() string {
	names := slices.Clone(s.names)
	for i, name := range names {
		if !model.LegacyValidation.IsValidLabelName(name) {
			names[i] = strconv.Quote(name)
		}
	}
	if s.allBut {
		return "without (" + strings.Join(names, ", ") + ")"
	}
	return "by (" + strings.Join(names, ", ") + ")"
}

// Sift sorts the series that Text returned, and leaves out the marks.
func Sift[S any](aged *Aged, series []S, labelsOf func(S) map[string]string) (fresh, stale []S) {
	marks := map[string]bool{}
	var results []S
	for _, s := range series {
		i, err := strconv.Atoi(labelsOf(s)[markLabel])
		if err != nil || i < 0 || i >= len(aged.groupings) {
			results = append(results, s)
			continue
		}
		marks[aged.group(i, labelsOf(s))] = true
	}
	for _, s := range results {
		if aged.marked(marks, labelsOf(s)) {
			stale = append(stale, s)
		} else {
			fresh = append(fresh, s)
		}
	}
	return fresh, stale
}

func (a *Aged) marked(marks map[string]bool, labels map[string]string) bool {
	for i := 0; len(marks) > 0 && i < len(a.groupings); i++ {
		if marks[a.group(i, labels)] {
			return true
		}
	}
	return false
}

// group identifies the series that agree with these labels on grouping i.
func (a *Aged) group(i int, labels map[string]string) string {
	pairs := []string{strconv.Itoa(i)}
	for name, value := range labels {
		if name != markLabel && a.groupings[i].has(name) {
			pairs = append(pairs, name+"\xff"+value)
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, "\xff")
}
