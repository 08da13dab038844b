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
	garbled   outcome = "garbled"
)

// lingering bounds how long a killed process may still seem to live. A command that
// it was just starting has a copy of its lock until that command's exec.
const lingering = 250 * time.Millisecond

// job is one thing that the agent wants done, under however many ids. Its name
// is the call's argument.
type job struct {
	name    string
	thread  *thread
	tool    tool
	refuses string // the question that gets a no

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

func (h *host) newJob(th *thread, t tool, refuses string) {
	j := &job{
		name: h.newName("j"), thread: th, tool: t, refuses: refuses,
		turnID: "first", callID: h.newName("c"), repeatable: true, requests: map[*process]int{},
	}
	h.jobs[j.name], th.jobs = j, append(th.jobs, j)
	h.count("calls")
}

func (h *host) job(name string) *job {
	if h.jobs[name] == nil {
		h.t.Fatalf("there is no job %q", name)
	}
	return h.jobs[name]
}

func (h *host) jobOf(arguments json.RawMessage) *job {
	return h.job(decode[map[string]string](h, arguments)["job"])
}

func (j *job) String() string { return j.name + " (" + j.tool.name + ")" }

func (j *job) interrupted() bool { return j.thread.stopping == j.turnID }

func (j *job) heard() bool { return j.outcome != "" || j.fenced }

func (j *job) finished() bool {
	return j.heard() && len(j.requests) == 0 && !slices.ContainsFunc(j.questions, func(q *question) bool { return q.underway })
}

// parked reports whether the call is sure to be waiting, whatever has died.
func (j *job) parked() bool {
	return slices.ContainsFunc(j.questions, func(q *question) bool { return !q.said && q.survives() })
}

// pursue asks for an outcome that nobody is about to give.
func (h *host) pursue(j *job) {
	switch home := j.thread.home; {
	case j.awaited && j.parked() && h.chance(0.03):
		h.retryAnew(j)
	case !j.awaited && j.requests[home] == 0 && h.chance(0.2):
		h.call(j, home)
	}
}

// retryAnew does as a model that saw its call aborted.
func (h *host) retryAnew(j *job) {
	h.count("retries under a new id")
	j.callID, j.repeatable, j.awaited = h.newName("c"), false, false
	if h.chance(0.7) {
		j.turnID = h.newName("u")
	}
	h.call(j, j.thread.home)
}

func (h *host) call(j *job, p *process) {
	j.requests[p]++
	h.send(p, j.thread, "item/tool/call", protocol.CallParams{
		ThreadID: j.thread.id, TurnID: j.turnID, CallID: j.callID, Tool: j.tool.name,
		Arguments: json.RawMessage(`{"job":"` + j.name + `"}`),
	}, func(m *message) {
		if j.requests[p]--; j.requests[p] == 0 {
			delete(j.requests, p)
		}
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

// hear takes an outcome. It may come again, but not change.
func (h *host) hear(j *job, p *process, result protocol.CallResult) {
	switch o := j.read(result); {
	case o == garbled:
		h.fail(truthful, j.thread, "%s ended with %q", j, result.Text())
		j.outcome = o
	case j.outcome == "":
		j.outcome, j.heardFrom = o, p
	case j.outcome != o:
		h.fail(truthful, j.thread, "%s was %s, and then %s", j, j.outcome, o)
	}
}

func (j *job) read(result protocol.CallResult) outcome {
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
	case strings.Contains(text, j.reason()):
		return refused
	case strings.Contains(text, "outcome is unknown"):
		return unknown
	case strings.Contains(text, "cancelled before it ran"):
		return cancelled
	case strings.Contains(text, "stopped while it ran"):
		return stopped
	}
	return garbled
}

func (j *job) value(question string) string { return question + "-of-" + j.name }

func (j *job) reason() string { return "not-" + j.name + "-today" }
