package engine

import (
	"errors"
)

// A call's tool may be defined anew while the call waits. Its work then stops waiting, changes
// the plan, and walks the call path again. The call keeps its question, and its place in the
// queue for a slot.

// ErrOutdated ends a wait for a slot or an answer, and leaves both as they were. See [Call.WakeOn].
var ErrOutdated = errors.New("the call's tool has been defined anew")

// errUnclaimed ends the work of a call that was not claimed, and whose new plan needs that.
var errUnclaimed = errors.New("the call has yet to be claimed")

// WakeOn has the call's waits end with [ErrOutdated] once a channel is closed. It is for the
// call's own goroutine, which must give it nil before the tool runs.
func (c *Call) WakeOn(outdated <-chan struct{}) { c.outdated = outdated }

// Replan has edit change the plan of a call whose tool has not begun. edit is called with the engine's
// lock held, or not at all. After an error the work must return. It is then run anew, unless the call
// has been stopped.
func (c *Call) Replan(edit func(*Plan)) error {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for c.phase == claiming { // The work has begun ahead of its claim, which is queued.
		e.mu.Unlock()
		<-e.options.Queue.Begin(barrier())
		e.mu.Lock()
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	wasClaimed := c.plan.claims() || c.record.Stored()
	edit(&c.plan)
	delete(e.paused, c)
	c.record.Ruling = nil
	c.record.OwnSecrets = c.record.OwnSecrets || c.plan.Call.OwnSecrets
	if !c.record.Stored() {
		c.record.ApprovedBy = ""
		c.record.Key = c.plan.Call.Key
		c.record.Work = c.plan.Call.Work
		c.record.Recovery = c.plan.Call.Recovery
	}
	if wasClaimed || !c.plan.claims() {
		return nil
	}
	c.breakLocked(errUnclaimed)
	return errUnclaimed
}

// claims reports whether the store is searched for the call before it runs.
func (p *Plan) claims() bool { return p.Storable && !p.Unseen }

// startOverLocked has a call claimed, unless the same call is live already.
func (c *Call) startOverLocked() {
	key := c.plan.Call.Key
	if live := c.engine.calls[key]; live != nil && live != c {
		c.handOverLocked(live, false)
		return
	}
	c.registerLocked(key)
	c.engine.afterSendingLocked(c.replaceLocked().claimLocked)
}
