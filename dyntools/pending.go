package dyntools

import (
	"context"

	"github.com/toolsidecar/toolsidecar/persist"
)

// Pending is the reply to a request that has already taken effect. It comes
// after the [Events] and the replies that the request caused.
type Pending[T any] struct {
	rt   *Runtime
	done chan struct{}

	// Guarded by rt.mu until done is closed.
	value T
	err   error
	then  []func(T, error)
	given bool
}

func newPending[T any](rt *Runtime) *Pending[T] {
	return &Pending[T]{rt: rt, done: make(chan struct{})}
}

// refused returns a reply that is an error.
func refused[T any](rt *Runtime, err error) *Pending[T] {
	var zero T
	p := newPending[T](rt)
	p.reply(zero, err)
	return p
}

func (p *Pending[T]) reply(value T, err error) {
	p.rt.mu.Lock()
	defer p.rt.mu.Unlock()
	p.replyLocked(value, err)
}

// query returns a reply that a store operation gives.
func query[T any](rt *Runtime, read func(*persist.Tx) (T, error)) *Pending[T] {
	p := newPending[T](rt)
	var value T
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.doLocked(func(tx *persist.Tx) (err error) {
		value, err = read(tx)
		return err
	}, func(err error) { p.replyLocked(value, err) })
	return p
}

func (p *Pending[T]) replyLocked(value T, err error) {
	if p.err = err; err == nil {
		p.value = value
	}
	p.rt.postLocked(letter{run: p.give})
}

func (p *Pending[T]) give() {
	p.rt.mu.Lock()
	then := p.then
	p.then, p.given = nil, true
	p.rt.mu.Unlock()
	for _, f := range then {
		f(p.value, p.err)
	}
	close(p.done)
}

// Wait returns the reply. If ctx ends first, the request still goes on.
func (p *Pending[T]) Wait(ctx context.Context) (T, error) {
	select {
	case <-p.done:
		return p.value, p.err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}

// Then has f called with the reply, in the manner of the [Events].
func (p *Pending[T]) Then(f func(T, error)) {
	p.rt.mu.Lock()
	defer p.rt.mu.Unlock()
	if p.given {
		p.rt.postLocked(letter{run: func() { f(p.value, p.err) }})
		return
	}
	p.then = append(p.then, f)
}
