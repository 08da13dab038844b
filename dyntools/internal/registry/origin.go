package registry

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Toolset is a source of tools. dyntools.Toolset explains its fields.
type Toolset[T comparable] struct {
	Name, Version string
	Shared        bool
	Open          func(context.Context) ([]T, error)
	Watch         func(ctx context.Context, update func([]T))
	Stale         func() bool
	Close         func(context.Context) error
	// Listen may be nil. It runs on a goroutine of its own until ctx ends, just after Close.
	Listen func(ctx context.Context)
	// Value is the caller's own.
	Value any
}

// Origin is an open toolset, or the tools of a [Source] that stand alone. One that has been
// replaced is retired: it is closed once nothing holds it.
type Origin[T comparable] struct {
	registry *Registry[T]
	project  string
	set      Toolset[T]
	log      zerolog.Logger
	uses     []*Origin[T] // They are the shared toolsets that it holds.
	// holds counts its users. Its scope is one of them, until it is retired.
	holds atomic.Int64

	goroutines                  sync.WaitGroup
	stopWatching, stopListening context.CancelFunc
	closing                     sync.Once

	// The registry's lock guards the rest.
	tools     []T
	started   bool // It has made its first update.
	unwatched bool // No more updates are awaited.
}

// Hold keeps a toolset open until [Origin.Release]. It reports false if it is too late for that.
// The nil Origin, which is that of a fallback, needs no holding.
func (o *Origin[T]) Hold() bool {
	for o != nil {
		holds := o.holds.Load()
		if holds == 0 {
			return false
		}
		if o.holds.CompareAndSwap(holds, holds+1) {
			break
		}
	}
	return true
}

// Release ends a hold. It does not wait for the toolset to close.
func (o *Origin[T]) Release() {
	if o != nil && o.holds.Add(-1) == 0 {
		go o.closeRetired() // Registry.Close waits for the toolset's Close.
	}
}

func (o *Origin[T]) closeRetired() {
	r := o.registry
	if err := closeAll([]*Origin[T]{o}, r.rules.Patience); err != nil {
		o.log.Warn().Err(err).Msg("a toolset that was replaced did not close well")
	}
	r.mu.Lock()
	r.open = slices.DeleteFunc(r.open, func(other *Origin[T]) bool { return other == o })
	r.mu.Unlock()
	o.releaseUsed()
}

func (o *Origin[T]) releaseUsed() {
	for _, used := range o.uses {
		used.Release()
	}
}

// startLocked starts the toolset's goroutines.
func (o *Origin[T]) startLocked() {
	r := o.registry
	if o.set.Listen != nil {
		var ctx context.Context
		ctx, o.stopListening = context.WithCancel(r.watching.ctx)
		o.goroutines.Go(func() { o.set.Listen(ctx) })
	}
	if o.set.Watch == nil {
		return
	}
	var ctx context.Context
	ctx, o.stopWatching = context.WithCancel(r.watching.ctx)
	update := func(tools []T) {
		if r.update(o, tools) {
			r.watching.changed()
		}
		r.release()
	}
	o.goroutines.Go(func() {
		if err := Contain(func() { o.set.Watch(ctx, update) }); err != nil {
			o.log.Error().Err(err).Str("toolset", o.set.Name).Msg("a toolset no longer watches its tools")
		}
		r.stopWaitingFor(o)
	})
}

// close calls the toolset's Close once. Later calls wait for that.
func (o *Origin[T]) close(ctx context.Context) (err error) {
	o.closing.Do(func() { err = o.set.Close(ctx) })
	return err
}

// Close ends the watchers, and closes all toolsets, under one deadline. Call [Registry.StopWaiting] first.
func (r *Registry[T]) Close() error {
	var late error
	select {
	case r.replacing <- struct{}{}: // A replacement that was under way has closed what it had opened.
		defer func() { <-r.replacing }()
	case <-time.After(r.rules.Patience):
		late = protocol.Errorf(protocol.Timeout, "a toolset was still being opened")
	}
	r.mu.Lock()
	open := slices.Clone(r.open)
	r.mu.Unlock()
	return protocol.Join(late, closeAll(open, r.rules.Patience, &r.releasers))
}

// closeAll closes toolsets last first, and the shared ones after the others. It then waits for their
// goroutines, and for any others that it is given.
func closeAll[T comparable](origins []*Origin[T], limit time.Duration, goroutines ...*sync.WaitGroup) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var shared, others []*Origin[T]
	for _, o := range origins {
		o.stopWatching()
		goroutines = append(goroutines, &o.goroutines)
		if o.set.Shared {
			shared = append(shared, o)
		} else {
			others = append(others, o)
		}
	}
	var errs []error
	for _, o := range slices.Backward(append(shared, others...)) {
		if o.set.Close != nil {
			errs = append(errs, closeInTime(ctx, o.set.Name, o.close))
		}
		o.stopListening()
	}
	errs = append(errs, closeInTime(ctx, "watchers", func(context.Context) error {
		for _, group := range goroutines {
			group.Wait()
		}
		return nil
	}))
	return protocol.Join(errs...)
}

// lastChance is how long a toolset's Close is awaited past the deadline, so
// that one that hangs does not rob the others of their turn.
const lastChance = 100 * time.Millisecond

func closeInTime(ctx context.Context, name string, closeToolset func(context.Context) error) error {
	closed := make(chan error, 1)
	go func() {
		if err := Contain(func() { closed <- closeToolset(ctx) }); err != nil {
			closed <- err
		}
	}()
	deadline, _ := ctx.Deadline()
	select {
	case err := <-closed:
		if err != nil {
			return fmt.Errorf("close toolset %q: %v", name, err) //nolint:errorlint // Its kind would hide the name.
		}
		return nil
	case <-time.After(max(time.Until(deadline), 0) + lastChance):
		return protocol.Errorf(protocol.Timeout, "toolset %q did not close in time", name)
	}
}

// Contain turns a panic of a toolset's function into an error.
func Contain(run func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	run()
	return nil
}
