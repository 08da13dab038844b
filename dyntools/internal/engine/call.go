package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// phase is where a call is in its life in memory. Its life in the store is [persist.Next].
type phase int

const (
	pending   phase = iota // It is admitted, and has no work yet.
	claiming               // The store has yet to say whether it knows the call.
	running                // Its work runs, or waits for a slot or a person.
	expired                // Its time is up, or another process has ended it. Its work has a moment to return.
	recording              // Its outcome is being stored. No fence stops it now.
	stopping               // A fence has stopped it. Its work is to return, and the stop to be stored.
	ended                  // Its requests are answered, or have gone to another call.
)

// successors is the table of a call's life in memory.
var successors = [...][]phase{
	pending:   {claiming, running, recording, stopping, ended},
	claiming:  {running, recording, stopping, ended},
	running:   {expired, recording, stopping, ended},
	expired:   {recording, stopping},
	recording: {ended},
	stopping:  {ended},
	ended:     {},
}

// Call is one call that is live in this process. Its exported methods are for its [Work].
type Call struct {
	engine *Engine
	ctx    context.Context
	cancel context.CancelFunc
	// outdated belongs to the call's goroutine, and is nil once its tool runs. See [Call.WakeOn].
	outdated <-chan struct{}

	// The engine's lock guards the rest.
	phase   phase
	plan    Plan // Once the call runs, only its Sender changes, and what Replan is given.
	working bool // Its goroutine has not returned.

	// The call belongs to the turn of its lead, whose task stands for it in drains.
	// followers are other requests for the same call.
	lead      *Request
	followers []*Request

	// record is what the store will have once the queued commands are done.
	record    persist.Record
	keys      []persist.Digest // under which it is in Engine.calls
	claim     *persist.Claim   // It is set until the store has answered it.
	inherited bool             // Its record was there before it came.
	// adoptStored is set when a takeover finds a stored copy of this call after the call
	// has begun. If the call ends without having found that copy, the copy is adopted then.
	adoptStored bool

	ticket    *ticket
	clock     clock
	parent    *Call // the program that made it
	children  children
	questions []*question // oldest first
	job       jobState
	borrowed  *borrowing
	early     []func() // These submit the answers that came before its first question.

	// broken, if set, ends the call whatever its work makes of the cancellation.
	broken error
	// cancelled is set if a person has cancelled the call before it was stored. It says how it ended.
	cancelled *persist.Record
	stop      stop
}

func (e *Engine) newCall(lead *Request, plan Plan) *Call {
	c := &Call{engine: e, plan: plan, lead: lead, parent: lead.parent}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	lead.call = c
	return c
}

// Context ends when the call is stopped, times out or has its outcome.
func (c *Call) Context() context.Context { return c.ctx }

// Current returns the call as it is now. A retry may have moved it to another turn or thread.
func (c *Call) Current() persist.Call {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	return c.record.Call
}

// moveLocked is the one place where a call's phase changes. It also ends whatever
// must not go on in the new phase.
func (c *Call) moveLocked(to phase) {
	if !slices.Contains(successors[c.phase], to) {
		panic(fmt.Sprintf("engine: the table of phases has no move from %d to %d", c.phase, to))
	}
	c.phase = to
	if to >= expired {
		c.cancel()
		c.clock.stop()
		stopTimer(c.job.timer)
		delete(c.engine.paused, c)
		delete(c.engine.watch.calls, c)
	}
	if to >= recording {
		c.submitEarlyAnswersLocked()
	}
	if to >= stopping { // The same call, sent again, is a new one that finds what the store says.
		c.unregisterLocked()
	}
}

// beginLocked sets a pending call going, unless the same call is live already.
func (c *Call) beginLocked(plan Plan) {
	c.plan = plan
	c.record = persist.Record{Call: plan.Call, Agent: c.engine.options.Agent}
	c.record.Background = c.lead.task.Background()
	if plan.Refusal != nil {
		c.concludeLocked(*plan.Refusal)
		return
	}
	if job := c.unclaimedJobLocked(); job != nil {
		c.handOverLocked(job, false)
		return
	}
	if plan.Storable {
		if live := c.engine.calls[plan.Call.Key]; live != nil {
			c.handOverLocked(live, false)
			return
		}
		c.registerLocked(plan.Call.Key)
	}
	c.queueForSlotLocked()
	if plan.Unseen || !plan.Storable && !plan.Call.OfProvider() {
		c.launchLocked(running)
		return
	}
	if plan.StartsAtOnce && c.ticket.held && c.engine.sending.idle() {
		c.launchLocked(claiming) // Its start follows its claim into the store, and depends on it.
	} else {
		c.moveLocked(claiming)
	}
	c.engine.afterSendingLocked(c.claimLocked)
}

func (c *Call) registerLocked(key persist.Digest) {
	if c.engine.calls[key] != c {
		c.engine.calls[key] = c
		c.keys = append(c.keys, key)
		c.engine.scheduleWatchLocked()
	}
}

func (c *Call) unregisterLocked() {
	for _, key := range c.keys {
		if c.engine.calls[key] == c {
			delete(c.engine.calls, key)
		}
	}
}

func (c *Call) launchLocked(in phase) {
	c.moveLocked(in)
	c.working = true
	go c.work() // Drains wait for it, through the lead's task.
}

// work is the call's goroutine.
func (c *Call) work() {
	growStack(0)
	var o Outcome
	defer func() {
		if cause := recover(); cause != nil || o.State == "" {
			o = c.plan.Work.Crashed(cause)
		}
		if used := c.returned(o); !used {
			o.Blobs.Release()
		}
	}()
	o = c.plan.Work.Run(c, &c.plan.Call)
}

// growStack makes a new goroutine's stack large enough for the call path while it is
// still cheap to copy. Without it, echo with 64 calls at a time is an eighth slower.
//
//go:noinline
func growStack(i int) byte {
	if i == 0 { // The frame is reserved all the same, and need not be cleared.
		return 0
	}
	var room [4 << 10]byte
	return room[i]
}

// returned takes what the work has returned, and reports whether its blobs are to be stored.
func (c *Call) returned(o Outcome) bool {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	replaced := !c.working
	c.working = false
	switch {
	case replaced, c.phase == claiming: // Its claim decides how the call goes on.
		return false
	case c.phase == ended:
		c.lead.task.Finish()
		return false
	case c.phase == stopping:
		c.endStopLocked()
		return false
	case c.phase == recording:
		return false
	case c.phase == expired:
		late := o
		o = c.lateOutcomeLocked(&late)
	case errors.Is(c.broken, errOvertaken):
		c.engine.afterSendingLocked(c.replaceLocked().claimLocked)
		return false
	case errors.Is(c.broken, errUnclaimed):
		c.startOverLocked()
		return false
	case c.broken != nil:
		o = c.plan.Work.Failed(c.broken)
	case o.Worker != persist.Nobody:
		c.followWorkerLocked(o.Worker)
		return false
	}
	c.concludeLocked(o)
	return o.Blobs != nil
}

// predictLocked advances the call's copy of its record, as the command that is being
// queued will advance the stored one.
func (c *Call) predictLocked(event persist.Event) {
	event.By = c.engine.options.Store.Self()
	if !c.record.Stored() {
		event.At = c.plan.Sender.At // It is near enough to the time that the store will give it.
	}
	if next := c.record; next.Apply(&event) == nil { // The command reports a refusal.
		c.record = next
	}
}

// Details are what a call's work has found out by the time the call is written.
type Details struct {
	// Arguments have their defaults, and no secret. Masked says that one was taken out.
	Arguments []byte
	Masked    bool
	// Edited are a person's arguments, if the call runs with those.
	Edited []byte
	// EditedWork is as in [persist.Start].
	EditedWork []persist.Digest
	Cwd        string
	Recovery   persist.Recovery
	// JobID is set if the call may become a job.
	JobID string
}

func (c *Call) describeLocked(d Details) persist.Call {
	c.record.Arguments = d.Arguments
	call := c.record.Call
	call.Masked = d.Masked
	call.Edited = d.Edited
	call.Cwd = d.Cwd
	call.Recovery = d.Recovery
	return call
}

// Approve notes who has approved the call, for its record.
func (c *Call) Approve(by string) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	if c.phase <= running {
		c.record.ApprovedBy = by
	}
}

// Rule notes the rule that has decided about the call, for its record.
func (c *Call) Rule(ruling *protocol.Ruling) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	if c.phase <= running {
		c.record.Ruling = ruling
	}
}

// Start commits that the call runs, or goes on after an answer. A read-only call is
// recorded only if it is stored already. It goes on even if that fails, unless it may
// become a job or has been ended.
func (c *Call) Start(d Details) error {
	c.engine.mu.Lock()
	if d.Recovery == persist.Rerun && !c.record.Stored() && d.JobID == "" {
		c.engine.mu.Unlock()
		return c.ctx.Err()
	}
	committed := make(chan error, 1)
	if c.phase <= running {
		c.startLocked(d, committed)
	}
	c.engine.mu.Unlock()
	select {
	case err := <-committed:
		return err
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

func (c *Call) startLocked(d Details, committed chan<- error) {
	call := c.describeLocked(d)
	undo := c.undoLocked()
	start := &persist.Start{Call: call, Sender: c.plan.Sender, First: !c.record.Stored(), ApprovedBy: c.record.ApprovedBy}
	start.After = c.claim
	start.EditedWork = d.EditedWork
	start.JobID = d.JobID
	start.JobLimit = c.engine.options.JobLimit
	c.predictLocked(persist.Event{Kind: persist.Started, Call: call, ApprovedBy: start.ApprovedBy, JobID: d.JobID})
	c.engine.submit(start, func(err error) {
		if err == nil || call.ReadOnly() && start.JobID == "" && !errors.Is(err, protocol.Conflict) {
			committed <- nil
			return
		}
		if start.After == nil || start.After.New { // Otherwise the claim has said how the record stands.
			undo(err)
		}
		committed <- Unrecorded(err)
	})
}

var errOvertaken = errors.New("another process stored the call first")

// undoLocked returns what takes back the next prediction, if its command fails. If
// that was to be the first write and another process's came before it, the call
// must start over.
func (c *Call) undoLocked() func(error) {
	state, started, hadJob := c.record.State, c.record.Started, c.record.Job.ID != ""
	edited := c.record.Edited
	return func(err error) {
		if c.record.State.Ended() { // It has been read from the store since.
			return
		}
		c.record.Edited = edited
		c.record.State = state
		c.record.Started = started
		if !hadJob && !c.job.held {
			c.record.Job.ID = ""
		}
		switch {
		case c.record.Stored():
		case errors.Is(err, protocol.Busy):
			c.breakLocked(errOvertaken)
		case errors.Is(err, persist.ErrProgramEnded):
			c.breakLocked(err)
		}
	}
}

func (c *Call) breakLocked(err error) {
	c.broken = err
	c.cancel()
}
