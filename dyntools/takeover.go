package dyntools

import (
	"cmp"
	"errors"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// claimLocked looks in the state for the call's program, and for the call or an
// earlier try of it.
func (j *job) claimLocked() { j.rt.afterSendingLocked(func() { j.lookLocked(persist.Claim{}) }) }

// lookLocked is given the claim that it repeats, if that was [persist.Claim.Behind].
func (j *job) lookLocked(previous persist.Claim) {
	if j.phase == stopped {
		return
	}
	call := j.stored
	parent := j.parent
	ofProvider := call.Caller.IsProgram() && parent == nil
	var claim persist.Claim
	var refused error
	j.rt.doLocked(func(tx *persist.Tx) (err error) {
		if ofProvider {
			err = tx.CheckProgram(call.ThreadID, call.Caller.CallerID)
		}
		if err != nil || !j.storable {
			return err
		}
		claim, err = claimFor(tx, call, parent)
		refused, err = j.rt.refuseRepeat(tx, call, err)
		if err != nil {
			return err
		}
		return j.rt.loadEffects(tx, claim.Record)
	}, func(err error) {
		claim.Retry, claim.Behind = claim.Retry || previous.Retry, claim.Behind && !previous.Behind
		claim.Earlier = claim.Earlier || claim.Record != nil && previous.Retry && claim.Record.State.Ended()
		if err != nil {
			refused = unrecorded(err)
		}
		j.claimedLocked(claim, refused)
	})
}

// claimFor runs in a store operation. program is the job that makes the call, or nil.
// It gets each earlier outcome once: a loop's later calls are new ones.
func claimFor(tx *persist.Tx, call persist.Call, program *job) (persist.Claim, error) {
	if program == nil {
		return tx.Claim(call)
	}
	mu := &program.rt.mu
	mu.Lock()
	call.Reused = program.family.reused
	mu.Unlock()
	claim, err := tx.Claim(call)
	if err == nil && claim.Earlier {
		mu.Lock()
		program.family.reused = append(program.family.reused, claim.Record.Key)
		mu.Unlock()
	}
	return claim, err
}

// claimedLocked is given the claim, or why the call fails without one.
func (j *job) claimedLocked(claim persist.Claim, err error) {
	switch r := claim.Record; {
	case j.phase == stopped: // the stop follows the claim in the queue, and sees to an open call
		if err == nil && r != nil {
			j.record = recordOf(r)
			if r.State.Ended() {
				j.withholdLocked(true)
			}
		}
	case err != nil:
		j.concludeLocked(j.rt.outcomeOf(err))
	case r == nil:
		j.launchLocked()
	case !r.State.Ended() && j.rt.jobs[r.Key] != nil && j.rt.jobs[r.Key] != j:
		j.mergeLocked(j.rt.jobs[r.Key], claim)
	case claim.Behind:
		j.lookLocked(claim)
	default:
		j.resumeLocked(r, claim.Earlier)
	}
}

// writeOutcomeLocked tries until the write is made, or another job runs the stored
// call. done hears of the first try.
func (j *job) writeOutcomeLocked(write func(*persist.Tx) error, done func(error)) {
	rt, key := j.rt, j.stored.Key
	if rt.unwritten[key] == nil {
		rt.unwritten[key] = j
	}
	tried := false // the writer's alone
	superseded := func() bool {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		return rt.unwritten[key] != j
	}
	rt.store.InsistAloud(func(tx *persist.Tx) error {
		if tried && superseded() {
			return nil
		}
		return write(tx)
	}, func(err error, again bool) {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		if !again && rt.unwritten[key] == j {
			delete(rt.unwritten, key)
		}
		if !tried {
			tried = true
			rt.reportWriteLocked(err, done)
		}
	})
}

var errOvertaken = errors.New("another process stored the call first")

// unstoredLocked takes back a write of the call that failed. If it was to be the
// first and another process's came before it, the job must start over.
func (j *job) unstoredLocked(before record, err error) {
	if j.record = before; !before.exists && errors.Is(err, protocol.Busy) {
		j.broken = errOvertaken
		j.cancel()
	}
}

// restartLocked hands the requests of a job that has had no effect to a new one,
// which looks in the state again.
func (j *job) restartLocked() {
	call := j.stored
	call.Arguments = j.lead.params.Arguments
	next := j.rt.newJob(j.tool, persist.Thread{Cwd: j.call.Cwd}, call)
	next.offer, next.secrets = j.offer, j.secrets
	j.phase = delivered
	j.unregisterLocked()
	j.releaseSlotLocked()
	j.haltLocked()
	next.beginLocked(j.lead)
	for _, r := range j.others {
		j.lead.job.joinLocked(r, false)
	}
}

// mergeLocked hands the job's requests to the one that already works on the call.
func (j *job) mergeLocked(live *job, claim persist.Claim) {
	j.releaseSlotLocked()
	live.registerLocked(j.stored.Key)
	live.stored.ThreadID = claim.Record.ThreadID
	live.stored.TurnID = claim.Record.TurnID
	live.stored.CallID = claim.Record.CallID
	live.stored.SentAt = j.stored.SentAt
	live.stored.Program = j.stored.Program
	if j.parent != nil {
		live.parent = j.parent
		live.stored.Parent = j.stored.Parent
	}
	live.joinLocked(j.lead, claim.Retry)
	for _, r := range j.others {
		live.joinLocked(r, false)
	}
	j.haltLocked()
}

func recordOf(r *persist.Record) record {
	parked := r.State == protocol.CallWaiting || r.State == protocol.CallReady || r.ReadOnly && !r.State.Ended()
	return record{exists: true, inherited: true, parked: parked, started: r.Started}
}

// resumeLocked goes on with a stored call, if its rules still allow that.
func (j *job) resumeLocked(r *persist.Record, earlier bool) {
	// A call that no request has brought back was sent when it was stored. That time is rounded down.
	r.SentAt = cmp.Or(j.stored.SentAt, r.CreatedAt.Add(time.Millisecond).UnixNano())
	r.Program = j.stored.Program
	j.stored, j.record, j.approvedBy = r.Call, recordOf(r), r.ApprovedBy
	if r.State.Ended() {
		j.concludeLocked(j.rt.recordedOutcome(r, earlier))
		return
	}
	j.storable = true // whatever its tool has become
	j.takeSecretsLocked()
	j.registerLocked(r.Key)
	j.inheritQuestionsLocked(r.Interactions)
	j.releaseEarlyLocked()
	switch {
	case r.Started && (r.State == protocol.CallRunning || !r.Resumable || j.tool == nil || !j.tool.repeatable()):
		j.concludeLocked(j.rt.outcomeOf(j.cutOff(explain(protocol.ReasonLost))))
	case r.Masked:
		j.concludeLocked(j.rt.outcomeOf(failf("The call did not run: its arguments held a secret, which was not stored. Make it again.")))
	case j.tool == nil:
		j.concludeLocked(j.rt.outcomeOf(failf("The tool %s no longer exists, so the call did not run.", r.Tool)))
	case j.parent == nil && j.rt.allow(j.tool, j.lead.params.Caller) != nil:
		j.concludeLocked(j.rt.outcomeOf(failf("The call did not run: %v.", j.rt.allow(j.tool, j.lead.params.Caller))))
	default:
		j.launchLocked()
	}
}

// adoptLocked goes on with a call that was taken over with no request for it. A
// stand-in request puts it behind its turn's fence.
func (rt *Runtime) adoptLocked(r *persist.Record, thread persist.Thread) {
	if live := rt.jobs[r.Key]; live != nil { // the same call has come again, and should find the record
		live.offer = func() { rt.readoptLocked(r.Key, thread) }
		return
	}
	if !r.State.Ended() && rt.deferLocked(r.Tool, func() { rt.readopt(r.Key, thread) }) {
		return
	}
	standIn := &request{params: protocol.CallParams{ThreadID: r.ThreadID, TurnID: r.TurnID, CallID: r.CallID, Tool: r.Tool, Caller: r.Caller}}
	j := rt.newJob(rt.shelf.now().tools[r.Tool], thread, r.Call)
	standIn.job, j.lead = j, standIn
	err := rt.admitLocked(standIn, thread.Workspace)
	if err == nil {
		j.resumeLocked(r, false)
		return
	}
	j.record, j.reason = recordOf(r), protocol.ReasonLost
	if errors.Is(err, fence.ErrTurn) {
		j.reason = protocol.ReasonInterrupted
	}
	j.cancel()
	j.withholdLocked(r.State.Ended())
}

func (rt *Runtime) readopt(key persist.Digest, thread persist.Thread) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.readoptLocked(key, thread)
}

// readoptLocked is adoptLocked for a call that may have changed since it was
// taken over.
func (rt *Runtime) readoptLocked(key persist.Digest, thread persist.Thread) {
	var r *persist.Record
	rt.doLocked(func(tx *persist.Tx) (err error) {
		if r, err = tx.Held(key); err != nil {
			return err
		}
		return rt.loadEffects(tx, r)
	}, func(err error) {
		if err != nil {
			rt.insistLocked(func(tx *persist.Tx) error { return tx.Undelivered(key) }, nil)
		} else if r != nil {
			rt.adoptLocked(r, thread)
		}
	})
}
