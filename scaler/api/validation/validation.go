// Package validation checks an Autoscaler with no cluster, by running the shipped
// CRD's own schema and rules through the API server's own code.
package validation

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"trimtab.dev/trimtab/internal/crdschema"
	"trimtab.dev/trimtab/scaler/api/v1alpha1"
	"trimtab.dev/trimtab/scaler/decide"
)

// Validate returns what the API server would refuse in the spec or, if it would
// accept it, what the loop would. The errors are in the order of their paths.
func Validate(autoscaler *v1alpha1.Autoscaler) field.ErrorList {
	path := field.NewPath("spec")
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&autoscaler.Spec)
	if err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	s := specSchema()
	defaulting.Default(spec, s.Structural)
	errs := append(plainly(validation.ValidateCustomResource(path, spec, s.OpenAPI)), emptyPolicies(&autoscaler.Spec)...)
	if len(errs) == 0 { // The rules take the schema for granted.
		errs, _ = s.Rules.Validate(context.Background(), path, s.Structural, spec, nil, celconfig.RuntimeCELCostBudget)
	}
	if len(errs) == 0 {
		_, err := decide.Compile(&autoscaler.Spec, decide.DefaultSettings())
		if invalid, ok := errors.AsType[*field.Error](err); ok {
			errs = append(errs, invalid)
		}
	}
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return errs
}

// emptyPolicies finds the one fault that is lost when a spec is encoded again.
func emptyPolicies(spec *v1alpha1.AutoscalerSpec) (errs field.ErrorList) {
	if spec.Behavior == nil {
		return nil
	}
	for name, rules := range map[string]*autoscalingv2.HPAScalingRules{"scaleUp": spec.Behavior.ScaleUp, "scaleDown": spec.Behavior.ScaleDown} {
		if rules != nil && rules.Policies != nil && len(rules.Policies) == 0 {
			errs = append(errs, field.Required(field.NewPath("spec", "behavior", name, "policies"), "list at least one, or leave the field out"))
		}
	}
	return errs
}

var choiceOfTarget = regexp.MustCompile(`^"(.*\.(\w+)\.target)" must validate`)

// plainly rewords the errors that speak of the schema rather than of the spec.
func plainly(errs field.ErrorList) field.ErrorList {
	var choices []string
	for _, err := range errs {
		if _, rest, found := strings.Cut(err.Detail, " in body "); found {
			err.Detail = rest
		}
		switch match := choiceOfTarget.FindStringSubmatch(err.Detail); {
		case match != nil:
			other := "value"
			if strings.HasSuffix(strings.ToLower(match[2]), "resource") {
				other = "averageUtilization"
			}
			*err = *field.Invalid(field.NewPath("spec", match[1]), field.OmitValueType{}, "set one of "+other+" and averageValue")
			choices = append(choices, err.Field+"."+other)
		case strings.Contains(err.Detail, "KMGTPE") && strings.Contains(err.Detail, "[1-9]"):
			err.Detail = "must be a quantity above 0, such as 0.5 or 500m"
		case strings.Contains(err.Detail, "KMGTPE"):
			err.Detail = "must be a quantity of 0 or more, such as 0.5 or 500m"
		case strings.Contains(err.Detail, "ms|s|m|h"):
			err.Detail = "must be a duration of 0 or more, such as 90s or 5m"
		}
	}
	return slices.DeleteFunc(errs, func(err *field.Error) bool {
		return err.Type == field.ErrorTypeRequired && slices.Contains(choices, err.Field)
	})
}

var specSchema = sync.OnceValue(func() *crdschema.Schema {
	return crdschema.MustCompile("trimtab.dev_autoscalers.yaml", "spec")
})
