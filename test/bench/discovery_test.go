package bench

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"trimtab.dev/trimtab/test/controlplane"
)

// Each pod has 20 series from cAdvisor and 80 of its own, under names that it
// shares with one pod in ten.
const (
	discoveryPods            = 10_000
	containerNames, ownNames = 20, 80
	kindsOfApp               = 10
)

func storeMillionSeries(b *testing.B, cluster *controlplane.Cluster) {
	now, suffixes := time.Now(), []string{"", "_total", "_seconds_total", "_bytes"}
	var batch []series
	for i := range discoveryPods {
		namespace, pod, node := fmt.Sprint("team-", i/100), fmt.Sprintf("app-%d-7d9f8b6c5d-%05d", i/5, i), fmt.Sprint("node-", i%200)
		for n := range containerNames {
			batch = append(batch, newSeries(fmt.Sprint("container_usage", n, suffixes[n%4]),
				"container", "app", "instance", node, "job", "kubelet", "namespace", namespace, "node", node, "pod", pod))
		}
		for n := range ownNames {
			batch = append(batch, newSeries(fmt.Sprint("app", i%kindsOfApp, "_work", n, suffixes[n%4]),
				"instance", fmt.Sprintf("10.0.%d.%d:8080", i/250, i%250), "job", "pods", "namespace", namespace, "pod", pod, "service", fmt.Sprint("app-", i/5)))
		}
		if (i+1)%100 == 0 {
			for s := range batch {
				batch[s].add(now, 1)
				batch[s].add(now.Add(10*time.Minute), 1)
			}
			must(b, remoteWrite(cluster, batch))
			batch = batch[:0]
		}
	}
}

func chartDefaultRules(b *testing.B, cluster *controlplane.Cluster) string {
	manifest, err := controlplane.Output(cluster.Command(controlplane.Program(b, "helm"),
		"template", controlplane.Path("manifests", "chart"), "--show-only=templates/config.yaml"))
	must(b, err)
	var config corev1.ConfigMap
	must(b, yaml.Unmarshal([]byte(manifest), &config))
	return config.Data["config.yaml"]
}

func BenchmarkDiscovery(b *testing.B) {
	cluster := startCluster(b)
	storeMillionSeries(b, cluster)
	rules := chartDefaultRules(b, cluster)
	controlplane.Build(b, "trimtab")
	names := []string{trimtab}
	if *peerPath != "" {
		names = append(names, baseline())
	}
	for _, name := range names {
		start, before := time.Now(), cpuTime(b, cluster.Prometheus.Process)
		s := startServer(b, cluster, name, rules)
		controlplane.Eventually(b, "every metric to be listed", func() error {
			const want = containerNames + kindsOfApp*ownNames
			list, err := s.Get("/apis/custom.metrics.k8s.io/v1beta1")
			if got := bytes.Count(list, []byte(`"pods/`)); err == nil && got != want {
				return fmt.Errorf("%d metrics of pods are listed, want %d", got, want)
			}
			return err
		})
		results.add("Discovery over 1,000,000 series, from launch (s)", name, time.Since(start).Seconds()).charted = true
		s.reportMemory(b, "Discovery")
		results.add("Discovery: Prometheus CPU (s)", name, (cpuTime(b, cluster.Prometheus.Process) - before).Seconds())
		s.Kill()
	}
}
