package mcptools

import (
	"context"
	"time"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = time.Minute
)

// backoff spaces out tries. It starts afresh once one has held for a while.
type backoff struct {
	pause time.Duration
	tried time.Time
}

func (b *backoff) next() time.Duration {
	if time.Since(b.tried) > longestPause {
		b.pause = 0
	}
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	b.tried = time.Now().Add(b.pause)
	return b.pause
}

// sleep reports whether ctx is still alive after a pause, which wake cuts short.
func sleep(ctx context.Context, pause time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(pause):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
