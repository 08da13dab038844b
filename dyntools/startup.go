package dyntools

import (
	"errors"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
)

var errStarting = errors.New("a toolset that is starting may bring the tool")

// startup holds what waits for toolsets that are still finding their tools. No
// door waits with it, since its next message may be an interrupt.
type startup struct {
	awaiters           []awaiter
	deferred, released int      // awaiters ever added, and those that have run
	then               []func() // called when the two are level
}

type awaiter struct {
	tool string // enough for it to go on; "" waits for all toolsets
	run  func()
}

// deferLocked reports false if the catalog is as good as it will get for a tool,
// or for all of them. Otherwise run is called once it is, without the lock.
func (rt *Runtime) deferLocked(tool string, run func()) bool {
	if rt.shelf.now().knows(tool) {
		return false
	}
	rt.startup.awaiters = append(rt.startup.awaiters, awaiter{tool, run})
	rt.startup.deferred++
	return true
}

// whenStarted calls run once every toolset has found its tools.
func (rt *Runtime) whenStarted(run func()) { rt.whenKnown("", run) }

// whenKnown calls run once no toolset that is starting can bring a tool.
func (rt *Runtime) whenKnown(tool string, run func()) {
	rt.mu.Lock()
	deferred := rt.deferLocked(tool, run)
	rt.mu.Unlock()
	if !deferred {
		run()
	}
}

// catalogChanged lets those go on, in order, for whom the catalog now does.
func (rt *Runtime) catalogChanged(news bool) {
	rt.mu.Lock()
	var ready []awaiter
	c := rt.shelf.now()
	rt.startup.awaiters = slices.DeleteFunc(rt.startup.awaiters, func(a awaiter) bool {
		if c.knows(a.tool) {
			ready = append(ready, a)
		}
		return c.knows(a.tool)
	})
	if changed := rt.events.ToolsChanged; news && changed != nil {
		rt.postLocked(letter{run: changed})
	}
	rt.mu.Unlock()
	for _, a := range ready {
		a.run()
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	s := &rt.startup
	if s.released += len(ready); s.released == s.deferred {
		then := s.then
		s.then = nil
		for _, f := range then {
			f()
		}
	}
}

// awaitToolLocked gives an admitted request a job that only waits for its tool,
// so that a fence can stop it like any other.
func (rt *Runtime) awaitToolLocked(r *request, thread persist.Thread) {
	j := rt.newJob(nil, thread, persist.Call{})
	r.job, j.lead = j, r
	rt.countLocked(r)
	rt.deferCallLocked(r, j)
}

func (rt *Runtime) deferCallLocked(r *request, j *job) {
	if !rt.deferLocked(r.params.Tool, func() { rt.beginLate(r, j) }) {
		go rt.beginLate(r, j) // the toolset came just now; drains wait for the request's task
	}
}

func (rt *Runtime) beginLate(r *request, waited *job) {
	_, j, refusal := rt.prepare(r)
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if waited.phase == stopped {
		return
	}
	if errors.Is(refusal, errStarting) { // a toolset went stale meanwhile
		rt.deferCallLocked(r, waited)
		return
	}
	rt.uncountLocked(r)
	if rt.beginLocked(r, j, refusal); refusal == nil && r.job.aboutToAskLocked() {
		r.job.early, waited.early = append(r.job.early, waited.early...), nil
	}
	waited.haltLocked()
}
