package dyntools

import (
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// settleLocked closes a question with an answer or for a reason, and tells the
// host once that is stored. It does nothing if q is nil or has settled.
func (rt *Runtime) settleLocked(q *question, answer *protocol.Answer, reason protocol.Reason) {
	if q == nil || !q.Open() {
		return
	}
	q.Answer, q.Reason = answer, reason
	close(q.settled)
	if !rt.forgetLocked(q) || !q.stored {
		return
	}
	settled := protocol.Settled{ID: q.ID, ThreadID: q.job.stored.ThreadID, Outcome: protocol.Accepted}
	if answer == nil {
		settled.Outcome, settled.Reason = protocol.Cancelled, reason
	}
	if answer == nil && q.job.mayBeUnstoredLocked() {
		rt.holdNoticeLocked(settled)
		return
	}
	emitLocked(rt, rt.events.Settled, settled, 0)
}

// forgetLocked stops following a question. It reports false if that has been
// done, or if a later job of the same call follows it now.
func (rt *Runtime) forgetLocked(q *question) bool {
	stopTimer(q.expiry)
	if rt.questions[q.ID] != q {
		return false
	}
	delete(rt.questions, q.ID)
	return true
}

func (rt *Runtime) failQuestionLocked(q *question, err error) {
	if q.Open() {
		q.err = err
		rt.settleLocked(q, nil, protocol.ReasonWithdrawn)
	}
}

// withdrawLocked cancels a question of a job that goes on. An answer that was
// recorded first wins.
func (j *job) withdrawLocked(q *question, reason protocol.Reason) {
	if !q.Open() || !j.activeLocked() {
		return
	}
	var now persist.Interaction
	j.rt.doLocked(func(tx *persist.Tx) (err error) {
		now, err = tx.Withdraw(q.ID, reason)
		return err
	}, func(err error) {
		if err != nil {
			j.rt.failQuestionLocked(q, unrecorded(err))
			return
		}
		j.rt.settleLocked(q, now.Answer, now.Reason)
	})
}

// dropQuestionLocked cancels what an ended job left open.
func (j *job) dropQuestionLocked(reason protocol.Reason) {
	for _, q := range j.questions {
		j.rt.settleLocked(q, nil, reason)
	}
}

// forgetQuestionLocked leaves a detached job's question open.
func (j *job) forgetQuestionLocked() {
	for _, q := range j.questions {
		j.rt.forgetLocked(q)
	}
}
