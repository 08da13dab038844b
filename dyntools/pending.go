package dyntools

import (
	"context"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Pending is the reply to a request that has already taken effect. It comes
// after the [Events] and the replies that the request caused.
type Pending[T any] struct {
	engine *engine.Engine
	done   chan struct{}

	mu    sync.Mutex
	value T
	err   error
	then  []func(T, error)
	given bool
}

func newPending[T any](rt *Runtime) *Pending[T] {
	return &Pending[T]{engine: rt.engine, done: make(chan struct{})}
}

// refused returns a reply that is an error.
func refused[T any](rt *Runtime, err error) *Pending[T] {
	p := newPending[T](rt)
	p.reply(*new(T), err)
	return p
}

// acknowledged returns a reply that is only an error or none. start is given what
// gives it, and must call that in the manner of the [Events].
func acknowledged(rt *Runtime, malformed error, start func(reply func(error))) *Pending[protocol.Empty] {
	if malformed != nil {
		return refused[protocol.Empty](rt, malformed)
	}
	p := newPending[protocol.Empty](rt)
	start(func(err error) { p.give(protocol.Empty{}, err) })
	return p
}

// query returns a reply that result makes of a command, once that has succeeded. A
// malformed request is refused, and its command is not queued.
func query[T any](rt *Runtime, malformed error, command persist.Command, result func() T) *Pending[T] {
	if malformed != nil {
		return refused[T](rt, malformed)
	}
	p := newPending[T](rt)
	rt.queue.Submit(command, func(err error) {
		if err != nil {
			p.reply(*new(T), err)
			return
		}
		rt.Post(0, func() { p.give(result(), nil) })
	})
	return p
}

// reply queues the reply behind all events so far.
func (p *Pending[T]) reply(value T, err error) { p.engine.Post(0, func() { p.give(value, err) }) }

// give must be called in the manner of the [Events].
func (p *Pending[T]) give(value T, err error) {
	p.mu.Lock()
	if err == nil {
		p.value = value
	}
	p.err = err
	p.given = true
	then := p.then
	p.then = nil
	p.mu.Unlock()
	for _, f := range then {
		f(p.value, p.err)
	}
	close(p.done)
}

func (p *Pending[T]) failed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err != nil
}

// Wait returns the reply. If ctx ends first, the request still goes on.
func (p *Pending[T]) Wait(ctx context.Context) (T, error) {
	select {
	case <-p.done:
		return p.value, p.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// Then has f called with the reply, in the manner of the [Events].
func (p *Pending[T]) Then(f func(T, error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.given {
		p.engine.Post(0, func() { f(p.value, p.err) })
		return
	}
	p.then = append(p.then, f)
}
