package registration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestValidate(t *testing.T) {
	for _, test := range []struct{ args, certFile, want string }{
		{certFile: "tls.crt", want: "<nil>"},
		{args: "--service=a/b --create-api-services=v1.metrics.k8s.io,v1beta2.custom.metrics.k8s.io", want: "<nil>"},
		{args: "--service=b", want: "must be a namespace and a name"},
		{args: "--service=$(POD_NAMESPACE)/b", want: "must be a namespace and a name"},
		{args: "--service=a/b", certFile: "tls.crt", want: "set only one"},
		{args: "--service=a/b --serving-cert-lifetime=1s", want: "at least 10s"},
		{args: "--service=a/b --create-api-services=custom.metrics.k8s.io", want: "takes names such as"},
		{args: "--create-api-services=v1.metrics.k8s.io", want: "needs --service"},
	} {
		var options Options
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		options.AddFlags(flags)
		if err := flags.Parse(strings.Fields(test.args)); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(options.Validate(test.certFile)); !strings.Contains(got, test.want) {
			t.Errorf("%q: got %s, want %s", test.args, got, test.want)
		}
	}
}
