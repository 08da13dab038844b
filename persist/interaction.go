package persist

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Question is what a person is asked.
type Question struct {
	Kind    protocol.InteractionKind `json:"kind"`
	Title   string                   `json:"title"`
	Body    string                   `json:"body,omitempty"`
	Schema  json.RawMessage          `json:"schema,omitzero"`
	Choices []string                 `json:"choices,omitempty"`
	// Connection is set for an approval that is of its credential, not of the call.
	Connection string `json:"connection,omitempty"`
}

// Interaction is a stored question. It is open while it has neither an Answer
// nor a Reason.
type Interaction struct {
	Question
	ID string
	// Basis is the same for questions that one answer serves.
	Basis     Digest
	CreatedAt time.Time
	Answer    *protocol.Answer
	// Reason says why it was cancelled.
	Reason protocol.Reason
	// Seq orders interactions by age.
	Seq int64

	call int64
}

// Open reports whether the question waits for its answer.
func (i Interaction) Open() bool { return i.Answer == nil && i.Reason == "" }

// Asked is an interaction with its call.
type Asked struct {
	Interaction
	Call *Record
}

// Detached reports whether no live process holds the call, as of the last
// [Tx.Reconcile].
func (a Asked) Detached() bool { return a.Call.holder == nobody }

// Ask stores a question, and its call too if this is its first. A call has one
// open question at most: an earlier one is cancelled and returned.
func (tx *Tx) Ask(call Call, i Interaction) ([]protocol.Settled, error) {
	question, err := encode(&i.Question)
	if err != nil {
		return nil, err
	}
	var settled []protocol.Settled
	r, err := tx.writable(call)
	switch {
	case err != nil:
	case r == nil:
		i.call, err = tx.insert(call, protocol.CallWaiting, "")
	default:
		i.call = r.ID
		if settled, err = tx.cancelQuestions(r, protocol.ReasonChanged); err == nil {
			err = tx.move(r, protocol.CallWaiting)
		}
	}
	if err != nil {
		return nil, err
	}
	tx.batch.restamp = true
	return settled, tx.write(`INSERT INTO interactions (id, call, agent, thread_id, state, basis, created_at, question) VALUES (?, ?, ?, ?, 'open', ?, ?, ?)`,
		i.ID, i.call, tx.agent(), call.ThreadID, i.Basis[:], i.CreatedAt.UnixMilli(), question)
}

// Withdraw cancels a question of a call that goes on, unless it has settled. It
// returns the question as it now stands.
func (tx *Tx) Withdraw(id string, reason protocol.Reason) (Interaction, error) {
	a, err := tx.Find(protocol.ResolveParams{ID: id})
	if err != nil || !a.Open() {
		return a.Interaction, err
	}
	if _, err := tx.cancelQuestions(a.Call, reason); err != nil {
		return Interaction{}, err
	}
	a.Reason = reason
	return a.Interaction, tx.move(a.Call, protocol.CallReady)
}

// Find returns the one interaction that the params name, and takes the write
// lock so that it stays as it is. If its call's owner has died, that is
// reconciled first, so that a lost question takes no answer.
func (tx *Tx) Find(p protocol.ResolveParams) (Asked, error) {
	if err := tx.lock(); err != nil {
		return Asked{}, err
	}
	a, err := tx.find(p)
	if err != nil || a.Call.holder != other {
		return a, err
	}
	if _, err := tx.Reconcile(); err != nil {
		return Asked{}, err
	}
	return tx.find(p)
}

func (tx *Tx) find(p protocol.ResolveParams) (Asked, error) {
	where, name := `WHERE agent = ?1 AND id = ?2 AND ?3 IN ('', thread_id)`, p.ID
	if p.ID == "" {
		where, name = `WHERE agent = ?1 AND call IN (SELECT call FROM call_keys WHERE thread_id = ?3 AND call_id = ?2) LIMIT 2`, p.CallID
	}
	found, err := all(tx, tx.scanAsked, selectInteractions+where, tx.agent(), name, p.ThreadID)
	switch {
	case err != nil:
		return Asked{}, err
	case len(found) > 1:
		return Asked{}, protocol.Errorf(protocol.Conflict, "more than one interaction had the callId %q: name it by id", p.CallID)
	case len(found) == 1:
		return found[0], nil
	case p.ID == "":
		return Asked{}, protocol.Errorf(protocol.NotFound, "thread %q has no interaction for the call %q", p.ThreadID, p.CallID)
	}
	return Asked{}, protocol.Errorf(protocol.NotFound, "there is no interaction %q", p.ID)
}

// Answer records the answer to an open question from [Tx.Find]. Only a
// submitted approval is remembered.
func (tx *Tx) Answer(a Asked, answer protocol.Answer) error {
	if !a.Open() {
		return protocol.Errorf(protocol.Conflict, "the interaction %q has settled", a.ID)
	}
	stored, err := encode(&answer)
	if err != nil {
		return err
	}
	if err := tx.write(`UPDATE interactions SET state = 'answered', answer = ?, settled_at = ? WHERE seq = ?`, stored, tx.batch.now, a.Seq); err != nil {
		return err
	}
	if answer.Remember && answer.Action == protocol.Submit && a.Kind == protocol.KindApproval {
		if err := tx.write(`INSERT OR REPLACE INTO approvals (agent, thread_id, basis, tool, approved_by, expires_at) VALUES (?, ?, ?, ?, ?, ?)`,
			tx.agent(), a.Call.ThreadID, a.Basis[:], a.Call.Tool, answer.By, tx.batch.now+tx.store.options.Retention.Milliseconds()); err != nil {
			return err
		}
	}
	return tx.move(a.Call, protocol.CallReady)
}

// Remembered returns who approved a basis for the rest of a thread, or "".
func (tx *Tx) Remembered(threadID string, basis Digest) (string, error) {
	return first(all(tx, column[string], `SELECT approved_by FROM approvals WHERE agent = ? AND thread_id = ? AND basis = ? AND expires_at >= ?`,
		tx.agent(), threadID, basis[:], tx.batch.now))
}

// RanOnMemory reports whether a remembered approval covered a call, so that it was
// never put to a person.
func (tx *Tx) RanOnMemory(r *Record) (bool, error) {
	if r.ApprovedBy == "" {
		return false, nil
	}
	return first(all(tx, column[bool], `SELECT count(*) = 0 FROM interactions
		WHERE call = ? AND CASE WHEN json_valid(question) THEN question ->> 'kind' = ? END`, r.ID, protocol.KindApproval))
}

// Answered returns the answers, wherever they were given, to the last questions
// of this process's calls that have not gone on yet. It passes over malformed
// records.
func (tx *Tx) Answered() ([]Interaction, error) {
	return wellFormed(tx, noLimit, scanInteraction, selectInteractions+`WHERE state = 'answered' AND seq IN (
		SELECT (SELECT max(seq) FROM interactions WHERE call = calls.id) FROM calls
		WHERE owner = ? AND state = 'ready')`, tx.me())
}

// OpenInteractions returns up to limit open questions, oldest first, after the
// one whose Seq is given. An empty threadID stands for all threads. It passes
// over malformed records.
func (tx *Tx) OpenInteractions(threadID string, after int64, limit int) ([]Asked, error) {
	where := `INDEXED BY interactions_open WHERE ?3 = ''`
	if threadID != "" {
		where = `INDEXED BY interactions_open_by_thread WHERE thread_id = ?3`
	}
	return wellFormed(tx, limit, tx.scanAsked, selectInteractions+where+` AND state = 'open' AND agent = ?1 AND seq > ?2 ORDER BY seq`,
		tx.agent(), after, threadID)
}

func (tx *Tx) cancelQuestions(r *Record, reason protocol.Reason) ([]protocol.Settled, error) {
	if r.State != protocol.CallWaiting {
		return nil, nil
	}
	return all(tx, func(rows *sql.Rows) (protocol.Settled, error) {
		id, err := column[string](rows)
		return protocol.Settled{ID: id, ThreadID: r.ThreadID, Outcome: protocol.Cancelled, Reason: reason}, err
	}, `UPDATE interactions SET state = 'cancelled', reason = ?, settled_at = ? WHERE call = ? AND +state = 'open' RETURNING id`, reason, tx.batch.now, r.ID)
}

const selectInteractions = `SELECT seq, id, call, state, reason, basis, created_at, question, answer FROM interactions `

// scanAsked reads the call while the rows are open, and so from their snapshot.
func (tx *Tx) scanAsked(rows *sql.Rows) (Asked, error) {
	i, err := scanInteraction(rows)
	if err != nil {
		return Asked{}, err
	}
	r, err := tx.callByID(i.call)
	if r == nil && err == nil {
		err = &malformedError{"interaction " + i.ID, errors.New("its call is missing")}
	}
	return Asked{i, r}, err
}

func scanInteraction(rows *sql.Rows) (Interaction, error) {
	var i Interaction
	var state string
	var basis, question, answer []byte
	var created int64
	if err := rows.Scan(&i.Seq, &i.ID, &i.call, &state, &i.Reason, &basis, &created, &question, &answer); err != nil {
		return i, err
	}
	i.CreatedAt = moment(created)
	err := cmp.Or(scanDigest("basis", basis, &i.Basis), decode("question", question, &i.Question), decode("answer", answer, &i.Answer),
		oneOf("state", state, "open", "answered", "cancelled"))
	if err == nil {
		err = cmp.Or(oneOf("kind", i.Kind, protocol.KindText, protocol.KindForm, protocol.KindApproval),
			expect((state == "answered") == (i.Answer != nil) && (state == "cancelled") == (i.Reason != ""), "its state and its answer disagree"))
	}
	if err == nil && i.Answer != nil {
		err = oneOf("action", i.Answer.Action, protocol.Submit, protocol.Deny, protocol.Dismiss)
	}
	if err != nil {
		return i, &malformedError{"interaction " + i.ID, err}
	}
	return i, nil
}
