package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// freeze returns once every thread of the sidecar has stopped.
func (h *host) freeze() {
	h.Helper()
	h.must(h.process.Signal(syscall.SIGSTOP))
	h.await("the sidecar to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", h.process.Pid()))
		return !slices.ContainsFunc(threads, func(thread string) bool {
			stat, _ := os.ReadFile(thread) // One that has exited is not found the next time.
			return !strings.Contains(string(stat), ") T ")
		})
	})
}

// The sidecar stands still while its commands end, and then finds the end of their turn first.
func TestCommandEndsJustBeforeItBecomesAJob(t *testing.T) {
	m := newMachine(t, holdTool("hold", `background_after = "1h"`))
	h := m.serve()
	const calls = 3
	var requests []string
	for i := range calls {
		name := fmt.Sprint("a", i)
		requests = append(requests, h.submit("t/1/"+name, "hold", object{"name": name}))
		m.say(name, "at work")
		h.event("item/tool/progress") // The sidecar follows the worker by now.
	}
	h.freeze()
	h.completeTurn("1", "completed")
	for i := range calls {
		m.release(fmt.Sprint("a", i))
	}
	for i := range calls {
		held := m.held(fmt.Sprint("a", i))
		m.await("the worker to exit", func() bool { return !isRunning(held.parent) })
	}
	m.must(h.process.Signal(syscall.SIGCONT))
	for _, request := range requests {
		got := h.result(request)
		if text := got.text(); text[0] == '{' {
			h.completed(h.handle(got).Job, "completed", "done a")
		}
	}
	h.none("call/completed")
}
