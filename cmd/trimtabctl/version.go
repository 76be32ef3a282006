package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/component-base/version"
)

func newVersionCommand(streams genericiooptions.IOStreams) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := version.Get()
			// Without linker flags, the Go toolchain's own stamp says more.
			if build, ok := debug.ReadBuildInfo(); ok && strings.Contains(info.GitVersion, "$Format") {
				info.GitVersion = build.Main.Version
			}
			_, err := fmt.Fprintf(streams.Out, "trimtabctl %s %s %s\n", info.GitVersion, info.GoVersion, info.Platform)
			return err
		},
	}
}
