//go:build unix

package procgroup

import (
	"os"
	"syscall"
)

// killRounds bounds the search for processes that were forked during a kill.
const killRounds = 100

// group is a leader and the processes that it started. Its Process's lock guards it.
//
// Signalling a process fails only when it has ended or is another user's, so
// those errors are dropped.
type group struct {
	id     int // of the leader, of its process group and of its session
	leader *os.Process
	scope  scope
	mark   mark
	// emptied says that the process group was seen empty. Its id may have been reused since.
	emptied bool
	// found holds the members that any search has found.
	found map[member]bool
}

func (g *group) terminate() {
	// Suspend the process group first, so that no process can leave it during the search.
	g.signalGroup(syscall.SIGSTOP)
	members := g.members()
	// A suspended process acts on SIGTERM only after SIGCONT.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT} {
		g.signalGroup(signal)
		g.signalOutsiders(members, signal)
	}
}

func (g *group) kill() {
	g.signalGroup(syscall.SIGSTOP)
	killed := map[member]bool{}
	for range killRounds {
		members := g.members()
		g.signalGroup(syscall.SIGKILL)
		g.signalOutsiders(members, syscall.SIGKILL)
		before := len(killed)
		for _, m := range members {
			killed[m] = true
		}
		if len(killed) == before {
			return
		}
	}
}

// leaderEnded records whether the process group became empty when its leader ended. It does
// not search for other members.
func (g *group) leaderEnded() { g.signalGroup(0) }

// runs reports whether the group has a member that is not a zombie. Zombies must not count: in
// a container whose first process reaps no orphans, every stop would take its whole grace.
func (g *group) runs() bool {
	g.signalGroup(0)
	if g.emptied && g.scope == processGroup {
		return false
	}
	members, err := g.search()
	if err != nil {
		return !g.emptied
	}
	return len(members) > 0
}

// members returns the result of a search. It is empty if the scope is only the process group,
// or if this system cannot be searched.
func (g *group) members() []member {
	if g.scope == processGroup {
		return nil
	}
	members, _ := g.search()
	return members
}

func (g *group) signalGroup(signal syscall.Signal) {
	if !g.emptied {
		g.emptied = syscall.Kill(-g.id, signal) == syscall.ESRCH
	}
}

// signalOutsiders skips the process group, so that no process gets a signal twice.
func (g *group) signalOutsiders(members []member, signal syscall.Signal) {
	for _, m := range members {
		id, err := syscall.Getpgid(m.pid)
		if err == nil && id != g.id {
			m.signal(signal)
		}
	}
}

// ownsID reports whether the leader's id cannot have gone to another process. The
// system keeps an id until its process is reaped and its process group is empty.
func (g *group) ownsID() bool {
	g.signalGroup(0)
	return !g.emptied || g.leader.Signal(syscall.Signal(0)) == nil
}
