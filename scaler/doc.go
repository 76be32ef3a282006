// Package scaler is the scaling loop: for each Autoscaler it reads the workload
// and its metrics, lets package decide choose a size, and writes the result.
package scaler
