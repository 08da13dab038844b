package procgroup

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// dieWithParent covers the leader until the reaper has heard of its group.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// runs reports whether a group that exists has more than zombies. In a container
// whose first process reaps no orphans, every stop would else take its whole grace.
func (g *group) runs() bool {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return true
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if id, err := syscall.Getpgid(pid); err == nil && id == g.id && !ended(pid) {
			return true
		}
	}
	return false
}

func ended(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The state follows the name, which is in parentheses and may hold any byte.
	return err != nil || bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}
