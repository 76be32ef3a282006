package apiserver

import (
	"maps"
	"reflect"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	apiextensionsopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	generic "k8s.io/apiserver/pkg/server"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	aggregatoropenapi "k8s.io/kube-aggregator/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

func openAPIConfigs() (*common.Config, *common.OpenAPIV3Config) {
	namer := openapi.NewDefinitionNamer(clientscheme.Scheme, apiextensions.Scheme, aggregatorscheme.Scheme)
	return generic.DefaultOpenAPIConfig(definitions, namer), generic.DefaultOpenAPIV3Config(definitions, namer)
}

// definitions describes every served type, as kubectl apply and server-side
// apply require. No library ships definitions of the built-in kinds, so these
// are read off their Go types.
func definitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	d := describer{ref: ref, known: apiextensionsopenapi.GetOpenAPIDefinitions(ref)}
	maps.Copy(d.known, aggregatoropenapi.GetOpenAPIDefinitions(ref))
	d.known[util.GetCanonicalTypeName(&intstr.IntOrString{})] = common.OpenAPIDefinition{Schema: spec.Schema{
		SchemaProps: spec.SchemaProps{Type: []string{"string"}, Format: "int-or-string"},
	}}
	for _, gv := range servedGroupVersions() {
		for _, t := range scheme.KnownTypes(gv) {
			d.define(t)
		}
	}
	return d.known
}

type describer struct {
	ref   common.ReferenceCallback
	known map[string]common.OpenAPIDefinition
}

// define describes a struct type and those within it, and returns its name.
func (d describer) define(t reflect.Type) string {
	name := util.GetCanonicalTypeName(reflect.New(t).Interface())
	if _, ok := d.known[name]; !ok {
		def := common.OpenAPIDefinition{}
		def.Schema.Typed("object", "").WithDescription(documentation(t)[""])
		d.addFields(&def, t)
		d.known[name] = def
	}
	return name
}

func (d describer) addFields(def *common.OpenAPIDefinition, t reflect.Type) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && name == "" {
			d.addFields(def, f.Type)
			continue
		}
		property := d.schema(def, f.Type).WithDescription(documentation(t)[name])
		if key := f.Tag.Get("patchMergeKey"); key != "" {
			property.AddExtension("x-kubernetes-patch-merge-key", key)
		}
		if strategy := f.Tag.Get("patchStrategy"); strategy != "" {
			property.AddExtension("x-kubernetes-patch-strategy", strategy)
		}
		def.Schema.SetProperty(name, *property)
	}
}

func (d describer) schema(owner *common.OpenAPIDefinition, t reflect.Type) *spec.Schema {
	switch k := t.Kind(); {
	case k == reflect.Pointer:
		return d.schema(owner, t.Elem())
	case k == reflect.Struct:
		name := d.define(t)
		owner.Dependencies = append(owner.Dependencies, name)
		return &spec.Schema{SchemaProps: spec.SchemaProps{Ref: d.ref(name)}}
	case k == reflect.Map:
		return spec.MapProperty(d.schema(owner, t.Elem()))
	case t == reflect.TypeFor[[]byte]():
		return spec.StrFmtProperty("byte")
	case k == reflect.Slice:
		return spec.ArrayProperty(d.schema(owner, t.Elem()))
	default:
		return new(spec.Schema).Typed(common.OpenAPITypeFormat(k.String()))
	}
}

// documentation is what kubectl explain shows, by JSON field name.
func documentation(t reflect.Type) map[string]string {
	if documented, ok := reflect.Zero(t).Interface().(interface{ SwaggerDoc() map[string]string }); ok {
		return documented.SwaggerDoc()
	}
	return nil
}
