//go:build unix

package crash

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// ledger is the world outside the sidecar. Tools append a line for each effect,
// and the host one just before it first says yes to a question, so the order of
// lines is the order of events.
type ledger struct {
	writer, reader *os.File
	partial        string
	switched       map[string]int // how often each call of the switch has run
}

func (h *host) openLedger(path string) {
	var err error
	h.ledger.switched = map[string]int{}
	h.ledger.writer, err = os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(h.t, err)
	h.ledger.reader, err = os.Open(path)
	must(h.t, err)
	h.t.Cleanup(func() { _, _ = h.ledger.writer.Close(), h.ledger.reader.Close() })
}

// These lines follow an errand's name. The first two are followed by more.
const (
	beganLine   = "began"   // A background command writes it, with its worker's process id.
	killedLine  = "killed"  // A worker writes it at its crash point, with the side of the commit.
	stoppedLine = "stopped" // The host writes it when it has been told that the errand has stopped.
)

func (h *host) record(j *task, line string) {
	_, err := fmt.Fprintln(h.ledger.writer, j.name, line)
	must(h.t, err)
}

// readLedger checks the lines that are new.
func (h *host) readLedger() {
	more, err := io.ReadAll(h.ledger.reader)
	must(h.t, err)
	lines := strings.Split(h.ledger.partial+string(more), "\n")
	h.ledger.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		name, done, _ := strings.Cut(line, " ")
		if name == "set" {
			h.count("effects")
			h.ledger.switched[done]++
			continue
		}
		j := h.task(name)
		switch word, rest, _ := strings.Cut(done, " "); word {
		case beganLine:
			h.workerBegan(j.thread.errand, rest)
			continue
		case killedLine:
			h.workerKilled(j.thread.errand, rest+" a commit")
			continue
		case stoppedLine:
			j.thread.errand.stop.inLedger = true
			continue
		}
		if at := slices.Index(j.tool.steps, effect(done)); at >= 0 {
			h.checkEffect(j, at)
		}
		j.done = append(j.done, done)
	}
}

func (h *host) checkEffect(j *task, at int) {
	name := j.tool.steps[at].name
	h.count("effects")
	if slices.Contains(j.done, name) {
		h.fail(onceOnly, j.thread, "%s had the effect %q twice", j, name)
	}
	// The command of a worker that was killed ends a moment later, and no stop waits for that.
	if e := j.thread.errand; e != nil && e.stop.inLedger && !j.lostWorker() {
		h.fail(stopHolds, j.thread, "%s had the effect %q after its %s was acknowledged", j, name, e.stop.kind)
	}
	for _, earlier := range j.tool.steps[:at] {
		if earlier.asks && !slices.Contains(j.done, earlier.name) {
			h.fail(approvedOnly, j.thread, "%s had the effect %q with no yes to %q", j, name, earlier.name)
		}
	}
}
