//go:build unix

package crash

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// outcome is what a result says of a call.
type outcome string

const (
	completed outcome = "completed"
	refused   outcome = "refused"
	unknown   outcome = "unknown"
	cancelled outcome = "cancelled"
	stopped   outcome = "stopped" // a read-only call, after it had begun
	unstarted outcome = "not run" // because its worker died as it started
	garbled   outcome = "garbled"
)

// lingering bounds how long a killed process may still seem to live. A command that
// it was just starting has a copy of its lock until that command's exec.
const lingering = 250 * time.Millisecond

// task is one thing that the agent wants done, under however many ids. Its name
// is the call's argument.
type task struct {
	name    string
	thread  *thread
	tool    tool
	refuses string // the question that gets a no

	// A program has code, and a child for each call that it makes.
	code     string
	children []*task
	parent   *task

	turnID, callID string // the latest
	// repeatable says that these ids cannot make a second call: they are its
	// first, or the file is known to have them.
	repeatable bool
	awaited    bool // its outcome is to come unasked
	requests   map[*process]int
	questions  []*question

	cut       bool // a process died while it may have been running
	fenced    bool
	outcome   outcome
	heardFrom *process
	done      []string // its lines in the ledger
}

func (h *host) newTask(th *thread, t tool, refuses string) *task {
	j := &task{
		name: h.newName("j"), thread: th, tool: t, refuses: refuses,
		turnID: "first", callID: h.newName("c"), repeatable: true, requests: map[*process]int{},
	}
	h.tasks[j.name], th.tasks = j, append(th.tasks, j)
	h.count("calls")
	return j
}

// randomRefusal returns the question of a tool that is to get a no, or mostly "".
func (h *host) randomRefusal(t tool) string {
	if questions := t.questions(); len(questions) > 0 && h.chance(0.25) {
		return pick(h, questions).name
	}
	return ""
}

func (h *host) task(name string) *task {
	if h.tasks[name] == nil {
		h.t.Fatalf("there is no task %q", name)
	}
	return h.tasks[name]
}

func (h *host) taskOf(arguments json.RawMessage) *task {
	named := decode[map[string]string](h, arguments)
	if code, isProgram := strings.CutPrefix(named["code"], "// "); isProgram {
		named["task"], _, _ = strings.Cut(code, "\n")
	}
	return h.task(named["task"])
}

func (j *task) arguments(h *host) json.RawMessage {
	switch {
	case j.tool.program:
		return encode(h, map[string]string{"code": j.code})
	case j.tool.background:
		return encode(h, map[string]string{"task": j.name, "note": j.thread.errand.worker.crashAt})
	}
	return encode(h, map[string]string{"task": j.name})
}

// lostWorker reports whether the task is a background command whose worker was killed.
func (j *task) lostWorker() bool { return j.thread.errand != nil && j.thread.errand.worker.killed }

func (j *task) String() string { return j.name + " (" + j.tool.name + ")" }

func (j *task) interrupted() bool { return j.thread.stopping == j.turnID || j.thread.halted }

func (j *task) heard() bool { return j.outcome != "" || j.fenced }

func (j *task) finished() bool {
	return j.heard() && len(j.requests) == 0 && !slices.ContainsFunc(j.questions, func(q *question) bool { return q.underway })
}

// parked reports whether the call is sure to be waiting, whatever has died.
func (j *task) parked() bool {
	return slices.ContainsFunc(j.questions, func(q *question) bool { return !q.said && q.survives() })
}

// pursue asks for an outcome that nobody is about to give.
func (h *host) pursue(j *task) {
	switch home := j.thread.home; {
	case j.awaited && j.parked() && h.chance(0.03):
		h.retryAnew(j)
	case !j.awaited && j.requests[home] == 0 && h.chance(0.2):
		h.call(j, home)
	}
}

// retryAnew does as a model that saw its call aborted.
func (h *host) retryAnew(j *task) {
	h.count("retries under a new id")
	j.callID, j.repeatable, j.awaited = h.newName("c"), false, false
	if h.chance(0.7) {
		j.turnID = h.newName("u")
	}
	h.call(j, j.thread.home)
}

func (h *host) call(j *task, p *process) {
	j.requests[p]++
	h.send(p, j.thread, "item/tool/call", protocol.CallParams{
		ThreadID: j.thread.id, TurnID: j.turnID, CallID: j.callID, Tool: j.tool.name,
		Arguments: j.arguments(h),
	}, func(m *message) {
		j.replied(p)
		switch {
		case m == nil:
		case m.kind() == "busy" && len(j.thread.visited) > 0:
			h.count("replies of busy")
		case m.kind() == "busy" && time.Since(j.thread.lastDeath) < lingering:
			h.count("replies of busy just after a kill")
		case m.kind() == "fenced" && j.interrupted():
			j.fenced = true
		case h.succeeded(j.thread, m):
			h.hear(j, p, decode[protocol.CallResult](h, m.Result))
		}
	})
}

func (j *task) replied(p *process) {
	j.requests[p]--
	if j.requests[p] == 0 {
		delete(j.requests, p)
	}
}

// hear takes an outcome. It may come again, but not change.
func (h *host) hear(j *task, p *process, result protocol.CallResult) {
	o := j.read(result)
	if j.tool.program {
		o = h.hearProgram(j, p, result)
	}
	switch {
	case j.tool.program && strings.Contains(result.Text(), refusalText) && !result.Success:
		j.fenced = true // A refusal quotes too little of it, so the audit reads how it ended.
	case o == garbled:
		h.fail(truthful, j.thread, "%s ended with %q", j, result.Text())
		j.outcome = o
	case j.outcome == "":
		j.outcome, j.heardFrom = o, p
	case j.outcome != o:
		h.fail(truthful, j.thread, "%s was %s, and then %s", j, j.outcome, o)
	}
}

func (j *task) read(result protocol.CallResult) outcome {
	want := "done " + j.name
	for _, s := range j.tool.questions() {
		if s.name != approval {
			want += " " + j.value(s.name)
		}
	}
	switch text := result.Text(); {
	case result.Success && strings.HasSuffix(text, want+".\n"):
		return completed
	case result.Success:
		return garbled
	case strings.Contains(text, refusalText) && strings.HasSuffix(text, "recorded as completed: "+want+".\n"):
		return completed
	case strings.Contains(text, "its background process did not start"):
		return unstarted
	case strings.Contains(text, "outcome is unknown"): // Its output so far may tell of a refusal.
		return unknown
	case strings.Contains(text, j.reason()):
		return refused
	case strings.Contains(text, "cancelled before it ran"):
		return cancelled
	case strings.Contains(text, "stopped while it ran"):
		return stopped
	}
	return garbled
}

func (j *task) value(question string) string { return question + "-of-" + j.name }

func (j *task) reason() string { return "not-" + j.name + "-today" }
