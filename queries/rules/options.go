package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/validation"
)

// options are the keys that an entry of metrics, rules or externalRules may add.
type options struct {
	Backend     string         `yaml:"backend"`
	Namespaces  []string       `yaml:"namespaces"`
	WhenMissing *float64       `yaml:"whenMissing"`
	MaxAge      model.Duration `yaml:"maxAge"`
}

// rule starts a Rule from what all forms have in common.
func (e *entry) rule(api API, o options) *Rule {
	backend := cmp.Or(o.Backend, DefaultBackend)
	if !slices.Contains(e.backends, backend) {
		e.fail("rule/unknown-backend", fmt.Sprintf("no backend is called %q", backend), fmt.Sprintf("use one of %q", e.backends), "backend")
	}
	if o.WhenMissing != nil && !(math.Abs(*o.WhenMissing) < math.MaxInt64) {
		e.fail("rule/when-missing", "whenMissing must be a finite number below 9.2e18", "write, for instance, 0", "whenMissing")
	}
	if o.Namespaces != nil && len(o.Namespaces) == 0 {
		e.fail("rule/namespaces", "an empty list of namespaces lets nobody read the metric", `name some, write ["*"], or remove the key`, "namespaces")
	}
	for _, namespace := range o.Namespaces {
		if faults := validation.IsDNS1123Label(namespace); namespace != "*" && len(faults) > 0 {
			e.fail("rule/namespaces", fmt.Sprintf("%q is not a namespace's name", namespace), strings.Join(faults, "; "), "namespaces")
		}
	}
	return &Rule{
		ID: e.id, API: api, Backend: backend, Namespaces: o.Namespaces,
		WhenMissing: o.WhenMissing, MaxAge: time.Duration(o.MaxAge), node: e.node,
	}
}
