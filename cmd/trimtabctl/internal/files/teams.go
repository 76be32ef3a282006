package files

import (
	"cmp"

	"trimtab.dev/trimtab/internal/yamlfile"
	"trimtab.dev/trimtab/queries/rules"
)

// TeamRules compiles the MetricRules that are in a namespace, or name none. It
// trusts their namespace labels: which may be used is for the server to say.
func (f *File) TeamRules(namespace string) (all []rules.TeamRule) {
	for _, object := range f.MetricRules() {
		if cmp.Or(object.Namespace, namespace) != namespace {
			continue
		}
		policy := rules.TeamPolicy{NamespaceLabels: []string{"namespace"}}
		for _, metric := range yamlfile.Items(yamlfile.Find(object.Node, "spec", "metrics")) {
			policy.NamespaceLabels = append(policy.NamespaceLabels, yamlfile.Text(metric, "namespaceLabel"))
		}
		all = append(all, policy.CompileManifest(f.Name, object.In(namespace))...)
	}
	return all
}
