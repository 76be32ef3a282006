// Package version tells which release of Trimtab this is.
//
// It does not use k8s.io/component-base/version: the API server libraries take
// that for the version of Kubernetes, and turn off every feature newer than it.
package version

import "runtime/debug"

// release is set by the linker.
var release string

// String returns the release, or else what the Go toolchain has recorded.
func String() string {
	if build, ok := debug.ReadBuildInfo(); ok && release == "" {
		return build.Main.Version
	}
	return release
}
