package persist

import (
	"cmp"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// ended selects the calls that have ended, in the words of calls_by_retention.
const ended = `state != 'waiting' AND state != 'ready' AND state != 'running'`

// Start records that a call runs, or goes on after an answer. Of all processes,
// it succeeds for one. The error is a [*RepeatError] if the same call was cut off
// while this one waited.
func (tx *Tx) Start(call Call, approvedBy string) error {
	r, err := tx.writable(call)
	if err != nil {
		return err
	}
	if err := tx.checkNotBlocked(call, r); err != nil {
		return err
	}
	if r == nil {
		_, err := tx.insert(call, protocol.CallRunning, approvedBy)
		return err
	}
	if r.ReadOnly && call.ReadOnly && r.State == protocol.CallRunning {
		return nil
	}
	if approvedBy != "" {
		r.ApprovedBy = approvedBy
	}
	// The tool and the folder may have changed while the call waited.
	r.ReadOnly = call.ReadOnly && !r.Started
	if err := tx.write(`UPDATE calls SET cwd = ?, read_only = ? WHERE id = ?`, call.Cwd, r.ReadOnly, r.ID); err != nil {
		return err
	}
	return tx.move(r, protocol.CallRunning)
}

// Finish records the outcome of a call that this process holds, and withdraws
// a question that it left open. It does nothing for a call that was never
// stored or that this process has let go, and is a [protocol.Conflict] for one
// that has ended.
func (tx *Tx) Finish(key Digest, state protocol.CallState, result Result, approvedBy string) ([]protocol.Settled, error) {
	r, err := tx.mine(key)
	if r == nil {
		return nil, err
	}
	settled, err := tx.cancelQuestions(r, protocol.ReasonWithdrawn)
	if err != nil {
		return nil, err
	}
	if approvedBy != "" {
		r.ApprovedBy = approvedBy
	}
	if err := tx.referTo(r.ID, result); err != nil {
		return nil, err
	}
	r.Result = &result
	return settled, tx.move(r, state)
}

// Delivered records that a host has an outcome. It does nothing for a call whose
// outcome is not stored, or that another process holds.
func (tx *Tx) Delivered(key Digest) error {
	id, err := tx.lockCall(key)
	if id == 0 {
		return err
	}
	return tx.write(`UPDATE calls SET delivery = 'done' WHERE id = ? AND `+ended+`
		AND NOT EXISTS (SELECT 1 FROM owners WHERE id = calls.owner AND id != ?)`, id, tx.me())
}

// ChildrenDelivered records that a host has the outcome of a program, which
// stands for those of its calls.
func (tx *Tx) ChildrenDelivered(program Digest) error {
	return tx.write(`UPDATE calls SET delivery = 'done' WHERE parent = ? AND delivery != 'done' AND `+ended, program[:])
}

// Undelivered leaves an outcome that this process could not deliver to the next
// takeover or retry. A call whose outcome could not be stored is left as a dead
// process leaves it.
func (tx *Tx) Undelivered(key Digest) error {
	r, err := tx.mine(key)
	switch {
	case r == nil:
		return err
	case !r.State.Ended():
		return tx.detach(r, newOwnerID())
	}
	return tx.disown(r)
}

// Retract leaves an outcome that was recorded as delivered to a repeat.
func (tx *Tx) Retract(key Digest) error {
	r, err := tx.mine(key)
	if r == nil || !r.Started || !r.State.Ended() {
		return err
	}
	if err := tx.write(`UPDATE calls SET delivery = 'withheld' WHERE id = ?`, r.ID); err != nil {
		return err
	}
	if err := tx.write(`DELETE FROM told WHERE call = ? AND thread_id = ?`, r.ID, r.ThreadID); err != nil {
		return err
	}
	return tx.disown(r)
}

// disown lets go of an ended call, and of the ended calls that it made as a program.
func (tx *Tx) disown(r *Record) error {
	return tx.write(`UPDATE calls SET owner = 0, origin = 0 WHERE (id = ? OR parent = ?) AND `+ended, r.ID, r.Key[:])
}

// detach hands a call to a ghost, an owner that never lived. From then on it is
// what a dead process left, to this process as to any other.
func (tx *Tx) detach(r *Record, ghost int64) error {
	if err := tx.addOwner(ghost); err != nil {
		return err
	}
	return tx.write(`UPDATE calls SET owner = ?1, origin = ?1 WHERE id = ?2`, ghost, r.ID)
}

// lockCall returns a call's ID, and takes the write lock only if there is one.
func (tx *Tx) lockCall(key Digest) (int64, error) {
	id, err := tx.idOf(key)
	if id == 0 {
		return 0, err
	}
	if err := tx.lock(); err != nil {
		return 0, err
	}
	return id, nil
}

// mine returns the call, under the write lock, if this process holds it.
func (tx *Tx) mine(key Digest) (*Record, error) {
	id, err := tx.lockCall(key)
	if id == 0 {
		return nil, err
	}
	r, err := tx.callByID(id)
	if r == nil || r.holder != self {
		return nil, err
	}
	return r, nil
}

// writable returns the call if this process holds it, and nil if it is not stored.
func (tx *Tx) writable(call Call) (*Record, error) {
	if err := tx.lock(); err != nil {
		return nil, err
	}
	r, err := tx.callByKey(call.Key)
	if r != nil && (call.New || r.holder != self) {
		return nil, busy(r)
	}
	return r, err
}

func busy(r *Record) error {
	return protocol.Errorf(protocol.Busy, "another process holds the call %s of %s", r.CallID, r.Tool)
}

// insert stores a new call, as waiting or as running.
func (tx *Tx) insert(call Call, state protocol.CallState, approvedBy string) (int64, error) {
	caller, err := encode(call.Caller)
	if err != nil {
		return 0, err
	}
	if err := tx.own(); err != nil {
		return 0, err
	}
	var began int64
	if state == protocol.CallRunning {
		began = time.Now().UnixNano()
	}
	options := tx.store.options
	inserted, err := tx.exec(`INSERT INTO calls (agent, origin, owner, thread_id, lineage, turn_id, call_id, tool, key, work,
			state, started, resumable, background, approved_by, created_at, moved_at, patience, retention,
			caller, arguments, parent, delivery, masked, own_secrets, cwd, read_only, began_ns)
		VALUES (?1, ?2, ?2, ?3, `+lineageOfThread+`, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?14, ?15, ?16,
			?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25)`,
		tx.agent(), tx.me(), call.ThreadID, call.TurnID, call.CallID, call.Tool, call.Key[:], call.Work[:],
		state, began != 0 && !call.ReadOnly, call.Resumable, call.Background, approvedBy, tx.batch.now,
		options.Patience.Milliseconds(), options.Retention.Milliseconds(),
		caller, cmp.Or(string(call.Arguments), "{}"), call.parentColumn(), call.firstDelivery(), call.Masked, call.OwnSecrets,
		call.Cwd, call.ReadOnly, began)
	if err != nil {
		return 0, err
	}
	id, err := inserted.LastInsertId()
	if err != nil {
		return 0, err
	}
	return id, tx.addKey(id, call, false)
}

// firstDelivery says who is to hear of a new call. A program's call reaches the
// model only through its program, so no takeover sends it.
func (c Call) firstDelivery() delivery {
	switch {
	case !c.nested():
		return owed
	case c.ReadOnly:
		return done
	}
	return withheld
}

func (tx *Tx) addKey(id int64, call Call, earlier bool) error {
	return tx.write(`INSERT INTO call_keys (key, call, thread_id, call_id, earlier) VALUES (?, ?, ?, ?, ?)`,
		call.Key[:], id, call.ThreadID, call.CallID, earlier)
}

// Calls returns up to limit calls that match the filter, oldest first, after
// the one whose ID is given. It passes over malformed records.
func (tx *Tx) Calls(filter protocol.CallListParams, after int64, limit int) ([]*Record, error) {
	const rest = ` AND id > ?4 AND ?5 IN ('', state) AND ?6 IN ('', tool) AND created_at >= ?7 ORDER BY id`
	where := `WHERE +agent = ?1 AND ?3 = ''` // the + keeps SQLite to the order of ids
	if filter.ThreadID != "" {
		where = `WHERE agent = ?1 AND thread_id = ?3`
	}
	return wellFormed(tx, limit, scanCall, selectCalls+where+rest,
		tx.agent(), tx.me(), filter.ThreadID, after, filter.State, filter.Tool, filter.Since.UnixMilli())
}

// pruneStep bounds one [Tx.Prune], so that other operations get their turn.
const pruneStep = 500

// Prune removes some calls, programs, threads and remembered approvals that are past
// their retention. It reports whether there may be more.
func (tx *Tx) Prune() (bool, error) {
	more := false
	for _, old := range []struct{ table, key, where string }{
		{"calls", "id", ended + ` AND moved_at + retention < ?1 AND NOT EXISTS (SELECT 1 FROM call_keys WHERE key = calls.parent)`},
		{"programs", "agent, thread_id, call_id", `expires_at < ?1`},
		{"approvals", "agent, thread_id, basis", `expires_at < ?1`},
		{"threads", "agent, id", `expires_at < ?1 AND NOT EXISTS (SELECT 1 FROM calls WHERE agent = threads.agent AND thread_id = threads.id)`},
	} {
		rows := "SELECT " + old.key + " FROM " + old.table + " WHERE " + old.where + " LIMIT ?2"
		count, err := first(all(tx, column[int], "SELECT count(*) FROM ("+rows+")", tx.batch.now, pruneStep))
		if count > 0 {
			err = tx.write("DELETE FROM "+old.table+" WHERE ("+old.key+") IN ("+rows+")", tx.batch.now, pruneStep)
		}
		if err != nil {
			return false, err
		}
		more = more || count == pruneStep
	}
	return more, nil
}
