package promql

import (
	"strings"

	"github.com/prometheus/prometheus/promql/parser"
)

// effect is what a function does to the series that it is given.
type effect int

const (
	// unknown is the effect of info, which reads series that no selector names,
	// and of any function that a newer parser brings. Nothing is proved of it.
	unknown effect = iota
	// perSeries maps each series to at most one, with the same labels.
	perSeries
	// relabels is perSeries, but writes the label named by its second argument.
	relabels
	// mergesBuckets combines the series that differ only in le.
	mergesBuckets
	// detectsAbsence gives a series when it is given none.
	detectsAbsence
	// unlabelled gives a scalar, or one series without labels.
	unlabelled
)

var effects = byName(map[effect]string{
	perSeries: `abs ceil floor round sgn sqrt exp ln log2 log10 clamp clamp_max clamp_min
		acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh deg rad
		day_of_month day_of_week day_of_year days_in_month hour minute month year timestamp start_timestamp
		rate irate increase delta idelta deriv changes resets integral predict_linear
		holt_winters double_exponential_smoothing
		avg_over_time count_over_time first_over_time last_over_time mad_over_time max_over_time min_over_time
		present_over_time quantile_over_time stddev_over_time stdvar_over_time sum_over_time
		ts_of_first_over_time ts_of_last_over_time ts_of_max_over_time ts_of_min_over_time
		histogram_avg histogram_count histogram_stddev histogram_stdvar histogram_sum
		sort sort_desc sort_by_label sort_by_label_desc`,
	relabels:       `label_replace label_join`,
	mergesBuckets:  `histogram_quantile histogram_fraction`,
	detectsAbsence: `absent absent_over_time`,
	unlabelled:     `scalar vector time pi start end step range min_of max_of`,
})

func byName(lists map[effect]string) map[string]effect {
	effects := map[string]effect{}
	for effect, list := range lists {
		for name := range strings.FieldsSeq(list) {
			effects[name] = effect
		}
	}
	return effects
}

// literal returns the value of an argument that has passed for a string.
func literal(arg parser.Expr) string {
	switch arg := arg.(type) {
	case *parser.ParenExpr:
		return literal(arg.Expr)
	case *parser.StringLiteral:
		return arg.Val
	default:
		return ""
	}
}

// picks reports whether an aggregation returns some of its series unchanged,
// instead of one series for each group.
func picks(op parser.ItemType) bool {
	return op == parser.TOPK || op == parser.BOTTOMK || op == parser.LIMITK || op == parser.LIMIT_RATIO
}
