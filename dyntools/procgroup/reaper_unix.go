//go:build unix

package procgroup

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// reaperScript kills the groups that it has been told of when its input ends. The
// kernel ends that input however this process dies.
//
//go:embed reaper.sh
var reaperScript string

// reaper is a shell that outlives this process just long enough to kill its
// groups. It starts with the first of them.
type reaper struct {
	mu    sync.Mutex
	shell *exec.Cmd // nil while none runs
	input io.WriteCloser
	names map[string]struct{} // of the shell's variables
}

// start runs cmd in a new group that dies with this process.
func (r *reaper) start(cmd *exec.Cmd, reach scope) (*group, error) {
	m, err := r.announce(cmd)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		r.drop(m.name())
		return nil, err
	}
	markLimit(cmd.Process.Pid, m)
	g := &group{id: cmd.Process.Pid, leader: cmd.Process, scope: reach, mark: m, found: map[member]bool{}}
	if err := r.add(g.name()); err != nil {
		g.kill()
		_ = cmd.Wait()
		r.release(g)
		return nil, err
	}
	if reach == processGroup {
		r.drop(m.name())
	}
	return g, nil
}

// announce makes cmd ready to start, and tells the reaper its mark. A child already runs
// before its id is known here, so the mark is how the reaper finds it if this process dies
// just then.
func (r *reaper) announce(cmd *exec.Cmd) (mark, error) {
	var attributes syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attributes = *cmd.SysProcAttr
	}
	// A new session is a new group with no terminal. In a background group of ours,
	// a program that asks for a password would hang, or draw over a prompt.
	attributes.Setsid = true
	attributes.Setpgid = false
	dieWithParent(&attributes)
	cmd.SysProcAttr = &attributes
	if cmd.Env == nil {
		cmd.Env = cmd.Environ()
	}
	m := newMark()
	cmd.Env = append(slices.Clip(cmd.Env), m.variable())
	return m, r.add(m.name())
}

// release lets a group outlive this process.
func (r *reaper) release(g *group) { r.drop(g.name(), g.mark.name()) }

// name returns the name of the group's variable in reaper.sh.
func (g *group) name() string {
	if g.scope == processGroup {
		return "group_" + strconv.Itoa(g.id)
	}
	return "leader_" + strconv.Itoa(g.id)
}

// name returns the name of the mark's variable in reaper.sh.
func (m mark) name() string { return "mark_" + m.String() }

func (r *reaper) add(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil {
		r.names = map[string]struct{}{}
	}
	r.names[name] = struct{}{}
	err := r.tellLocked("+ " + name + "\n")
	if err != nil {
		delete(r.names, name)
	}
	return err
}

func (r *reaper) drop(names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines string
	for _, name := range names {
		delete(r.names, name)
		lines += "- " + name + "\n"
	}
	if r.shell != nil {
		_ = r.tellLocked(lines) // the next start tries again, and reports it
	}
}

// tellLocked writes lines to the shell. If there is no shell, or someone has killed it, it
// starts a new one and gives that all of r.names.
func (r *reaper) tellLocked(lines string) error {
	if r.shell != nil {
		if _, err := io.WriteString(r.input, lines); err == nil {
			return nil
		}
		_ = r.closeLocked()
	}
	return r.launchLocked()
}

func (r *reaper) launchLocked() error {
	shell := exec.Command("/bin/sh", "-c", reaperScript, "toolsidecar-reaper")
	shell.Dir = "/"
	shell.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	// This process may itself be a command of another sidecar, which kills by session and by mark.
	// The reaper must survive that, so it gets a session of its own and no mark.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		// The cause is not wrapped, or the caller could mistake it for an error of its own program.
		return fmt.Errorf("start the reaper of child processes: %v", err) //nolint:errorlint // see above
	}
	clearLimit(shell.Process.Pid)
	r.shell = shell
	r.input = input
	for name := range r.names {
		fmt.Fprintln(input, "+", name)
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
