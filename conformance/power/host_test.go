//go:build linux

package power

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// host is all that outlives a cut besides the disk: what the agent's host and its
// person have seen, and the ledger of effects. While a runtime is serving, it may
// be touched only inside [disk.whileOn].
type host struct {
	dice      *rand.Rand
	report    *report
	jobs      []*job // by number
	due       []*job // the jobs that are still to be sent to this runtime
	questions map[string]*question
}

// job is one thing that the model wants done once, however many calls that takes.
type job struct {
	number int
	denied bool                // The person does not approve it.
	call   protocol.CallParams // the latest call for it

	effects  int
	answered []protocol.InteractionKind // It has at most one question of each kind.
	outcome  *protocol.CallResult       // It is nil until one is delivered.
	settled  bool                       // Its call was sent again after that, and gave the same.
}

// question is one that was announced.
type question struct {
	job          *job
	kind         protocol.InteractionKind
	answer       protocol.ResolveParams
	acknowledged bool
}

// restart makes every job due again, but for those that have settled.
func (h *host) restart() {
	h.due = slices.DeleteFunc(slices.Clone(h.jobs), func(j *job) bool { return j.settled })
}

// resend returns the next job that is due, or nil. A job whose outcome never came is
// sometimes repeated under a new id, as a model would do. After an outcome that would
// ask for a second effect, so then only the very same call is sent.
func (h *host) resend() *job {
	if len(h.due) == 0 {
		return nil
	}
	j := h.due[0]
	h.due = h.due[1:]
	switch {
	case j.outcome != nil:
		h.report.count("calls sent again after their outcome")
	case h.dice.IntN(2) == 0:
		h.report.count("calls sent again with no outcome")
	default:
		h.report.count(repeats)
		j.call.TurnID += "+"
		j.call.CallID += "+"
	}
	return j
}

func (h *host) newJob() *job {
	number := len(h.jobs)
	padding := 0
	if h.dice.IntN(8) == 0 {
		padding = h.dice.IntN(10_000)
	}
	tools := toolNames()
	tool := tools[h.dice.IntN(len(tools))]
	j := &job{
		number: number,
		denied: tool == "approve" && h.dice.IntN(4) == 0,
		call: protocol.CallParams{
			ThreadID:  fmt.Sprintf("thread-%d", h.dice.IntN(8)),
			TurnID:    fmt.Sprintf("turn-%d", number),
			CallID:    fmt.Sprintf("call-%d", number),
			Tool:      tool,
			Arguments: fmt.Appendf(nil, `{"job":%d,"padding":%d}`, number, padding),
		},
	}
	h.jobs = append(h.jobs, j)
	return j
}

// jobNumber reads the arguments of a call. It returns -1 if they are not a job's.
func jobNumber(raw json.RawMessage) int {
	var args arguments
	if json.Unmarshal(raw, &args) != nil {
		return -1
	}
	return args.Job
}

func (h *host) noteEffect(number int) {
	h.report.count("effects")
	j := h.jobs[number]
	j.effects++
	if j.effects > 1 {
		h.report.fault(doubledEffect, "job %d (%s) has had %d effects", number, j.call.Tool, j.effects)
	}
	if j.denied {
		h.report.fault(wrongAnswer, "job %d was denied, and ran", number)
	}
}

// noteQuestion takes an announcement, and decides on the answer.
func (h *host) noteQuestion(asked protocol.Interaction) *question {
	j := h.jobs[jobNumber(asked.Arguments)]
	if slices.Contains(j.answered, asked.Kind) {
		h.report.fault(lostAnswer, "job %d asks for its %s again", j.number, asked.Kind)
	}
	if known := h.questions[asked.ID]; known != nil {
		h.report.count("questions announced again")
		return known
	}
	h.report.count("questions announced")
	q := &question{job: j, kind: asked.Kind}
	q.answer.ID = asked.ID
	q.answer.Action = protocol.Submit
	if j.denied {
		q.answer.Action = protocol.Deny
	}
	if asked.Kind == protocol.KindText {
		q.answer.Value = json.RawMessage(strconv.Quote(payee(j.number)))
	}
	h.questions[asked.ID] = q
	return q
}

func (h *host) noteAcknowledgement(q *question) {
	h.report.count(answers)
	q.acknowledged = true
	q.job.answered = append(q.job.answered, q.kind)
}

func (h *host) noteOutcome(j *job, result protocol.CallResult) {
	if result.Success && j.effects == 0 {
		h.report.fault(wrongOutcome, "job %d succeeded with no effect", j.number)
	}
	if j.outcome == nil {
		h.report.count(outcomeKind(j, result))
		j.outcome = &result
		return
	}
	j.settled = true
	if result.Success != j.outcome.Success || result.Text() != j.outcome.Text() {
		h.report.fault(wrongOutcome, "job %d gave %.300q, and now %.300q", j.number, j.outcome.Text(), result.Text())
	}
}

func outcomeKind(j *job, result protocol.CallResult) string {
	switch {
	case result.Earlier != "":
		return "outcomes: an earlier call's"
	case result.Success:
		return successes
	case j.denied:
		return "outcomes: denied"
	}
	return "outcomes: unknown, or a refused repeat"
}
