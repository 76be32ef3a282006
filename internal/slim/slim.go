// Package slim has the forms in which informers keep an object's metadata. A
// pod's ObjectMeta and map of labels take 600 bytes or more; these take 56.
package slim

import (
	"maps"
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Meta is the least that an informer needs of an object.
type Meta struct{ Namespace, Name, ResourceVersion string }

// MetaOf returns the Meta of an object.
func MetaOf(object metav1.Object) Meta {
	return Meta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}
}

// GetObjectMeta is how an informer finds the object's key.
func (m *Meta) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, ResourceVersion: m.ResourceVersion}
}

// end follows each key and value. It is not valid UTF-8, so none holds it.
const end = "\xff"

// Labels is a set of labels that a selector can match. Equal sets, such as those
// of a ReplicaSet's pods, are stored once. Only LabelsOf makes a valid one.
type Labels struct{ text unique.Handle[string] }

// LabelsOf returns the Labels with the contents of a map.
func LabelsOf(labels map[string]string) Labels {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		text.WriteString(key + end + labels[key] + end)
	}
	return Labels{unique.Make(text.String())}
}

// All yields the keys and values.
func (l Labels) All(yield func(key, value string) bool) {
	for rest := l.text.Value(); rest != ""; {
		var key, value string
		key, rest, _ = strings.Cut(rest, end)
		value, rest, _ = strings.Cut(rest, end)
		if !yield(key, value) {
			return
		}
	}
}

// Lookup returns a label's value, if the label is there.
func (l Labels) Lookup(label string) (value string, exists bool) {
	for key, value := range l.All {
		if key == label {
			return value, true
		}
	}
	return "", false
}

// Has reports whether the label is there.
func (l Labels) Has(label string) bool {
	_, exists := l.Lookup(label)
	return exists
}

// Get returns a label's value, or "".
func (l Labels) Get(label string) string {
	value, _ := l.Lookup(label)
	return value
}
