package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// stopNotStored explains a stop that the store has not taken.
const stopNotStored = "the cancellation is not stored yet, so what it stopped may come back after a restart"

// drain sees a raised fence through: it stops the calls behind it, stores that, and
// waits for them to end. It is a set of callbacks, so no goroutine waits in it.
type drain struct {
	engine  *Engine
	reason  protocol.Reason
	raised  []*fence.Drain[*Request]
	calls   []*Call         // those that it has stopped
	parts   int             // It waits for this many things: its write, each of raised, and its workers.
	workers []persist.Owner // They run jobs that it has stopped, and have not exited.
	err     error
	timer   *time.Timer
	done    func(error) // It is nil once it has been called.
}

// drainLocked calls done, with the lock held, when the tasks behind a fence have gone
// and the stored calls of the scope are stopped too.
func (e *Engine) drainLocked(
	raised *fence.Drain[*Request], reason protocol.Reason, scope persist.Scope, done func(error),
) {
	e.drains++
	d := &drain{engine: e, reason: reason, parts: 1}
	d.done = func(err error) {
		done(err)
		e.drains--
		e.drained.Broadcast()
	}
	d.timer = e.after(e.options.LifecycleTimeout, d.expireLocked)
	d.stopLocked(raised)
	command := &persist.Stop{Reason: reason, Scope: scope}
	for _, c := range d.calls {
		// Closing the store detaches calls at no cost, however many there are.
		if len(c.keys) > 0 && (!scope.Process || !c.detachedLocked()) {
			c.stop.write = queued
			command.Calls = append(command.Calls, c.sentLocked())
		}
	}
	e.forgetThreadsLocked(scope)
	inStore := len(scope.Threads) > 0 || scope.Strays || scope.JobID != ""
	if len(command.Calls) == 0 && !inStore && (!scope.Process || !e.options.Queue.Behind()) {
		d.goOnLocked(written)
		return
	}
	e.require(command, d.delayedLocked, func(err error) { d.storedLocked(command, err) })
}

// awaitDrains returns once each drain has ended, which its timeout bounds. The last drain of
// the process does not see to that: an earlier one may wait for a worker, which is no task.
func (e *Engine) awaitDrains() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.drains > 0 {
		e.drained.Wait()
	}
}

// stopLocked stops the calls that the fenced requests lead. A program stops with any of
// its calls, which it must not see fail, and they stop with it.
func (d *drain) stopLocked(raised *fence.Drain[*Request]) {
	first := len(d.calls)
	for _, r := range raised.Stopped {
		if c := r.call; c.lead == r {
			c.writeStepsLocked()
			c.stop.reason = d.reason
			c.moveLocked(stopping)
			d.calls = append(d.calls, c)
		}
	}
	for _, r := range raised.Stopped {
		if r.call.phase != stopping {
			r.call.unsubscribeLocked(r, fenced(d.reason))
		}
	}
	d.raised = append(d.raised, raised)
	d.parts++
	raised.OnDone(d.stepLocked)
	var kin []*fence.Task[*Request]
	for _, c := range d.calls[first:] {
		kin = append(kin, c.childTasksLocked()...)
		if c.parent != nil && c.parent.spawningLocked() {
			kin = append(kin, c.parent.lead.task)
		}
		kin = append(kin, c.detachedProgramsLocked()...)
	}
	if len(kin) > 0 {
		d.stopLocked(d.engine.fence.Stop(kin...))
	}
}

// delayedLocked fails the drain. Its fence stands, and its write stays in the queue.
func (d *drain) delayedLocked(err error) {
	d.err = fmt.Errorf("%s: %w", stopNotStored, err)
	if errors.Is(err, persist.ErrLocked) {
		d.err = protocol.Errorf(protocol.Timeout, "%v", d.err)
	}
	d.goOnLocked(delayed)
}

func (d *drain) storedLocked(command *persist.Stop, err error) {
	if err != nil {
		if d.err == nil {
			d.delayedLocked(err)
		}
		return
	}
	e := d.engine
	// A takeover that was queued before the stop may have made live calls of these records.
	var adopted []*fence.Task[*Request]
	for _, key := range command.Keys {
		c := e.calls[key]
		switch {
		case c == nil || c.phase == claiming:
		case c.parent != nil && d.reason == protocol.ReasonJobStopped: // Its program goes on, and is told.
			e.readJobsLocked()
		default:
			adopted = append(adopted, c.lead.task)
		}
	}
	d.stopLocked(e.fence.Stop(adopted...))
	for _, settled := range command.Cancelled {
		if !e.settleLocked(settled.ID, nil, settled.Reason) && d.done != nil { // It is a detached call's.
			e.notifyLocked(settled)
		}
	}
	for _, c := range d.calls {
		if !c.detachedLocked() {
			c.cancelQuestionsLocked(d.reason, nil)
		}
	}
	d.awaitWorkersLocked(command.Workers)
	d.goOnLocked(written)
}

// goOnLocked ends the wait for the drain's write.
func (d *drain) goOnLocked(state writeState) {
	for _, c := range d.calls {
		if c.stop.write != written {
			c.stop.write = state
		}
		c.endStopLocked()
	}
	if state == delayed || d.err == nil { // The write counts as a part once, at its first try.
		d.stepLocked()
	}
}

func (d *drain) stepLocked() {
	d.parts--
	if d.parts == 0 && d.done != nil {
		d.timer.Stop()
		done := d.done
		d.done = nil
		done(d.err)
	}
}

// expireLocked abandons what has not ended in time.
func (d *drain) expireLocked() {
	done := d.done
	if done == nil {
		return
	}
	d.done = nil // Abandoning the last task must not end the drain as a success.
	var stuck []string
	for _, raised := range d.raised {
		for _, task := range raised.Left() {
			r := task.Value
			if c := r.call; c.lead == r || c.phase == stopping {
				if c.working {
					stuck = append(stuck, c.plan.Call.Tool)
				}
				c.abandonLocked(d.reason)
			} else if c.job.held { // Its handle waits for a write.
				r.failLocked(fenced(d.reason))
			}
			task.Abandon()
		}
	}
	cause := fmt.Sprintf("the %s was not written: %s", d.engine.options.Store.Name(), stopNotStored)
	if len(d.workers) > 0 {
		cause = "the worker of a stopped job has not exited"
	}
	if len(stuck) > 0 {
		slices.Sort(stuck)
		cause = "abandoned calls of " + strings.Join(slices.Compact(stuck), ", ") + " that did not stop"
	}
	timeout := protocol.Errorf(protocol.Timeout, "after %v, %s", d.engine.options.LifecycleTimeout, cause)
	done(protocol.Join(timeout, d.err))
}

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
		if c.stop.reason == protocol.ReasonJobStopped && c.job.held { // Its outcome is owed all the same.
			c.engine.reload(c.record.Key)
		}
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
	c.returnLoansLocked()
	err := fenced(c.stop.reason)
	state := protocol.CallUnknown
	switch {
	case c.detachedLocked():
		state = protocol.JobRunning
		err = detached()
		for _, q := range c.questions {
			c.engine.forgetLocked(q)
		}
	case c.record.Survives() && (c.stop.write != written || c.phase == recording):
		err = protocol.Errorf(protocol.Fenced, "%s; %s", err.Message, stopNotStored)
	}
	c.announceEndLocked(state)
	followers := c.followers
	c.followers = nil
	for _, r := range followers {
		c.tellProgramLocked(r)
		c.unsubscribeLocked(r, err)
	}
	c.lead.failLocked(err)
}

// detachedLocked reports whether a stopped call is left for a takeover.
func (c *Call) detachedLocked() bool {
	isWorker := c.record.Job.Worker == c.engine.options.Store.Self()
	survives := c.record.Survives() && !isWorker && !c.disownedLocked()
	return c.phase != recording && c.stop.reason == protocol.ReasonLost && survives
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
	return persist.Sent{Key: c.record.Key, TurnID: c.record.TurnID, Disowned: c.disownedLocked()}
}

func fenced(reason protocol.Reason) *protocol.Error {
	return protocol.Errorf(protocol.Fenced, "the call was stopped: %s", reason.Explain())
}

func detached() *protocol.Error {
	return protocol.Errorf(protocol.Detached, "the call is stored, and goes on when it is taken over")
}
