package persist

import (
	"cmp"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Event is something that happens to a stored call.
type Event struct {
	Kind EventKind
	// By is the process in which it happens.
	By Owner
	At time.Time

	// Call is the call as it now is, for Asked, Started, Joined, and a first Finished or Promoted.
	Call Call
	// ApprovedBy is for Started and Finished. It may be empty.
	ApprovedBy string
	// Person is who has Cancelled the call or Stopped it as a job or, for Settled, who has refused to approve it.
	Person string
	// Outcome is for Finished.
	Outcome Outcome
	// Reason is for Stopped and Disowned.
	Reason protocol.Reason
	// JobID is for Promoted, and for Started if the call may become a job.
	JobID string
	// Dead is for Orphaned. It is the call's owner or its worker.
	Dead Owner
	// Heir is for Stopped and Released. It is an owner that never lived, to which a
	// call is detached. The call is then just what a dead process would have left.
	Heir Owner
}

// Outcome is how a call ended. With no Result, it only marks that the call is over.
type Outcome struct {
	State   protocol.CallState
	Result  *Result
	Refused bool
}

// EventKind says what happens in an [Event].
type EventKind int

// The kinds of event.
const (
	Asked     EventKind = iota // A question of the call is stored.
	Settled                    // That question is answered or withdrawn.
	Started                    // The tool runs, or goes on after an answer.
	Finished                   // The call has an outcome.
	Stopped                    // A fence is raised on it.
	Orphaned                   // Its owner or its worker is found dead.
	Expired                    // It was detached for too long.
	TakenOver                  // A process takes it over.
	Joined                     // A process takes it over for a request, which may be of another turn.
	Delivered                  // A host has its outcome.
	Released                   // Its owner could not deliver the outcome, and lets it go.
	Retracted                  // The model never saw an outcome that was taken for delivered.
	Blocked                    // A refusal has named it, so its repeats are refused.
	Unblocked                  // A later call of the same work blocks them in its place.
	Promoted                   // It goes on as a job.
	Entrusted                  // A worker takes on its tool's run.
	Disowned                   // The program that made it has ended.
	Cancelled                  // A person ends it, from any process.
)

// Next returns what an event makes of a record. It is the whole durable life of a
// call: it has no side effect, and every store writes only what it returns.
//
// The error is [protocol.Busy] if the call is another process's, and
// [protocol.Conflict] if its state does not allow the event. An event that comes
// too late to matter returns the record as it was.
func Next(r Record, e Event) (Record, error) {
	next := r
	if err := next.Apply(&e); err != nil {
		return r, err
	}
	return next, nil
}

// Apply is [Next] in place, which takes far less stack. After an error, r must be dropped.
func (r *Record) Apply(e *Event) error {
	if !r.Stored() {
		if !e.canBeFirst() {
			return protocol.Errorf(protocol.Conflict, "the call is not stored")
		}
		r.Call = e.Call
		r.handTo(e.By)
		r.CreatedAt = e.moment()
		r.Delivery = firstDelivery(&e.Call)
	}
	if r.IsJob() && !r.Job.Promoted {
		r.promote()
	}
	if e.Kind == Asked || e.Kind == Started { // It may have gained them in a takeover.
		r.OwnSecrets = r.OwnSecrets || e.Call.OwnSecrets
	}
	if e.Kind == Asked || e.Kind == Started || e.Kind == Finished {
		r.Ruling = cmp.Or(e.Call.Ruling, r.Ruling)
	}
	switch e.Kind {
	case Asked:
		return cmp.Or(r.checkRunner(e.By), r.move(protocol.CallWaiting, e))
	case Settled:
		return r.settle(e)
	case Started:
		return cmp.Or(r.checkRunner(e.By), r.start(e))
	case Finished:
		return cmp.Or(r.checkRunner(e.By), r.finish(e))
	case Stopped:
		return r.stop(e)
	case Orphaned:
		return r.orphan(e)
	case Expired:
		if r.Parked() && r.Owner == Nobody {
			return r.cutOff(protocol.ReasonExpired, e)
		}
	case TakenOver, Joined:
		return r.takeOver(e)
	case Delivered:
		if r.State.Ended() && !r.heldByOther(e.By) {
			r.Delivery = Done
		}
	case Released:
		r.release(e)
	case Retracted:
		if r.Owner == e.By && r.matters() && r.State.Ended() {
			r.Delivery = Withheld
			r.handTo(Nobody)
		}
	case Blocked, Unblocked:
		r.Blocks = e.Kind == Blocked && r.State.Ended()
	case Promoted:
		return cmp.Or(r.checkOwner(e.By), r.becomeJob(e))
	case Entrusted:
		return r.entrust(e)
	case Disowned:
		if r.Open() {
			return r.cutOff(e.Reason, e)
		}
	case Cancelled: // The model is still to hear of it, so it stays with its owner.
		if r.Open() {
			r.CancelledBy = e.Person
			return r.cutOff(protocol.ReasonCancelled, e)
		}
	}
	return nil
}

// mayHaveEndedElsewhere reports whether the call has ended, perhaps without its owner's knowing.
func (r *Record) mayHaveEndedElsewhere() bool {
	return !r.Open() && (r.Job.ID != "" || r.Reason == protocol.ReasonCancelled)
}

// canBeFirst reports whether the event may be the one that stores its call.
func (e *Event) canBeFirst() bool {
	return e.Kind == Asked || e.Kind == Started || e.Kind == Finished || e.Kind == Promoted && e.Call.ReadOnly()
}

// matters reports whether the model must hear how a call ended: it may have had an effect,
// or the model waits for it as a job.
func (r *Record) matters() bool { return r.Started || r.Job.Promoted }

// Survives reports whether a call can outlive the process that holds it. Nothing
// else decides that, though the next process may find that its tool is gone. A
// program's call goes on only if the program does.
func (r *Record) Survives() bool {
	if r.Job.Worker != Nobody {
		return r.Open()
	}
	return (!r.Nested() || r.ParentContinues) && r.CanRunAgain()
}

// CanRunAgain reports whether an open call may be run from the top without
// repeating an effect that its tool has not said is safe to repeat.
func (r *Record) CanRunAgain() bool {
	switch {
	case !r.Open() || r.Job.Worker != Nobody:
		return false
	case r.Recovery == Continue:
		return true
	case r.Job.ID != "" && !r.Parked(): // Even with no effects, hours of work do not begin again unasked.
		return false
	}
	return !r.Started || r.Recovery == Replay && r.Parked()
}

// successors lists the open states that may follow each open state, and under ""
// those in which a call is first stored. An open call may also end in any way.
var successors = map[protocol.CallState][]protocol.CallState{
	"":                   {protocol.CallWaiting, protocol.CallRunning},
	protocol.CallWaiting: {protocol.CallWaiting, protocol.CallReady},
	protocol.CallReady:   {protocol.CallWaiting, protocol.CallRunning},
	protocol.CallRunning: {protocol.CallWaiting, protocol.CallReady},
}

func (r *Record) move(to protocol.CallState, e *Event) error {
	if r.State.Ended() || !to.Ended() && !slices.Contains(successors[r.State], to) {
		return r.conflict(to)
	}
	switch span := max(e.moment().Sub(r.MovedAt), 0); {
	case r.Parked():
		r.Waited += span
	case e.Kind == Orphaned:
		r.Untimed += span
	}
	r.State = to
	r.MovedAt = e.moment()
	r.Blocks = to == protocol.CallUnknown && r.Started
	return nil
}

func (r *Record) settle(e *Event) error {
	if r.State != protocol.CallWaiting {
		return r.conflict(protocol.CallReady)
	}
	r.DeniedBy = cmp.Or(e.Person, r.DeniedBy)
	return r.move(protocol.CallReady, e)
}

func (r *Record) start(e *Event) error {
	if r.State == protocol.CallRunning && r.ReadOnly() && e.Call.ReadOnly() {
		return nil
	}
	// The tool and the folder may have changed while the call waited.
	r.Cwd = e.Call.Cwd
	r.Recovery = e.Call.Recovery
	r.Edited = e.Call.Edited
	if r.Started && r.ReadOnly() {
		r.Recovery = Replay // The effects that it has had remain.
	}
	r.Started = !r.ReadOnly()
	r.Job.ID = cmp.Or(r.Job.ID, e.JobID)
	r.ApprovedBy = cmp.Or(e.ApprovedBy, r.ApprovedBy)
	if r.BeganAt.IsZero() {
		r.BeganAt = e.At
	}
	return r.move(protocol.CallRunning, e)
}

func (r *Record) finish(e *Event) error {
	r.ApprovedBy = cmp.Or(e.ApprovedBy, r.ApprovedBy)
	if e.Outcome.Result == nil {
		return r.cutOff(protocol.ReasonUnrecorded, e)
	}
	if !e.Outcome.State.Ended() {
		return r.conflict(e.Outcome.State)
	}
	r.Result = e.Outcome.Result
	r.Refused = e.Outcome.Refused
	if r.Refused {
		r.Delivery = Done // Only the request that was refused is to hear of it.
	}
	return r.move(e.Outcome.State, e)
}

// stop ends a call, or detaches it if its process or thread is only going away.
func (r *Record) stop(e *Event) error {
	goingAway := e.Reason == protocol.ReasonLost
	switch {
	case r.Job.ID != "" && r.Open():
		return r.stopJob(e)
	case r.Job.Promoted && r.heldByOther(e.By) && r.Delivery == Owed && e.Reason == protocol.ReasonInterrupted:
		r.Delivery = Withheld // Its owner may not have seen yet that it has ended.
		r.handTo(Nobody)
		return nil
	case r.heldByOther(e.By), goingAway && r.Owner == Nobody:
		return nil
	case r.State.Ended():
		if e.Reason == protocol.ReasonInterrupted && r.Delivery == Owed {
			r.Delivery = Withheld
		}
		return nil
	case goingAway && r.Survives():
		r.handTo(e.Heir)
		return nil
	case goingAway, r.Nested():
		// The model is still to hear of it, from a takeover or from its program.
	case r.Started:
		r.Delivery = Withheld
	default:
		r.Delivery = Done
	}
	if r.Delivery != Done {
		r.handTo(Nobody)
	}
	return r.cutOff(e.Reason, e)
}

func (r *Record) orphan(e *Event) error {
	switch {
	case !r.Open():
		return nil
	case !r.Survives(), r.Job.Worker != Nobody && r.Job.Worker == e.Dead:
		return r.cutOff(protocol.ReasonLost, e)
	case r.State == protocol.CallRunning && r.Job.Worker == Nobody:
		return r.move(protocol.CallReady, e)
	}
	return nil
}

// cutOff ends a call that has no outcome.
func (r *Record) cutOff(reason protocol.Reason, e *Event) error {
	r.Reason = reason
	// An owner finds its cancelled calls among the undelivered ones, which a program's read-only call is not.
	if reason == protocol.ReasonCancelled && r.Nested() {
		r.Delivery = Withheld
	}
	if r.BeganAt.IsZero() {
		return r.move(protocol.CallCancelled, e)
	}
	return r.move(protocol.CallUnknown, e)
}

func (r *Record) takeOver(e *Event) error {
	if r.heldByOther(e.By) {
		return r.busy()
	}
	r.Owner = e.By
	if e.Kind == Joined && r.Open() && !r.Job.Promoted {
		r.MoveTo(e.Call)
		r.Delivery = firstDelivery(&e.Call)
	}
	return nil
}

// MoveTo puts a call into the thread, turn and program of another request for it.
func (c *Call) MoveTo(request Call) {
	c.ThreadID = request.ThreadID
	c.TurnID = request.TurnID
	c.CallID = request.CallID
	c.Background = request.Background
	c.Caller = request.Caller
	c.Parent = request.Parent
}

func (r *Record) release(e *Event) {
	switch {
	case r.Owner != e.By:
	case r.Open():
		r.handTo(e.Heir)
	default:
		r.handTo(Nobody)
	}
}

// handTo changes the origin too, so that the call is from now on like any that
// another process has left.
func (r *Record) handTo(owner Owner) {
	r.Owner = owner
	r.Origin = owner
}

// firstDelivery says who is to hear of a new call. A program's call reaches the
// model only through its program, so no takeover sends it.
func firstDelivery(call *Call) Delivery {
	switch {
	case !call.Nested():
		return Owed
	case call.ReadOnly():
		return Done
	}
	return Withheld
}

func (r *Record) heldByOther(self Owner) bool { return r.Owner != self && r.Owner != Nobody }

func (r *Record) checkOwner(self Owner) error {
	if r.Owner != self {
		return r.busy()
	}
	return nil
}

// checkRunner refuses any process but the one that runs the call's tool.
func (r *Record) checkRunner(self Owner) error {
	if cmp.Or(r.Job.Worker, r.Owner) != self {
		return r.busy()
	}
	return nil
}

func (r *Record) busy() error {
	return protocol.Errorf(protocol.Busy, "another process holds the call %s of %s", r.CallID, r.Tool)
}

func (r *Record) conflict(to protocol.CallState) error {
	return protocol.Errorf(protocol.Conflict, "call %s is %s, and cannot become %s", r.CallID, r.State, to)
}

// moment returns the event's time as it is stored.
func (e *Event) moment() time.Time { return toMillisecond(e.At) }

func toMillisecond(t time.Time) time.Time { return time.UnixMilli(t.UnixMilli()).UTC() }
