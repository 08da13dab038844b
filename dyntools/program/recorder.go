package program

import (
	"sync"
	"time"
)

const (
	// maxRecord bounds a program's record. A program runs on past it, but cannot be replayed.
	maxRecord = 64 << 20
	// maxHold is how long an entry may wait for others to share a step with.
	maxHold = 10 * time.Millisecond
)

// recorder joins entries into steps, and adds those to a program's record. It is safe for
// concurrent use.
type recorder struct {
	addStep func(step []byte)
	limit   int

	mu     sync.Mutex
	end    position
	held   []byte      // the next step, so far
	timer  *time.Timer // It flushes, and is nil unless it is due to.
	urgent bool        // held has a result
	closed bool        // It takes no more entries.
}

// begin holds the first entry of a new record. It starts no timer, so a program that makes no
// call stores nothing.
func (r *recorder) begin(first entry) { r.held = appendEntry(nil, first) }

func (r *recorder) add(e entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if r.end.size+len(r.held)+len(e.data) > r.limit {
		r.held = appendEntry(r.held, entry{kind: overflowEntry, n: r.limit})
		r.flushLocked()
		r.closed = true
		return
	}
	r.held = appendEntry(r.held, e)
	r.urgent = r.urgent || e.kind == resultEntry
	if r.timer == nil {
		r.timer = time.AfterFunc(maxHold, r.timeUp)
	}
}

func (r *recorder) timeUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = nil
	r.flushLocked()
}

// flush adds the entries that are held.
func (r *recorder) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushLocked()
}

// flushResults is flush, if a result is among them.
func (r *recorder) flushResults() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.urgent {
		r.flushLocked()
	}
}

func (r *recorder) flushLocked() {
	if len(r.held) > 0 {
		r.addStep(r.end.seal(r.held))
	}
	r.held = nil
	r.urgent = false
}

// close adds any results that are held. No step is added after it returns.
func (r *recorder) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.urgent {
		r.flushLocked()
	}
	r.held = nil
	r.closed = true
	if r.timer != nil {
		r.timer.Stop()
	}
}
