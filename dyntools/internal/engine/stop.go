package engine

import (
	"cmp"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// stop is what a call knows of the fence that stopped it.
type stop struct {
	reason protocol.Reason
	write  writeState
}

// writeState says how far a stop is on its way into the store.
type writeState int

const (
	written writeState = iota // It is stored, or need not be.
	queued
	delayed
)

// endStopLocked answers the requests of a stopped call, once its goroutine has returned
// and the store has had its say.
func (c *Call) endStopLocked() {
	if c.phase == stopping && !c.working && c.stop.write != queued {
		c.dismissLocked()
		c.moveLocked(ended)
		c.lead.task.Finish()
	}
}

// abandonLocked gives up on a call that a drain cannot wait for any longer. It
// stays counted until it ends, and nothing more of it gets out.
func (c *Call) abandonLocked(reason protocol.Reason) {
	c.stop.reason = cmp.Or(c.stop.reason, reason)
	c.unregisterLocked()
	c.dismissLocked()
	c.lead.task.Abandon()
}

// dismissLocked fails all of the call's requests. It may be repeated.
func (c *Call) dismissLocked() {
	c.releaseSlotLocked()
	err := fenced(c.stop.reason)
	switch {
	case c.detachedLocked():
		err = protocol.Errorf(protocol.Detached, "the call is stored, and goes on when it is taken over")
		for _, q := range c.questions {
			c.engine.forgetLocked(q)
		}
	case c.record.Survives() && (c.stop.write != written || c.phase == recording):
		err = protocol.Errorf(protocol.Fenced, "%s; %s", err.Message, stopNotStored)
	}
	followers := c.followers
	c.followers = nil
	for _, r := range followers {
		c.unsubscribeLocked(r, err)
	}
	c.lead.failLocked(err)
}

// detachedLocked reports whether a stopped call is left for a takeover.
func (c *Call) detachedLocked() bool {
	return c.phase != recording && c.stop.reason == protocol.ReasonLost && c.record.Survives()
}

// withholdLocked lets go of a stored call that came too late for its turn. hasOutcome
// says that the call has ended, or that the write which ends it is queued.
func (c *Call) withholdLocked(hasOutcome bool) {
	if !c.record.Stored() || c.parent != nil {
		return
	}
	c.engine.Require(&persist.Stop{Reason: c.stop.reason, Calls: []persist.Sent{c.sentLocked()}})
	if hasOutcome {
		c.engine.Require(&persist.Release{Key: c.record.Key})
	}
}

func (c *Call) sentLocked() persist.Sent {
	return persist.Sent{Key: c.record.Key, TurnID: c.record.TurnID}
}

func fenced(reason protocol.Reason) *protocol.Error {
	return protocol.Errorf(protocol.Fenced, "the call was stopped: %s", Explain(reason))
}
