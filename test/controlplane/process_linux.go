package controlplane

import "syscall"

// childAttributes has the kernel kill a child when the test binary dies.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
