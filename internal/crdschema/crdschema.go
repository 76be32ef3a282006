// Package crdschema compiles the shipped CRDs with kube-apiserver's own code,
// so that objects can be validated with no cluster.
package crdschema

import (
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"trimtab.dev/trimtab/manifests/crds"
)

// Schema is a CRD's schema, or a part of it, ready to validate by.
type Schema struct {
	Structural *schema.Structural
	OpenAPI    validation.SchemaValidator
	Rules      *cel.Validator
}

// MustCompile compiles the schema of the field at path or, with no path, of the
// whole object. It panics only if the embedded CRD is broken, which any test shows.
func MustCompile(file string, path ...string) *Schema {
	text, err := crds.Files.ReadFile(file)
	utilruntime.Must(err)
	var crd apiextensionsv1.CustomResourceDefinition
	utilruntime.Must(yaml.Unmarshal(text, &crd))
	versioned := *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	for _, field := range path {
		versioned = versioned.Properties[field]
	}
	var props apiextensions.JSONSchemaProps
	utilruntime.Must(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&versioned, &props, nil))

	var s Schema
	s.Structural, err = schema.NewStructural(&props)
	utilruntime.Must(err)
	s.OpenAPI, _, err = validation.NewSchemaValidator(&props)
	utilruntime.Must(err)
	s.Rules = cel.NewValidator(s.Structural, len(path) == 0, celconfig.PerCallLimit)
	return &s
}
