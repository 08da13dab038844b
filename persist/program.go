package persist

import (
	"database/sql"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// StartProgram stores a program that a provider runs, or moves an open one to a
// later turn. A completed one stays as it is.
func (tx *Tx) StartProgram(p protocol.ProgramStart) error {
	return tx.write(`INSERT INTO programs (agent, thread_id, call_id, turn_id, completed, expires_at) VALUES (?, ?, ?, ?, 0, ?)
		ON CONFLICT DO UPDATE SET turn_id = excluded.turn_id, expires_at = max(expires_at, excluded.expires_at)`,
		tx.agent(), p.ThreadID, p.CallID, p.TurnID, tx.batch.now+tx.store.options.Retention.Milliseconds())
}

// CheckProgram returns a [protocol.InvalidInput] error unless a provider's
// program is open.
func (tx *Tx) CheckProgram(threadID, callID string) error {
	if err := tx.lockForArrears(); err != nil { // one of them may stop it
		return err
	}
	completed, err := all(tx, column[bool], `SELECT completed FROM programs WHERE agent = ? AND thread_id = ? AND call_id = ?`, tx.agent(), threadID, callID)
	switch {
	case err != nil:
		return err
	case len(completed) == 0:
		return protocol.Errorf(protocol.InvalidInput, "the program %q has not started in this thread, or was stopped", callID)
	case completed[0]:
		return protocol.Errorf(protocol.InvalidInput, "the program %q has completed", callID)
	}
	return nil
}

// CompleteProgram ends an open program for good.
func (tx *Tx) CompleteProgram(threadID, callID string) error {
	if err := tx.lock(); err != nil {
		return err
	}
	if err := tx.CheckProgram(threadID, callID); err != nil {
		return err
	}
	return tx.write(`UPDATE programs SET completed = 1, expires_at = max(expires_at, ?) WHERE agent = ? AND thread_id = ? AND call_id = ?`,
		tx.batch.now+tx.store.options.Retention.Milliseconds(), tx.agent(), threadID, callID)
}

// dropPrograms forgets the open programs of a thread, or of one of its turns.
func (tx *Tx) dropPrograms(threadID, turnID string) error {
	const open = `FROM programs INDEXED BY programs_open WHERE agent = ? AND thread_id = ? AND NOT completed AND ? IN ('', turn_id)`
	found, err := all(tx, column[int], `SELECT 1 `+open+` LIMIT 1`, tx.agent(), threadID, turnID)
	if len(found) == 0 {
		return err
	}
	return tx.write(`DELETE `+open, tx.agent(), threadID, turnID)
}

// EachChild visits the stored calls that a program of the sidecar's made, in the
// order of their ids PARENT/N. It holds one at a time, since together they may
// not fit in memory. The program is named by its first key. For a malformed
// record, visit gets nil.
func (tx *Tx) EachChild(parent Digest, visit func(*Record)) error {
	ids, err := all(tx, column[int64], `SELECT id FROM calls WHERE parent = ? ORDER BY length(call_id), call_id`, parent[:])
	for _, id := range ids {
		r, err := tx.callByID(id)
		if err := tx.skipMalformed(err); err != nil {
			return err
		}
		if err != nil {
			visit(nil)
		} else if r != nil {
			visit(r)
		}
	}
	return err
}

// nested reports whether a program of the sidecar's made the call. Such a call
// ends with its program, and its outcome is owed to nobody else.
func (c Call) nested() bool { return c.Parent != Digest{} }

func (c Call) parentColumn() sql.Null[[]byte] {
	return sql.Null[[]byte]{V: c.Parent[:], Valid: c.nested()}
}
