package engine

import (
	"cmp"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// A person may cancel one call. That is no fence: its turn goes on, and its request gets a failure.
// A stored call is ended in the store, by any process, and its owner then finds it there.

// Cancel ends the call that a command names, and replies with its record.
func (e *Engine) Cancel(cancel *persist.Cancel, reply func(*persist.Record, error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.unstoredLocked(cancel.Reference); c != nil {
		r := c.cancelledRecordLocked(cancel.By)
		c.cancelUnstoredLocked(r)
		e.postLocked(message{run: func() { reply(r, nil) }})
		return
	}
	e.submit(cancel, func(err error) {
		if err == nil {
			e.readCancelledLocked()
		}
		if err == nil && cancel.Record.Owner == persist.Nobody { // Otherwise its owner tells of them.
			e.announceCancelledLocked(cancel.Cancelled)
		}
		e.postLocked(message{run: func() { reply(cancel.Record, err) }})
	})
}

// unstoredLocked returns the live call with a reference's ids, if the store does not have it and is not about to.
func (e *Engine) unstoredLocked(ref persist.Reference) *Call {
	for _, r := range e.requests.byName[callName{ref.ThreadID, cmp.Or(ref.CallID, ref.ID)}] {
		if c := r.call; c.phase <= running && !c.record.Stored() {
			return c
		}
	}
	return nil
}

// cancelledRecordLocked returns what the record of a call would be, had the call been stored.
func (c *Call) cancelledRecordLocked(by string) *persist.Record {
	r := &persist.Record{
		Call:        c.plan.Call,
		Agent:       c.engine.options.Agent,
		State:       protocol.CallCancelled,
		Reason:      protocol.ReasonCancelled,
		CancelledBy: by,
		CreatedAt:   c.plan.Sender.At.UTC(),
		MovedAt:     time.Now().UTC(),
	}
	r.Arguments = []byte("{}") // They may hold a secret.
	if c.job.began {
		r.State = protocol.CallUnknown
		r.BeganAt = r.CreatedAt
	}
	return r
}

// cancelUnstoredLocked fences a call that is not on its path yet, since its claim may still find a record.
func (c *Call) cancelUnstoredLocked(r *persist.Record) {
	if c.phase != running {
		c.engine.stopTasksLocked(protocol.ReasonCancelled, c.lead.task)
		return
	}
	c.cancelled = r
	c.record.CancelledBy = r.CancelledBy
	c.expireLocked()
}

// lateOutcomeLocked is the outcome of a call that has expired. late is what its work has returned since, or nil.
func (c *Call) lateOutcomeLocked(late *Outcome) Outcome {
	if c.cancelled != nil {
		return c.plan.Work.Recorded(c.cancelled, false)
	}
	return c.plan.Work.TimedOut(late)
}

// readCancelledLocked has this process's live calls end if the store says that they are cancelled.
func (e *Engine) readCancelledLocked() {
	list := &persist.ListCancelled{}
	e.submit(list, func(err error) {
		if err != nil {
			e.watch.version = 0 // The next look reads again.
			return
		}
		for _, r := range list.Records {
			if c := e.calls[r.Key]; c != nil && c.phase == running && !c.job.promoting {
				c.applyReadingLocked(persist.JobReading{Record: r})
			}
		}
	})
}
