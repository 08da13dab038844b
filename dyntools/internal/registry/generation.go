package registry

import (
	"context"
	"sync"
	"sync/atomic"
)

// Generation is the time from one [Registry.Replace] of a snapshot's tools to the next. A watcher's
// update does not end it. A call may start only within the generation under which it was judged.
type Generation struct {
	replaced chan struct{}
	// starting is held for reading by each call whose start is being recorded.
	starting sync.RWMutex
	overdue  atomic.Bool // The replacement has waited for those long enough.
}

// Replaced returns a channel that is closed when the generation ends.
func (g *Generation) Replaced() <-chan struct{} { return g.replaced }

// Ended reports whether the generation has been replaced.
func (g *Generation) Ended() bool {
	select {
	case <-g.replaced:
		return true
	default:
		return false
	}
}

// BeginStart reports whether a call may start. If so, a replacement waits for [Generation.EndStart].
func (g *Generation) BeginStart() bool {
	if !g.starting.TryRLock() {
		return false
	}
	if g.Ended() {
		g.starting.RUnlock()
		return false
	}
	return true
}

// EndStart reports false if the call must not run after all, since a replacement has not waited for it.
func (g *Generation) EndStart() bool {
	defer g.starting.RUnlock()
	return !g.overdue.Load()
}

// awaitStarts is for a generation that has ended.
func (g *Generation) awaitStarts(ctx context.Context) {
	started := make(chan struct{})
	go func() { // It ends with the last start.
		g.starting.Lock()
		defer g.starting.Unlock()
		close(started)
	}()
	select {
	case <-started:
	case <-ctx.Done():
		g.overdue.Store(true)
	}
}
