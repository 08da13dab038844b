package engine

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// children is what a call that spawns knows of the calls that it has made.
type children struct {
	key      persist.Digest // It names the parent in their records.
	made     int
	inFlight map[*Request]struct{}
	closed   bool // The parent makes and awaits no more of them.
	// reused are the earlier calls whose outcomes they were given.
	reused []persist.Digest
	// warns says that one of them was refused as a repeat, ran with a person's arguments, or may
	// have been cut off in an earlier run.
	warns bool
	steps steps
}

// Spawn makes a call for a program, and returns at once. It gets the id PARENT/N, where
// PARENT is its caller's id, and N is number or, for 0, the next. reply is not called for
// a call that is stopped: the program is then stopped too.
func (c *Call) Spawn(plan Plan, number int, reply Reply) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if !c.spawningLocked() {
		return
	}
	if plan.Storable {
		c.writeStepsLocked()
	}
	c.nameChildLocked(&plan, number)
	r := e.newRequest(plan, reply)
	r.parent = c
	r.waits = true
	r.ofJob = c.job.held
	if r.admitLocked(plan.Workspace) != nil { // The fence that refuses it has not reached the program's turn.
		e.stopTasksLocked(protocol.ReasonClosed, c.lead.task)
		return
	}
	c.children.inFlight[r] = struct{}{}
	e.newCall(r, plan).beginLocked(plan)
	// The program gives up its slot only now, so that its call is ahead of all that wait for one.
	if len(c.children.inFlight) > 0 {
		c.releaseSlotLocked()
	}
}

func (c *Call) spawningLocked() bool {
	return c.plan.Spawns && c.phase == running && !c.children.closed
}

// nameChildLocked gives a child its ids. Its key follows from its program's and its number, so
// a program that goes on after a takeover finds the calls that it has made.
func (c *Call) nameChildLocked(plan *Plan, number int) {
	if c.children.inFlight == nil {
		c.children.inFlight = map[*Request]struct{}{}
		c.children.key = c.record.Key
		if !c.record.Stored() {
			rand.Read(c.children.key[:])
		}
	}
	c.children.made = cmp.Or(number, c.children.made+1)
	plan.Call.ThreadID = c.lead.name.thread
	plan.Call.TurnID = c.lead.turnID
	plan.Call.CallID = fmt.Sprintf("%s/%d", plan.Call.Caller.CallerID, c.children.made)
	plan.Call.Parent = c.children.key
	plan.Call.ParentContinues = c.continuesLocked()
	plan.Call.Key = sha256.Sum256(binary.BigEndian.AppendUint64(c.children.key[:], uint64(c.children.made)))
	// The model knew no more when the child was made than when it wrote the program.
	plan.Sender = c.plan.Sender
}

// childEndedLocked has a program take its slot back when its last call ends. It
// holds none meanwhile, so its calls cannot wait for it. It is first in line,
// so it need not wait either, and no more programs run than the limit allows.
func (c *Call) childEndedLocked(r *Request) {
	delete(c.children.inFlight, r)
	if len(c.children.inFlight) == 0 && c.needsSlotLocked() && c.openQuestionLocked() == nil {
		c.ticket = c.engine.slots.take(0, true)
	}
}

func (c *Call) childTasksLocked() (tasks []*fence.Task[*Request]) {
	for r := range c.children.inFlight {
		tasks = append(tasks, r.task)
	}
	return tasks
}

func (c *Call) stopChildrenLocked() {
	c.writeStepsLocked()
	c.children.closed = true
	c.engine.stopTasksLocked(protocol.ReasonLost, c.childTasksLocked()...)
}

// moveChildrenToJobLocked takes a program's calls out of their turn, along with the program.
func (c *Call) moveChildrenToJobLocked() {
	for r := range c.children.inFlight {
		if r.call.phase >= recording && r.call.lead == r { // No fence stops it any more.
			continue
		}
		inTurn := r.task
		scope := fence.Scope{Workspace: c.plan.Workspace, Thread: r.name.thread, Turn: r.turnID, Job: true}
		if task, err := c.engine.fence.Admit(scope, r); err == nil {
			r.ofJob = true
			r.task = task
			inTurn.Finish()
		}
	}
}

// moveChildrenToTurnLocked has a program's calls follow it to the turn of a repeat that has joined
// it, and asks their questions there.
func (c *Call) moveChildrenToTurnLocked() {
	for r := range c.children.inFlight {
		if r.call.phase >= recording || r.call.lead != r {
			continue
		}
		scope := fence.Scope{Workspace: c.plan.Workspace, Thread: c.lead.name.thread, Turn: c.lead.turnID}
		task, err := c.engine.fence.Admit(scope, r)
		if err != nil {
			continue
		}
		inOldTurn := r.task
		c.engine.requests.remove(r)
		r.task = task
		r.name.thread = scope.Thread
		r.turnID = scope.Turn
		c.engine.requests.add(r)
		inOldTurn.Finish()
		r.call.announceAgainLocked()
	}
}

// canGetFurtherLocked reports whether a program that would go on after a takeover still has
// something to do here: it computes, or one of its calls is not among those that wait.
func (c *Call) canGetFurtherLocked(waiting map[*Call]bool) bool {
	if !c.continuesLocked() {
		return false
	}
	for r := range c.children.inFlight {
		if !waiting[r.call] {
			return true
		}
	}
	return !c.clock.since.IsZero()
}

// A program may wait for a job that it did not begin, and that a stop can reach without it.

// detachedProgramsLocked returns the programs that wait for a call which is being detached. They go with it.
func (c *Call) detachedProgramsLocked() (tasks []*fence.Task[*Request]) {
	for _, r := range c.followers {
		if r.parent != nil && r.parent.spawningLocked() && c.detachedLocked() {
			tasks = append(tasks, r.parent.lead.task)
		}
	}
	return tasks
}

// tellProgramLocked answers a follower of a stopped call, if it is the request of a program that goes on.
func (c *Call) tellProgramLocked(r *Request) {
	if r.parent != nil && r.parent.spawningLocked() && r.retireLocked() {
		o := c.cutOffLocked(c.stop.reason)
		c.engine.postLocked(message{run: func() { r.reply(o, nil) }})
	}
}

func (c *Call) cutOffLocked(reason protocol.Reason) Outcome {
	return c.plan.Work.Failed(&CutOffError{Cause: reason.Explain()})
}

// disownedLocked reports whether the program that made the call has ended.
func (c *Call) disownedLocked() bool { return c.parent != nil && c.parent.children.closed }

func (c *Call) continuesLocked() bool {
	return c.record.Stored() && c.record.Recovery == persist.Continue
}

func (c *Call) parentCallIDLocked() string {
	if c.parent == nil {
		return ""
	}
	return c.parent.lead.name.call
}
