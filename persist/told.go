package persist

import (
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Each thread has a model of its own, which knows only what that thread was told.
// So a repeat is let through thread by thread. A fork or a sub-agent knows what its
// source had been told before it began.

// Telling says that a thread's model has had an outcome as a call's own result.
type Telling struct {
	// Key names the call that the outcome is stored for.
	Key      Digest
	ThreadID string
	At       time.Time
	// Program is the host's program that got the result, or "".
	Program string
}

// wasTold reports whether the model had been told of r when it sent a repeat. A
// program that was told instead never has been.
func (tx *Tx) wasTold(r *Record, repeat Call) (bool, error) {
	const query = `WITH RECURSIVE sources (id, until) AS (SELECT ?2, ?3 UNION
			SELECT iif(parent != '', parent, forked_from), min(until, joined_ns)
			FROM sources CROSS JOIN threads WHERE agent = ?1 AND threads.id = sources.id AND joined_ns > 0)
		SELECT EXISTS (SELECT 1 FROM sources CROSS JOIN told WHERE call = ?4 AND thread_id = sources.id AND at_ns <= until)
			AND NOT EXISTS (SELECT 1 FROM told WHERE call = ?4 AND thread_id = ?2 AND program = ?5 AND program != '')`
	return first(all(tx, column[bool], query, tx.agent(), repeat.ThreadID, repeat.SentAt, r.ID, repeat.Program))
}

// Reused records that a repeat has delivered an earlier call's outcome. If that
// call is another thread's, it stays undelivered there.
func (tx *Tx) Reused(t Telling) error {
	r, err := tx.callByKey(t.Key)
	if r == nil {
		return err
	}
	t.Program = ""
	return tx.tell(r, t)
}

// Warned lets the repeats run that an outcome has warned of. That is an unknown
// outcome or a refusal, of the call or of one that it made as a program.
func (tx *Tx) Warned(t Telling) error {
	r, err := tx.callByKey(t.Key)
	if r == nil || !r.State.Ended() {
		return err
	}
	children, err := tx.children(r)
	if err != nil {
		return err
	}
	for _, warning := range append(children, r) {
		if !warning.warns() || !r.mentions(warning) {
			continue
		}
		if err := tx.unblock(warning, t); err != nil {
			return err
		}
	}
	return nil
}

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

// warns reports whether the call's outcome tells a model to think before it
// makes the call again.
func (r *Record) warns() bool { return r.Refused || r.State == protocol.CallUnknown && !r.ReadOnly }

// children returns a program's calls, without their arguments and the content of
// their results, which together may not fit in memory.
func (tx *Tx) children(program *Record) ([]*Record, error) {
	var children []*Record
	err := tx.EachChild(program.Key, func(child *Record) {
		if child == nil {
			return
		}
		child.Arguments = nil
		if child.Result != nil {
			child.Result = &Result{}
		}
		children = append(children, child)
	})
	return children, err
}

// unblock records that a thread was told of the calls that had ended when a
// warning was worded. A refusal tells of undelivered outcomes too.
func (tx *Tx) unblock(warning *Record, t Telling) error {
	if err := tx.lock(); err != nil {
		return err
	}
	query := selectBlocking
	if warning.Refused {
		query = selectRepeated
	}
	ids, err := all(tx, column[int64], query, tx.repeatArgs(warning.Call)...)
	if err != nil {
		return err
	}
	for _, id := range ids {
		r, err := tx.callByID(id)
		if err != nil {
			return err
		}
		if r.MovedAt.After(warning.MovedAt) || !r.State.Ended() || !r.repeatedBy(warning.Call, moment(tx.batch.now)) {
			continue
		}
		if err := tx.tellOfEffects(r, t); err != nil {
			return err
		}
	}
	return nil
}

// tellOfEffects is tell for a call that a warning reports, with the calls that it
// made as a program. The call goes on blocking the repeats that were sent before.
func (tx *Tx) tellOfEffects(r *Record, t Telling) error {
	children, err := tx.children(r)
	if err != nil {
		return err
	}
	for _, reported := range append(children, r) {
		if err := tx.tell(reported, t); err != nil {
			return err
		}
	}
	return tx.write(`UPDATE calls SET blocks = 1 WHERE id = ?`, r.ID)
}

func (tx *Tx) tell(r *Record, t Telling) error {
	err := tx.write(`INSERT OR IGNORE INTO told (call, thread_id, program, at_ns) VALUES (?, ?, ?, ?)`,
		r.ID, t.ThreadID, t.Program, t.At.UnixNano())
	if err != nil || r.ThreadID != t.ThreadID {
		return err
	}
	return tx.Delivered(r.Key)
}
