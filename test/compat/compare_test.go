package compat

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/queries/rules"
	"trimtab.dev/trimtab/test/controlplane"
)

var (
	peer    = flag.String("peer", "", "a prometheus-adapter binary to compare with")
	configs = flag.String("configs", "", "a folder of further configs, ConfigMaps or Helm values to compare on")
)

const rounding = 0.0011

// verdict names how Trimtab's reply relates to the peer's. Every difference here
// is listed in docs/migrating.md; any other is "".
func verdict(path string, theirs, ours reply) string {
	// What the peer makes of NaN, and of a value beyond its range.
	invented := func(f figure) bool {
		return f.value.IsZero() && strings.Contains(path, "/custom.") || f.value.Cmp(*resource.NewMilliQuantity(math.MinInt64, "")) == 0
	}
	genuine := slices.DeleteFunc(slices.Clone(theirs.figures), invented)
	switch same := theirs.code == ours.code; {
	case same && agree(theirs.figures, ours.figures, 0):
		return "the same"
	case same && agree(theirs.figures, ours.figures, rounding):
		return "rounded to nearest"
	case len(genuine) < len(theirs.figures) && (ours.failedAs("NotANumber", "OutOfRange") || same && agree(genuine, ours.figures, rounding)):
		return "NaN or infinity is no value"
	case len(genuine) < len(theirs.figures) && same && agree(theirs.figures, ours.figures, math.Inf(1)) && strings.Contains(path, "odd_huge"):
		return "a large value survives"
	case theirs.code == http.StatusNotFound && ours.code == 0 && len(ours.figures) == 0:
		return "no objects is an empty list"
	case theirs.code == http.StatusInternalServerError && ours.code == 0 && strings.Contains(path, "!%3D"):
		return `a "!=" selector works`
	case len(theirs.figures) == 0 && ours.failedAs("BadRule", "BadRequest"):
		return "a broken rule or selector is named"
	default:
		return ""
	}
}

// TestSameAnswersAsPrometheusAdapter runs both programs on one cluster and one
// Prometheus, and asks both for every metric that either lists.
func TestSameAnswersAsPrometheusAdapter(t *testing.T) {
	if *peer == "" {
		t.Skip("run make compare PEER=<a prometheus-adapter binary>")
	}
	c := controlplane.Start(t, controlplane.Options{NoPrometheus: true, NoControllerManager: true})
	args := []string{"--prometheus-url=" + populate(t, c).URL, "--client-qps=5000", "--client-burst=5000"}
	ours := controlplane.Build(t, "trimtab")
	takesEveryFlag(t, ours)

	verdicts := map[string]int{}
	all := configsIn(t, "testdata", *configs)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			if _, err := rules.Parse(name, []byte(all[name])); err != nil {
				refusesToo(t, c, all[name], err)
				return
			}
			options := controlplane.AdapterOptions{Config: all[name], Args: args, Kubeconfig: c.Kubeconfig, Binary: ours}
			trimtab := c.StartAdapter(t, options)
			if metrics, _ := trimtab.Get("/metrics"); regexp.MustCompile(`state="failing"\} 1`).Match(metrics) {
				refusesToo(t, c, all[name], errors.New(trimtab.Log()))
				return
			}
			options.Binary = *peer
			compare(t, c.StartAdapter(t, options), trimtab, verdicts)
		})
	}
	for _, name := range slices.Sorted(maps.Keys(verdicts)) {
		t.Logf("%6d  %s", verdicts[name], name)
	}
}

func takesEveryFlag(t *testing.T, ours string) {
	t.Helper()
	flags := func(program string) []string {
		help, _ := exec.CommandContext(t.Context(), program, "--help").CombinedOutput()
		return strings.Fields(strings.Join(regexp.MustCompile(`(?m)^ {2}(-., | {4})--[\w-]+`).FindAllString(string(help), -1), " "))
	}
	theirs, known := flags(*peer), flags(ours)
	if missing := slices.DeleteFunc(slices.Clone(theirs), func(flag string) bool { return slices.Contains(known, flag) }); len(theirs) == 0 || len(missing) > 0 {
		t.Errorf("of the peer's %d flags, these are unknown: %v", len(theirs), missing)
	}
}

// refusesToo checks that the peer does not start on a config that Trimtab finds
// fault with.
func refusesToo(t *testing.T, c *controlplane.Cluster, config string, fault error) {
	t.Helper()
	p := &controlplane.Process{Path: *peer, Args: []string{"--config=" + t.TempDir() + "/config.yaml", "--lister-kubeconfig=" + c.Kubeconfig,
		"--prometheus-url=http://127.0.0.1:1", "--bind-address=127.0.0.1", "--cert-dir=" + t.TempDir()}}
	(&controlplane.Adapter{ConfigFile: strings.TrimPrefix(p.Args[0], "--config=")}).SetConfig(t, config)
	controlplane.Run(t, p)
	controlplane.Eventually(t, "the peer to refuse the config", func() error {
		if p.Running() || !regexp.MustCompile(`discovery config|naming scheme`).MatchString(p.Log()) {
			return fmt.Errorf("only Trimtab refuses it: %w", fault)
		}
		return nil
	})
	t.Logf("neither serves it: %v", fault)
}

const (
	customAPI   = "/apis/custom.metrics.k8s.io/"
	externalAPI = "/apis/external.metrics.k8s.io/v1beta1"
	resourceAPI = "/apis/metrics.k8s.io/v1beta1"
)

func compare(t *testing.T, theirs, ours *controlplane.Adapter, verdicts map[string]int) {
	t.Helper()
	// The peer is ready before its first discovery, and before its informers.
	controlplane.Eventually(t, "both to list the same metrics", func() error {
		if a, b := requests(theirs), requests(ours); !slices.Equal(a, b) {
			return fmt.Errorf("the peer lists %v\nTrimtab lists %v", listed(theirs, customAPI+"v1beta1"), listed(ours, customAPI+"v1beta1"))
		}
		return nil
	})
	paths := requests(ours)
	if len(listed(theirs, resourceAPI)) > 0 {
		for _, path := range strings.Fields(`pods nodes nodes/node-1 nodes/absent namespaces/shop/pods namespaces/shop/pods/a namespaces/shop/pods/silent
			pods?labelSelector=app%3Dweb pods?fieldSelector=metadata.name%3Da pods?fieldSelector=metadata.namespace%3Dstaging`) {
			paths = append(paths, resourceAPI+"/"+path)
		}
	}
	for _, path := range paths {
		a, b := ask(theirs, path), ask(ours, path)
		name := verdict(path, a, b)
		if name == "" {
			t.Errorf("%s\npeer: %v\nTrimtab: %v", path, a, b)
		} else if name == "the same" && len(a.figures) > 0 {
			name += ", with values"
		}
		verdicts[name]++
	}
}

func listed(server *controlplane.Adapter, api string) []string {
	var list metav1.APIResourceList
	if body, err := server.Get(api); err != nil || json.Unmarshal(body, &list) != nil {
		return nil
	}
	var names []string
	for _, r := range list.APIResources {
		if r.Namespaced {
			r.Name = "namespaces/shop/" + r.Name
		}
		if !strings.HasSuffix(r.Name, "no_metrics_listed") {
			names = append(names, r.Name)
		}
	}
	slices.Sort(names)
	return names
}

var objectOf = map[string]string{"pods": "b.1", "services": "multipaper", "ingresses.networking.k8s.io": "front", "deployments.apps": "web", "nodes": "node-1"}

// requests are several ways to read each metric that a server lists.
func requests(server *controlplane.Adapter) (paths []string) {
	for _, name := range listed(server, customAPI+"v1beta1") {
		parts := strings.Split(name, "/")
		kind, metric := parts[len(parts)-2], parts[len(parts)-1]
		of := func(version, object string) string {
			if kind == "namespaces" {
				return customAPI + version + "/namespaces/" + map[bool]string{true: "staging", false: "shop"}[object == "*"] + "/metrics/" + metric
			}
			return customAPI + version + "/" + strings.TrimSuffix(name, metric) + object + "/" + metric
		}
		paths = append(paths, of("v1beta1", "*"), of("v1beta2", "*")+"?labelSelector=app%3Dweb", of("v1beta2", "absent"))
		if object, ok := objectOf[kind]; ok || kind == "namespaces" {
			for _, selector := range []string{"", "model%3Dsmall", "model+in+(big,small),!absent", "model!%3Dbig", "model%3Dbig"} {
				paths = append(paths, of("v1beta2", object)+"?metricLabelSelector="+selector)
			}
		}
	}
	for _, name := range listed(server, externalAPI) {
		for _, selector := range []string{"", "pod%3Da", "pod+notin+(a)", "pod!%3Da,model", "pod%3Dabsent", "pod%3E1"} {
			paths = append(paths, externalAPI+"/"+name+"?labelSelector="+selector)
		}
	}
	return paths
}
