package dyntools

import (
	"maps"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
)

// Receipt tells the journal whether an outcome reached the host. One that did
// not is sent again after a takeover, or given to a retry. Call one of its
// methods as soon as that is known. The zero Receipt needs none.
type Receipt struct {
	rt     *Runtime
	thread string
	key    persist.Digest
}

// Needed reports whether the outcome is a stored one.
func (r Receipt) Needed() bool { return r.rt != nil }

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
	if delete(r.rt.handed[r.thread], r.key); len(r.rt.handed[r.thread]) == 0 {
		delete(r.rt.handed, r.thread)
	}
	if !r.rt.upkeep.stopped {
		r.rt.insistLocked(func(tx *persist.Tx) error { return record(tx, r.key) }, nil)
	}
}

// handed holds, by thread, the inherited outcomes whose receipts are out. A host
// can read one and call anew before it signs, and that call is no retry.
type handed map[string]map[persist.Digest]struct{}

func (h handed) of(thread string) []persist.Digest { return slices.Collect(maps.Keys(h[thread])) }

func (rt *Runtime) receiptLocked(call persist.Call, inherited bool) Receipt {
	if inherited {
		if rt.handed[call.ThreadID] == nil {
			rt.handed[call.ThreadID] = map[persist.Digest]struct{}{}
		}
		rt.handed[call.ThreadID][call.Key] = struct{}{}
	}
	return Receipt{rt: rt, thread: call.ThreadID, key: call.Key}
}
