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
	rt  *Runtime
	key persist.Digest
	// awaited says that what becomes of the same call, made anew, depends on the receipt.
	awaited bool
	// program says that the outcome stands for those of a program's calls, and
	// reused lists the earlier calls whose outcomes that program was given.
	program bool
	reused  []persist.Digest
	// warning is set for a call's own result that lets a repeat run from now on.
	warning *persist.Warning
}

// receiptLocked returns the receipt for a job's outcome. waiting are the requests
// that get it as their result; with none it is a notice.
func (j *job) receiptLocked(o outcome, waiting []*request) Receipt {
	if !j.record.exists || o.err != nil {
		return Receipt{}
	}
	r := Receipt{rt: j.rt, key: j.stored.Key, program: j.tool.mayRunPrograms(), reused: j.family.reused}
	if len(waiting) > 0 && (r.program || o.refused || o.state == protocol.CallUnknown) {
		r.warning = &persist.Warning{Key: r.key, Program: waiting[0].params.Program()}
	}
	r.awaited = j.record.inherited || r.warning != nil
	return r
}

// Needed reports whether the outcome is a stored one.
func (r Receipt) Needed() bool { return r.rt != nil }

// Warns reports whether the same call, made anew, is refused until this outcome
// is delivered and runs afterwards. A host that can tell when its model has read a
// result should sign such a receipt only then.
func (r Receipt) Warns() bool { return r.warning != nil }

// Sending may be called just before the write that the receipt is signed after.
// A host can read the outcome and call anew in between, and that call is then
// not taken for a repeat.
func (r Receipt) Sending() {
	if r.awaited {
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

func (r Receipt) recordDelivery(tx *persist.Tx, sent time.Time) error {
	for _, key := range append([]persist.Digest{r.key}, r.reused...) {
		if err := tx.Delivered(key); err != nil {
			return err
		}
	}
	if r.program {
		if err := tx.ChildrenDelivered(r.key); err != nil {
			return err
		}
	}
	if r.warning == nil {
		return nil
	}
	warning := *r.warning
	warning.At = sent
	return tx.Warned(warning)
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
