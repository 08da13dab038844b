package persist

import (
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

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

// mentions reports whether r's result tells of a warning, which is r itself or one
// of its calls. A program's result lists its refusals, and a failed one all its calls.
// It is for a program that succeeds to pass on that an outcome is unknown.
func (r *Record) mentions(warning *Record) bool {
	if r.State != protocol.CallCompleted || warning.Refused {
		return true
	}
	text := protocol.CallResult{ContentItems: r.Result.Items, StructuredContent: r.Result.Structured}.Text()
	return warning.Result != nil && strings.Contains(text, "outcome is unknown")
}

// tellOfSameWork records that a thread was told of the calls that had ended when a
// warning was worded. A refusal tells of undelivered outcomes too.
func (tx *transaction) tellOfSameWork(warning *Record, telling Telling) {
	for r := range tx.records(tx.SameWork(warning.Call, tx.repeatsSince(), warning.Refused)) {
		if r.Open() || r.MovedAt.After(warning.MovedAt) || !tx.repeats(request{Call: warning.Call}, r) {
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
