package yamlfile

import (
	"iter"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// IsNull reports whether node is absent or an empty value.
func IsNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

// Pairs yields the keys and values of a mapping, and nothing for other nodes.
func Pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

// Items returns the elements of a sequence, and nothing for other nodes.
func Items(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// Find follows keys through nested mappings. It returns nil if one is absent.
func Find(node *yaml.Node, keys ...string) *yaml.Node {
	for _, name := range keys {
		_, node = pair(node, name)
	}
	return node
}

// Line is the line of the last of keys that is present, or of node itself.
func Line(node *yaml.Node, keys ...string) int {
	if node == nil {
		return 0
	}
	line := node.Line
	for _, name := range keys {
		var key *yaml.Node
		if key, node = pair(node, name); key == nil {
			break
		}
		line = key.Line
	}
	return line
}

func pair(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for key, value := range Pairs(mapping) {
		if key.Value == name {
			return key, value
		}
	}
	return nil, nil
}

// LineAt is Line for a path such as "spec.metrics[0].type".
func LineAt(node *yaml.Node, path string) int {
	line := node.Line
	for _, step := range strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(Items(node)) {
			node = node.Content[i]
			line = node.Line
		} else if key, value := pair(node, step); key != nil {
			node, line = value, key.Line
		} else {
			break
		}
	}
	return line
}

// Text is the value of the scalar that Find finds, or "".
func Text(node *yaml.Node, keys ...string) string {
	if node = Find(node, keys...); IsNull(node) {
		return ""
	}
	return node.Value
}
