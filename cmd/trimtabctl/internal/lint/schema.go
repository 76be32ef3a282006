package lint

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"trimtab.dev/trimtab/cmd/trimtabctl/internal/files"
	"trimtab.dev/trimtab/cmd/trimtabctl/internal/finding"
	"trimtab.dev/trimtab/internal/yamlfile"
	"trimtab.dev/trimtab/manifests/crds"
	teams "trimtab.dev/trimtab/queries/rules/v1alpha1"
)

var (
	autoscalerSchema = sync.OnceValue(func() *schema { return mustLoad("trimtab.dev_autoscalers.yaml") })
	metricRuleSchema = sync.OnceValue(func() *schema { return mustLoad("trimtab.dev_metricrules.yaml") })
)

// schema is a shipped CRD, ready to validate by as kube-apiserver does.
type schema struct {
	structure *structural.Structural
	openAPI   validation.SchemaValidator
	rules     *cel.Validator
}

func mustLoad(file string) *schema {
	s, err := load(file)
	if err != nil {
		panic(fmt.Sprintf("the embedded %s is broken: %v", file, err))
	}
	return s
}

func load(file string) (*schema, error) {
	var (
		s          schema
		definition apiextensionsv1.CustomResourceDefinition
		properties apiextensions.JSONSchemaProps
	)
	data, err := crds.Files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(data, &definition); err != nil {
		return nil, err
	}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &properties, nil); err != nil {
		return nil, err
	}
	if s.structure, err = structural.NewStructural(&properties); err != nil {
		return nil, err
	}
	s.rules = cel.NewValidator(s.structure, true, celconfig.PerCallLimit)
	s.openAPI, _, err = validation.NewSchemaValidator(&properties)
	return &s, err
}

func (s *schema) faults(document []byte) field.ErrorList {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(document); err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s.structure)
	defaulting.Default(object.Object, s.structure)
	faults := validation.ValidateCustomResource(nil, object.Object, s.openAPI)
	faults = append(faults, listtype.ValidateListSetsAndMaps(nil, s.structure, object.Object)...)
	if len(faults) == 0 {
		// The rules take the types and the required fields for granted.
		faults, _ = s.rules.Validate(context.Background(), nil, s.structure, object.Object, nil, celconfig.RuntimeCELCostBudget)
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
func (l *linter) validate(file string, object files.Object, s *schema, document []byte) bool {
	faults := s.faults(document)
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
