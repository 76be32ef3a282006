package lint

import (
	"context"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"trimtab.dev/trimtab/cmd/trimtabctl/internal/files"
	"trimtab.dev/trimtab/cmd/trimtabctl/internal/finding"
	"trimtab.dev/trimtab/internal/crdschema"
	"trimtab.dev/trimtab/internal/yamlfile"
	teams "trimtab.dev/trimtab/queries/rules/v1alpha1"
)

var (
	autoscalerSchema = sync.OnceValue(func() *crdschema.Schema { return crdschema.MustCompile("trimtab.dev_autoscalers.yaml") })
	metricRuleSchema = sync.OnceValue(func() *crdschema.Schema { return crdschema.MustCompile("trimtab.dev_metricrules.yaml") })
)

// schemaFaults validates an object as kube-apiserver does.
func schemaFaults(s *crdschema.Schema, document []byte) field.ErrorList {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(document); err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s.Structural)
	defaulting.Default(object.Object, s.Structural)
	faults := validation.ValidateCustomResource(nil, object.Object, s.OpenAPI)
	faults = append(faults, listtype.ValidateListSetsAndMaps(nil, s.Structural, object.Object)...)
	if len(faults) == 0 {
		// The rules take the types and the required fields for granted.
		faults, _ = s.Rules.Validate(context.Background(), nil, s.Structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	if object.GetNamespace() == "" {
		object.SetNamespace("default")
	}
	if object.GetName() == "" && object.GetGenerateName() != "" {
		object.SetName(object.GetGenerateName() + "x")
	}
	return append(faults, metavalidation.ValidateObjectMetaAccessor(&object, true, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))...)
}

// seeField is the fix for a value that the schema refuses.
func seeField(path string) string {
	if path == "" || strings.HasPrefix(path, "<") || strings.HasPrefix(path, "metadata") {
		return "correct the object, or the API server will refuse it"
	}
	return "correct " + path + "; docs/reference/fields.md says what it takes"
}

// validate reports whether the API server would take the object.
func (l *linter) validate(file string, object files.Object, s *crdschema.Schema, document []byte) bool {
	faults := schemaFaults(s, document)
	for _, fault := range faults {
		place{l, file, object.Line(fault.Field), object.String()}.fail("object/invalid", fault.Error(), seeField(fault.Field))
	}
	return len(faults) == 0
}

func (l *linter) metricRuleSchema(file string, object files.Object) {
	if _, faults := yamlfile.DecodeObject[teams.MetricRule](object.Node); len(faults) > 0 {
		l.report.Findings.Add(finding.Error, files.Problems(file, object.String(), faults)...)
		return
	}
	l.validate(file, object, metricRuleSchema(), yamlfile.JSON(object.Node))
}
