// Package throttle pauses a door's reading while too much waits.
//
// If that is for calls that do not end, and not for the host, reading goes on after
// a while and new calls are refused: the interrupt that would end the others may be
// among the unread lines.
package throttle

import (
	"context"
	"sync/atomic"
	"time"
)

// patience is how long reading pauses for calls that do not end.
const patience = time.Second

// Throttle belongs to one reader, but for [Throttle.CallEnded].
type Throttle struct {
	// Full reports whether too much waits.
	Full func() bool
	// Writing reports whether a write to the host is under way, and may be blocked.
	Writing func() bool
	// Flushed yields a token after each batch of output.
	Flushed <-chan struct{}

	ended       atomic.Int64
	overflowing bool
}

// CallEnded notes that a call has been answered. Any goroutine may call it.
func (t *Throttle) CallEnded() { t.ended.Add(1) }

// Refuses reports whether a call that was just read must be refused. It looks
// again, as the reader may have been idle since it last waited.
func (t *Throttle) Refuses() bool { return t.overflowing && t.Full() }

// Wait returns when the next line may be read, or ctx ends.
func (t *Throttle) Wait(ctx context.Context) {
	for t.Full() {
		if t.overflowing && !t.Writing() || ctx.Err() != nil {
			return
		}
		if !t.awaitEnding(ctx) && !t.Writing() {
			t.overflowing = true
		}
	}
	t.overflowing = false
}

// awaitEnding reports whether room was made, or a call ended, in time.
func (t *Throttle) awaitEnding(ctx context.Context) bool {
	before, deadline := t.ended.Load(), time.After(patience)
	for t.Full() && t.ended.Load() == before {
		select {
		case <-t.Flushed:
			if t.overflowing { // it waited only for the host
				return true
			}
		case <-deadline:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}
