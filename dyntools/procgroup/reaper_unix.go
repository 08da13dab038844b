//go:build unix

package procgroup

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// reaperScript keeps a variable for each group, and kills them all when its
// input ends. The kernel ends that input however this process dies.
const reaperScript = `trap '' INT TERM HUP
while read -r sign id; do
	case $sign in
	+) export "group_$id=" ;;
	-) unset "group_$id" ;;
	esac
done
set | while IFS== read -r name _; do
	case $name in group_*) kill -s KILL -- "-${name#group_}" ;; esac
done
exit 0`

// reaper is a shell that outlives this process just long enough to kill its
// groups. It starts with the first of them.
type reaper struct {
	mu     sync.Mutex
	shell  *exec.Cmd // nil while none runs
	input  io.WriteCloser
	groups map[*group]struct{}
}

// start runs cmd in a new group that dies with this process.
func (r *reaper) start(cmd *exec.Cmd) (*group, error) {
	if err := r.ready(); err != nil {
		return nil, err
	}
	var attributes syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attributes = *cmd.SysProcAttr
	}
	// A new session is a new group with no terminal. In a background group of ours,
	// a program that asks for a password would hang, or draw over a prompt.
	attributes.Setsid, attributes.Setpgid = true, false
	dieWithParent(&attributes)
	cmd.SysProcAttr = &attributes
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &group{id: cmd.Process.Pid}
	if err := r.adopt(g); err != nil {
		g.kill()
		_ = cmd.Wait()
		r.release(g)
		return nil, err
	}
	return g, nil
}

func (r *reaper) ready() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.groups == nil {
		r.groups = map[*group]struct{}{}
	}
	if r.shell != nil {
		return nil
	}
	return r.launchLocked()
}

func (r *reaper) adopt(g *group) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.groups[g] = struct{}{}
	return r.tellLocked('+', g)
}

// release lets a group outlive this process.
func (r *reaper) release(g *group) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.groups, g)
	if r.shell != nil {
		_ = r.tellLocked('-', g) // the next start tries again, and reports it
	}
}

// tellLocked replaces a shell that someone has killed.
func (r *reaper) tellLocked(sign rune, g *group) error {
	if r.shell != nil {
		if _, err := fmt.Fprintf(r.input, "%c %d\n", sign, g.id); err == nil {
			return nil
		}
		_ = r.closeLocked()
	}
	return r.launchLocked()
}

func (r *reaper) launchLocked() error {
	shell := exec.Command("/bin/sh", "-c", reaperScript, "toolsidecar-reaper")
	shell.Dir, shell.Env = "/", []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of a kill of our group
	input, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return fmt.Errorf("start the reaper of child processes: %v", err) //nolint:errorlint // must not pass for a fault of the caller's program
	}
	r.shell, r.input = shell, input
	for g := range r.groups {
		fmt.Fprintf(input, "+ %d\n", g.id)
	}
	return nil
}

func (r *reaper) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shell == nil {
		return nil
	}
	if err := r.closeLocked(); err != nil {
		return fmt.Errorf("the reaper of child processes: %w", err)
	}
	return nil
}

func (r *reaper) closeLocked() error {
	shell := r.shell
	r.shell = nil
	r.input.Close()
	if err := shell.Wait(); shell.ProcessState == nil {
		return err
	}
	return nil // a signal that ended it early has harmed nothing by now
}
