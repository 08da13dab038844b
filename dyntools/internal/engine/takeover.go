package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// A takeover has two halves. In the store, a command makes this process the owner of a
// record that nobody holds; see persist/takeover.go. Here, that record becomes a live
// call again, in one of two ways:
//
//   - A request has come for it. The request's new call claims the record.
//   - Its thread was declared, or its question answered. No request waits, so it is
//     adopted: it gets a stand-in request, and its outcome goes to the listener.
//
// Both end in resumeLocked. A recall takes only ended calls, so it makes none live.

// claimLocked looks in the store for the call, or for an earlier try of it. One that
// is never stored only needs its provider's program to be open.
func (c *Call) claimLocked() {
	if c.phase != claiming {
		return
	}
	claim := &persist.Claim{Call: c.record.Call, Sender: c.plan.Sender}
	if c.parent != nil {
		claim.Reused = c.parent.children.reused
	}
	c.claim = claim
	var command persist.Command = claim
	if !c.plan.Storable {
		command = &persist.CheckProgram{ThreadID: c.record.ThreadID, CallID: c.record.Caller.CallerID}
	}
	c.engine.submit(command, func(err error) { c.claimedLocked(claim, err) })
}

func (c *Call) claimedLocked(claim *persist.Claim, err error) {
	r := claim.Record
	c.claim = nil
	claim.New = claim.New && err == nil // A start that is queued must not go by a claim that has failed.
	if c.phase == claiming && c.working && !claim.New {
		c = c.replaceLocked()
	}
	switch {
	case c.phase != claiming:
		// It was stopped. That stop follows the claim in the queue, and sees to an open record.
		if err == nil && r != nil {
			c.record.State = r.State
			c.record.Started = r.Started
			c.record.Recovery = r.Recovery
			if r.State.Ended() {
				c.withholdLocked(true)
			}
		}
	case err != nil:
		c.concludeLocked(c.plan.Work.Failed(Unrecorded(err)))
	case c.working:
		c.moveLocked(running)
	case r == nil:
		c.launchLocked(running)
	case r.Open() && r.Owner != c.engine.options.Store.Self():
		c.referLocked(r)
	case r.Open() && c.engine.calls[r.Key] != nil && c.engine.calls[r.Key] != c:
		c.mergeLocked(c.engine.calls[r.Key], claim)
	case claim.Earlier && c.parent != nil && !c.parent.reuseLocked(r.Key):
		c.claimLocked()
	default:
		c.resumeLocked(r, claim.Earlier)
	}
}

// reuseLocked reports whether a program may have an earlier call's outcome. It gets
// each only once, since a loop's later calls are new ones.
func (c *Call) reuseLocked(key persist.Digest) bool {
	if slices.Contains(c.children.reused, key) {
		return false
	}
	c.children.reused = append(c.children.reused, key)
	return true
}

// mergeLocked hands the call's requests to the call that already works on its record.
func (c *Call) mergeLocked(live *Call, claim *persist.Claim) {
	live.registerLocked(c.record.Key)
	if live.job.held {
		c.handOverLocked(live, false)
		return
	}
	live.record.MoveTo(claim.Record.Call)
	live.plan.Sender = c.plan.Sender
	if c.parent != nil {
		live.parent = c.parent
	}
	c.handOverLocked(live, claim.Retry)
}

// replaceLocked ends a call whose work began in vain and has had no effect. It returns a
// call that is claiming in its place. The old work may still be checking its arguments,
// which no drain needs to wait for.
func (c *Call) replaceLocked() *Call {
	next := c.engine.newCall(c.lead, c.plan)
	next.record = persist.Record{Call: c.plan.Call, Agent: c.record.Agent}
	next.record.Background = c.record.Background
	next.adoptStored = c.adoptStored
	next.early, c.early = c.early, nil
	next.ticket = c.ticket
	c.working = false
	c.moveLocked(ended)
	next.moveLocked(claiming)
	for _, key := range c.keys {
		next.registerLocked(key)
	}
	for _, r := range c.followers {
		next.subscribeLocked(r, false)
	}
	return next
}

// resumeLocked goes on with a stored call. One that has ended gives its outcome. An
// open one runs from the top, where its questions get their recorded answers, unless
// that could repeat an effect.
func (c *Call) resumeLocked(r *persist.Record, earlier bool) {
	c.inheritLocked(r)
	switch {
	case r.State.Ended():
		c.replayLocked(r, earlier)
		return
	case c.followsWorkerLocked():
		c.moveLocked(running)
		c.watchLocked()
	case !c.canRunAgainLocked():
		c.concludeLocked(c.cutOffLocked(protocol.ReasonLost))
		return
	default:
		c.plan.Call = c.record.Call
		c.children.warns = r.Started
		c.launchLocked(running)
	}
	if r.IsJob() {
		for _, request := range c.holdJobLocked() {
			request.handleLocked(r)
		}
	}
	if q := c.openQuestionLocked(); q != nil && c.followsWorkerLocked() {
		c.waitOnLocked(q)
	}
}

// inheritLocked makes a stored record the call's own.
func (c *Call) inheritLocked(r *persist.Record) {
	c.record = *r
	c.record.Interactions = nil
	c.record.OwnSecrets = r.OwnSecrets || c.plan.Call.OwnSecrets
	c.inherited = true
	if r.State.Ended() {
		return
	}
	c.registerLocked(r.Key)
	for _, interaction := range r.Interactions {
		c.addQuestionLocked(interaction)
	}
	c.submitEarlyAnswersLocked()
	c.plan.Work.Inherit(r)
}

// canRunAgainLocked also goes by the tool as it is now, which may have changed.
func (c *Call) canRunAgainLocked() bool {
	now, then := c.plan.Call.Recovery, c.record.Recovery
	changed := now == persist.Never || (now == persist.Continue) != (then == persist.Continue)
	return c.record.CanRunAgain() && (!c.record.Started || !changed)
}

// TakeThread takes over the calls that dead processes left in a thread, and the open
// ones and the jobs of its sub-agents. taken sees each before it is planned. Their events
// follow the reply. Jobs that other processes hold are taken over once they are let go.
func (e *Engine) TakeThread(threadID string, taken func(*persist.Record), reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watch.threads[threadID] = taken
	e.takeThread(&persist.TakeThread{ThreadID: threadID}, taken, func(err error) {
		e.replying(reply)(err)
		e.remindLocked(threadID)
	})
}

// TakeJobs takes over those jobs of a thread that nobody holds. Commands that are queued later see that.
func (e *Engine) TakeJobs(threadID string) {
	e.takeThread(&persist.TakeThread{ThreadID: threadID, OnlyJobs: true}, func(*persist.Record) {}, ignore)
}

// takeThread calls done with the lock held, before it adopts the calls.
func (e *Engine) takeThread(take *persist.TakeThread, taken func(*persist.Record), done func(error)) {
	keepWatching := func(err error) {
		if err == nil && !take.JobsElsewhere || err != nil && !take.OnlyJobs {
			delete(e.watch.threads, take.ThreadID)
		}
		e.scheduleWatchLocked()
	}
	e.options.Queue.Submit(take, func(err error) {
		e.locking(done, keepWatching)(err)
		if err != nil {
			return
		}
		for _, r := range take.Records {
			taken(r)
			e.adopt(r)
		}
	})
}

// adopt goes on with a call that was taken over with no request for it. It runs on the
// queue's writer, so no later command's callback comes before it.
func (e *Engine) adopt(r *persist.Record) {
	key := r.Key
	if r.CanRunAgain() && e.options.Defer(r, func() { e.reload(key) }) {
		return
	}
	plan, err := e.options.PlanStored(r)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		e.warnLocked(err, "a call could not be taken over")
		e.Require(&persist.Release{Key: key})
		return
	}
	if live := e.calls[key]; live != nil { // The same call has come again, and should find the record.
		live.adoptStored = true
		return
	}
	// It was sent when it was stored. That time is rounded down.
	plan.Sender.At = r.CreatedAt.Add(time.Millisecond)
	c := e.newCall(e.newRequest(plan, nil), plan) // Its lead is a stand-in.
	c.lead.ofJob = r.IsJob()
	if err = c.lead.admitLocked(plan.Workspace); err == nil {
		c.resumeLocked(r, false)
		return
	}
	c.record = *r
	c.stop.reason = protocol.ReasonLost
	if errors.Is(err, fence.ErrTurn) {
		c.stop.reason = protocol.ReasonInterrupted
	} else if errors.Is(err, fence.ErrProcess) && r.IsJob() { // A shutdown stops the jobs of its threads.
		c.stop.reason = e.endReason
	}
	c.moveLocked(ended)
	c.withholdLocked(r.State.Ended())
}

// reload is adopt for a call that may have changed since it was taken over. It may be
// called with or without the lock. It waits for a state that is locked, since nothing else
// would go on with the call.
func (e *Engine) reload(key persist.Digest) {
	reload := &persist.Reload{Key: key}
	e.options.Queue.Require(reload, ignore, func(err error) {
		if err != nil {
			e.Require(&persist.Release{Key: key})
		} else if reload.Record != nil {
			e.adopt(reload.Record)
		}
	})
}
