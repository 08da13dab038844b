package persist

import (
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file holds the rule for repeats. A repeat is a call under a new identity
// that has the tool, arguments and folder of an earlier call in its lineage,
// where the model does not know how the earlier call ended. An earlier call that a person
// has edited has both the model's arguments and the person's.
//
//   - If the earlier call is still open, the repeat joins it, unless a program has made it.
//   - If it has an outcome and nothing else has happened, the repeat gets that outcome.
//   - Otherwise the repeat is refused, until the model has been told of the earlier call.

// repeatWindow is how long after its end a call can still be repeated.
const repeatWindow = 24 * time.Hour

func (tx *transaction) repeatsSince() time.Time { return tx.Now().Add(-repeatWindow) }

// RepeatError refuses a call because it repeats earlier ones.
type RepeatError struct {
	// Earlier are the first few of the calls that it repeats. Only a program's may be open.
	Earlier []*Record
	// More is how many others it repeats.
	More int
}

func (*RepeatError) Error() string { return "the call repeats an earlier one" }

// maxReported is how many calls a [RepeatError] holds.
const maxReported = 5

// request is a call that may be a repeat.
type request struct {
	Call
	Sender
	reused []Digest // See [Claim].
}

// findRepeated returns the call that a new one joins or takes its outcome from,
// or nil. The error is a [*RepeatError] if the new call must not run. Dead
// processes must have been reconciled.
func (tx *transaction) findRepeated(req request) (*Record, error) {
	earlier, err := tx.repeated(req, true)
	if len(earlier) == 0 {
		return nil, err
	}
	r := earlier[0]
	if r.canBeJoined() || req.ReadOnly() {
		return r, nil
	}
	earlier = slices.DeleteFunc(earlier, (*Record).canBeJoined)
	blocked := slices.ContainsFunc(earlier, func(r *Record) bool { return r.Blocks || r.Open() })
	if !blocked && !tx.EffectsSince(r, req.Call) {
		return r, nil
	}
	return nil, tx.refuse(earlier)
}

// canBeJoined is false for a program's call, since joining it would take it from its program.
func (r *Record) canBeJoined() bool { return r.Open() && !r.Nested() }

// checkNotBlocked refuses a call that is about to start if the same work was cut
// off while it waited. own is its record, which may be empty.
func (tx *transaction) checkNotBlocked(req request, own *Record) error {
	if req.ReadOnly() || own.Started {
		return nil
	}
	blocking, err := tx.repeated(req, false)
	blocking = slices.DeleteFunc(blocking, func(r *Record) bool { return own.Stored() && r.ID >= own.ID })
	if len(blocking) == 0 {
		return err
	}
	return tx.refuse(blocking)
}

func (tx *transaction) refuse(earlier []*Record) error {
	reported := earlier[:min(len(earlier), maxReported)]
	for _, r := range reported {
		tx.loadChildren(r)
	}
	return &RepeatError{Earlier: reported, More: len(earlier) - len(reported)}
}

// repeated returns the calls that a request repeats: those that block and, if
// asked, the undelivered ones. Those that no retry has joined come first, so that
// two identical calls each get their own retry.
func (tx *transaction) repeated(req request, undelivered bool) ([]*Record, error) {
	var found []*Record
	for _, id := range tx.SameWork(req.Call, tx.repeatsSince(), undelivered) {
		r, err := tx.Call(id)
		if err != nil { // It may be the very call, so it is not passed over.
			return nil, err
		}
		if r != nil && tx.repeats(req, r) && !tx.WasTold(r.ID, req.ThreadID, req.Sender) {
			found = append(found, r)
		}
		if len(found) == 1 && found[0].canBeJoined() { // It is joined, whatever follows.
			break
		}
	}
	return found, nil
}

// repeats reports whether a request with r's work, in r's lineage, is a repeat of r.
func (tx *transaction) repeats(req request, r *Record) bool {
	sameFolder := r.Cwd == "" || r.Cwd == req.Cwd
	// The live process that stored a call is still to deliver it.
	inFlight := r.heldByOther(tx.Self()) && r.Owner == r.Origin
	if r.Open() {
		// One that has not started will run in the folder that its thread has by then.
		followsThread := !r.Started && r.ThreadID == req.ThreadID
		ofOtherProgram := r.Parent != req.Parent && !req.ReadOnly()
		return !inFlight && (!r.Nested() || ofOtherProgram) && (sameFolder || followsThread)
	}
	switch {
	case !sameFolder || r.MovedAt.Before(tx.repeatsSince()) || slices.Contains(req.reused, r.Key):
		return false
	case r.Blocks:
		return !req.ReadOnly()
	case req.ParentContinues && tx.wasLent(req.Parent, r):
		return false
	case r.Nested() && r.Parent == req.Parent: // The program has had that outcome, in an earlier run.
		return false
	}
	hasOutcome := r.State == protocol.CallCompleted || r.State == protocol.CallFailed
	return hasOutcome && !inFlight && r.Delivery != Done
}

// unblockOlder has a call that was just cut off stand for the same calls that had
// ended before it began, so that few ever block at once.
func (tx *transaction) unblockOlder(r *Record) {
	for older := range tx.records(tx.BlockingBefore(r.Call, r.BeganAt)) {
		if older.ID != r.ID && older.Cwd == r.Cwd {
			tx.note(older, Unblocked)
		}
	}
}

// Each thread has a model of its own, which knows only what that thread was told.
// So a repeat is let through thread by thread.

// Telling says that a thread's model has had an outcome.
type Telling struct {
	ThreadID string
	At       time.Time
	// Program is the host's program that got the outcome in the model's place, or "".
	Program string
}

// warned lets the repeats run that r's outcome has warned of. A warning is an unknown
// outcome or a refusal, of r or of a call that it made as a program.
func (tx *transaction) warned(r *Record, telling Telling) {
	for _, warning := range append(tx.children(r.Key), r) {
		if warning != nil && warning.warns() && r.mentions(warning) {
			tx.tellOfSameWork(warning, telling)
		}
	}
}

// warns reports whether the call's outcome tells a model to think before it makes
// the call again.
func (r *Record) warns() bool { return r.Refused || r.State == protocol.CallUnknown && !r.ReadOnly() }

// UnknownOutcome is in the text of every result whose outcome is unknown. A program
// that succeeds has passed such a warning on if its own result has these words.
const UnknownOutcome = "outcome is unknown"

// mentions reports whether r's result tells of a warning, which is r itself or one
// of its calls. A program's result lists its refusals, and a failed one all its calls.
func (r *Record) mentions(warning *Record) bool {
	if r.State != protocol.CallCompleted || warning.Refused {
		return true
	}
	text := protocol.CallResult{ContentItems: r.Result.Items, StructuredContent: r.Result.Structured}.Text()
	return warning.Result != nil && strings.Contains(text, UnknownOutcome)
}

// tellOfSameWork records that a thread was told of the calls that have not moved since a
// warning was worded. A refusal tells of undelivered outcomes too, and of programs' open calls.
func (tx *transaction) tellOfSameWork(warning *Record, telling Telling) {
	for r := range tx.records(tx.SameWork(warning.Call, tx.repeatsSince(), warning.Refused)) {
		if r.canBeJoined() || r.MovedAt.After(warning.MovedAt) || !tx.repeats(request{Call: warning.Call}, r) {
			continue
		}
		tx.note(r, Blocked) // Repeats that were sent before the telling are still refused.
		tx.tell(r, telling)
		for child := range tx.records(tx.Children(r.Key)) {
			tx.tell(child, telling)
		}
	}
}

// tell also counts the outcome as delivered, if it is that thread's own.
func (tx *transaction) tell(r *Record, telling Telling) {
	tx.Tell(r.ID, telling)
	if r.ThreadID == telling.ThreadID {
		tx.note(r, Delivered)
	}
}
