package registry

import "slices"

// waiter is something that needs a toolset which is still finding its tools. No door
// blocks for that, since its next message may be an interrupt.
type waiter struct {
	tool string // It goes on once this tool is known. With "" it waits for all toolsets.
	then func()
}

// Defer reports false if the tools are as good as they will get for one tool or, with
// "", for all. Otherwise then is called once they are.
func (r *Registry[T]) Defer(tool string, then func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Now().Knows(tool) {
		return false
	}
	r.waiters = append(r.waiters, waiter{tool: tool, then: then})
	return true
}

// When is like [Registry.Defer], but calls then at once if it need not wait.
func (r *Registry[T]) When(tool string, then func()) {
	if !r.Defer(tool, then) {
		then()
	}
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
func (r *Registry[T]) StopWaiting() { r.stopWaitingFor(r.watched...) }

func (r *Registry[T]) stopWaitingFor(toolsets ...*watched[T]) {
	r.mu.Lock()
	for _, w := range toolsets {
		w.started = true
		w.Stale = nil
	}
	r.publishLocked(*r.Now())
	r.mu.Unlock()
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
	r.waiters = slices.DeleteFunc(r.waiters, func(w waiter) bool {
		known := r.Now().Knows(w.tool)
		if known {
			ready = append(ready, w.then)
		}
		return known
	})
	if len(ready)+len(r.waiters) == 0 {
		ready, r.idle = r.idle, nil
	}
	r.running = len(ready) > 0
	return ready
}
