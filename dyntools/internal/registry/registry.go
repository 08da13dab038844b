// Package registry holds a runtime's tools, as snapshots that can be replaced while
// calls run. It opens, watches and closes the toolsets that give them. It does not
// look inside a tool: [Rules] tell it what it needs.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Rules are what a registry needs to know of tools of the type T.
type Rules[T comparable] struct {
	// Check returns a tool's name, or what is wrong with it.
	Check func(T) (name string, err error)
	// Version digests what a model sees of a tool.
	Version func(T) string
	// Link checks all tools together. It returns, by name, new versions of those that
	// depend on the others. partial says that more tools may come.
	Link func(sorted []T, partial bool) (map[string]T, error)
	// Fallbacks make, by name, the tools that are there unless another takes their name.
	Fallbacks map[string]func() T
}

// Toolset is a source of tools. dyntools.Toolset explains its functions.
type Toolset[T comparable] struct {
	Name  string
	Open  func(context.Context) ([]T, error)
	Watch func(ctx context.Context, update func([]T))
	Stale func() bool
	Close func(context.Context) error
}

// Registry is safe for concurrent use once it is open.
type Registry[T comparable] struct {
	rules   Rules[T]
	log     zerolog.Logger
	fixed   *Snapshot[T] // It has the tools of the toolsets that do not watch.
	opened  []Toolset[T]
	watched []*watched[T]
	current atomic.Pointer[Snapshot[T]]

	watchers     sync.WaitGroup
	stopWatching context.CancelFunc

	// releasing is held while waiters run, so that they run in order.
	releasing sync.Mutex

	mu      sync.Mutex
	waiters []waiter
	running bool     // Waiters that have left the list still run.
	idle    []func() // They are called once no waiter is left.
	warned  map[string]bool
	shown   *Snapshot[T] // It is the last in which no toolset was starting.
}

// watched is a toolset whose tools may change. The registry's lock guards it.
type watched[T comparable] struct {
	Toolset[T]
	tools   []T
	started bool // It has made its first update.
}

// Open takes the tools that stand alone, and opens the toolsets in order. The registry
// must be closed even if that fails.
func Open[T comparable](
	ctx context.Context, rules Rules[T], log zerolog.Logger, tools []T, toolsets []Toolset[T],
) (*Registry[T], error) {
	r := &Registry[T]{rules: rules, log: log, warned: map[string]bool{}, stopWatching: func() {}}
	r.fixed = &Snapshot[T]{entries: map[string]entry[T]{}, scripted: map[string]string{}}
	if err := r.addFixed("", tools); err != nil {
		return r, err
	}
	for _, set := range toolsets {
		if err := r.openToolset(ctx, set); err != nil {
			return r, fmt.Errorf("toolset %q: %w", set.Name, err)
		}
	}
	return r, r.rebuildLocked()
}

func (r *Registry[T]) addFixed(toolset string, tools []T) error {
	for _, tool := range tools {
		if err := r.fixed.add(r.rules, toolset, tool); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry[T]) openToolset(ctx context.Context, set Toolset[T]) error {
	if slices.ContainsFunc(r.opened, func(other Toolset[T]) bool { return other.Name == set.Name }) {
		return errors.New("another toolset has that name")
	}
	var tools []T
	var err error
	panicked := Contain(func() { tools, err = set.Open(ctx) })
	if err := cmp.Or(panicked, err); err != nil {
		return err
	}
	r.opened = append(r.opened, set)
	if set.Watch == nil {
		return r.addFixed(set.Name, tools)
	}
	r.watched = append(r.watched, &watched[T]{Toolset: set, tools: tools})
	return nil
}

// Now returns the tools without waiting.
func (r *Registry[T]) Now() *Snapshot[T] { return r.current.Load() }

// Watch starts the toolsets' watchers. They get the values of ctx, and run until
// [Registry.Close]. changed is called when a model would see other tools than before.
func (r *Registry[T]) Watch(ctx context.Context, changed func()) {
	ctx, r.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	for _, w := range r.watched {
		update := func(tools []T) {
			if r.update(w, tools) {
				changed()
			}
			r.release()
		}
		r.watchers.Go(func() {
			if err := Contain(func() { w.Watch(ctx, update) }); err != nil {
				r.log.Error().Err(err).Str("toolset", w.Name).Msg("a toolset no longer watches its tools")
			}
			r.stopWaitingFor(w)
		})
	}
}

// update reports whether a model would see a change.
func (r *Registry[T]) update(w *watched[T], tools []T) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := w.tools
	shown := r.shown
	w.tools = tools
	w.started = true
	if err := r.rebuildLocked(); err != nil {
		w.tools = before
		r.log.Warn().Err(err).Str("toolset", w.Name).Msg("a toolset's new tools are refused")
		r.publishLocked(*r.Now())
	}
	return shown != nil && !shown.same(r.rules, r.shown)
}

// Refresh has the toolsets that know their tools to be stale start again.
func (r *Registry[T]) Refresh() {
	if len(r.watched) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.watched {
		if w.started && w.Stale != nil && w.Stale() {
			w.started = false
			r.publishLocked(*r.Now())
		}
	}
}

// rebuildLocked leaves out a watched tool that is faulty or whose name is taken,
// since it comes from outside and nobody here can mend it.
func (r *Registry[T]) rebuildLocked() error {
	s := &Snapshot[T]{entries: maps.Clone(r.fixed.entries), scripted: maps.Clone(r.fixed.scripted)}
	s.fallbacks = r.rules.Fallbacks
	for _, w := range r.watched {
		for _, tool := range w.tools {
			if err := s.add(r.rules, w.Name, tool); err != nil && !r.warned[err.Error()] {
				r.warned[err.Error()] = true
				r.log.Warn().Err(err).Str("toolset", w.Name).Msg("a tool is left out")
			}
		}
	}
	linked, err := r.rules.Link(s.Sorted(), len(r.watched) > 0)
	if err != nil {
		return err
	}
	for name, tool := range linked {
		s.entries[name] = entry[T]{tool: tool, toolset: s.Toolset(name), linked: true}
	}
	r.publishLocked(*s)
	return nil
}

func (r *Registry[T]) publishLocked(s Snapshot[T]) {
	s.starting = slices.ContainsFunc(r.watched, func(w *watched[T]) bool { return !w.started })
	r.current.Store(&s)
	if !s.starting {
		r.shown = &s
	}
}

// Close ends the watchers, and closes the toolsets, last first, under one deadline.
func (r *Registry[T]) Close(limit time.Duration) error {
	r.stopWatching()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var errs []error
	for _, set := range slices.Backward(r.opened) {
		if set.Close != nil {
			errs = append(errs, closeInTime(ctx, set.Name, set.Close))
		}
	}
	errs = append(errs, closeInTime(ctx, "watchers", func(context.Context) error {
		r.watchers.Wait()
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
