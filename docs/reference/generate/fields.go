package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// borrowed names the fields whose types Kubernetes defines and documents.
var borrowed = map[string]string{
	"Autoscaler spec.scaleTargetRef":   "autoscaling/v2",
	"Autoscaler spec.metrics":          "autoscaling/v2",
	"Autoscaler spec.behavior":         "autoscaling/v2",
	"Autoscaler status.currentMetrics": "autoscaling/v2",
	"Autoscaler status.conditions":     "autoscaling/v2",
	"MetricRule status.conditions":     "meta/v1",
}

func fieldsPage(pattern string) (string, error) {
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		return "", fmt.Errorf("no CRDs at %s", pattern)
	}
	page := "# Fields of Trimtab's objects\n\n`kubectl explain autoscaler.spec` shows the same for the version in your cluster.\n"
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(content, &crd); err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		for _, version := range crd.Spec.Versions {
			kind, root := crd.Spec.Names.Kind, version.Schema.OpenAPIV3Schema
			page += fmt.Sprintf("\n## %s\n\n`%s/%s`. %s\n", kind, crd.Spec.Group, version.Name, prose(root.Description))
			for _, part := range []string{"spec", "status"} {
				page += "\n" + tableHead("Field", "Type", "Default", "Meaning") + fieldRows(kind, part, root.Properties[part])
			}
		}
	}
	return page, nil
}

// fieldRows describes all that lies below the field at path.
func fieldRows(kind, path string, parent apiextensionsv1.JSONSchemaProps) string {
	if parent.Items != nil {
		return fieldRows(kind, path+"[]", *parent.Items.Schema)
	}
	var rows strings.Builder
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, below := parent.Properties[name], path+"."+name
		meaning, children := prose(field.Description), fieldRows(kind, below, field)
		if source, ok := borrowed[kind+" "+below]; ok {
			meaning, children = meaning+" Its fields are those of "+code(source)+".", ""
		}
		var fallback string
		if field.Default != nil {
			fallback = code(strings.Trim(string(field.Default.Raw), `"`))
		} else if slices.Contains(parent.Required, name) && strings.HasPrefix(path, "spec") {
			fallback = "required"
		}
		rows.WriteString(row(code(below), typeName(field), fallback, meaning) + children)
	}
	return rows.String()
}

func typeName(field apiextensionsv1.JSONSchemaProps) string {
	switch {
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, code(strings.Trim(string(value.Raw), `"`)))
		}
		return strings.Join(values, ", ")
	case field.Type == "": // Either a number or a string.
		return "quantity"
	case field.Format == "date-time":
		return "time"
	case field.Items != nil:
		return "list of " + typeName(*field.Items.Schema) + "s"
	}
	return field.Type
}
