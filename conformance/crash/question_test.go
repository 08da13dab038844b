//go:build unix

package crash

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// question is one that was announced. It gets the same answer however often.
type question struct {
	id, name string
	task     *task
	action   protocol.Action

	ponder time.Time // until then it is left open, unless its process dies
	moves  int       // of its thread, when it was asked

	due          bool // the answer is to be sent
	underway     bool
	said         bool // the answer has left the host
	acknowledged bool
	void         bool // an acknowledged interrupt came before any answer
}

// survives reports whether the question outlives the process that asked it.
func (q *question) survives() bool {
	t := q.task.tool
	return q.name == approval || t.resumable || t.readOnly || t.background && !q.task.lostWorker()
}

func (q *question) ripe() bool {
	return q.due && !q.underway && (q.task.thread.moves > q.moves || time.Now().After(q.ponder))
}

func (h *host) announced(i protocol.Interaction) {
	j, name := h.taskOf(i.Arguments), i.Title
	if i.Kind == protocol.KindApproval {
		name = approval
	}
	j.repeatable = j.repeatable || i.CallID == j.callID
	if at := slices.IndexFunc(j.questions, func(q *question) bool { return q.id == i.ID }); at >= 0 {
		h.count("questions announced again")
		j.questions[at].due = true
		return
	}
	if at := slices.IndexFunc(j.questions, func(q *question) bool { return q.name == name }); at >= 0 {
		h.fail(questionKept, j.thread, "%s asked %q as %s, and again as %s", j, name, j.questions[at].id, i.ID)
	}
	q := &question{id: i.ID, name: name, task: j, action: protocol.Submit, due: true}
	if name == j.refuses {
		q.action = pick(h, []protocol.Action{protocol.Deny, protocol.Deny, protocol.Dismiss})
	}
	if q.moves = j.thread.moves; !j.thread.direct && h.chance(0.25) {
		q.ponder = time.Now().Add(time.Second)
	}
	j.questions = append(j.questions, q)
	h.count("questions")
}

func (q *question) answer() protocol.Answer {
	switch {
	case q.action != protocol.Submit:
		return protocol.Answer{Action: q.action, Reason: q.task.reason()}
	case q.name == approval:
		return protocol.Answer{Action: q.action}
	}
	return protocol.Answer{Action: q.action, Value: json.RawMessage(strconv.Quote(q.task.value(q.name)))}
}

// answer picks a way to answer. With no home that is ready there is only one.
func (h *host) answer(q *question, ready bool) {
	th := q.task.thread
	switch roll := h.dice.Float64(); {
	case !ready && (q.acknowledged || !h.chance(0.3)):
	case !ready:
		h.answerByCommand(q)
	case th.direct && th.moves == 0:
		h.resolve(q, th.home)
	case roll < 0.2 && q.task.repeatable && !q.acknowledged:
		h.answerByCommand(q)
	case roll > 0.7:
		if other := h.visit(th); other != nil {
			h.count("answers through a second process")
			h.resolve(q, other)
			return
		}
		fallthrough
	default:
		h.resolve(q, th.home)
	}
}

func (h *host) say(q *question) {
	if !q.said && q.action == protocol.Submit {
		h.record(q.task, q.name)
	}
	q.said, q.underway, q.due = true, true, false
}

func (h *host) resolve(q *question, p *process) {
	h.say(q)
	h.send(p, q.task.thread, "interaction/resolve", protocol.ResolveParams{ID: q.id, Answer: q.answer()}, func(m *message) {
		switch q.underway = false; {
		case m == nil, p.turnedAway(m):
			q.due = true
		case m.Error != nil:
			h.answered(q, m.kind())
		default:
			h.answered(q, decode[protocol.Resolved](h, m.Result).Outcome)
		}
	})
}

func (h *host) answerByCommand(q *question) {
	h.say(q)
	h.count("answers by toolsidecar answer")
	args := []string{q.id}
	if q.action != protocol.Submit {
		args = append(args, "--"+string(q.action), "--reason", q.task.reason())
	} else if q.name != approval {
		args = append(args, q.task.value(q.name))
	}
	q.task.thread.note("answer %v", args)
	cmd := h.command(h.programs.plain, "answer", args...)
	h.workers.Go(func() {
		output, err := cmd.CombinedOutput()
		h.post(func() {
			q.task.thread.note("answer %s: %q, %v", q.id, output, err)
			// The command takes nothing over, so an awaited call needs a resolve too.
			q.underway, q.due = false, q.due || q.task.awaited
			h.answered(q, verdictOf(string(output), err))
		})
	})
}

// verdictOf puts the output of toolsidecar answer in the protocol's words.
func verdictOf(output string, err error) string {
	switch {
	case err == nil && strings.HasPrefix(output, "accepted"):
		return protocol.Accepted
	case err == nil && strings.HasPrefix(output, "already accepted"):
		return protocol.AlreadyAccepted
	case err != nil && strings.Contains(output, "was cancelled"):
		return "conflict"
	}
	return output
}

func (h *host) answered(q *question, verdict string) {
	j := q.task
	h.readLedger() // It may tell of a worker's death.
	switch taken := verdict == protocol.Accepted || verdict == protocol.AlreadyAccepted; {
	case q.acknowledged && verdict != protocol.AlreadyAccepted:
		h.fail(answerKept, j.thread, "the acknowledged answer to %s of %s, sent again, got %q", q.id, j, verdict)
	case taken && q.void:
		h.fail(orderly, j.thread, "%s of %s took an answer after its turn's interrupt", q.id, j)
	case taken && !q.acknowledged:
		q.acknowledged = true
		h.count("answers acknowledged")
	case !taken && (verdict != "conflict" || q.survives() && !j.interrupted()):
		h.fail(questionKept, j.thread, "the answer to %s of %s got %q", q.id, j, verdict)
	}
}
