package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// A person may cancel one call. That is no fence: its turn goes on, and its request gets a failure.
// A stored call is ended in the store, by any process, and its owner then finds it there.

// CancelReply is given the record of the call that was cancelled.
type CancelReply func(*persist.Record, error)

// Cancel ends the call that a command names, and replies with its record.
func (e *Engine) Cancel(cancel *persist.Cancel, reply CancelReply) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cancelLocked(cancel, reply)
}

func (e *Engine) cancelLocked(cancel *persist.Cancel, reply CancelReply) {
	switch c := e.unstoredLocked(cancel.Reference); {
	case c == nil:
		e.cancelStoredLocked(cancel, reply)
	case c.phase == running:
		c.cancelUnstoredLocked(cancel.By, reply)
	default:
		c.cancelUnclaimedLocked(cancel, reply)
	}
}

func (e *Engine) cancelStoredLocked(cancel *persist.Cancel, reply CancelReply) {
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

// cancelUnclaimedLocked first asks the store, since a call that has just come may have run before.
func (c *Call) cancelUnclaimedLocked(cancel *persist.Cancel, reply CancelReply) {
	e := c.engine
	read := &persist.ReadStory{Reference: cancel.Reference}
	e.submit(read, func(err error) {
		switch {
		case c.phase > claiming || c.claim != nil: // Its claim knows best, and has been or will soon be answered.
			e.cancelLocked(cancel, reply)
		case errors.Is(err, protocol.NotFound), err == nil && !c.mayBeLocked(read.Record):
			c.cancelUnstoredLocked(cancel.By, reply)
		default:
			e.cancelStoredLocked(cancel, reply)
		}
	})
}

// mayBeLocked reports whether a record with the call's callId may be its own. Another turn may have used that id too.
func (c *Call) mayBeLocked(r *persist.Record) bool {
	return r.Open() || r.Noted == 0 && r.TurnID == c.lead.turnID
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

// cancelUnstoredLocked ends a call that only this process knows of.
func (c *Call) cancelUnstoredLocked(by string, reply CancelReply) {
	r := c.cancelledRecordLocked(by)
	c.cancelled = r
	if c.phase == pending {
		c.record.Call = c.plan.Call
	}
	c.record.CancelledBy = by
	c.engine.postLocked(message{run: func() { reply(r, nil) }})
	if c.phase == running {
		c.expireLocked()
	} else {
		c.concludeLocked(c.lateOutcomeLocked(nil))
	}
}

// lateOutcomeLocked is the outcome of a call that has timed out or was cancelled. late is what
// its work has returned since, or nil.
func (c *Call) lateOutcomeLocked(late *Outcome) Outcome {
	if c.cancelled == nil {
		return c.plan.Work.TimedOut(late)
	}
	o := c.engine.options.Cancelled(c.cancelled)
	o.Ran = c.job.began
	return o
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
		for _, r := range list.Records { // A program has just stopped its calls, which do not know why.
			e.settleReadLocked(r.Interactions)
		}
	})
}
