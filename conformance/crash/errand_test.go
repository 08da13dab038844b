//go:build unix

package crash

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// errand is a thread whose one task is long work: a background command, or a program.
// The host follows it from process to process, until it has heard its outcome or has stopped it.
//
// Only the thread's home is asked to take it over. Other processes only stop it.
type errand struct {
	*task
	job    string // It is the id in its handle, once the host has had one.
	stop   stop
	worker worker

	// followed says that the home has been asked in such a way that it owes the outcome.
	followed bool
	// stillBusy says that the home took a killed process for live, and refused its call.
	stillBusy bool
	// askAt, if set, is when the host gives up waiting for a declaration's outcome, and asks.
	askAt    time.Time
	underway int  // This many requests, other than its calls, have no reply yet.
	waiting  bool // A job_status waits for it.
	moves    int  // This many harmless things are still to be done to it.
	// laterInterrupt says that the home may refuse late calls of the turn that began it.
	laterInterrupt bool
	unloaded       bool // Its thread has been unloaded at some time.
	// notified are the processes that have given its outcome by call/completed or job_status.
	notified []*process
}

func (h *host) newErrand(t tool, refuses string) *errand {
	th := h.newThread()
	e := &errand{task: h.newTask(th, t, refuses)}
	th.errand = e
	if !t.program {
		h.buildGate(e)
	}
	return e
}

func (h *host) randomErrand() {
	t := pick(h, longTools())
	e := h.newErrand(t, h.randomRefusal(t))
	e.moves = h.dice.IntN(4)
	if h.chance(0.35) {
		e.stop.kind = pick(h, stopKinds(t))
	}
	if t.program {
		h.writeProgram(e.task, h.randomRounds())
	} else {
		h.doomWorker(e)
	}
}

func (e *errand) finished() bool {
	asking := func(j *task) bool {
		return slices.ContainsFunc(j.questions, func(q *question) bool { return q.underway })
	}
	quiet := e.underway == 0 && !e.waiting && !slices.ContainsFunc(e.children, asking)
	return e.task.finished() && quiet && (!e.thread.halted || e.stop.done)
}

// advanceErrand says what is due in an errand, after random delays.
func (h *host) advanceErrand(e *errand) {
	th := e.thread
	if (th.home == nil || th.home.dead) && len(h.listening()) > 0 && h.chance(0.5) {
		h.moveErrand(e, pick(h, h.listening()))
	}
	ready := th.home != nil && !th.home.dead && !th.home.closed
	for _, j := range th.tasks {
		for _, q := range j.questions {
			if q.ripe() && !e.heard() && h.chance(0.1) {
				h.answer(q, ready)
			}
		}
	}
	h.killWorkerIfDue(e)
	if e.underway > 0 || e.job != "" && len(e.requests) > 0 {
		return
	}
	switch {
	case th.halted:
		h.pursueStop(e, ready)
	case e.heard():
	case ready && !e.followed:
		h.follow(e)
	case ready && !e.askAt.IsZero() && time.Now().After(e.askAt):
		e.askAt = time.Time{}
		h.callErrand(e)
	case ready && e.moves > 0 && e.job != "":
		h.disturb(e)
	case e.stop.kind != "" && (e.job != "" || !e.tool.background):
		if ready && h.chance(0.03) {
			h.beginStop(e)
		}
	case (e.job != "" || !ready) && h.chance(0.05): // It may well end while no sidecar runs.
		h.openGate(e)
	}
}

// moveErrand gives an errand a home, and says the first word to it. Only that word may be a
// call under a new id, as no outcome can be on its way yet.
func (h *host) moveErrand(e *errand, p *process) {
	th := e.thread
	first := th.home == nil
	th.home = p
	e.followed = false
	e.laterInterrupt = false
	e.askAt = time.Time{}
	if !first {
		th.moves++
	}
	switch roll := h.dice.Float64(); {
	case th.halted || e.heard():
	case first:
		h.callErrand(e)
	case roll < 0.3 && !p.mayTakeDeadForLive(th):
		h.count("retries under a new id")
		e.callID = h.newName("c")
		e.repeatable = false
		h.callErrand(e)
	case roll < 0.5 || !e.known():
		h.count("retries under the same id")
		h.callErrand(e)
	case roll < 0.7 && e.job != "":
		h.askStatus(e, 0)
	}
}

// known reports whether the errand is sure to be in the file, under the ids that the host has.
func (e *errand) known() bool {
	asked := slices.ContainsFunc(e.thread.tasks, func(j *task) bool { return len(j.questions) > 0 })
	return e.job != "" || e.repeatable && (asked || e.worker.pid != 0)
}

// follow has the home take the errand over, or asks again after a reply of busy.
func (h *host) follow(e *errand) {
	if !e.known() || e.stillBusy {
		if h.chance(0.2) {
			h.callErrand(e)
		}
		return
	}
	h.count("takeovers by thread/declare")
	e.followed = true
	if e.job == "" && time.Since(e.thread.lastDeath) < lingering {
		e.askAt = time.Now().Add(2 * lingering)
	}
	h.sendFor(e, e.thread.home, "thread/declare", protocol.ThreadParams{ThreadID: e.thread.id}, nil)
}

// sendFor sends a request about an errand. then, if set, gets its result, or nil if it has none.
func (h *host) sendFor(e *errand, p *process, method string, params any, then func(json.RawMessage)) {
	e.underway++
	h.send(p, e.thread, method, params, func(m *message) {
		e.underway--
		var result json.RawMessage
		if !p.turnedAway(m) && h.succeeded(e.thread, m) {
			result = m.Result
		}
		if then != nil {
			then(result)
		}
	})
}

func (h *host) callErrand(e *errand) {
	e.followed = true
	e.stillBusy = false
	h.sendErrand(e, e.turnID, e.callID)
}

func (h *host) sendErrand(e *errand, turnID, callID string) {
	th, p := e.thread, e.thread.home
	e.requests[p]++
	params := protocol.CallParams{
		ThreadID: th.id, TurnID: turnID, CallID: callID, Tool: e.tool.name, Arguments: e.arguments(h),
	}
	h.send(p, th, "item/tool/call", params, func(m *message) {
		e.replied(p)
		switch {
		case m == nil, p.turnedAway(m):
		case m.kind() == "busy" && time.Since(th.lastDeath) < lingering:
			h.count("replies of busy just after a kill")
			e.followed = false
			e.stillBusy = true
		case m.kind() == "fenced" && (th.halted || e.laterInterrupt):
		case h.succeeded(th, m):
			h.hearReply(e, p, decode[protocol.CallResult](h, m.Result))
		}
	})
}

// hearReply takes the result of an errand's call, which is its handle or its outcome.
func (h *host) hearReply(e *errand, p *process, result protocol.CallResult) {
	if !result.Success || !strings.HasPrefix(result.Text(), `{"job":`) {
		h.hear(e.task, p, result)
		return
	}
	h.count("handles")
	h.checkJobID(e, decode[protocol.JobHandle](h, []byte(result.Text())).Job)
	if time.Since(e.thread.lastDeath) < lingering { // The handle may be of a job that the dead still seem to hold.
		e.followed = false
	}
}

func (h *host) checkJobID(e *errand, id string) {
	if e.job != "" && id != e.job {
		h.fail(truthful, e.thread, "%s was the job %s, and then %q", e.task, e.job, id)
	}
	e.job = id
}

// hearOfErrand checks a call/completed, of which a process sends at most one for a job.
func (h *host) hearOfErrand(e *errand, p *process, completed protocol.Completed) {
	h.checkJobID(e, completed.Job)
	if slices.Contains(e.notified, p) {
		h.fail(heardOnce, e.thread, "%s sent the outcome of %s, which it had given", p.name, e.task)
	}
	if e.stop.silenced == p {
		h.fail(stopHolds, e.thread, "%s sent the outcome of %s after its %s", p.name, e.task, e.stop.kind)
	}
	e.notified = append(e.notified, p)
}

// disturb does something that a job must outlive.
func (h *host) disturb(e *errand) {
	if !h.chance(0.1) {
		return
	}
	e.moves--
	th, p := e.thread, e.thread.home
	switch h.dice.IntN(6) {
	case 0:
		h.count("jobs whose turn ended")
		turn := map[string]string{"id": e.turnID, "status": "completed"}
		h.notify(p, th, "turn/completed", map[string]any{"threadId": th.id, "turn": turn})
	case 1:
		h.count("jobs with an interrupt of a later turn")
		e.laterInterrupt = true
		h.sendFor(e, p, "turn/interrupt", protocol.TurnParams{ThreadID: th.id, TurnID: h.newName("u")}, nil)
	case 2:
		if !e.waiting {
			h.count("jobs whose thread was unloaded")
			h.notify(p, th, "thread/closed", protocol.ThreadParams{ThreadID: th.id})
			e.unloaded = true
			e.followed = false
		}
	case 3:
		if e.sureToRun() {
			h.count("repeats of a running job")
			h.sendErrand(e, h.newName("u"), h.newName("c"))
		}
	default:
		h.askStatus(e, 20*h.dice.IntN(2))
	}
}

// sureToRun reports whether the job cannot end until the host does more.
func (e *errand) sureToRun() bool {
	return e.worker.pid != 0 && !e.worker.gateOpen && !e.worker.doomed() && e.refuses == ""
}

// jobReport is the result of job_status and job_stop.
type jobReport struct {
	Success *bool           `json:"success"`
	Result  json.RawMessage `json:"result"`
}

func (h *host) askStatus(e *errand, waitSeconds int) {
	if e.waiting {
		return
	}
	e.waiting = true
	arguments := map[string]any{"job": e.job, "wait_seconds": waitSeconds}
	h.callOwnTool(e, e.thread.home, protocol.ToolJobStatus, arguments, func(bool) { e.waiting = false })
}

// callOwnTool takes the outcome that job_status or job_stop may give. then is told whether it succeeded.
func (h *host) callOwnTool(e *errand, p *process, tool string, arguments any, then func(ok bool)) {
	th := e.thread
	params := protocol.CallParams{
		ThreadID: th.id, TurnID: h.newName("u"), CallID: h.newName("c"), Tool: tool, Arguments: encode(h, arguments),
	}
	h.send(p, th, "item/tool/call", params, func(m *message) {
		if p.turnedAway(m) || m != nil && m.kind() == "fenced" && th.halted || !h.succeeded(th, m) {
			then(false)
			return
		}
		result := decode[protocol.CallResult](h, m.Result)
		if !result.Success {
			h.fail(truthful, th, "%s of %s failed: %s", tool, e.task, result.Text())
		} else if report := decode[jobReport](h, []byte(result.Text())); report.Success != nil {
			h.count("outcomes by " + tool)
			e.notified = append(e.notified, p)
			h.hear(e.task, p, resultOf(*report.Success, decode[string](h, report.Result)))
		}
		then(true)
	})
}

func resultOf(success bool, text string) protocol.CallResult {
	return protocol.CallResult{Success: success, ContentItems: []protocol.ContentItem{protocol.TextItem(text)}}
}
