package procgroup

import (
	"bytes"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxEarly bounds the ids after a leader's among which its first children are looked for.
const maxEarly = 256

// dieWithParent has the kernel kill the leader if this process dies. That covers the time
// before the reaper has been told of the group.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// markLimit stores the mark as a new leader's limit on file locks. Children inherit that limit
// even if they clear their environment, and Linux does not enforce it.
//
// The leader runs already, and on a busy machine it may have forked. Such children
// have the ids that follow its own. Most often there is none to look at.
func markLimit(leader int, m mark) {
	setLimit(leader, uint64(m))
	for next := leader + 1; next <= leader+maxEarly; {
		newest := min(newestID(), leader+maxEarly)
		if newest < next {
			return
		}
		for ; next <= newest; next++ {
			session, err := unix.Getsid(next)
			if err == nil && session == leader {
				setLimit(next, uint64(m))
			}
		}
	}
}

// clearLimit takes away a mark that a process has inherited from this one.
func clearLimit(pid int) { setLimit(pid, unix.RLIM_INFINITY) }

// setLimit ignores a failure, as for a program that runs as another user. Such a process can
// still be found by the mark in its environment.
func setLimit(pid int, limit uint64) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: limit, Max: unix.RLIM_INFINITY}, nil)
}

// newestID returns the process id that was given out last, or 0. Each start reads
// it, so it uses three system calls where os.ReadFile would use ten.
func newestID() int {
	file, err := unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(file) //nolint:errcheck // it was only read
	var buffer [128]byte
	size, _ := unix.Read(file, buffer[:])
	line := bytes.TrimSpace(buffer[:max(size, 0)])
	id, _ := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:]))
	return id
}
