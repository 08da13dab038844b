package dyntools

import (
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
)

// Receipt tells the journal whether an outcome reached the host. One that did
// not is sent again after a takeover, or given to a retry. Call
// [Receipt.Delivered] or [Receipt.Undelivered] as soon as that is known. The zero
// Receipt needs neither.
type Receipt struct {
	rt        *Runtime
	key       persist.Digest
	inherited bool // a new call with the same arguments would get the outcome
}

// Needed reports whether the outcome is a stored one.
func (r Receipt) Needed() bool { return r.rt != nil }

// Sending may be called just before the write that the receipt is signed after.
// A host can read the outcome and call anew in between, and that call is then
// not taken for a retry.
func (r Receipt) Sending() {
	if r.inherited {
		r.rt.mu.Lock()
		defer r.rt.mu.Unlock()
		r.rt.sending.keys[r.key] = struct{}{}
	}
}

// Delivered records that the host has the outcome.
func (r Receipt) Delivered() { r.sign((*persist.Tx).Delivered) }

// Undelivered records that the host never got the outcome.
func (r Receipt) Undelivered() { r.sign((*persist.Tx).Undelivered) }

func (r Receipt) sign(record func(*persist.Tx, persist.Digest) error) {
	if r.rt == nil {
		return
	}
	r.rt.mu.Lock()
	defer r.rt.mu.Unlock()
	if !r.rt.upkeep.stopped {
		r.rt.insistLocked(func(tx *persist.Tx) error { return record(tx, r.key) }, nil)
	}
	if delete(r.rt.sending.keys, r.key); len(r.rt.sending.keys) == 0 {
		r.rt.sending.release()
	}
}

// sendingPatience bounds the wait for a write. One that takes longer is blocked,
// so the host has not read the outcome.
const sendingPatience = 100 * time.Millisecond

// sending holds the inherited outcomes that are being written, and the claims
// that wait to learn whether they got through.
type sending struct {
	keys    map[persist.Digest]struct{}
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
