package migrate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/cmd/trimtabctl/internal/finding"
)

// rulesConfigMap carries the ServerRules in the output, where all else is an object too.
const rulesConfigMap = "trimtab-migrated-rules"

// Document is one object of the output.
type Document struct {
	// Remarks are the findings that must not get lost with the terminal's text.
	Remarks []string
	Object  json.RawMessage
}

// Documents returns the objects in the order in which to apply them.
func (r *Result) Documents() ([]Document, error) {
	var (
		documents []Document
		failed    error
	)
	add := func(remarks []string) func([]byte, error) {
		return func(object []byte, err error) {
			if documents = append(documents, Document{remarks, object}); err != nil {
				failed = err
			}
		}
	}
	for _, converted := range r.Converted {
		if converted.MetricRule != nil {
			add(nil)(json.Marshal(converted.MetricRule))
		}
		add(remarks(converted.Findings))(json.Marshal(converted.Autoscaler))
	}
	if len(r.ServerRules) > 0 {
		add([]string{"The server does not read this ConfigMap: add its metrics to the server's config."})(r.configMap())
	}
	return documents, failed
}

func remarks(findings finding.List) (lines []string) {
	for _, f := range findings {
		line := strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", f.ID, f.Cause, f.Fix), "; ")
		if f.Severity != finding.Note && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (r *Result) configMap() ([]byte, error) {
	config, err := json.Marshal(map[string][]ServerRule{"metrics": r.ServerRules})
	if err == nil {
		config, err = YAML(config)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: rulesConfigMap},
		Data: map[string]string{"config.yaml": string(config)},
	})
}

// YAML rewrites JSON with its keys in their order, which for these types is the
// order that people write them in.
func YAML(document []byte) ([]byte, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return nil, err
	}
	if err := restyle(&root); err != nil {
		return nil, err
	}
	// TypeMeta alone has its two fields the other way round.
	if top := root.Content[0].Content; len(top) >= 4 && top[0].Value == "kind" {
		top[0], top[1], top[2], top[3] = top[2], top[3], top[0], top[1]
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := encoder.Encode(&root)
	return out.Bytes(), err
}

// restyle leaves the quotes only on text that needs them, as "yes" does.
func restyle(node *yaml.Node) error {
	if node.Style = 0; node.Tag == "!!str" {
		return node.Encode(node.Value)
	}
	for _, child := range node.Content {
		if err := restyle(child); err != nil {
			return err
		}
	}
	return nil
}
