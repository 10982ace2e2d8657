package process

import "syscall"

// A group of its own keeps a terminal's Ctrl-C for the parent, which stops its children in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
