package prometheus

import (
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

func decodeConfig(t *testing.T, text string) Config {
	t.Helper()
	var c Config
	if err := yaml.Unmarshal([]byte(text), &c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestConfigMistakesAreNamed(t *testing.T) {
	const ok = "name: a, url: 'http://prometheus.invalid', "
	for entry, want := range map[string]string{
		"url: 'http://prometheus.invalid'":              "name is required",
		"name: 'a b'":                                   `name "a b" must be`,
		"name: a":                                       "url is required",
		"name: a, url: 'prometheus:9090'":               "url must be an http or https address",
		"name: a, urls: ['http://u:hunter2@%']":         "urls[0] must be",
		"name: a, url: 'http://a.invalid/api/v1/query'": "must end before /api/v1",
		"name: a, urls: [a,b,c,d,e,f,g,h,i]":            "at most 8",
		ok + "urls: ['http://other.invalid']":           "not both",
		ok + "method: post":                             "GET or POST",
		ok + "timeout: -1s":                             "timeout must not be negative",
		ok + "maxConcurrency: -1":                       "maxConcurrency must not be negative",
		ok + "bearer_token: hunter2, sigv4: {}":         "authorization and sigv4 both",
		ok + "azuread: , google_iam: ":                  "azuread and google_iam both",
		ok + "oauth2: {client_id: a}":                   "token_url",
		ok + "bearer_token_file: /no/such/token":        "/no/such/token",
		ok + "tls_config: {ca_file: /no/ca}":            "/no/ca",
	} {
		_, err := New(decodeConfig(t, "{"+entry+"}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no secret", entry, err, want)
		}
	}
}

func TestConfigKeepsPrometheusDefaults(t *testing.T) {
	c := decodeConfig(t, "{name: a, enable_http2: false}")
	if !c.HTTP.FollowRedirects || c.HTTP.EnableHTTP2 {
		t.Errorf("got %+v", c.HTTP)
	}
}

func TestFilesAreRelativeToTheConfig(t *testing.T) {
	c := decodeConfig(t, `{tls_config: {ca_file: ca}, google_iam: {credentials_file: key}, azuread: {workload_identity: {token_file_path: /token}}}`)
	c.SetDirectory("/etc/trimtab")
	got := c.HTTP.TLSConfig.CAFile + " " + c.Google.CredentialsFile + " " + c.Azure.WorkloadIdentity.TokenFilePath
	if want := "/etc/trimtab/ca /etc/trimtab/key /token"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// A reload keeps a backend whose config is deeply equal to the new one.
func TestUseLeavesAConfigUnchanged(t *testing.T) {
	f := mock(t, nil)
	entry := "{name: a, url: 'http://prometheus.invalid', proxy_url: '" + f.URL + "', bearer_token: abc}"
	used, fresh := decodeConfig(t, entry), decodeConfig(t, entry)
	if used.Validate() != nil || fresh.Validate() != nil {
		t.Fatal("invalid")
	}
	b, err := New(used)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	mustQuery(t, b, "up")
	if host := f.last(t).Host; host != "prometheus.invalid" {
		t.Errorf("the proxy was asked for %s", host)
	}
	if !reflect.DeepEqual(used, fresh) {
		t.Errorf("got %+v, want %+v", used, fresh)
	}
}

func fromFlags(t *testing.T, args ...string) (*Backend, error) {
	t.Helper()
	var flags Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlags(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	b, err := flags.Backend()
	if err == nil {
		t.Cleanup(b.Close)
	}
	return b, err
}

func TestFlagMistakesAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--prometheus-url=prometheus:9090":                       "url must be an http or https address",
		"--prometheus-verb=PUT":                                  "GET or POST",
		"--prometheus-header=Authorization:hunter2":              "header 1 is not of the form Name=value",
		"--prometheus-auth-incluster --prometheus-auth-config=x": "not both",
		"--prometheus-client-tls-cert-file=x":                    "go together",
		"--prometheus-token-file=/no/such/token":                 "/no/such/token",
		"--prometheus-auth-config=/no/such/config":               "/no/such/config",
	} {
		_, err := fromFlags(t, strings.Fields(args)...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no secret", args, err, want)
		}
	}
}

func TestHeaderFlagSplitsAtTheFirstEqualsSign(t *testing.T) {
	f := mock(t, nil)
	b, err := fromFlags(t, "--prometheus-url="+f.URL+"/prefix/", "--prometheus-verb=GET", "--prometheus-header=x-a=1=2,3", "--prometheus-header=X-A=4",
		"--prometheus-header=X-Empty", "--prometheus-header=Authorization=Bearer abc", "--prometheus-header=Host=metrics.invalid")
	if err != nil {
		t.Fatal(err)
	}
	mustQuery(t, b, "up")
	r := f.last(t)
	got := []string{b.Name(), r.Method, r.Host, r.URL.Path, r.Header.Get("Authorization")}
	got = append(append(got, r.Header["X-A"]...), r.Header["X-Empty"]...)
	if want := "default|GET|metrics.invalid|/prefix/api/v1/query|Bearer abc|1=2,3|4|"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
