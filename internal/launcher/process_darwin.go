package launcher

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans can do nothing on macOS, where a process that leaves both its
// parent and its process group is out of reach.
func adoptOrphans() error { return nil }

func dieWithParent() *syscall.SysProcAttr { return nil }

// descendants lists the processes below this one, and those in the group that it leads.
func descendants() []int {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	pids := []int{os.Getpid()}
	for i := 0; i < len(pids); i++ {
		for _, p := range table {
			pid := int(p.Proc.P_pid)
			if (int(p.Eproc.Ppid) == pids[i] || int(p.Eproc.Pgid) == pids[i]) && !slices.Contains(pids, pid) {
				pids = append(pids, pid)
			}
		}
	}
	return pids[1:]
}
