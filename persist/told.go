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
func (tx *transaction) warned(r *Record, telling Telling) error {
	children, err := tx.children(r.Key)
	if err != nil {
		return err
	}
	for _, warning := range append(children, r) {
		if warning == nil || !warning.warns() || !r.mentions(warning) {
			continue
		}
		if err := tx.tellOfSameWork(warning, telling); err != nil {
			return err
		}
	}
	return nil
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
func (tx *transaction) tellOfSameWork(warning *Record, telling Telling) error {
	ids, err := tx.SameWork(warning.Call, tx.repeatsSince(), warning.Refused)
	if err != nil {
		return err
	}
	return tx.visit(ids, func(r *Record) error {
		if r.Open() || r.MovedAt.After(warning.MovedAt) || !tx.repeats(request{Call: warning.Call}, r) {
			return nil
		}
		// Repeats that were sent before the telling are still refused.
		if err := tx.note(r, Blocked); err != nil {
			return err
		}
		children, err := tx.Children(r.Key)
		if err != nil {
			return err
		}
		return tx.visit(append(children, r.ID), func(reported *Record) error { return tx.tell(reported, telling) })
	})
}

// tell also counts the outcome as delivered, if it is that thread's own.
func (tx *transaction) tell(r *Record, telling Telling) error {
	if err := tx.Tell(r.ID, telling); err != nil || r.ThreadID != telling.ThreadID {
		return err
	}
	return tx.note(r, Delivered)
}
