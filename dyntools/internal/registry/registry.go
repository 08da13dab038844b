// Package registry holds a runtime's tools, as snapshots that can be replaced while
// calls run. It opens, watches and closes the toolsets that give them. It does not
// look inside a tool: [Rules] tell it what it needs.
//
// The user's tools have the project "". Any other project adds tools to those, and has
// snapshots of its own.
package registry

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// Rules are what a registry needs to know of tools of the type T.
type Rules[T comparable] struct {
	// Check returns a tool's name, or what is wrong with it.
	Check func(T) (name string, err error)
	// Same reports whether a host would see no difference between two tools.
	Same func(a, b T) bool
	// Link checks all tools together. It returns, by name, new versions of those that
	// depend on the others. settings are the user's. partial says that more tools may come.
	Link func(sorted []T, settings any, partial bool) (map[string]T, error)
	// Fallbacks make, by name, the tools that are there unless one of the user's takes their name.
	Fallbacks map[string]func() T
	// Patience bounds the closing of toolsets, and the wait for calls that are starting.
	Patience time.Duration
}

// Registry is safe for concurrent use.
type Registry[T comparable] struct {
	rules   Rules[T]
	current atomic.Pointer[published[T]]

	// replacing is full while [Registry.Replace] opens toolsets.
	replacing chan struct{}
	// releasing is held while waiters run, so that they run in order.
	releasing sync.Mutex
	releasers sync.WaitGroup

	mu       sync.Mutex
	scopes   map[string]*scope[T] // by project
	open     []*Origin[T]         // in the order of their opening, retired ones included
	watching *watching            // It is nil until [Registry.Watch].
	settled  chan struct{}        // It is closed once no call starts under a replaced generation.
	ending   bool
	waiters  []waiter[T]
	running  bool     // Waiters that have left the list still run.
	idle     []func() // They are called once no waiter is left.
}

// published are the present snapshots.
type published[T comparable] struct {
	user     *Snapshot[T]
	projects map[string]*Snapshot[T]
}

// scope is the user's tools, or one project's. The registry's lock guards it.
type scope[T comparable] struct {
	origins  []*Origin[T]
	settings any
	log      zerolog.Logger
	warned   map[string]bool

	generation *Generation
	now        *Snapshot[T]
	shown      *Snapshot[T] // It is the last in which no toolset was starting.
}

type watching struct {
	ctx     context.Context
	changed func()
}

// New returns a registry that has no snapshot until [Registry.Replace] gives it the user's tools.
func New[T comparable](rules Rules[T]) *Registry[T] {
	r := &Registry[T]{rules: rules, replacing: make(chan struct{}, 1), scopes: map[string]*scope[T]{}}
	r.settled = make(chan struct{})
	close(r.settled)
	return r
}

// Now returns the user's tools without waiting.
func (r *Registry[T]) Now() *Snapshot[T] { return r.current.Load().user }

// In is [Registry.Now] with the tools of a project, if there is one of that name.
func (r *Registry[T]) In(project string) *Snapshot[T] {
	current := r.current.Load()
	if s := current.projects[project]; s != nil {
		return s
	}
	return current.user
}

// Open returns the [Toolset.Value] of each toolset that is open, retired or not.
func (r *Registry[T]) Open() (values []any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range r.open {
		if o.set.Value != nil && o.holds.Load() > 0 {
			values = append(values, o.set.Value)
		}
	}
	return values
}

// Watch starts the toolsets' watchers, and those of later toolsets. They get the values of ctx.
// changed is called when a host would see other tools than before, in any project.
func (r *Registry[T]) Watch(ctx context.Context, changed func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watching = &watching{ctx: context.WithoutCancel(ctx), changed: changed}
	for _, o := range r.open {
		o.startLocked()
	}
}

// update takes a watcher's tools, and reports whether a host would see a change.
func (r *Registry[T]) update(o *Origin[T], tools []T) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.scopes[o.project]
	if own == nil || !slices.Contains(own.origins, o) { // It is retired.
		return false
	}
	before := o.tools
	o.tools = tools
	o.started = true
	if err := r.rebuildLocked(o.project, own); err != nil {
		o.tools = before
		own.log.Warn().Err(err).Str("toolset", o.set.Name).Msg("a toolset's new tools are refused")
	}
	return r.publishLocked()
}

// Refresh has those toolsets of a project and of the user start again that know their tools to be stale.
func (r *Registry[T]) Refresh(project string) {
	if !r.In(project).watches {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range r.In(project).origins {
		if o.started && !o.unwatched && o.set.Stale != nil && o.set.Stale() {
			o.started = false
			r.publishLocked()
		}
	}
}

// rebuildLocked gives a project's scope a new snapshot. If that is the user's, the projects follow.
// After an error nothing has changed.
func (r *Registry[T]) rebuildLocked(project string, own *scope[T]) error {
	user, added := own, (*scope[T])(nil)
	if project != "" {
		user, added = r.scopes[""], own
	}
	s, err := build(r.rules, user, added)
	if err != nil {
		return err
	}
	own.now = s
	if project != "" {
		return nil
	}
	for name, other := range r.scopes {
		if name == "" {
			continue
		}
		// No project may keep the user from changing their own tools.
		if other.now, err = build(r.rules, own, other); err != nil {
			other.warn(err, "", "a project's tools are left out")
			other.now = s
		}
	}
	return nil
}

// publishLocked makes each scope's snapshot the present one, and reports whether a host would see a change.
func (r *Registry[T]) publishLocked() (changed bool) {
	current := &published[T]{projects: map[string]*Snapshot[T]{}}
	for project, own := range r.scopes {
		s := *own.now
		s.generation = own.generation
		s.userStarting = r.scopes[""].starting()
		s.starting = s.userStarting || own.starting()
		if project == "" {
			current.user = &s
		} else {
			current.projects[project] = &s
		}
		if !s.starting {
			changed = changed || own.shown != nil && own.shown != own.now && !own.shown.same(r.rules, own.now)
			own.shown = own.now
		}
	}
	r.current.Store(current)
	return changed
}

func (s *scope[T]) starting() bool {
	return slices.ContainsFunc(s.origins, func(o *Origin[T]) bool { return o.set.Watch != nil && !o.started })
}

// warn logs each fault once.
func (s *scope[T]) warn(err error, toolset, text string) {
	if !s.warned[err.Error()] {
		s.warned[err.Error()] = true
		s.log.Warn().Err(err).Str("toolset", toolset).Msg(text)
	}
}
