package main

import (
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestCommandLine(t *testing.T) {
	for _, tc := range []struct {
		line string
		code int
		want string
	}{
		{"trimtabctl version", exitOK, "trimtabctl "},
		{"trimtabctl completion bash", exitOK, "bash completion"},
		{"/bin/kubectl-trimtab version --help", exitOK, "kubectl trimtab version"},
		{"trimtabctl versio", exitMisuse, "Did you mean this?"},
		{"trimtabctl completion csh", exitMisuse, `unknown command "csh"`},
		{"trimtabctl help versio", exitMisuse, `unknown command "versio"`},
		{"trimtabctl help version", exitOK, "Print the version"},
		{"trimtabctl check", exitMisuse, "name at least one file"},
		{"trimtabctl replay web.yaml", exitMisuse, "give an autoscaler with -f"},
		{"trimtabctl explain deployment/web", exitMisuse, "write autoscaler/NAME, hpa/NAME or METRIC"},
		{"trimtabctl explain autoscalers.trimtab.dev/", exitMisuse, "write autoscalers.trimtab.dev/NAME"},
		{"trimtabctl version extra", exitMisuse, "See 'trimtabctl version --help'"},
		{"trimtabctl version --nope", exitMisuse, "unknown flag: --nope"},
	} {
		t.Run(tc.line, func(t *testing.T) {
			var out strings.Builder
			code := run(t.Context(), strings.Fields(tc.line), genericiooptions.IOStreams{Out: &out, ErrOut: &out})
			if code != tc.code || !strings.Contains(out.String(), tc.want) {
				t.Errorf("exit %d, want %d with %q in:\n%s", code, tc.code, tc.want, &out)
			}
		})
	}
}

func TestPrintableDropsTerminalControls(t *testing.T) {
	got := printable("caf\u00e9\x1b[2J\r\nnext\u009b\u202e")
	if want := "caf\u00e9[2J next"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
