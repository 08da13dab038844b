package engine

import (
	"errors"
	"fmt"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Plan says what a call is, and how it lives.
type Plan struct {
	// Call has the call's identity and its recovery. Its Key is needed only if it is Storable.
	Call      persist.Call
	Sender    persist.Sender
	Workspace string
	// Project says where the tool was looked for. It is only for [Options.FailedUnstored].
	Project string
	// Work does the call. If it is nil and so is Refusal, the call waits for [Request.Begin].
	Work Work
	// Refusal, if set, ends the call as soon as it is admitted.
	Refusal *Outcome
	// Storable says that the store has the call, or may come to have it.
	Storable bool
	// Unseen says that the store has no call that this one could be or repeat, and that it
	// has no effects. It then needs no claim. If another process stores it first, it starts over.
	Unseen bool
	// StartsAtOnce says that it has effects, and that its work neither waits nor acts before
	// [Call.Start]. The work may then begin while the call is claimed, and is run anew if need be.
	StartsAtOnce bool
	// Asks says that it may put a question to a person.
	Asks bool
	// Spawns says that it may make calls of its own, which end with it and for which its outcome stands.
	Spawns bool
	Job    JobPlan
}

// Waits reports whether the plan has no work yet.
func (p Plan) Waits() bool { return p.Work == nil && p.Refusal == nil }

// Work is what a call does, and how each of its endings is told to a model. Run is
// called on the call's goroutine. The others may be called with the engine's lock
// held, so they must be quick and must not use the engine.
type Work interface {
	// Run takes the call from admission to its outcome. call is as it is stored, if it is.
	Run(live *Call, call *persist.Call) Outcome
	// Failed words an error that one of this package's methods has returned, or could have.
	Failed(error) Outcome
	// Crashed words a Run that panicked with cause or, for nil, that ended its goroutine.
	// It is called on that goroutine.
	Crashed(cause any) Outcome
	// TimedOut words a timeout. late is what Run returned afterwards, or nil.
	TimedOut(late *Outcome) Outcome
	// Recorded returns how a stored call ended. earlier says that it goes to a repeat.
	// It may read the result's blobs, or the output of a job that was cut off, and is then
	// called without the lock.
	Recorded(r *persist.Record, earlier bool) Outcome
	// Substitute returns what is sent in place of an outcome that the store did not take.
	Substitute(o Outcome, started bool, err error) Outcome
	// WithChildren adds the calls that it made to a failure, or to a success that may
	// hide a refusal or a call that was cut off.
	WithChildren(o Outcome, children []*persist.Record) Outcome
	// Inherit gives the open record of an earlier run, before Run is called.
	Inherit(*persist.Record)
	// JobID returns the id that the call has, or would have, as a job.
	JobID() string
	// BecameJob is called in the manner of the [Listener], before a request gets the job's handle.
	BecameJob()
}

// Outcome is how a call ended.
type Outcome struct {
	State  protocol.CallState
	Result persist.Result
	// Blobs, if not nil, hold the large parts of Result for its record.
	Blobs *persist.HeldBlobs
	// MCP, if not nil, is a wrapped server's own form of Result. It is not stored.
	MCP *protocol.MCPReply
	// Err, if set, is the reply in place of the result.
	Err error
	// Ran says that the tool has just run.
	Ran bool
	// Refused says that the call did not run, because it repeats an earlier one.
	Refused bool
	// Earlier, if set, is the note that marks it as an earlier call's outcome.
	Earlier string
	// Edited, if set, are the arguments that a person gave the call. Result does not tell of them.
	Edited []byte
	// Handle, if set, says that the call goes on as a job. The outcome is then only for a request.
	Handle *Handle
	// Worker, if set, is the process that has taken on the tool's run. The call then has no outcome yet.
	Worker persist.Owner
	// EndedJobs are the jobs whose outcomes this one gives.
	EndedJobs []string

	// substitute says that it is sent in place of an outcome that is not stored yet.
	substitute bool
}

// ErrExpired says that a question has no answer, and never will.
var ErrExpired = errors.New("nobody answered the question before it expired")

// CutOffError says that a call which has started cannot go on.
type CutOffError struct{ Cause string }

func (e *CutOffError) Error() string { return e.Cause }

// sentence returns an error whose text is written for a model.
func sentence(format string, args ...any) error { return fmt.Errorf(format, args...) }

// Unrecorded explains an error of the store that keeps a call from going on. A
// refusal stays as it is.
func Unrecorded(err error) error {
	_, repeat := errors.AsType[*persist.RepeatError](err)
	_, tooMany := errors.AsType[*persist.JobLimitError](err)
	if repeat || tooMany || ForHost(err) {
		return err
	}
	return sentence("The call cannot go on, because it could not be recorded: %v", err)
}

// ForHost reports whether an error of the store is for the host, and not for the model.
func ForHost(err error) bool {
	return errors.Is(err, protocol.Busy) || errors.Is(err, protocol.InvalidInput)
}
