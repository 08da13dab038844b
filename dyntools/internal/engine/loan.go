package engine

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
)

// A call such as job_status may give a job's outcome as its own result. The listener must then
// not get it too. So the call borrows the job, and the listener hears nothing of a job that is
// on loan. When the last loan ends, the store says whether the outcome is still owed.

// loan counts the calls that have borrowed one job.
type loan struct {
	count int
	due   bool // The outcome has been held back, or was in a result.
}

// borrowing is what one call has borrowed.
type borrowing struct {
	keys []persist.Digest
	told []*persist.Record // Its result gives their outcomes.
}

// Borrow holds a job's outcome back from the listener until this call's own is delivered, or is lost.
func (c *Call) Borrow(key persist.Digest) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.phase != running {
		return
	}
	if c.borrowed == nil {
		c.borrowed = &borrowing{}
	}
	if slices.Contains(c.borrowed.keys, key) {
		return
	}
	c.borrowed.keys = append(c.borrowed.keys, key)
	if e.loans[key] == nil {
		e.loans[key] = &loan{}
	}
	e.loans[key].count++
}

// Tell says that the call's result, if it is a success, gives the outcome of a job that it has borrowed.
func (c *Call) Tell(job *persist.Record) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	if c.borrowed != nil && slices.Contains(c.borrowed.keys, job.Key) {
		c.borrowed.told = append(c.borrowed.told, job)
	}
}

// loanReceiptLocked returns the receipt for the outcomes that a result gives, and names their
// jobs in it. Their loans last until that receipt is signed.
func (c *Call) loanReceiptLocked(o *Outcome) (receipt *Receipt) {
	if !o.Result.Success {
		return nil
	}
	for _, job := range c.borrowed.told {
		o.EndedJobs = append(o.EndedJobs, job.Job.ID)
		lent := c.engine.loans[job.Key]
		lent.count++
		lent.due = true
		ack := persist.Acknowledge{Key: job.Key, HasChildren: true, Warns: true}
		ack.Telling.ThreadID = job.ThreadID
		receipt = &Receipt{engine: c.engine, ack: ack, awaited: true, lent: true, next: receipt}
	}
	return receipt
}

// returnLoansLocked may be repeated.
func (c *Call) returnLoansLocked() {
	if c.borrowed == nil {
		return
	}
	for _, key := range c.borrowed.keys {
		c.engine.returnLoanLocked(key)
	}
	c.borrowed = nil
}

func (e *Engine) returnLoanLocked(key persist.Digest) {
	lent := e.loans[key]
	lent.count--
	if lent.count > 0 {
		return
	}
	delete(e.loans, key)
	switch live := e.calls[key]; {
	case !lent.due:
	case live != nil: // It has yet to find that its record has ended.
		live.job.recheck = true
	default:
		e.reload(key)
	}
}
