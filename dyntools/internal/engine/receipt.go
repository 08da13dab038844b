package engine

import (
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Receipt tells the store whether an outcome reached the host. It is nil for an
// outcome that is not stored, and its methods then do nothing.
type Receipt struct {
	engine *Engine
	ack    persist.Acknowledge
	// awaited says that what becomes of the same call, made anew, depends on the receipt.
	awaited bool
	// lent says that it is for a job's outcome in another call's result, and that its loan has not ended.
	lent bool
	// next is the receipt for one more outcome in the same result.
	next *Receipt
}

// receiptLocked returns the receipt for a call's outcome. waiting are the requests
// that get it as their result. With none, it is a notice.
func (c *Call) receiptLocked(o Outcome, waiting []*Request) *Receipt {
	if !c.record.Stored() || o.Err != nil {
		return nil
	}
	if o.substitute && len(waiting) == 0 {
		// A notice does not let a repeat run, so the true outcome must stay undelivered.
		c.engine.Require(&persist.Release{Key: c.record.Key})
		return nil
	}
	ack := persist.Acknowledge{Key: c.record.Key, HasChildren: c.plan.Spawns, Reused: c.children.reused}
	ack.Telling.ThreadID = c.record.ThreadID
	if len(waiting) > 0 {
		r := waiting[len(waiting)-1]
		ack.Telling.ThreadID = r.name.thread
		ack.Telling.Program = r.program
		ack.Borrowed = o.Earlier != "" && r.name.thread != c.record.ThreadID
		ack.Warns = c.plan.Spawns || o.Refused || o.State == protocol.CallUnknown
	}
	return &Receipt{engine: c.engine, ack: ack, awaited: c.inherited || ack.Warns || c.record.Job.ID != ""}
}

// NoticeReceipt returns the receipt for the outcome of a record that this process has
// taken over, and sends with no live call.
func (e *Engine) NoticeReceipt(r *persist.Record) *Receipt {
	return &Receipt{engine: e, ack: persist.Acknowledge{Key: r.Key, HasChildren: true}, awaited: true}
}

// Warns reports whether the same call, made anew, is refused until the outcome is delivered.
func (r *Receipt) Warns() bool { return r != nil && r.ack.Warns }

// Sending notes that the outcome is being written to the host.
func (r *Receipt) Sending() {
	for ; r != nil && r.awaited; r = r.next {
		r.engine.mu.Lock()
		r.engine.sending.since[r.ack.Key] = time.Now()
		r.engine.mu.Unlock()
	}
}

// Delivered records that the host has the outcome.
func (r *Receipt) Delivered() {
	for ; r != nil; r = r.next {
		r.sign(func(sent time.Time) {
			ack := r.ack
			ack.Telling.At = sent
			r.engine.Require(&ack)
		})
	}
}

// Release records that the host never got the outcome or, with retract, that its model
// never saw one that was recorded as delivered.
func (r *Receipt) Release(retract bool) {
	for ; r != nil; r = r.next {
		r.sign(func(time.Time) {
			if !r.lent { // When a loan ends, the listener gets the outcome.
				r.engine.Require(&persist.Release{Key: r.ack.Key, Retract: retract})
			}
		})
	}
}

// sign gives record the time from which the host may have had the outcome.
func (r *Receipt) sign(record func(sent time.Time)) {
	e := r.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	sent, began := e.sending.since[r.ack.Key]
	if !began {
		sent = time.Now()
	}
	record(sent)
	if r.lent {
		r.lent = false
		// A takeover that is queued may have read the job as owed, and must still find the loan.
		e.submit(barrier(), func(error) { e.returnLoanLocked(r.ack.Key) })
	}
	delete(e.sending.since, r.ack.Key)
	if e.sending.idle() {
		e.sending.release()
	}
}

// sendingPatience bounds the wait for a write to the host. One that takes longer is
// blocked, so the host has not read the outcome.
const sendingPatience = 100 * time.Millisecond

// sending closes a race. A host can read an outcome and make the same call anew before
// the receipt is signed, and that call must not be taken for a repeat. So claims wait
// while an awaited outcome is being written.
type sending struct {
	since  map[persist.Digest]time.Time
	claims []func()
	timer  *time.Timer
}

func (s *sending) idle() bool { return len(s.since) == 0 }

func (e *Engine) afterSendingLocked(claim func()) {
	s := &e.sending
	if s.idle() {
		claim()
		return
	}
	s.claims = append(s.claims, claim)
	if len(s.claims) == 1 {
		s.timer = e.after(sendingPatience, s.release)
	}
}

func (s *sending) release() {
	stopTimer(s.timer)
	claims := s.claims
	s.claims = nil
	for _, claim := range claims {
		claim()
	}
}
