//go:build unix

package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// worker is what the host knows of the process that runs a background command. The command
// waits at a gate before its last effect, so the host decides when it may end.
type worker struct {
	pid      int // It is 0 until the command has begun.
	gate     *os.File
	gateOpen bool

	// crashAt is the commit at which the worker is to die, as in "before 2". It reads that from the call.
	crashAt string
	// killAfter, if set, is how long after the command's beginning the host kills the worker.
	killAfter time.Duration
	beganAt   time.Time
	killed    bool
}

func (w *worker) doomed() bool { return w.crashAt != "" || w.killAfter > 0 || w.killed }

// buildGate makes a named pipe. It stays open to the end, so a command that is left behind is found.
func (h *host) buildGate(e *errand) {
	path := filepath.Join(h.dir, e.name+".gate")
	must(h.t, syscall.Mkfifo(path, 0o600))
	gate, err := os.OpenFile(path, os.O_RDWR, 0)
	must(h.t, err)
	e.worker.gate = gate
	h.gates = append(h.gates, gate)
}

func (h *host) openGate(e *errand) {
	if w := &e.worker; w.gate != nil && !w.gateOpen {
		w.gateOpen = true
		e.thread.note("the gate opens")
		_, err := w.gate.WriteString("\n\n") // The second line lets a second run through, so that it shows.
		must(h.t, err)
	}
}

func (h *host) doomWorker(e *errand) {
	switch roll := h.dice.Float64(); {
	case roll < 0.15:
		e.worker.killAfter = 1 + time.Duration(h.dice.Int64N(int64(150*time.Millisecond)))
	case roll < 0.4:
		e.worker.crashAt = fmt.Sprint(pick(h, []string{"before", "after"}), " ", 1+h.dice.IntN(7))
	}
}

func (h *host) killWorkerIfDue(e *errand) {
	w := &e.worker
	if w.killAfter == 0 || w.pid == 0 || time.Since(w.beganAt) < w.killAfter {
		return
	}
	w.killAfter = 0
	if h.kill(w.pid) {
		h.workerKilled(e, "at a random moment")
	}
}

func (h *host) workerKilled(e *errand, when string) {
	e.worker.killed = true
	e.thread.note("its worker is killed %s", when)
	h.count("kills of a worker " + when)
}

// workerBegan takes the first line that a background command writes in the ledger.
func (h *host) workerBegan(e *errand, pid string) {
	if e.worker.pid != 0 {
		h.fail(onceOnly, e.thread, "%s began twice", e.task)
	}
	var err error
	e.worker.pid, err = strconv.Atoi(pid)
	must(h.t, err)
	e.worker.beganAt = time.Now()
}

// runs reports whether a process works in the host's folder, as only those do that the host
// has caused to start. It sees none where there is no /proc.
func (h *host) runs(pid int) bool {
	folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	return folder == h.dir
}

// kill reports whether it found the process. It holds the process first, so the id cannot pass to another.
func (h *host) kill(pid int) bool {
	process, err := os.FindProcess(pid)
	must(h.t, err)
	defer process.Release() //nolint:errcheck // It only frees a handle.
	return h.runs(pid) && process.Kill() == nil
}

// survivors returns the processes that work in the host's folder.
func (h *host) survivors() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && h.runs(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killSurvivors ends what a test that has failed, or has caught its mutant, leaves running.
func (h *host) killSurvivors() {
	for left := h.survivors(); len(left) > 0; left = h.survivors() {
		for _, pid := range left {
			h.kill(pid)
		}
	}
	for _, gate := range h.gates {
		_ = gate.Close()
	}
}
