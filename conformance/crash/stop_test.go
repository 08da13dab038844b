//go:build unix

package crash

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// stopKind is a way to stop an errand. A shutdown is not among them, as it is for a whole process.
type stopKind string

const (
	byInterrupt stopKind = "turn/interrupt"
	byClose     stopKind = "thread/close"
	byArchive   stopKind = "thread/archived"
	byDelete    stopKind = "thread/deleted"
	byRequest   stopKind = "job/stop"
	byTool      stopKind = "job_stop"
	byCommand   stopKind = "toolsidecar jobs stop"
)

func stopKinds(t tool) []stopKind {
	if !t.background {
		return []stopKind{byInterrupt, byClose}
	}
	return []stopKind{byInterrupt, byClose, byArchive, byDelete, byRequest, byTool, byCommand}
}

// owesOutcome reports whether the model is to hear how a job ended that was stopped in this way.
func (k stopKind) owesOutcome() bool { return k == byRequest || k == byTool || k == byCommand }

// stop is how far the host is with stopping an errand.
type stop struct {
	kind stopKind // It is empty for an errand that is left to end.
	// stored says that the stop is known to be in the file, and done that the tool has ended too.
	stored, done bool
	inLedger     bool // The ledger has been read up to its acknowledgement.
	// silenced is the process that has acknowledged a stop after which it must send no outcome.
	silenced *process
}

func (h *host) beginStop(e *errand) {
	h.count("stops by " + string(e.stop.kind))
	e.thread.halted = true
	h.sendStop(e)
}

// pursueStop sends a stop until it is stored, and then waits for what follows from it.
func (h *host) pursueStop(e *errand, ready bool) {
	switch {
	case !e.stop.stored:
		if ready && time.Since(e.thread.lastDeath) > lingering {
			h.sendStop(e)
		}
	case !e.stop.done:
		if !h.runs(e.worker.pid) {
			h.stopIsDone(e)
		}
	case ready && !e.followed && !e.heard():
		h.follow(e)
	}
}

// sendStop stops a job from any process, and any other errand from its home.
func (h *host) sendStop(e *errand) {
	th, p := e.thread, e.thread.home
	if e.job != "" && h.chance(0.5) {
		p = pick(h, h.listening())
	}
	if p != th.home {
		h.count("stops from a second process")
	}
	replied := func(result json.RawMessage) { h.stopReplied(e, p, result != nil) }
	ofThread := protocol.ThreadParams{ThreadID: th.id}
	switch method := string(e.stop.kind); e.stop.kind {
	case byInterrupt:
		h.sendFor(e, p, method, protocol.TurnParams{ThreadID: th.id, TurnID: e.turnID}, replied)
	case byClose:
		h.sendFor(e, p, method, ofThread, replied)
	case byRequest:
		h.sendFor(e, p, method, protocol.JobStopParams{ID: e.job}, replied)
	case byTool:
		e.underway++
		h.callOwnTool(e, p, protocol.ToolJobStop, map[string]string{"job": e.job}, func(ok bool) {
			e.underway--
			h.stopReplied(e, p, ok)
		})
	case byCommand:
		h.stopByCommand(e)
	default:
		h.notify(p, th, method, ofThread)
		h.checkEnded(e, p)
	}
}

func (h *host) stopByCommand(e *errand) {
	e.underway++
	cmd := h.command(h.programs.plain, "jobs", "stop", e.job)
	h.workers.Go(func() {
		output, err := cmd.CombinedOutput()
		h.post(func() {
			e.underway--
			e.thread.note("jobs stop %s: %q, %v", e.job, output, err)
			if err != nil {
				h.fail(orderly, e.thread, "jobs stop failed for %s: %s", e.task, output)
			}
			h.stopReplied(e, nil, err == nil)
		})
	})
}

// checkEnded follows a stop that has no reply. The process takes its messages in order.
func (h *host) checkEnded(e *errand, p *process) {
	h.sendFor(e, p, "job/list", protocol.JobListParams{ThreadID: e.thread.id}, func(result json.RawMessage) {
		if result == nil {
			return
		}
		jobs := decode[protocol.JobList](h, result).Jobs
		if slices.ContainsFunc(jobs, func(job protocol.Job) bool { return !job.State.Ended() }) {
			h.fail(stopHolds, e.thread, "%s is still listed as running after its %s", e.task, e.stop.kind)
		}
		e.stop.stored = true
	})
}

// stopReplied takes the reply of p, which is nil for a command. A reply says that a command has
// ended. A program runs in its owner, which finds another process's stop a moment later.
func (h *host) stopReplied(e *errand, p *process, acknowledged bool) {
	if !acknowledged {
		return
	}
	e.stop.stored = true
	if !e.stop.kind.owesOutcome() {
		e.stop.silenced = p
	}
	if !e.tool.program || p == e.thread.home && e.thread.moves == 0 {
		h.record(e.task, stoppedLine)
	}
	h.stopIsDone(e)
}

// stopIsDone opens the gate, so that a command which has survived its stop shows that.
func (h *host) stopIsDone(e *errand) {
	e.stop.done = true
	e.fenced = e.fenced || !e.stop.kind.owesOutcome() // The audit reads how it ended.
	h.openGate(e)
	for _, j := range e.thread.tasks {
		for _, q := range j.questions {
			q.void = !q.said
		}
	}
}

// shutDown stops the errands that a process holds. Of one that it may not have taken over,
// the host makes sure by closing the thread at its next home.
func (h *host) shutDown(p *process) {
	var held []*errand
	for _, th := range h.active {
		e := th.errand
		if th.home != p || e.heard() {
			continue
		}
		if th.halted {
			e.fenced = true // The shutdown may come before a stop that would owe an outcome.
			continue
		}
		th.halted = true
		e.stop.kind = byClose
		if th.moves == 0 && e.job != "" && !e.unloaded {
			held = append(held, e)
		}
	}
	h.send(p, nil, "shutdown", protocol.Empty{}, func(m *message) {
		for _, e := range held {
			if h.succeeded(e.thread, m) {
				h.count("stops by shutdown")
				h.stopReplied(e, p, true)
			}
		}
	})
}
