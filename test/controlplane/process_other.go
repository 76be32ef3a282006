//go:build !linux

package controlplane

import "syscall"

// childAttributes is empty, as only Linux can tie a child's life to ours.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
