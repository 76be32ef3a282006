// Package controlplane runs a real Kubernetes control plane and a real
// Prometheus on loopback, for the end-to-end tests, drills and benchmarks.
//
// A test that owns its cluster reads like this:
//
//	c := controlplane.Start(t, controlplane.Options{}) // stopped when t ends
//	c.Install(t)                                       // the shipped CRDs and RBAC
//	server := c.StartAdapter(t, controlplane.AdapterOptions{Config: rules})
//	c.Register(t, server, controlplane.CustomV1beta2, controlplane.External)
//
//	ns := c.Namespace(t)
//	c.Deployment(t, ns, "web", 3)
//	c.Exporter.Set(`queue_depth{namespace="`+ns+`"}`, 40)
//	c.Apply(t, ns, autoscalerYAML)
//	c.WaitForReplicas(t, ns, "web", 4)
//
// Tests that share one cluster get it from a [Shared].
//
// Every program is a [Process] that can be stopped, killed, frozen and started
// again. On Linux none outlives the test binary, however that ends.
//
// Programs are looked up in $TRIMTAB_TEST_BIN, in .tools/controlplane and on
// PATH, and else installed by micromamba. Where that fails the test is
// skipped, or fails if CI=true. With -short it is always skipped.
//
// There is no kubelet and no container: a stand-in marks each pod Running and
// Ready, and the tests say through the [Exporter] what the pods would report.
package controlplane
