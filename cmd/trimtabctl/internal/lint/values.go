package lint

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"trimtab.dev/trimtab/internal/yamlfile"
)

// serverValues are the chart's keys that decide what the server does.
var serverValues = []string{"config", "extraArguments", "listenPort", "logLevel", "metricsRelistInterval", "prometheus", "rules"}

// values looks for Helm values that the chart would pass over or pass on.
func (l *linter) values(file string, root *yaml.Node) {
	for key := range yamlfile.Pairs(root) {
		at := place{l, file, key.Line, ""}
		for _, known := range serverValues {
			if key.Value != known && strings.EqualFold(key.Value, known) {
				at.warn("values/unknown-key", fmt.Sprintf("the chart has no value %q", key.Value), fmt.Sprintf("write %q", known))
			}
		}
		if moved := map[string]string{"externalRules": "rules.external", "resourceRules": "rules.resource"}[key.Value]; moved != "" {
			at.fail("values/misplaced", key.Value+" is a key of the config file, and the chart does not read it", "move it to "+moved)
		}
	}
	if existing := yamlfile.Text(root, "rules", "existing"); existing != "" {
		place{l, file, yamlfile.Line(root, "rules", "existing"), ""}.warn("values/existing",
			fmt.Sprintf("the rules come from ConfigMap %q, so none here was checked", existing), "check that ConfigMap")
	}
	for _, argument := range yamlfile.Items(yamlfile.Find(root, "extraArguments")) {
		flag, _, _ := strings.Cut(argument.Value, "=")
		if name, long := strings.CutPrefix(flag, "--"); long && l.ServerFlag != nil && !l.ServerFlag(name) {
			place{l, file, argument.Line, ""}.fail("values/unknown-flag", fmt.Sprintf("the server has no flag %s, and would not start", flag), "remove it, or see trimtab --help")
		}
	}
}
