package persist

import (
	"cmp"
	"context"
	"database/sql"
)

// Thread is what is known of a thread.
type Thread struct {
	ID, Workspace, Cwd string
	// Tools maps each tool that the thread knows to a digest of its
	// declaration. It is nil until the thread is declared.
	Tools map[string]string
	// Allowed are the only tools that it may call. If it is nil, it may call all
	// that its parent may.
	Allowed []string
	// Parent is the thread that spawned it as a sub-agent, and ForkedFrom the one
	// that it is a fork of. Either puts it into that thread's lineage.
	Parent, ForkedFrom string
}

// Thread returns a thread's record, or nil. It does not wait for the writer,
// so it may miss what is queued.
func (s *Store) Thread(id string) (*Thread, error) {
	const query = `SELECT workspace, cwd, tools, allowed, parent, forked_from FROM threads WHERE agent = ? AND id = ?`
	rows, err := s.db.QueryContext(context.Background(), query, s.options.Agent, id)
	if err != nil {
		return nil, s.describe(err)
	}
	thread, err := first(collect(rows, func(rows *sql.Rows) (*Thread, error) {
		t := &Thread{ID: id}
		var tools, allowed []byte
		if err := rows.Scan(&t.Workspace, &t.Cwd, &tools, &allowed, &t.Parent, &t.ForkedFrom); err != nil {
			return nil, err
		}
		if err := cmp.Or(decode("tools", tools, &t.Tools), decode("allowed", allowed, &t.Allowed)); err != nil {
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

// HasUnstarted reports whether a call of a tool is stored that has had no effect,
// such as one that was put to a person. It does not wait for the writer.
func (s *Store) HasUnstarted(tool string) (bool, error) {
	const query = `SELECT EXISTS (SELECT 1 FROM calls WHERE agent = ? AND tool = ? AND NOT started)`
	var found bool
	err := s.db.QueryRowContext(context.Background(), query, s.options.Agent, tool).Scan(&found)
	return found, s.describe(err)
}

// PutThread stores a thread's record.
func (tx *Tx) PutThread(t Thread) error {
	var tools, allowed sql.NullString
	var toolsErr, allowedErr error
	if t.Tools != nil {
		tools, toolsErr = encode(&t.Tools)
	}
	if t.Allowed != nil {
		allowed, allowedErr = encode(&t.Allowed)
	}
	if err := cmp.Or(toolsErr, allowedErr); err != nil {
		return err
	}
	err := tx.write(`INSERT INTO threads (agent, expires_at, id, lineage, workspace, cwd, tools, allowed, parent, forked_from)
		VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
		ON CONFLICT DO UPDATE SET (expires_at, workspace, cwd, tools, allowed, parent, forked_from) = (?2, ?4, ?5, ?6, ?7, ?8, ?9)`,
		tx.agent(), tx.batch.now+tx.store.options.Retention.Milliseconds(), t.ID,
		t.Workspace, t.Cwd, tools, allowed, t.Parent, t.ForkedFrom)
	if err != nil {
		return err
	}
	tx.batch.restamp = true
	return tx.joinLineage(t)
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
