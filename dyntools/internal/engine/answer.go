package engine

import (
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// pollInterval bounds how late an answer from another process is seen.
const pollInterval = 100 * time.Millisecond

// Answer records an answer. It is committed before the reply, and before the call goes
// on. One that names a call which is about to ask waits for that question, for the
// lifecycle timeout at most.
func (e *Engine) Answer(answer *persist.Answer, reply func(error)) {
	submit := sync.OnceFunc(func() {
		e.options.Queue.Submit(answer, func(err error) {
			e.answered(answer, e.replying(reply), err)
			if err == nil && answer.Taken != nil {
				e.adopt(answer.Taken)
			}
		})
	})
	e.mu.Lock()
	defer e.mu.Unlock()
	if ref := answer.Reference; ref.ID == "" {
		for _, r := range e.requests.byName[callName{ref.ThreadID, ref.CallID}] {
			if r.call.aboutToAskLocked() {
				timer := e.after(e.options.LifecycleTimeout, submit)
				r.call.early = append(r.call.early, func() { timer.Stop() }, submit)
				return
			}
		}
	}
	submit()
}

func (e *Engine) answered(answer *persist.Answer, reply func(error), err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	reply(err)
	if err != nil || e.settleLocked(answer.Interaction.ID, answer.Interaction.Answer, "") {
		return
	}
	// No live call has the question. It may have just been taken over.
	r := answer.Record
	if (answer.Taken != nil || r.Owner == e.options.Store.Self()) && !answer.Repeated {
		e.notifyLocked(protocol.Settled{ID: answer.Interaction.ID, ThreadID: r.ThreadID, Outcome: protocol.Accepted})
	}
}

func (c *Call) aboutToAskLocked() bool {
	return c.phase <= running && c.plan.Asks && len(c.questions) == 0
}

func (c *Call) submitEarlyAnswersLocked() {
	for _, submit := range c.early {
		submit()
	}
	c.early = nil
}

// settleLocked takes the store's word that a question is answered or cancelled, and tells
// the host. It reports false if no live call has the question open.
func (e *Engine) settleLocked(id string, answer *protocol.Answer, reason protocol.Reason) bool {
	q := e.questions[id]
	if q == nil {
		return false
	}
	e.forgetLocked(q)
	q.closeLocked(answer, reason)
	settled := protocol.Settled{ID: id, ThreadID: q.call.record.ThreadID, Outcome: protocol.Accepted}
	if answer == nil {
		settled.Outcome = protocol.Cancelled
		settled.Reason = reason
	}
	e.notifyLocked(settled)
	return true
}

// announceCancelledLocked tells of questions that the store has cancelled, whether or not a live call has them.
func (e *Engine) announceCancelledLocked(cancelled []protocol.Settled) {
	for _, settled := range cancelled {
		if !e.settleLocked(settled.ID, nil, settled.Reason) {
			e.notifyLocked(settled)
		}
	}
}

func (e *Engine) notifyLocked(settled protocol.Settled) {
	e.postLocked(message{run: func() { e.options.Listener.Settled(settled) }})
}

// forgetLocked stops following a question. A later call with the same record may follow it now.
func (e *Engine) forgetLocked(q *question) {
	stopTimer(q.expiry)
	if e.questions[q.ID] == q {
		delete(e.questions, q.ID)
	}
}

func (q *question) closeLocked(answer *protocol.Answer, reason protocol.Reason) {
	if !q.Open() {
		return
	}
	if q == q.call.openQuestionLocked() {
		q.call.predictLocked(persist.Event{Kind: persist.Settled})
	}
	q.Answer = answer
	q.Reason = reason
	close(q.closed)
}

// failLocked lets the call go on without an answer, because the store has failed.
func (q *question) failLocked(err error) {
	if q.Open() {
		q.err = Unrecorded(err)
		q.closeLocked(nil, protocol.ReasonWithdrawn)
	}
}

// withdrawLocked cancels a question of a call that goes on.
func (c *Call) withdrawLocked(q *question, reason protocol.Reason) {
	if !q.Open() || c.phase != running {
		return
	}
	withdraw := &persist.Withdraw{ID: q.ID, Reason: reason}
	c.engine.require(withdraw, q.failLocked, func(err error) {
		if err != nil {
			q.failLocked(err)
			return
		}
		c.engine.settleLocked(q.ID, withdraw.Interaction.Answer, withdraw.Interaction.Reason)
	})
}

// cancelQuestionsLocked follows the write that has ended the call, and gets its error.
func (c *Call) cancelQuestionsLocked(reason protocol.Reason, err error) {
	for _, q := range c.questions {
		if err == nil && c.engine.questions[q.ID] == q {
			c.engine.settleLocked(q.ID, nil, reason)
		}
		c.engine.forgetLocked(q)
	}
}

// pollAnswersLocked polls for answers for as long as questions are open.
func (e *Engine) pollAnswersLocked() {
	if e.poll != nil || e.closed || len(e.questions) == 0 {
		return
	}
	e.poll = e.after(pollInterval, func() {
		e.pollLocked(func() {
			e.poll = nil
			e.pollAnswersLocked()
		})
	})
}

// pollLocked takes in the answers that other processes have recorded, and then calls
// then. By that time all earlier commands have had their callbacks.
func (e *Engine) pollLocked(then func()) {
	list := &persist.ListAnswers{}
	e.submit(list, func(err error) {
		defer then()
		if err != nil {
			if !e.closed {
				e.warnLocked(err, "answers could not be read")
			}
			return
		}
		for _, i := range list.Interactions {
			e.settleLocked(i.ID, i.Answer, "")
		}
	})
}
