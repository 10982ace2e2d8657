//go:build !linux

package process

import "syscall"

// Only Linux has a death signal. Elsewhere a child shares its parent's process group, and so its Ctrl-C.
func childAttributes() *syscall.SysProcAttr { return nil }
