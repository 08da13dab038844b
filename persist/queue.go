package persist

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxBatch bounds how long one commit keeps other processes waiting.
	maxBatch = 512
	// retryInterval is how often delayed writes are tried while nothing else is queued.
	retryInterval = time.Second
	// retryPatience bounds their wait for another process, since reads wait behind them.
	retryPatience = 50 * time.Millisecond
)

// ErrClosed fails a command that comes after [Queue.Close].
var ErrClosed = errors.New("it is closed")

// Queue hands commands to a store in order, on one goroutine. What queues up during
// one commit goes into the next. Callbacks come on that goroutine, in the same order,
// and must not wait for the queue.
//
// There is one policy for a write that fails. If it was queued with [Queue.Require],
// it is delayed: it stays at the head of the queue, and nothing is written past it.
// Any other write just fails. Reads go on. An outcome that the store will not take
// becomes a small mark that it is unknown, so that it cannot block the queue.
type Queue struct {
	store       Store
	lockTimeout time.Duration
	close       func() error
	wake        chan struct{}
	stopped     chan struct{} // It is closed when the writer has returned.
	unwritten   atomic.Int64  // It counts the required writes that are queued or delayed.

	// Only the writer uses these.
	delayed []*entry
	cause   error // It says why they are delayed.

	mu      sync.Mutex
	waiting []*entry
	closing bool
}

type entry struct {
	command  Command
	done     func(error)
	required bool
	onDelay  func(error)
	reported bool // onDelay has been called.
}

// NewQueue starts a queue. lockTimeout is how long a write waits for another process's.
func NewQueue(store Store, lockTimeout time.Duration) *Queue {
	q := &Queue{store: store, lockTimeout: lockTimeout, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	q.close = sync.OnceValue(q.stop)
	go q.run()
	return q
}

// Submit queues a command and returns at once. done is called when what the command
// wrote and saw is on disk, or with the reason why it was refused or has failed.
func (q *Queue) Submit(c Command, done func(error)) { q.add(&entry{command: c, done: done}) }

// Require is Submit for a write that must happen, because this process has already
// acted on it. If the store fails, onDelay is called, once. done follows when the
// write has been made or refused, or is given up by [Queue.Close].
func (q *Queue) Require(c Command, onDelay, done func(error)) {
	q.unwritten.Add(1)
	q.add(&entry{command: c, required: true, onDelay: onDelay, done: func(err error) {
		q.unwritten.Add(-1)
		done(err)
	}})
}

// Begin is Submit for a caller that blocks. It returns where the error will be sent.
func (q *Queue) Begin(c Command) <-chan error {
	done := make(chan error, 1)
	q.Submit(c, func(err error) { done <- err })
	return done
}

// Do queues a command and waits for it. If ctx ends first, the command is still
// carried out, so its results must not be read.
func (q *Queue) Do(ctx context.Context, c Command) error {
	select {
	case err := <-q.Begin(c):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Behind reports whether a write that must happen has not been made yet.
func (q *Queue) Behind() bool { return q.unwritten.Load() > 0 }

func (q *Queue) add(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closing {
		go e.done(fmt.Errorf("%s: %w", q.store.Name(), ErrClosed))
		return
	}
	q.waiting = append(q.waiting, e)
	q.signal()
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// run is the writer.
func (q *Queue) run() {
	defer close(q.stopped)
	for last := 0; ; {
		batch, closing := q.take(last)
		last = len(batch)
		switch {
		case len(batch) > 0:
			q.retry(min(q.lockTimeout, retryPatience))
			q.write(batch, q.lockTimeout)
			clear(batch)
		case closing:
			q.retry(q.lockTimeout)
			return
		default:
			q.idle()
		}
	}
}

// take is given the size of the last batch. The calls of a large one soon have their next
// commands, which would otherwise just miss this one.
func (q *Queue) take(last int) (batch []*entry, closing bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	Gather(&q.mu, 300*time.Microsecond, func() bool { return last < 4 || len(q.waiting) >= last })
	n := min(len(q.waiting), maxBatch)
	batch = q.waiting[:n:n]
	q.waiting = q.waiting[n:]
	return batch, q.closing
}

// Gather lets other goroutines run until enough reports true, but only for a moment. It is
// for a goroutine that works in batches. enough is called with the lock held, as Gather must be.
func Gather(lock sync.Locker, moment time.Duration, enough func() bool) {
	const maxYields = 1000 // A test's clock may stand still.
	for began, n := time.Now(), 0; !enough() && n < maxYields && time.Since(began) < moment; n++ {
		lock.Unlock()
		runtime.Gosched()
		lock.Lock()
	}
}

func (q *Queue) idle() {
	var due <-chan time.Time
	if len(q.delayed) > 0 {
		due = time.After(retryInterval)
	}
	select {
	case <-q.wake:
	case <-due:
		q.retry(min(q.lockTimeout, retryPatience))
	}
}

func (q *Queue) retry(patience time.Duration) {
	if delayed := q.delayed; len(delayed) > 0 {
		q.delayed, q.cause = nil, nil
		q.write(delayed, patience)
	}
}

// write commits entries together. If that fails it tries them one at a time, so that
// one which the store will not take does not fail the others.
func (q *Queue) write(entries []*entry, patience time.Duration) {
	blocked := q.cause
	if blocked == nil {
		err := q.commit(entries, patience, nil)
		if err == nil {
			return
		}
		if errors.Is(err, ErrLocked) { // Each would wait as long again.
			blocked = err
		}
	}
	for _, e := range entries {
		err := q.writeAlone(e, patience, blocked)
		switch {
		case err == nil:
			continue
		case e.required:
			q.delayed = append(q.delayed, e)
			q.cause = err
			e.reportDelay(err)
		default:
			e.done(err)
		}
		if e.required || errors.Is(err, ErrLocked) {
			blocked = err
		}
	}
}

func (q *Queue) writeAlone(e *entry, patience time.Duration, blocked error) error {
	if e.reported && blocked != nil { // It is known to need a write, and keeps its place.
		return blocked
	}
	err := q.commit([]*entry{e}, patience, blocked)
	finish, isOutcome := e.command.(*Finish)
	if err == nil || blocked != nil || errors.Is(err, ErrLocked) || !isOutcome || !e.required {
		return err
	}
	e.reportDelay(err)
	mark := *finish // If this fails too, the whole outcome gets another try later.
	mark.Outcome = Outcome{}
	return q.commit([]*entry{{command: &mark, done: e.done}}, patience, nil)
}

func (e *entry) reportDelay(err error) {
	if !e.reported {
		e.reported = true
		e.onDelay(err)
	}
}

// commit calls the entries' done unless it fails.
func (q *Queue) commit(entries []*entry, patience time.Duration, blocked error) error {
	batch := Batch{Commands: make([]Command, len(entries)), Blocked: blocked}
	for i, e := range entries {
		batch.Commands[i] = e.command
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	refusals, err := q.store.Apply(ctx, batch)
	if err != nil {
		return err
	}
	for i, e := range entries {
		e.done(refusals[i])
	}
	return nil
}

// Close carries out what is queued, tries the delayed writes a last time, and closes
// the store. Its error says if any were lost. It may be repeated.
func (q *Queue) Close() error { return q.close() }

func (q *Queue) stop() error {
	q.mu.Lock()
	q.closing = true
	q.signal()
	q.mu.Unlock()
	<-q.stopped
	for _, e := range q.delayed {
		e.done(fmt.Errorf("%s: %w", q.store.Name(), ErrClosed))
	}
	var lost error
	if len(q.delayed) > 0 {
		lost = fmt.Errorf("%s: %d of its changes could not be written, so a call that was stopped may come back: "+
			"look in 'toolsidecar inbox' once it is mended. The cause: %w", q.store.Name(), len(q.delayed), q.cause)
	}
	return errors.Join(lost, q.store.Close())
}
