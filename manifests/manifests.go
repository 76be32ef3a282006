// Package manifests holds the parts of the Helm chart that programs also read.
package manifests

import _ "embed" // for go:embed

// DefaultRules is the YAML list of rules that the chart's rules.default adds.
//
//go:embed chart/files/default-rules.yaml
var DefaultRules []byte
