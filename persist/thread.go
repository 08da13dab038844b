package persist

import (
	"context"
	"database/sql"
)

// Thread is what is known of a thread.
type Thread struct {
	ID, Workspace, Cwd string
	// Tools maps each tool that the thread knows to a digest of its
	// declaration. It is nil until the thread is declared.
	Tools map[string]string
}

// Thread returns a thread's record, or nil. It does not wait for the writer,
// so it may miss what is queued.
func (s *Store) Thread(id string) (*Thread, error) {
	rows, err := s.db.QueryContext(context.Background(), `SELECT workspace, cwd, tools FROM threads WHERE agent = ? AND id = ?`, s.options.Agent, id)
	if err != nil {
		return nil, s.describe(err)
	}
	thread, err := first(collect(rows, func(rows *sql.Rows) (*Thread, error) {
		t := &Thread{ID: id}
		var tools []byte
		if err := rows.Scan(&t.Workspace, &t.Cwd, &tools); err != nil {
			return nil, err
		}
		if err := decode("tools", tools, &t.Tools); err != nil {
			return nil, &malformedError{"thread " + id, err}
		}
		return t, nil
	}))
	return thread, s.describe(err)
}

// Threads returns the ids of a workspace's threads. Like [Store.Thread], it
// does not wait for the writer.
func (s *Store) Threads(workspace string) ([]string, error) {
	rows, err := s.db.QueryContext(context.Background(), `SELECT id FROM threads WHERE agent = ? AND workspace = ?`, s.options.Agent, workspace)
	if err != nil {
		return nil, s.describe(err)
	}
	ids, err := collect(rows, column[string])
	return ids, s.describe(err)
}

// PutThread stores a thread's record.
func (tx *Tx) PutThread(t Thread) error {
	var tools sql.NullString
	if t.Tools != nil {
		var err error
		if tools, err = encode(&t.Tools); err != nil {
			return err
		}
	}
	return tx.write(`INSERT OR REPLACE INTO threads (agent, id, workspace, cwd, expires_at, tools) VALUES (?, ?, ?, ?, ?, ?)`,
		tx.agent(), t.ID, t.Workspace, t.Cwd, tx.batch.now+tx.store.options.Retention.Milliseconds(), tools)
}

// KeepThread starts the retention of a thread that is in use, and of its
// remembered approvals, anew.
func (tx *Tx) KeepThread(id string) error {
	expiry := tx.batch.now + tx.store.options.Retention.Milliseconds()
	if err := tx.write(`UPDATE threads SET expires_at = max(expires_at, ?) WHERE agent = ? AND id = ?`, expiry, tx.agent(), id); err != nil {
		return err
	}
	return tx.write(`UPDATE approvals SET expires_at = max(expires_at, ?) WHERE agent = ? AND thread_id = ?`, expiry, tx.agent(), id)
}

// ForgetApprovals ends the approvals that were remembered for a thread.
func (tx *Tx) ForgetApprovals(threadID string) error {
	return tx.write(`DELETE FROM approvals WHERE agent = ? AND thread_id = ?`, tx.agent(), threadID)
}

// strayThreads returns the threads that have no record, and have open programs
// or calls whose outcome no host has. They are in the default workspace.
func (tx *Tx) strayThreads() ([]string, error) {
	return all(tx, column[string], `SELECT DISTINCT thread_id FROM calls INDEXED BY calls_by_turn WHERE agent = ?1 AND delivery != 'done'
		UNION SELECT thread_id FROM programs INDEXED BY programs_open WHERE agent = ?1 AND NOT completed
		EXCEPT SELECT id FROM threads WHERE agent = ?1`, tx.agent())
}
