// Package bench measures the server on a real control plane and a real
// Prometheus, beside prometheus-adapter if given one. Run it with `make bench`;
// docs/performance.md has the method and the figures.
package bench
