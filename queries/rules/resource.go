package rules

import (
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"trimtab.dev/trimtab/internal/yamlfile"
)

// resourceRulesSpec is the "resourceRules" section, in prometheus-adapter's format.
type resourceRulesSpec struct {
	CPU     yaml.Node      `yaml:"cpu"`
	Memory  yaml.Node      `yaml:"memory"`
	Window  model.Duration `yaml:"window"`
	Backend string         `yaml:"backend"`
}

type usageSpec struct {
	ContainerQuery string        `yaml:"containerQuery"`
	NodeQuery      string        `yaml:"nodeQuery"`
	Resources      resourcesSpec `yaml:"resources"`
	ContainerLabel string        `yaml:"containerLabel"`
}

// resourceRules compiles the section to four rules: CPU and memory, each for
// pods and for nodes.
func (c *compiler) resourceRules(node *yaml.Node) {
	if node.IsZero() || yamlfile.IsNull(node) {
		return
	}
	section := c.entry("resourceRules", node)
	spec, ok := decode[resourceRulesSpec](section)
	if !ok {
		return
	}
	common := section.rule(Resource, options{Backend: spec.Backend})
	common.Window = time.Duration(spec.Window)
	for _, name := range []string{"cpu", "memory"} {
		usage := yamlfile.Find(node, name)
		if yamlfile.IsNull(usage) {
			section.warn("rule/no-query", name+" is missing, and no pod or node is reported without both cpu and memory", "add it")
			continue
		}
		c.entry("resourceRules."+name, usage).usageRules(name, *common)
	}
}

func (e *entry) usageRules(name string, common Rule) {
	spec, ok := decode[usageSpec](e)
	if !ok {
		return
	}
	common.Name, common.Labels, common.node = name, e.labels(spec.Resources), e.node
	pods, nodes := common, common
	pods.ID, pods.Resource = e.id+".containerQuery", schema.GroupResource{Resource: "pods"}
	pods.Query, pods.Labels.Container = e.templateQuery("containerQuery", spec.ContainerQuery), spec.ContainerLabel
	nodes.ID, nodes.Resource = e.id+".nodeQuery", schema.GroupResource{Resource: "nodes"}
	nodes.Query = e.templateQuery("nodeQuery", spec.NodeQuery)
	e.add(e, &pods)
	e.add(e, &nodes)
}
