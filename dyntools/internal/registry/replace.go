package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Source is all the tools of the user, or of a project.
type Source[T comparable] struct {
	Tools    []T
	Toolsets []Toolset[T]
	// Settings are the caller's own. They are published with the tools.
	Settings any
	Log      zerolog.Logger
}

var errEnding = protocol.Errorf(protocol.Fenced, "the sidecar is shutting down")

// Replace gives a project other tools, and removes one that gets none. After an error nothing has
// changed, and what was opened is closed again. Once it has returned, no call can start under a
// snapshot that it has replaced. It runs no waiter itself, so a waiter may call it.
func (r *Registry[T]) Replace(ctx context.Context, project string, source Source[T]) error {
	select {
	case r.replacing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	next := &replacement[T]{registry: r, project: project, source: source}
	err := next.open(ctx)
	if err == nil {
		err = next.commit()
	}
	if err != nil {
		err = errors.Join(err, next.abandon())
	}
	<-r.replacing
	if err == nil {
		next.finish()
	}
	return err
}

// replacement is one run of [Registry.Replace].
type replacement[T comparable] struct {
	registry *Registry[T]
	project  string
	source   Source[T]

	before  []*Origin[T] // They are what the project has had so far.
	shared  []*Origin[T] // They are what the next toolset may use.
	origins []*Origin[T] // They are what the project is to have.
	opened  []*Origin[T] // They are the new ones among those.

	// These are set by commit.
	replaced         []*Generation
	earlier, settled chan struct{} // They are the registry's settled, before and after.
	changed          func()
}

// open opens the toolsets in order, but for those that are open already.
func (n *replacement[T]) open(ctx context.Context) error {
	r := n.registry
	if err := n.survey(); err != nil {
		return err
	}
	fixed := newSnapshot[T]() // It finds the faults among the tools that do not change.
	loose := slices.Clone(n.source.Tools)
	if err := fixed.addAll(r.rules, loose); err != nil {
		return err
	}
	for _, set := range n.source.Toolsets {
		o, err := n.take(ctx, set)
		if err == nil && o.set.Watch == nil {
			err = fixed.addAll(r.rules, o.tools)
		}
		if err != nil {
			return fmt.Errorf("toolset %q: %w", set.Name, err)
		}
	}
	n.add(Toolset[T]{}, loose)
	return nil
}

// survey notes what is open now. Only a replacement can retire that.
func (n *replacement[T]) survey() error {
	r := n.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending {
		return errEnding
	}
	if own := r.scopes[n.project]; own != nil {
		n.before = own.origins
	}
	if n.project != "" {
		isPrivate := func(o *Origin[T]) bool { return !o.set.Shared }
		n.shared = slices.DeleteFunc(slices.Clone(r.scopes[""].origins), isPrivate)
	}
	return nil
}

func (n *replacement[T]) take(ctx context.Context, set Toolset[T]) (*Origin[T], error) {
	if slices.ContainsFunc(n.origins, func(o *Origin[T]) bool { return o.set.Name == set.Name }) {
		return nil, errors.New("another toolset has that name")
	}
	for _, o := range n.before {
		if set.Version != "" && o.set.Name == set.Name && o.set.Version == set.Version {
			n.include(o)
			return o, nil
		}
	}
	var tools []T
	var err error
	panicked := Contain(func() { tools, err = set.Open(ctx) })
	if err := cmp.Or(panicked, err); err != nil {
		return nil, err
	}
	return n.add(set, tools), nil
}

func (n *replacement[T]) add(set Toolset[T], tools []T) *Origin[T] {
	o := &Origin[T]{
		registry: n.registry, project: n.project, set: set, log: n.source.Log, tools: tools,
		uses: slices.Clone(n.shared), stopWatching: func() {}, stopListening: func() {},
	}
	o.holds.Store(1)
	for _, used := range o.uses {
		used.Hold() // It cannot fail, since no other replacement runs.
	}
	n.opened = append(n.opened, o)
	n.include(o)
	return o
}

func (n *replacement[T]) include(o *Origin[T]) {
	n.origins = append(n.origins, o)
	if o.set.Shared {
		n.shared = append(n.shared, o)
	}
}

// abandon closes what was opened.
func (n *replacement[T]) abandon() error {
	err := closeAll(n.opened, n.registry.rules.Patience)
	for _, o := range n.opened {
		o.releaseUsed()
	}
	return err
}

// commit publishes the new tools, unless they do not fit together.
func (n *replacement[T]) commit() error {
	r := n.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending {
		return errEnding
	}
	own := &scope[T]{origins: n.origins, settings: n.source.Settings, log: n.source.Log, warned: map[string]bool{}}
	if err := r.rebuildLocked(n.project, own); err != nil {
		return err
	}
	n.installLocked(own)
	changed := r.publishLocked()
	if n.project != "" && len(n.source.Tools)+len(n.source.Toolsets) == 0 {
		delete(r.scopes, n.project)
		r.publishLocked()
		n.replaced = append(n.replaced, own.generation) // A call may have seen it just now.
		n.before = append(slices.Clip(n.before), n.origins...)
		n.origins = nil
	}
	for _, g := range n.replaced { // Whoever this wakes finds the new snapshots.
		close(g.replaced)
	}
	if len(n.replaced) > 0 {
		n.earlier = r.settled
		n.settled = make(chan struct{})
		r.settled = n.settled
	}
	r.open = append(r.open, n.opened...)
	if r.watching == nil {
		return nil
	}
	for _, o := range n.opened {
		o.startLocked()
	}
	if changed {
		n.changed = r.watching.changed
	}
	r.releasers.Go(r.release)
	return nil
}

// installLocked puts a scope in its place, and begins a new generation wherever its tools are seen.
func (n *replacement[T]) installLocked(own *scope[T]) {
	r := n.registry
	if old := r.scopes[n.project]; old != nil {
		own.shown = old.shown
		own.generation = old.generation
	} else if user := r.scopes[""]; user != nil {
		own.shown = user.shown
	}
	r.scopes[n.project] = own
	for project, s := range r.scopes {
		if n.project != "" && project != n.project {
			continue
		}
		if s.generation != nil {
			n.replaced = append(n.replaced, s.generation)
		}
		s.generation = &Generation{replaced: make(chan struct{})}
	}
}

// finish retires the toolsets that were replaced, and waits for the calls that were starting.
func (n *replacement[T]) finish() {
	for _, o := range n.before {
		if !slices.Contains(n.origins, o) {
			o.Release()
		}
	}
	if n.changed != nil {
		n.changed()
	}
	if n.settled == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), n.registry.rules.Patience)
	defer cancel()
	for _, g := range n.replaced {
		g.awaitStarts(ctx)
	}
	<-n.earlier
	close(n.settled)
}
