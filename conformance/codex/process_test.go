//go:build unix

package codex

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

type process struct {
	id, parent int
	command    string
}

// living lists the machine's processes, without those that only wait to be reaped.
func living(t *testing.T) (all []process) {
	t.Helper()
	out, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "comm=").Output()
	if err != nil {
		t.Fatalf("ps: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		// With l, the first thread has ended but others have not.
		if f := strings.Fields(line); len(f) >= 4 && (f[2][0] != 'Z' || strings.Contains(f[2], "l")) {
			all = append(all, process{must(strconv.Atoi(f[0])), must(strconv.Atoi(f[1])), strings.Join(f[3:], " ")})
		}
	}
	return all
}

// family returns a process and its descendants, parents first.
func family(t *testing.T, root int) []process {
	t.Helper()
	all := living(t)
	found := slices.DeleteFunc(slices.Clone(all), func(p process) bool { return p.id != root })
	for i := 0; i < len(found); i++ {
		for _, p := range all {
			if p.parent == found[i].id {
				found = append(found, p)
			}
		}
	}
	return found
}

// named returns the first of the processes that runs a program.
func named(t *testing.T, processes []process, program string) process {
	t.Helper()
	i := slices.IndexFunc(processes, func(p process) bool { return strings.HasSuffix("/"+p.command, "/"+program) })
	if i < 0 {
		t.Fatalf("no %s among %v", program, processes)
	}
	return processes[i]
}

// killAll ends processes as a power cut would: none sees another die.
func killAll(t *testing.T, processes []process) {
	t.Helper()
	eventually(t, fmt.Sprintf("the stop of %v", processes), func() bool {
		signalAll(processes, syscall.SIGSTOP)
		return !slices.ContainsFunc(processes, hasRunningThreads)
	})
	signalAll(processes, syscall.SIGKILL)
	awaitEnd(t, processes...)
}

// signalAll takes children first, since a stopped group that loses its parent is woken.
func signalAll(processes []process, signal syscall.Signal) {
	for _, p := range slices.Backward(processes) {
		_ = syscall.Kill(p.id, signal) // it may have ended
	}
}

// hasRunningThreads reports whether a process of several threads has yet to stop. They all run
// on until the one that was sent SIGSTOP gets a processor, which takes a while on a busy machine.
func hasRunningThreads(p process) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(p.id)).Output() // It fails if p has ended.
	return strings.Contains(string(state), "l") && !strings.Contains(string(state), "T")
}

func awaitEnd(t *testing.T, processes ...process) {
	t.Helper()
	eventually(t, fmt.Sprintf("the end of %v", processes), func() bool {
		return !slices.ContainsFunc(living(t), func(alive process) bool {
			return slices.ContainsFunc(processes, func(p process) bool { return p.id == alive.id })
		})
	})
}

// migration waits until the tool migrate runs, and returns its shell and child.
func (r *rig) migration() []process {
	r.t.Helper()
	eventually(r.t, "migrate to start", func() bool { return strings.HasSuffix(r.read("work/pid"), "\n") })
	running := family(r.t, must(strconv.Atoi(strings.TrimSpace(r.read("work/pid")))))
	if len(running) != 2 {
		r.t.Fatalf("migrate runs as %v, want a shell and its child", running)
	}
	return running
}
