package dyntools

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// job is this process's work on one call. It ends in one of two ways: it is
// concluded with an outcome, or a fence stops it.
type job struct {
	rt       *Runtime
	tool     *Tool
	parent   *job            // the program that made the call, if it runs here
	call     Call            // its goroutine's alone, until the tool runs
	shown    json.RawMessage // the arguments, with their defaults and with secrets masked
	storable bool            // it is or may be in the state file
	doomed   error           // why it fails without a look at the state
	ctx      context.Context
	cancel   context.CancelFunc
	asking   chan struct{} // held by the one question that is being put

	// The rest is guarded by rt.mu.
	phase  phase
	alive  bool       // its goroutine has not returned
	lead   *request   // the request whose turn the job belongs to
	others []*request // the same call again, or earlier tries of it
	ticket *ticket
	clock  clock
	family family

	stored     persist.Call
	keys       []persist.Digest // under which it is in rt.jobs
	record     record
	approvedBy string
	secrets    map[string]string // its thread's own
	questions  []*question       // oldest first; only the last can be open
	early      []func()          // answers that came before the first question

	// broken, if set, ends the job whatever its goroutine makes of the cancellation.
	broken error
	// offer takes up a record that was taken over while the job knew nothing of it.
	offer func()

	reason  protocol.Reason // why it was stopped
	unsaved bool            // its stop is being committed
}

type phase int

const (
	claiming   phase = iota // the state is being searched for it
	working                 // it is on the call path
	expired                 // its time is up, and the tool has a moment to return
	concluding              // its outcome is being stored
	delivered
	stopped
)

// record is what the state file holds of a job, counting queued operations.
type record struct {
	exists    bool
	inherited bool // it was taken over
	parked    bool // it is waiting or ready
	started   bool
}

func (rt *Runtime) newJob(tool *Tool, thread persist.Thread, call persist.Call) *job {
	j := &job{rt: rt, tool: tool, stored: call, storable: tool != nil && tool.storable()}
	j.call = Call{Cwd: rt.cwdOf(thread), job: j}
	j.stored.Cwd = j.call.Cwd
	j.stored.ReadOnly = tool != nil && tool.readOnly
	j.ctx, j.cancel = context.WithCancel(context.Background())
	if tool != nil && tool.asks {
		j.asking = make(chan struct{}, 1)
	}
	return j
}

func (j *job) activeLocked() bool { return j.phase == working }

// beginLocked sets a new job going for an admitted request, unless the same
// call has one.
func (j *job) beginLocked(r *request) {
	rt := j.rt
	if live := rt.jobs[j.stored.Key]; live != nil {
		live.joinLocked(r, false)
		return
	}
	r.job, j.lead = j, r
	if j.doomed != nil {
		j.concludeLocked(rt.outcomeOf(j.doomed))
		return
	}
	j.takeSecretsLocked()
	j.queueLocked()
	if j.storable {
		j.stored.Background = r.task.Background()
		j.registerLocked(j.stored.Key)
	}
	if j.needsClaimLocked() {
		j.claimLocked()
	} else {
		j.launchLocked()
	}
}

// needsClaimLocked reports whether the state has a say before the call begins.
func (j *job) needsClaimLocked() bool {
	if j.parent != nil { // it cannot have been sent before, but it may be a repeat
		return j.stored.Work != persist.Digest{}
	}
	return j.storable || j.stored.Caller.IsProgram()
}

func (j *job) registerLocked(key persist.Digest) {
	if j.rt.jobs[key] != j {
		j.rt.jobs[key], j.keys = j, append(j.keys, key)
	}
}

func (j *job) unregisterLocked() {
	for _, key := range j.keys {
		if j.rt.jobs[key] == j {
			delete(j.rt.jobs, key)
		}
	}
}

// joinLocked has one more request wait for the job. It takes the lead from a
// stand-in, and from any request if the call has moved to its turn.
func (j *job) joinLocked(r *request, moved bool) {
	r.job = j
	old := j.lead
	if j.phase == concluding || !moved && old.reply != nil {
		j.others = append(j.others, r)
		j.rt.countLocked(r)
		return
	}
	j.lead = r
	if old.reply != nil {
		j.others = append(j.others, old)
	} else {
		j.rt.retireLocked(old)
		old.task.Finish()
	}
	if q := j.openQuestionLocked(); moved && q != nil && q.announced {
		j.announceLocked(q)
	}
}

// leaveLocked answers a request that is not the lead, and so does not hold the
// job back.
func (j *job) leaveLocked(r *request, err error) {
	j.others = slices.DeleteFunc(j.others, func(other *request) bool { return other == r })
	j.rt.failLocked(r, err)
	r.task.Finish()
}

func (j *job) launchLocked() {
	c, s := &j.call, j.stored
	c.ThreadID, c.TurnID, c.CallID, c.Tool, c.Arguments, c.Caller = s.ThreadID, s.TurnID, s.CallID, s.Tool, s.Arguments, s.Caller
	c.secrets = j.secrets
	j.phase, j.alive = working, true
	delete(j.rt.unwritten, s.Key) // it would be taken for the outcome of this run
	j.rt.workers.start(j)
}

// work is the job's goroutine. The lead's task stands for it, and drains wait
// for that.
func (j *job) work() {
	var o outcome
	defer func() { o.stowed.release() }()
	defer func() {
		if cause := recover(); cause != nil || o.state == "" {
			o = j.rt.shape(j.crashed(cause))
		}
		j.rt.mu.Lock()
		defer j.rt.mu.Unlock()
		j.alive = false
		switch j.phase {
		case working:
			j.endLocked(o)
		case expired:
			j.concludeLocked(j.tooLate(o))
		case delivered:
			j.lead.task.Finish()
		case stopped:
			j.settleLocked()
		}
	}()
	o = j.path()
}

func (j *job) endLocked(o outcome) {
	switch {
	case errors.Is(j.broken, errOvertaken):
		j.restartLocked()
	case j.broken != nil:
		j.concludeLocked(j.rt.outcomeOf(j.broken))
	default:
		j.concludeLocked(o)
	}
}

// concludeLocked stores an outcome, then delivers it. From here on no fence
// stops the job: a drain waits for it.
func (j *job) concludeLocked(o outcome) {
	j.lead.task.Hold(fence.Response) // cannot fail: a stopped job is never concluded
	j.phase = concluding
	j.haltLocked()
	j.stopChildrenLocked()
	if o.refers() {
		go j.replay(o)
		return
	}
	if o.refused && !o.recorded {
		j.recordRefusalLocked(o)
		return
	}
	if !j.record.exists || o.recorded || o.err != nil {
		j.deliverLocked(o)
		return
	}
	key, approvedBy := j.stored.Key, j.approvedBy
	told, explained := o, j.tool != nil && j.tool.describe != nil && j.record.started && !o.result.Success
	hasRefusals := j.family.refused && !explained
	j.writeOutcomeLocked(func(tx *persist.Tx) (err error) {
		if hasRefusals {
			told.result, err = withRefusals(tx, j.tool, key, o.result)
			if err != nil {
				return err
			}
		}
		if explained {
			list, err := effects(tx, j.tool, key)
			if err != nil {
				return err
			}
			told.result = withEffects(o.result, list)
		}
		_, err = tx.Finish(key, o.state, o.stowed.referring(told.result), approvedBy)
		return err
	}, func(err error) {
		switch {
		case err == nil || errors.Is(err, protocol.Conflict):
			j.deliverLocked(told)
		case o.ran && j.tool.readOnly && !explained: // a repeat would do no harm
			j.deliverLocked(o)
		case j.record.started:
			j.deliverLocked(j.unrecordedOutcome(o, err))
		default:
			j.deliverLocked(j.rt.outcomeOf(stillStored(err)))
		}
	})
}

// haltLocked ends all that goes on for the job but its goroutine, which it asks
// to return.
func (j *job) haltLocked() {
	j.cancel()
	j.clock.stop()
	j.releaseEarlyLocked()
}

func (j *job) deliverLocked(o outcome) {
	lead := j.lead
	j.phase = delivered
	j.unregisterLocked()
	j.dropQuestionLocked(protocol.ReasonWithdrawn)
	if j.offer != nil && !j.record.exists {
		j.offer()
	}
	if lead.answered { // a drain gave up waiting for the commit
		j.withholdLocked(true)
	} else {
		j.sendLocked(o)
	}
	for _, r := range j.others {
		r.task.Finish()
	}
	lead.task.Release(fence.Response)
	if j.alive {
		lead.task.Abandon()
	} else {
		lead.task.Finish()
	}
}

// sendLocked gives the outcome to the waiting requests or, with none, to
// [Events.Completed].
func (j *job) sendLocked(o outcome) {
	rt := j.rt
	waiting := slices.DeleteFunc(append(slices.Clip(j.others), j.lead), func(r *request) bool {
		return !rt.retireLocked(r) || r.reply == nil && r.nested == nil
	})
	for _, r := range waiting {
		if r.parent != nil && o.refused {
			r.parent.family.refused = true
		}
	}
	receipt := j.receiptLocked(o, waiting)
	l := letter{size: o.size(), ticket: j.ticket}
	if len(waiting) > 0 {
		l.run = func() { o.giveTo(waiting, receipt) }
	} else {
		l.run = announcement(o, j.stored, receipt, rt.events.Completed)
	}
	rt.postLocked(l)
	j.ticket = nil
}

func (o outcome) giveTo(waiting []*request, receipt Receipt) {
	for _, r := range waiting {
		if r.nested != nil {
			r.nested(o.value())
		} else {
			r.reply(o.wire(r.params), receipt, o.err)
		}
	}
}

// announcement returns what hands a listener an outcome for which no request waits.
func announcement(o outcome, call persist.Call, receipt Receipt, listener func(protocol.Completed, Receipt)) func() {
	if listener == nil || o.err != nil {
		return receipt.Undelivered
	}
	return func() { listener(o.completed(call), receipt) }
}
