package dyntools

import (
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Receipt tells the journal whether an outcome reached the host. One that did
// not is sent again after a takeover, or given to a retry. Call
// [Receipt.Delivered] or [Receipt.Undelivered] as soon as that is known. The zero
// Receipt needs neither.
type Receipt struct {
	rt *Runtime
	*delivery
}

// delivery is what a receipt records.
type delivery struct {
	key persist.Digest
	// awaited says that what becomes of the same call, made anew, depends on the receipt.
	awaited bool
	// program says that the outcome stands for those of a program's calls.
	program bool
	// reused lists the earlier calls whose outcomes that program was given.
	reused []persist.Digest
	// borrowed says that the outcome is another thread's, where it stays undelivered.
	borrowed bool
	// warns says that it is a call's own result, and lets a repeat run from now on.
	warns bool
	// thread is that of the request that gets it, and caller the host's program
	// that made that request.
	thread, caller string
}

// receiptLocked returns the receipt for a job's outcome. waiting are the requests
// that get it as their result; with none it is a notice.
func (j *job) receiptLocked(o outcome, waiting []*request) Receipt {
	if !j.record.exists || o.err != nil {
		return Receipt{}
	}
	r := &delivery{key: j.stored.Key, program: j.tool.mayRunPrograms(), reused: j.family.reused, thread: j.stored.ThreadID}
	if len(waiting) > 0 {
		request := waiting[len(waiting)-1].params
		r.thread = request.ThreadID
		r.caller = request.Program()
		r.borrowed = o.earlier != "" && r.thread != j.stored.ThreadID
		r.warns = r.program || o.refused || o.state == protocol.CallUnknown
	}
	r.awaited = j.record.inherited || r.warns
	return Receipt{j.rt, r}
}

// Needed reports whether the outcome is a stored one.
func (r Receipt) Needed() bool { return r.rt != nil }

// Warns reports whether the same call, made anew, is refused until this outcome
// is delivered and runs afterwards. A host that can tell when its model has read a
// result should sign such a receipt only then.
func (r Receipt) Warns() bool { return r.Needed() && r.warns }

// Sending may be called just before the write that the receipt is signed after.
// A host can read the outcome and call anew in between, and that call is then
// not taken for a repeat.
func (r Receipt) Sending() {
	if r.Needed() && r.awaited {
		r.rt.mu.Lock()
		defer r.rt.mu.Unlock()
		r.rt.sending.keys[r.key] = time.Now()
	}
}

// Delivered records that the host has the outcome.
func (r Receipt) Delivered() { r.sign(r.recordDelivery) }

// Undelivered records that the host never got the outcome.
func (r Receipt) Undelivered() {
	r.sign(func(tx *persist.Tx, _ time.Time) error { return tx.Undelivered(r.key) })
}

// Retract takes back [Receipt.Delivered], for a host that learns only later that its
// model never saw the outcome.
func (r Receipt) Retract() {
	r.sign(func(tx *persist.Tx, _ time.Time) error { return tx.Retract(r.key) })
}

func (r Receipt) recordDelivery(tx *persist.Tx, sent time.Time) error {
	telling := persist.Telling{Key: r.key, ThreadID: r.thread, At: sent, Program: r.caller}
	if r.borrowed {
		return tx.Reused(telling)
	}
	if err := tx.Delivered(r.key); err != nil {
		return err
	}
	if r.program {
		if err := tx.ChildrenDelivered(r.key); err != nil {
			return err
		}
	}
	for _, key := range r.reused {
		if err := tx.Reused(persist.Telling{Key: key, ThreadID: r.thread, At: sent}); err != nil {
			return err
		}
	}
	if r.warns {
		return tx.Warned(telling)
	}
	return nil
}

// sign gives record the time from which the host may have had the outcome.
func (r Receipt) sign(record func(tx *persist.Tx, sent time.Time) error) {
	if r.rt == nil {
		return
	}
	r.rt.mu.Lock()
	defer r.rt.mu.Unlock()
	sending := &r.rt.sending
	sent, began := sending.keys[r.key]
	if !began {
		sent = time.Now()
	}
	if !r.rt.upkeep.stopped {
		r.rt.insistLocked(func(tx *persist.Tx) error { return record(tx, sent) }, nil)
	}
	delete(sending.keys, r.key)
	if len(sending.keys) == 0 {
		sending.release()
	}
}

// sendingPatience bounds the wait for a write. One that takes longer is blocked,
// so the host has not read the outcome.
const sendingPatience = 100 * time.Millisecond

// sending holds the awaited outcomes that are being written, each with the time
// when that began, and the claims that wait to learn whether they got through.
type sending struct {
	keys    map[persist.Digest]time.Time
	waiting []func()
	timer   *time.Timer
}

func (rt *Runtime) afterSendingLocked(claim func()) {
	s := &rt.sending
	if len(s.keys) == 0 {
		claim()
		return
	}
	if s.waiting = append(s.waiting, claim); len(s.waiting) == 1 {
		s.timer = rt.after(sendingPatience, s.release)
	}
}

func (s *sending) release() {
	stopTimer(s.timer)
	waiting := s.waiting
	s.waiting = nil
	for _, claim := range waiting {
		claim()
	}
}
