package engine

import (
	"crypto/rand"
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
	// refused says that one of them was refused as a repeat.
	refused bool
}

// Spawn makes a call for a program, and returns at once. It gets the id PARENT/N, where
// PARENT is its caller's id. reply is not called for a call that is stopped: the
// program is then stopped too.
func (c *Call) Spawn(plan Plan, reply Reply) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if !c.spawningLocked() {
		return
	}
	c.nameChildLocked(&plan)
	r := e.newRequest(plan, reply)
	r.parent = c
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

// nameChildLocked gives the next child its ids. A program never runs twice, so the key
// is random: no call can come again under it.
func (c *Call) nameChildLocked(plan *Plan) {
	if c.children.inFlight == nil {
		c.children.inFlight = map[*Request]struct{}{}
		c.children.key = c.record.Key
		if !c.record.Stored() {
			rand.Read(c.children.key[:])
		}
	}
	c.children.made++
	plan.Call.TurnID = c.lead.turnID
	plan.Call.CallID = fmt.Sprintf("%s/%d", plan.Call.Caller.CallerID, c.children.made)
	plan.Call.Parent = c.children.key
	rand.Read(plan.Call.Key[:])
	// The model knew no more when the child was made than when it wrote the program.
	plan.Sender = c.plan.Sender
}

// childEndedLocked has a program take its slot back when its last call ends. It
// holds none meanwhile, so its calls cannot wait for it. It is first in line,
// so it need not wait either, and no more programs run than the limit allows.
func (c *Call) childEndedLocked(r *Request) {
	delete(c.children.inFlight, r)
	if len(c.children.inFlight) == 0 && c.ticket == nil && c.phase == running && c.openQuestionLocked() == nil {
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
	c.children.closed = true
	c.engine.stopTasksLocked(protocol.ReasonLost, c.childTasksLocked()...)
}

func (c *Call) parentCallIDLocked() string {
	if c.parent == nil {
		return ""
	}
	return c.parent.lead.name.call
}
