package share

import (
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
)

// stem is one value of a label or, if open, all that begin with its text.
type stem struct {
	text string
	open bool
}

// stemOf covers the names. Those of a workload's pods differ only after a dash,
// so its stem stays the same as they come and go.
func stemOf(names []string) stem {
	switch len(names) {
	case 0:
		return stem{open: true}
	case 1:
		return stem{text: names[0]}
	}
	common := names[0]
	for _, name := range names[1:] {
		for !strings.HasPrefix(name, common) {
			common = common[:len(common)-1]
		}
	}
	if dash := strings.LastIndexByte(common, '-'); dash >= 0 {
		common = common[:dash+1]
	}
	return openStem(common)
}

// openStem drops what is left of a character that was cut in two.
func openStem(prefix string) stem { return stem{text: strings.ToValidUTF8(prefix, ""), open: true} }

// reach is the values of one key that a wide query matches. Nil is all.
type reach []stem

// tidy sorts the stems in place, and drops those that another covers.
func (r reach) tidy() reach {
	slices.SortFunc(r, func(a, b stem) int { return strings.Compare(a.text, b.text) })
	kept := r[:0]
	for _, s := range r {
		switch last := len(kept) - 1; {
		case s == stem{open: true}:
			return nil
		case last >= 0 && kept[last].text == s.text:
			kept[last].open = kept[last].open || s.open
		case last < 0 || !kept[last].open || !strings.HasPrefix(s.text, kept[last].text):
			kept = append(kept, s)
		}
	}
	return kept
}

// shortened takes less room and covers more: its longest stems lose a character.
func (r reach) shortened() reach {
	longest := 1
	for _, s := range r {
		longest = max(longest, len(s.text))
	}
	for i, s := range r {
		if len(s.text) == longest {
			r[i] = openStem(s.text[:longest-1])
		}
	}
	return r.tidy()
}

func (r reach) covers(values ...string) bool {
	return r == nil || !slices.ContainsFunc(values, func(value string) bool {
		i, found := slices.BinarySearchFunc(r, value, func(s stem, value string) int { return strings.Compare(s.text, value) })
		if found || i == 0 {
			return !found
		}
		// Before Prometheus 3, a dot does not match a line break.
		rest, begins := strings.CutPrefix(value, r[i-1].text)
		return !r[i-1].open || !begins || strings.Contains(rest, "\n")
	})
}

func (r reach) matcher(label string) *labels.Matcher {
	if len(r) == 1 && !r[0].open {
		return oneOf(label, r[0].text)
	}
	var whole, open []string
	for _, s := range r {
		if s.open {
			open = append(open, regexp.QuoteMeta(s.text))
		} else {
			whole = append(whole, regexp.QuoteMeta(s.text))
		}
	}
	if len(open) > 0 {
		whole = append(whole, "("+strings.Join(open, "|")+").*")
	}
	return &labels.Matcher{Type: labels.MatchRegexp, Name: label, Value: strings.Join(whole, "|")}
}

func (r reach) bytes() (total int) {
	for _, s := range r {
		total += len(s.text) + len("|")
	}
	return total
}
