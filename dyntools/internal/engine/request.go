package engine

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Reply is given a request's outcome, once. It must sign the receipt, which may be nil.
type Reply func(Outcome, *Receipt)

// Request waits for a call, as one task of its turn. Several may subscribe to one call.
type Request struct {
	engine  *Engine
	name    callName
	turnID  string
	program string // the host's program that made it
	size    int    // of its arguments
	// reply is nil for a stand-in, which puts a call that was taken over behind its turn's fence.
	reply  Reply
	parent *Call // the sidecar's program that made it
	waits  bool  // It waits for a job's outcome, and takes no handle.

	// The engine's lock guards the rest.
	task     *fence.Task[*Request]
	call     *Call
	ofJob    bool // Its task is among the jobs of its turn.
	answered bool
	idle     bool // It is counted in requestIndex.idle.
	place    int  // among the requests with its name
}

func (e *Engine) newRequest(plan Plan, reply Reply) *Request {
	return &Request{
		engine:  e,
		name:    callName{thread: plan.Call.ThreadID, call: plan.Call.CallID},
		turnID:  plan.Call.TurnID,
		program: plan.Sender.Program,
		size:    len(plan.Call.Arguments),
		reply:   reply,
		waits:   plan.Job.Waits,
	}
}

// Submit admits a host's request, or refuses it at a fence.
func (e *Engine) Submit(plan Plan, reply Reply) *Request {
	r := e.newRequest(plan, reply)
	c := e.newCall(r, plan)
	e.mu.Lock()
	defer e.mu.Unlock()
	switch err := r.admitLocked(plan.Workspace); {
	case err != nil:
		c.moveLocked(ended)
		r.failLocked(protocol.Errorf(protocol.Fenced, "%v", err))
	case plan.Waits():
		e.requests.setIdle(r, true)
	default:
		c.beginLocked(plan)
	}
	return r
}

// Begin gives the plan to a request that was submitted without work. It does
// nothing if the request has been stopped since.
func (r *Request) Begin(plan Plan) {
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	if r.call.phase == pending {
		r.engine.requests.setIdle(r, false)
		r.waits = plan.Job.Waits
		r.call.beginLocked(plan)
	}
}

// Cancel stops the request, and its call if it leads that or waits for it as a job.
func (r *Request) Cancel() {
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	switch {
	case r.answered:
	case r.waits && r.call.job.held:
		r.engine.stopTasksLocked(protocol.ReasonStopped, r.call.lead.task)
	default:
		r.engine.stopTasksLocked(protocol.ReasonStopped, r.task)
	}
}

func (r *Request) admitLocked(workspace string) (err error) {
	scope := fence.Scope{Workspace: workspace, Thread: r.name.thread, Turn: r.turnID, Job: r.ofJob}
	if r.task, err = r.engine.fence.Admit(scope, r); err == nil {
		r.engine.requests.add(r)
	}
	return err
}

// retireLocked reports whether the request was still to be answered. From now on it is not.
func (r *Request) retireLocked() bool {
	if r.answered {
		return false
	}
	r.answered = true
	if r.task != nil {
		r.engine.requests.remove(r)
	}
	if r.parent != nil {
		r.parent.childEndedLocked(r)
	}
	return true
}

// failLocked answers a request that was stopped. A program is not told, since it is stopped too.
func (r *Request) failLocked(err error) {
	if r.retireLocked() && r.reply != nil && r.parent == nil {
		r.engine.postLocked(message{run: func() { r.reply(Outcome{Err: err}, nil) }})
	}
}

// subscribeLocked has one more request wait for the call. It takes the lead from a
// stand-in, and from any request if the call has moved to its turn. A job keeps its lead.
func (c *Call) subscribeLocked(r *Request, moved bool) {
	r.call = c
	old := c.lead
	if c.job.held && c.phase < recording && !r.waits {
		r.handleLocked(&c.record)
		return
	}
	if c.phase == recording || c.job.held || !moved && old.reply != nil {
		c.followLocked(r)
		return
	}
	c.lead = r
	if old.reply != nil {
		c.followers = append(c.followers, old)
	} else {
		old.retireLocked()
		old.task.Finish()
	}
	if moved {
		c.announceAgainLocked()
		c.moveChildrenToTurnLocked()
	}
}

func (c *Call) followLocked(r *Request) {
	c.followers = append(c.followers, r)
	c.engine.requests.setIdle(r, true)
}

// unsubscribeLocked fails a follower. The call goes on without it.
func (c *Call) unsubscribeLocked(r *Request, err error) {
	c.followers = slices.DeleteFunc(c.followers, func(other *Request) bool { return other == r })
	r.failLocked(err)
	r.task.Finish()
}

// handOverLocked ends a call that has not run, and has its requests wait for another.
func (c *Call) handOverLocked(to *Call, moved bool) {
	if to.aboutToAskLocked() {
		to.early = append(to.early, c.early...)
		c.early = nil
	}
	c.releaseSlotLocked()
	c.moveLocked(ended)
	to.subscribeLocked(c.lead, moved)
	for _, r := range c.followers {
		to.subscribeLocked(r, false)
	}
}

// callName is how a host names a call. It need not be unique.
type callName struct{ thread, call string }

// requestIndex holds the unanswered requests.
type requestIndex struct {
	byName map[callName][]*Request
	// idle counts those that wait with no place in the queue for a slot.
	idle, idleBytes int
}

func (x *requestIndex) add(r *Request) {
	r.place = len(x.byName[r.name])
	x.byName[r.name] = append(x.byName[r.name], r)
}

// remove gives the request's place to the last with its name, since those may be many.
func (x *requestIndex) remove(r *Request) {
	x.setIdle(r, false)
	same := x.byName[r.name]
	last := len(same) - 1
	same[last].place = r.place
	same[r.place] = same[last]
	x.byName[r.name] = slices.Delete(same, last, len(same))
	if last == 0 {
		delete(x.byName, r.name)
	}
}

func (x *requestIndex) setIdle(r *Request, idle bool) {
	switch {
	case idle && !r.idle && !r.answered:
		r.idle = true
		x.idle++
		x.idleBytes += r.size
	case !idle && r.idle:
		r.idle = false
		x.idle--
		x.idleBytes -= r.size
	}
}
