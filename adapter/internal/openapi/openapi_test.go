package openapi

import (
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

func TestDefinitionsHoldWhatTheMetricsReferToAndNoMoreOfCore(t *testing.T) {
	all := Definitions(func(string) spec.Ref { return spec.Ref{} })
	for name, definition := range all {
		for _, dependency := range definition.Dependencies {
			// The library leaves RawExtension undefined, and no served type holds one.
			if _, defined := all[dependency]; !defined && !strings.HasSuffix(dependency, ".RawExtension") {
				t.Errorf("%s refers to %s, which is not defined", name, dependency)
			}
		}
	}
	for name, want := range map[string]bool{"io.k8s.api.core.v1.ObjectReference": true, "io.k8s.api.core.v1.Pod": false} {
		if _, defined := all[name]; defined != want {
			t.Errorf("%s is defined: %t", name, defined)
		}
	}
}
