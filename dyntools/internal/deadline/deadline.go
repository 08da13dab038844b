// Package deadline has timeouts that allow for a suspension of this process.
//
// While a process is suspended, its timers run on and the work that it waits for
// may end. When it wakes, the timeout and the result are both due, and chance
// decides which it sees first. A timer of this package notices that it is late,
// and waits a moment more so that the result is seen first.
package deadline

import (
	"context"
	"sync"
	"time"
)

const (
	// suspension is how late a timer must fire to show that the process did not run.
	suspension = 100 * time.Millisecond
	// catchUp is the time that the process gets after that, to read what has come.
	catchUp = 500 * time.Millisecond
)

// Timer calls a function once its time is up. It is safe for concurrent use.
type Timer struct {
	expire func()

	mu      sync.Mutex
	timer   *time.Timer
	running bool
	due     time.Time // when timer should fire
	end     time.Time // when expire should be called
}

// AfterFunc is like [time.AfterFunc].
func AfterFunc(limit time.Duration, expire func()) *Timer {
	t := &Timer{expire: expire}
	t.Reset(limit)
	return t
}

// Reset starts the timer again, with a new limit.
func (t *Timer) Reset(limit time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.running = true
	t.end = now.Add(limit)
	// It first fires early, so that it notices a suspension that ends near the limit.
	wait := limit - min(catchUp, limit/2)
	t.due = now.Add(wait)
	if t.timer == nil {
		t.timer = time.AfterFunc(wait, t.fire)
	} else {
		t.timer.Reset(wait)
	}
}

// Stop reports whether it kept the function from being called.
func (t *Timer) Stop() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	wasRunning := t.running
	t.running = false
	t.timer.Stop()
	return wasRunning
}

func (t *Timer) fire() {
	if t.advance() {
		t.expire()
	}
}

// advance reports whether the time is up. If it is not, it sets the timer again.
func (t *Timer) advance() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if !t.running || now.Before(t.due) { // it was stopped or reset as it fired
		return false
	}
	if now.Sub(t.due) > suspension && t.end.Sub(now) < catchUp {
		t.end = now.Add(catchUp)
	}
	if now.Before(t.end) {
		t.due = t.end
		t.timer.Reset(t.end.Sub(now))
		return false
	}
	t.running = false
	return true
}

// WithTimeoutCause is like [context.WithTimeoutCause]. But when its time is up, the
// context's error is [context.Canceled]. Only its cause tells of the timeout.
func WithTimeoutCause(parent context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := AfterFunc(limit, func() { cancel(cause) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
