package mcptools

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = time.Minute
)

// doubling returns pauses that double from first up to longest, with no jitter.
func doubling(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
}

// reconnectDelay gives the pauses between attempts to reach a server. They start again
// from the shortest once an attempt has lasted longer than the longest pause.
type reconnectDelay struct {
	pauses      *backoff.ExponentialBackOff
	lastAttempt time.Time
}

func newReconnectDelay() *reconnectDelay {
	return &reconnectDelay{pauses: doubling(firstPause, longestPause)}
}

func (d *reconnectDelay) next() time.Duration {
	if time.Since(d.lastAttempt) > longestPause {
		d.pauses.Reset()
	}
	pause := d.pauses.NextBackOff()
	d.lastAttempt = time.Now().Add(pause)
	return pause
}

// sleep waits until the pause is over, wake is ready or ctx ends. It reports whether ctx
// is still alive.
func sleep(ctx context.Context, pause time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(pause):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
