//go:build unix && !linux

package procgroup

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// member is a process in the leader's session.
type member struct{ pid, session int }

// signal does nothing if the member's id has passed to a process of another session.
func (m member) signal(signal syscall.Signal) {
	session, err := unix.Getsid(m.pid)
	if err == nil && session == m.session {
		_ = syscall.Kill(m.pid, signal)
	}
}

// search returns the processes that still run in the leader's session.
func (g *group) search() ([]member, error) {
	listing, err := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "stat=").Output()
	if err != nil {
		return nil, err
	}
	var members []member
	for line := range strings.Lines(string(listing)) {
		id, state, _ := strings.Cut(strings.TrimSpace(line), " ")
		pid, err := strconv.Atoi(id)
		if err == nil && !strings.Contains(state, "Z") && g.holds(pid) {
			members = append(members, member{pid: pid, session: g.id})
		}
	}
	// The session's id cannot have changed hands while a known member is still in it.
	ours := g.ownsID()
	for _, m := range members {
		ours = ours || g.found[m]
	}
	if !ours {
		return nil, nil
	}
	for _, m := range members {
		g.found[m] = true
	}
	return members, nil
}

func (g *group) holds(pid int) bool {
	lookUp := unix.Getsid
	if g.scope == processGroup {
		lookUp = unix.Getpgid
	}
	id, err := lookUp(pid)
	return err == nil && id == g.id
}
