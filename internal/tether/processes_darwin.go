package tether

import "golang.org/x/sys/unix"

// adoptOrphans does nothing: macOS hands every orphan to launchd.
func adoptOrphans() {}

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, process := range processes {
		parent := int(process.Eproc.Ppid)
		children[parent] = append(children[parent], int(process.Proc.P_pid))
	}
	return children
}
