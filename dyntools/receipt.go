package dyntools

import "github.com/toolsidecar/toolsidecar/dyntools/internal/engine"

// Receipt tells the journal whether an outcome reached the host. One that did
// not is sent again after a takeover, or given to a retry. Call
// [Receipt.Delivered] or [Receipt.Undelivered] as soon as that is known. The zero
// Receipt needs neither.
type Receipt struct{ stored *engine.Receipt }

// Needed reports whether the outcome is a stored one.
func (r Receipt) Needed() bool { return r.stored != nil }

// Warns reports whether the same call, made anew, is refused until this outcome
// is delivered and runs afterwards. A host that can tell when its model has read a
// result should sign such a receipt only then.
func (r Receipt) Warns() bool { return r.stored.Warns() }

// Sending may be called just before the write that the receipt is signed after.
// A host can read the outcome and call anew in between, and that call is then
// not taken for a repeat.
func (r Receipt) Sending() { r.stored.Sending() }

// Delivered records that the host has the outcome.
func (r Receipt) Delivered() { r.stored.Delivered() }

// Undelivered records that the host never got the outcome.
func (r Receipt) Undelivered() { r.stored.Release(false) }

// Retract takes back [Receipt.Delivered], for a host that learns only later that its
// model never saw the outcome.
func (r Receipt) Retract() { r.stored.Release(true) }
