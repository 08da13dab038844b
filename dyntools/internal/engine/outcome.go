package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// concludeLocked stores an outcome, then delivers it.
func (c *Call) concludeLocked(o Outcome) {
	c.beginRecordingLocked()
	switch {
	case c.record.State.Ended():
		o.Blobs.Release()
		c.deliverEndedElsewhereLocked()
	case o.Refused && !c.record.Stored():
		c.storeRefusalLocked(o)
	case o.Err != nil || !c.record.Stored():
		c.cancelQuestionsLocked("", o.Err)                      // Nothing is written, so they are only let go.
		stopped := errors.Is(c.broken, persist.ErrProgramEnded) // It went with its program, and has not failed.
		if !c.record.Stored() && !o.Result.Success && o.Handle == nil && !stopped {
			c.engine.options.FailedUnstored(&c.plan, &c.record, o)
		}
		c.deliverLocked(o)
	case c.plan.Spawns && (c.record.Started && !o.Result.Success || c.children.warns):
		c.finishWithChildrenLocked(o)
	default:
		c.finishLocked(o)
	}
}

// beginRecordingLocked puts the call past stopping. From here on, a drain waits for it.
func (c *Call) beginRecordingLocked() {
	c.lead.task.Hold(fence.Response) // It cannot fail, since the call is not stopped.
	c.moveLocked(recording)
	c.stopChildrenLocked()
}

// replayLocked delivers the outcome of a call that had ended in the store.
func (c *Call) replayLocked(r *persist.Record, earlier bool) {
	c.beginRecordingLocked()
	c.deliverRecordedLocked(r, func() Outcome { return c.plan.Work.Recorded(r, earlier) })
}

// deliverRecordedLocked calls recorded without the lock if it may read files: a result's
// blobs, or the output of a job that was cut off.
func (c *Call) deliverRecordedLocked(r *persist.Record, recorded func() Outcome) {
	if r.Result.Blobs() == nil && (r.Job.ID == "" || r.Result != nil) {
		c.deliverLocked(recorded())
		return
	}
	if r.IsJob() && c.lead.reply == nil { // A loan that ends meanwhile must find the call.
		c.registerLocked(r.Key)
	}
	go func() { // Drains wait for it, through the lead's task.
		o := recorded()
		c.engine.mu.Lock()
		defer c.engine.mu.Unlock()
		c.deliverLocked(o)
	}()
}

// storeRefusalLocked stores that a new call was refused as a repeat, so that its
// identity never runs. If that fails, the refusal is delivered all the same, and
// repeats go on being refused.
func (c *Call) storeRefusalLocked(o Outcome) {
	finish := &persist.Finish{Call: c.record.Call, First: true, Outcome: forRecord(o)}
	finish.Call.Arguments = c.engine.options.Secrets.JSON(finish.Call.Arguments)
	c.engine.submit(finish, func(err error) {
		if err == nil {
			c.predictLocked(persist.Event{Kind: persist.Finished, Call: finish.Call, Outcome: finish.Outcome})
		}
		c.deliverLocked(o)
	})
}

func (c *Call) finishWithChildrenLocked(o Outcome) {
	list := &persist.ListChildren{Parent: c.record.Key}
	c.engine.submit(list, func(err error) {
		if err == nil {
			c.finishLocked(c.plan.Work.WithChildren(o, list.Children))
			return
		}
		// The outcome is not whole without them. A call that is only marked as over
		// has them listed whenever it is read.
		o.Blobs.Release()
		c.writeFinishLocked(persist.Outcome{}, ignore, ignore)
		c.deliverSubstituteLocked(o, err)
	})
}

// finishLocked delivers an outcome once it is stored, or as soon as its write is delayed.
func (c *Call) finishLocked(o Outcome) {
	deliver := func(err error) {
		_, overruled := errors.AsType[*protocol.Error](err) // A stop has reached the record first.
		switch {
		case c.phase != recording:
		case overruled:
			c.rereadLocked(o, err)
		case err == nil || o.Refused:
			c.deliverLocked(o)
		default:
			c.deliverSubstituteLocked(o, err)
		}
	}
	c.writeFinishLocked(forRecord(o), deliver, func(err error) {
		o.Blobs.Release()
		deliver(err)
	})
}

// rereadLocked ends a call whose outcome the store has refused. Its requests get what the record says instead.
func (c *Call) rereadLocked(refused Outcome, refusal error) {
	read := &persist.ReadJobs{Readings: []persist.JobReading{{Key: c.record.Key}}}
	c.engine.submit(read, func(err error) {
		switch r := read.Readings[0].Record; {
		case err != nil || r == nil:
			c.deliverSubstituteLocked(refused, cmp.Or(err, refusal))
		case r.Open():
			c.deliverLocked(Outcome{State: protocol.JobRunning, Err: detached()})
		default:
			c.takeEndedRecordLocked(r)
			c.deliverEndedElsewhereLocked()
		}
	})
}

func (c *Call) writeFinishLocked(outcome persist.Outcome, onDelay, done func(error)) {
	finish := &persist.Finish{Call: c.record.Call, Outcome: outcome, ApprovedBy: c.record.ApprovedBy}
	c.engine.require(finish, onDelay, func(err error) {
		if err == nil && c.continuesLocked() { // It may not have taken up the calls of its earlier runs.
			c.engine.announceCancelledLocked(finish.Cancelled)
		}
		c.cancelQuestionsLocked(protocol.ReasonWithdrawn, err)
		done(err)
	})
}

// forRecord returns an outcome as its record holds it.
func forRecord(o Outcome) persist.Outcome {
	return persist.Outcome{State: o.State, Result: o.Blobs.Refer(o.Result), Refused: o.Refused}
}

func (c *Call) deliverSubstituteLocked(o Outcome, err error) {
	o = c.plan.Work.Substitute(o, c.record.Started, err)
	o.substitute = true
	c.deliverLocked(o)
}

func (c *Call) deliverLocked(o Outcome) {
	c.moveLocked(ended)
	o.Edited = c.record.Edited
	if c.adoptStored && !c.record.Stored() {
		c.engine.reload(c.record.Key)
	}
	c.announceEndLocked(o.State)
	lead := c.lead
	if lead.answered { // A drain has given up waiting for the commit.
		c.withholdLocked(true)
	} else {
		c.sendLocked(o)
	}
	c.returnLoansLocked()
	for _, r := range c.followers {
		r.task.Finish()
	}
	lead.task.Release(fence.Response)
	if c.working {
		lead.task.Abandon()
	} else {
		lead.task.Finish()
	}
}

// sendLocked gives the outcome to the waiting requests or, with none, to the listener.
// The call keeps its slot until then, which bounds memory if the host stops reading.
func (c *Call) sendLocked(o Outcome) {
	var waiting []*Request
	for _, r := range append(slices.Clip(c.followers), c.lead) {
		if r.retireLocked() && r.reply != nil {
			waiting = append(waiting, r)
		}
		if r.parent != nil && (o.Refused || o.Edited != nil) {
			r.parent.children.warns = true
		}
	}
	switch {
	case c.borrowed != nil && len(waiting) > 0:
		receipt := c.loanReceiptLocked(&o)
		c.postOutcomeLocked(o, waiting, receipt)
	case !c.record.IsJob() || c.record.Job.Worker == c.engine.options.Store.Self():
		c.postOutcomeLocked(o, waiting, c.receiptLocked(o, waiting))
	default:
		c.sendForJobLocked(o, waiting)
	}
}

// postOutcomeLocked gives an outcome to requests or, with none, to the listener.
func (c *Call) postOutcomeLocked(o Outcome, waiting []*Request, receipt *Receipt) {
	m := message{size: o.Result.Size() + o.MCP.Size(), ticket: c.ticket}
	c.ticket = nil
	if len(waiting) == 0 {
		record := c.record
		m.run = func() { c.engine.options.Listener.Completed(&record, o, receipt) }
	} else {
		m.run = func() {
			for _, r := range waiting {
				r.reply(o, receipt)
			}
		}
	}
	c.engine.postLocked(m)
}
