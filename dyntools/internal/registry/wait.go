package registry

import "slices"

// waiter is something that needs a toolset which is still finding its tools. No door
// blocks for that, since its next message may be an interrupt.
type waiter[T comparable] struct {
	project string
	tool    string // It goes on once this tool is known. With "" it waits for all toolsets.
	then    func(*Snapshot[T])
}

// Defer reports false if a project's tools are as good as they will get for one tool or, with
// "", for all. Otherwise then is called once they are.
func (r *Registry[T]) Defer(project, tool string, then func()) bool {
	return r.knownOrAwait(waiter[T]{project, tool, func(*Snapshot[T]) { then() }}) == nil
}

// When is like [Registry.Defer], but calls then at once if it need not wait. then gets a snapshot that knows.
func (r *Registry[T]) When(project, tool string, then func(*Snapshot[T])) {
	if s := r.knownOrAwait(waiter[T]{project, tool, then}); s != nil {
		then(s)
	}
}

func (r *Registry[T]) knownOrAwait(w waiter[T]) *Snapshot[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.In(w.project); s.Knows(w.tool) {
		return s
	}
	r.waiters = append(r.waiters, w)
	return nil
}

// AfterDeferred calls then once all that was deferred has run.
func (r *Registry[T]) AfterDeferred(then func()) {
	r.mu.Lock()
	busy := r.running || len(r.waiters) > 0
	if busy {
		r.idle = append(r.idle, then)
	}
	r.mu.Unlock()
	if !busy {
		then()
	}
}

// StopWaiting takes the toolsets as they are, for good.
func (r *Registry[T]) StopWaiting() {
	r.mu.Lock()
	r.ending = true
	open := slices.Clone(r.open)
	r.mu.Unlock()
	r.stopWaitingFor(open...)
}

func (r *Registry[T]) stopWaitingFor(toolsets ...*Origin[T]) {
	r.mu.Lock()
	for _, o := range toolsets {
		o.started = true
		o.unwatched = true
	}
	changed := r.publishLocked() && !r.ending
	r.mu.Unlock()
	if changed {
		r.watching.changed()
	}
	r.release()
}

// release runs, in order, the waiters whose tools are now known.
func (r *Registry[T]) release() {
	r.releasing.Lock()
	defer r.releasing.Unlock()
	for ready := r.takeReady(); len(ready) > 0; ready = r.takeReady() {
		for _, then := range ready {
			then()
		}
	}
}

func (r *Registry[T]) takeReady() (ready []func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiters = slices.DeleteFunc(r.waiters, func(w waiter[T]) bool {
		s := r.In(w.project)
		known := s.Knows(w.tool)
		if known {
			ready = append(ready, func() { w.then(s) })
		}
		return known
	})
	if len(ready)+len(r.waiters) == 0 {
		ready, r.idle = r.idle, nil
	}
	r.running = len(ready) > 0
	return ready
}
