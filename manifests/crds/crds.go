// Package crds holds the CustomResourceDefinitions for programs that install
// them from any folder.
package crds

import "embed"

// Files has one YAML file for each kind.
//
//go:embed trimtab.dev_*.yaml
var Files embed.FS
