//go:build unix

package procgroup

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// reaperScript keeps a variable for each group, and kills them all when its
// input ends. The kernel ends that input however this process dies.
//
// A child runs before we learn its id, so the script also keeps a variable for
// each start under way. It finds what such a start left by the mark in its
// environment, where there is a /proc. It looks twice, since a process shows no
// environment in the middle of an exec.
const reaperScript = `trap '' INT TERM HUP
while read -r sign name; do
	case $sign in
	+) export "$name=" ;;
	-) unset "$name" ;;
	esac
done
marked() {
	for file in $(grep -lsF "` + markVariable + `=$1" /proc/[0-9]*/environ); do
		read -r stat <"${file%environ}stat" && set -- ${stat##*) } && kill -s KILL -- "-$3"
	done
}
set | while IFS== read -r name _; do
	case $name in
	group_*) kill -s KILL -- "-${name#group_}" ;;
	start_*) { marked "$1.${name#start_}."; sleep 1; marked "$1.${name#start_}."; } </dev/null & ;;
	esac
done
exit 0`

// markVariable tells the processes of one start from all others.
const markVariable = "TOOLSIDECAR_START"

// reaper is a shell that outlives this process just long enough to kill its
// groups. It starts with the first of them.
type reaper struct {
	mu     sync.Mutex
	shell  *exec.Cmd // nil while none runs
	input  io.WriteCloser
	id     string              // begins each of its marks
	starts int                 // so far
	names  map[string]struct{} // of the shell's variables
}

// start runs cmd in a new group that dies with this process.
func (r *reaper) start(cmd *exec.Cmd) (*group, error) {
	start, err := r.announce(cmd)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		r.drop(start)
		return nil, err
	}
	g := &group{id: cmd.Process.Pid}
	if err := r.adopt(g, start); err != nil {
		g.kill()
		_ = cmd.Wait()
		r.release(g)
		return nil, err
	}
	return g, nil
}

// announce makes cmd ready to start, and returns the name of that start.
func (r *reaper) announce(cmd *exec.Cmd) (start string, err error) {
	var attributes syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attributes = *cmd.SysProcAttr
	}
	// A new session is a new group with no terminal. In a background group of ours,
	// a program that asks for a password would hang, or draw over a prompt.
	attributes.Setsid, attributes.Setpgid = true, false
	dieWithParent(&attributes)
	cmd.SysProcAttr = &attributes
	if cmd.Env == nil {
		cmd.Env = cmd.Environ()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil {
		r.id, r.names = rand.Text(), map[string]struct{}{}
	}
	r.starts++
	number := strconv.Itoa(r.starts)
	cmd.Env = append(slices.Clip(cmd.Env), markVariable+"="+r.id+"."+number+".")
	start = "start_" + number
	r.names[start] = struct{}{}
	if err := r.tellLocked("+ " + start + "\n"); err != nil {
		delete(r.names, start)
		return "", err
	}
	return start, nil
}

// adopt puts a group in the place of its start.
func (r *reaper) adopt(g *group, start string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names[g.name()] = struct{}{}
	delete(r.names, start)
	return r.tellLocked("+ " + g.name() + "\n- " + start + "\n")
}

// release lets a group outlive this process.
func (r *reaper) release(g *group) { r.drop(g.name()) }

func (g *group) name() string { return "group_" + strconv.Itoa(g.id) }

func (r *reaper) drop(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.names, name)
	if r.shell != nil {
		_ = r.tellLocked("- " + name + "\n") // the next start tries again, and reports it
	}
}

// tellLocked starts a shell if there is none, or if someone has killed it.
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
	shell := exec.Command("/bin/sh", "-c", reaperScript, "toolsidecar-reaper", r.id)
	shell.Dir, shell.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of a kill of our group
	input, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return fmt.Errorf("start the reaper of child processes: %v", err) //nolint:errorlint // must not pass for a fault of the caller's program
	}
	r.shell, r.input = shell, input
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
