package procgroup

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// listRounds bounds how often one search lists /proc.
const listRounds = 5

// member identifies a process by its id and its start time, since an id alone may be reused.
type member struct {
	pid     int
	started uint64 // in clock ticks since boot
}

// signal does nothing if the member has ended. It takes a handle before it checks
// the start time, so the id cannot change hands between the check and the signal.
func (m member) signal(signal syscall.Signal) {
	handle, err := os.FindProcess(m.pid)
	if err != nil {
		return
	}
	defer handle.Release() //nolint:errcheck // it cannot fail on Linux
	now, err := readStatus(m.pid)
	if err == nil && now.member == m {
		_ = handle.Signal(signal)
	}
}

// search returns the members that still run, oldest first. So a script is
// signalled before its step, and does not go on to the next one.
func (g *group) search() ([]member, error) {
	processes, err := listProcesses()
	if err != nil {
		return nil, err
	}
	ids := g.memberIDs(processes)
	var members []member
	for _, p := range processes {
		if ids[p.pid] && !p.ended {
			g.found[p.member] = true
			members = append(members, p.member)
		}
	}
	return members, nil
}

// memberIDs begins with the leader and the processes that are marked or were found
// before. It then adds their relatives, until there are no more.
func (g *group) memberIDs(processes []status) map[int]bool {
	ids := map[int]bool{g.id: g.ownsID()}
	for _, p := range processes {
		if g.scope == descendants && (g.found[p.member] || g.mark.isOn(p.pid)) {
			ids[p.pid] = true
		}
	}
	for grown := true; grown; {
		grown = false
		for _, p := range processes {
			if !ids[p.pid] && g.isRelated(p, ids) {
				ids[p.pid] = true
				grown = true
			}
		}
	}
	return ids
}

// isRelated reports whether a process is a member because one of ids is.
func (g *group) isRelated(p status, ids map[int]bool) bool {
	if g.scope == processGroup {
		return p.group == g.id && ids[g.id]
	}
	return ids[p.parent] || ids[p.session]
}

// isOn reports whether a process has the mark as its limit or in its environment.
func (m mark) isOn(pid int) bool {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	if err == nil && mark(limit.Cur) == m {
		return true
	}
	environment, _ := os.ReadFile(procFile(pid, "environ")) // another user's is not readable
	return bytes.Contains(environment, []byte(m.variable()))
}

// listProcesses returns the processes that may descend from a leader, oldest first. It lists
// /proc again until no new process appears, since one may fork and exit during a listing.
func listProcesses() ([]status, error) {
	self, err := readOwnStatus()
	if err != nil {
		return nil, err
	}
	listed := map[int]bool{}
	processes := map[int]status{}
	for range listRounds {
		pids, err := listIDs()
		if err != nil {
			return nil, err
		}
		before := len(listed)
		for _, pid := range pids {
			if listed[pid] {
				continue
			}
			listed[pid] = true
			p, err := readStatus(pid)
			if err == nil && p.started >= self.started && p.session != self.session {
				processes[pid] = p
			}
		}
		if len(listed) == before {
			break
		}
	}
	return slices.SortedFunc(maps.Values(processes), func(a, b status) int {
		return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.pid, b.pid))
	}), nil
}

// readOwnStatus fails if /proc belongs to another namespace, whose ids are not ours.
func readOwnStatus() (status, error) {
	id, err := os.Readlink("/proc/self")
	if err != nil || id != strconv.Itoa(os.Getpid()) {
		return status{}, errors.New("/proc does not show this process")
	}
	return readStatus(os.Getpid())
}

func listIDs() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}
