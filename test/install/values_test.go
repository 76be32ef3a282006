package install

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"trimtab.dev/trimtab/test/controlplane"
)

// rendered is what the tests read from the chart's output.
type rendered struct {
	text, config string
	apiServices  []string
}

func render(t *testing.T, values string) (rendered, error) {
	t.Helper()
	helm := exec.Command(controlplane.Program(t, "helm"), "template", "trimtab", chart, "--namespace=scaling", "--values=-", "--set=crds.install=false")
	helm.Stdin = strings.NewReader(values)
	text, err := controlplane.Output(helm)
	out := rendered{text: text}
	for document := range strings.SplitSeq(text, "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
			Data     map[string]string
		}
		must(t, yaml.Unmarshal([]byte(document), &object))
		out.config += object.Data["config.yaml"]
		if object.Kind == "APIService" {
			out.apiServices = append(out.apiServices, object.Metadata.Name)
		}
	}
	return out, err
}

func TestAPIServicesFollowTheRules(t *testing.T) {
	custom := []string{"v1beta1.custom.metrics.k8s.io", customAPI}
	for values, want := range map[string][]string{
		`{}`:                        custom,
		`{rules: {default: false}}`: nil,
		`{rules: {default: false, custom: null, external: [{seriesQuery: a}]}}`:     {externalAPI},
		`{rules: {default: false, resource: {window: 1m}}}`:                         {"v1beta1.metrics.k8s.io", "v1.metrics.k8s.io"},
		`{rules: {default: false}, config: {metrics: [{name: a}]}}`:                 {externalAPI},
		`{rules: {default: false}, config: {metrics: [{name: a, resource: pods}]}}`: custom,
		`{rules: {default: false}, config: {providers: [{apis: [external]}]}}`:      {externalAPI},
		`{apiServices: {custom: false, external: true}}`:                            {externalAPI},
	} {
		out, err := render(t, values)
		must(t, err)
		if diff := cmp.Diff(want, out.apiServices); diff != "" {
			t.Errorf("%s (-want +got):\n%s", values, diff)
		}
	}
}

func TestValues(t *testing.T) {
	for values, want := range map[string]string{
		`{}`: `"--prometheus-url=http://prometheus.default.svc:9090"`,
		`{prometheus: {url: "http://p.{{ .Release.Namespace }}", port: 0, path: /select}}`: `"--prometheus-url=http://p.scaling/select"`,
		`{prometheus: {url: "http://p", port: "80"}}`:                                      `"--prometheus-url=http://p:80"`,
		`{prometheus: {url: "http://p", port: ""}}`:                                        `"--prometheus-url=http://p"`,
		`{rules: {existing: mine}}`:                                                        `configMap: {name: "mine"}`,
		`{config: {providers: [{apis: [external]}]}}`:                                      `apiGroups: ["external.metrics.k8s.io"]`,
		`{rules: {default: true}}`:                                                         `container!="POD",container!=""}`,
		`{rules: {defaultIncludesPodCgroup: true}}`:                                        `<<.LabelMatchers>>,container!="POD"}`,
		`{certManager: {enabled: true}}`:                                                   "cert-manager.io/inject-ca-from: scaling/trimtab",
	} {
		if out, err := render(t, values); !strings.Contains(out.text, want) {
			t.Errorf("%s: no %s in the output; error: %v", values, want, err)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		`{rules: {customs: []}}`:            "customs",
		`{replica: 3}`:                      "replica",
		`{config: {externalRules: []}}`:     "externalRules",
		`{apiServices: {external: maybe}}`:  "/apiServices/external",
		`{metricsRelistInterval: 1 minute}`: "/metricsRelistInterval",
	} {
		if _, err := render(t, values); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want an error that names %s", values, err, want)
		}
	}
}

// The published files are not part of the repository, so this finds none in
// most checkouts.
func TestPublishedValuesKeepTheirRules(t *testing.T) {
	files, err := filepath.Glob(controlplane.Path("..", "shared", "rule-files", "*.yaml"))
	must(t, err)
	if len(files) == 0 {
		t.Skip("no published values in ../shared")
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		var published struct {
			Prometheus json.RawMessage            `json:"prometheus,omitempty"`
			Rules      map[string]json.RawMessage `json:"rules"`
		}
		if yaml.Unmarshal(content, &published) != nil || published.Rules == nil {
			continue // A config file or a manifest, not values.
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			values, err := json.Marshal(published)
			must(t, err)
			out, err := render(t, string(values))
			must(t, err)
			var config map[string]json.RawMessage
			must(t, yaml.Unmarshal([]byte(out.config), &config))
			for value, key := range map[string]string{"custom": "rules", "external": "externalRules", "resource": "resourceRules"} {
				// Both went through the same encoder; custom rules follow the default ones.
				want := strings.TrimPrefix(string(published.Rules[value]), "[")
				if len(want) > len("null") && !strings.HasSuffix(string(config[key]), want) {
					t.Errorf("%s is\n%s\nwant it to end in\n%s", key, config[key], want)
				}
			}
		})
	}
}
