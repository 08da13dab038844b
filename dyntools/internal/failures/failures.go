// Package failures puts into the journal the calls that fail without having been stored, such as
// read-only ones and those with bad arguments. No call waits for that, so a crash may lose the
// last few. A flood costs a bounded number of rows and commits, and is still counted.
package failures

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/toolsidecar/toolsidecar/persist"
)

const (
	// writeDelay gathers failures into one commit.
	writeDelay = 50 * time.Millisecond
	// A group gets a row each for burst failures at once, and then for one in each refill.
	burst  = 500
	refill = 10 * time.Second
	// overflowSpan is how long one row goes on counting the others.
	overflowSpan = time.Hour
)

// Group is a kind of failure. A flood of one kind hides no other.
type Group struct {
	// Tool must be one of a bounded set of names.
	Tool   string
	Denied bool
}

// Recorder writes failures. It is safe for concurrent use.
type Recorder struct {
	queue *persist.Queue
	log   zerolog.Logger

	mu      sync.Mutex
	groups  map[Group]*group
	pending []*persist.Failure
	timer   *time.Timer // It is set from when a write is due until that has ended.
	closed  bool
}

type group struct {
	limiter *rate.Limiter
	// overflow is the row that counts the failures which get none of their own.
	overflow  *persist.Failure
	isPending bool // overflow has changed since it was written.
}

// New returns a recorder that writes through a queue.
func New(queue *persist.Queue, log zerolog.Logger) *Recorder {
	return &Recorder{queue: queue, log: log, groups: map[Group]*group{}}
}

// Add notes a failure that has just happened, and returns at once. describe is called only if it gets a row.
func (r *Recorder) Add(kind Group, describe func() persist.Failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	g := r.groups[kind]
	if g == nil {
		g = &group{limiter: rate.NewLimiter(rate.Every(refill), burst)}
		r.groups[kind] = g
	}
	if g.limiter.Allow() {
		r.pending = append(r.pending, newRow(describe))
	} else {
		r.countLocked(g, describe)
	}
	r.scheduleLocked()
}

func newRow(describe func() persist.Failure) *persist.Failure {
	row := describe()
	row.Count = 1
	row.EndedAt = time.Now()
	rand.Read(row.Call.Key[:])
	row.Call.Work = row.Call.Key
	return &row
}

func (r *Recorder) countLocked(g *group, describe func() persist.Failure) {
	if g.overflow == nil || time.Since(g.overflow.SentAt) > overflowSpan {
		g.overflow = newRow(describe)
		g.overflow.Ran = false // Its span is no running time.
		g.isPending = false
	} else {
		g.overflow.Count++
		g.overflow.EndedAt = time.Now()
	}
	if !g.isPending {
		g.isPending = true
		r.pending = append(r.pending, g.overflow)
	}
}

func (r *Recorder) scheduleLocked() {
	if r.timer != nil || len(r.pending) == 0 {
		return
	}
	r.timer = time.AfterFunc(writeDelay, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.writeLocked(func() {
			r.timer = nil
			r.scheduleLocked()
		})
	})
}

// writeLocked queues what is pending. then is called with the lock held, once that is done.
func (r *Recorder) writeLocked(then func()) {
	if len(r.pending) == 0 {
		then()
		return
	}
	note := &persist.NoteFailures{}
	for _, row := range r.pending {
		note.Failures = append(note.Failures, *row)
	}
	r.pending = nil
	for _, g := range r.groups {
		g.isPending = false
	}
	r.queue.Submit(note, func(err error) {
		if err != nil {
			r.log.Debug().Err(err).Int("rows", len(note.Failures)).Msg("failed calls are missing from the journal")
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		then()
	})
}

// Flush queues what is pending now, so that a later command sees it.
func (r *Recorder) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writeLocked(func() {})
}

// Close flushes, and drops later failures. Close the queue afterwards.
func (r *Recorder) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.timer != nil {
		r.timer.Stop()
	}
	r.writeLocked(func() {})
}
