package sqlite

import (
	"cmp"
	"database/sql"
	"errors"

	"github.com/toolsidecar/toolsidecar/persist"
)

const selectThread = `SELECT id, workspace, cwd, tools, allowed, parent, forked_from FROM threads WHERE agent = ? AND id = ?`

func scanThread(rows *sql.Rows) (*persist.Thread, error) {
	var t persist.Thread
	var tools, allowed []byte
	err := rows.Scan(&t.ID, &t.Workspace, &t.Cwd, &tools, &allowed, &t.Parent, &t.ForkedFrom)
	if err := cmp.Or(err, decode("tools", tools, &t.Tools), decode("allowed", allowed, &t.Allowed)); err != nil {
		return nil, &persist.MalformedError{Record: "thread " + t.ID, Cause: err}
	}
	return &t, nil
}

// Thread is part of [persist.Reader].
func (s *Store) Thread(id string) (*persist.Thread, error) {
	thread, err := first(s, scanThread, selectThread, s.options.Agent, id)
	return thread, s.describe(err)
}

// Threads is part of [persist.Reader].
func (s *Store) Threads(workspace string) ([]string, error) {
	const query = `SELECT id FROM threads WHERE agent = ? AND workspace = ?`
	ids, err := all(s, column[string], query, s.options.Agent, workspace)
	return ids, s.describe(err)
}

// HasUnstarted is part of [persist.Reader].
func (s *Store) HasUnstarted(tool string) (bool, error) {
	const query = `SELECT 1 FROM calls WHERE agent = ? AND tool = ? AND NOT started LIMIT 1`
	found, err := first(s, column[bool], query, s.options.Agent, tool)
	return found, s.describe(err)
}

func (t *tables) putThread(c *persist.PutThread) error {
	if err := t.keepThread(c.After.ID); err != nil {
		return err
	}
	stored, err := first(t, scanThread, selectThread, t.agent(), c.After.ID)
	if _, malformed := errors.AsType[*persist.MalformedError](err); err != nil && !malformed {
		return err
	}
	thread := c.Merge(stored)
	t.batch.changesVersion = true
	err = t.write(`INSERT INTO threads (agent, expires_at, id, lineage, workspace, cwd, tools, allowed, parent, forked_from)
		VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE
		SET (expires_at, workspace, cwd, tools, allowed, parent, forked_from) = (?2, ?4, ?5, ?6, ?7, ?8, ?9)`,
		t.agent(), t.expiry(), thread.ID, thread.Workspace, thread.Cwd,
		jsonColumn{thread.Tools}, jsonColumn{thread.Allowed}, thread.Parent, thread.ForkedFrom)
	if source := cmp.Or(thread.Parent, thread.ForkedFrom); err == nil && source != "" {
		return t.joinLineage(thread.ID, source)
	}
	return err
}

func (t *tables) keepThread(id string) error {
	const renew = ` SET expires_at = max(expires_at, ?) WHERE agent = ? AND `
	if err := t.write(`UPDATE threads`+renew+`id = ?`, t.expiry(), t.agent(), id); err != nil {
		return err
	}
	return t.write(`UPDATE approvals`+renew+`thread_id = ?`, t.expiry(), t.agent(), id)
}

// lineageOf returns the id of the first thread in a thread's lineage.
func (t *tables) lineageOf(threadID string) (string, error) {
	if lineage, known := t.batch.lineages[threadID]; known {
		return lineage, nil
	}
	lineage, err := first(t, column[string], `SELECT lineage FROM threads WHERE agent = ? AND id = ?`, t.agent(), threadID)
	lineage = cmp.Or(lineage, threadID)
	t.batch.lineages[threadID] = lineage
	return lineage, err
}

// joinLineage puts a stored thread into the lineage of the thread that it came
// from. A host may say so late, so its calls and descendants move with it.
func (t *tables) joinLineage(threadID, source string) error {
	defer clear(t.batch.lineages)
	err := t.write(`UPDATE threads SET joined_ns = ? WHERE agent = ? AND id = ? AND joined_ns = 0`,
		t.Now().UnixNano(), t.agent(), threadID)
	if err != nil {
		return err
	}
	from, fromErr := t.lineageOf(threadID)
	to, toErr := t.lineageOf(source)
	if err := cmp.Or(fromErr, toErr); err != nil || from == to {
		return err
	}
	err = t.write(`UPDATE calls SET lineage = ?3 WHERE agent = ?1
		AND thread_id IN (SELECT id FROM threads WHERE agent = ?1 AND lineage = ?2)`, t.agent(), from, to)
	if err != nil {
		return err
	}
	return t.write(`UPDATE threads SET lineage = ?3 WHERE agent = ?1 AND lineage = ?2`, t.agent(), from, to)
}

func (t *tables) StrayThreads() ([]string, error) {
	return all(t, column[string], `SELECT DISTINCT thread_id FROM calls INDEXED BY calls_by_turn
			WHERE agent = ?1 AND delivery != 'done'
		UNION SELECT thread_id FROM programs INDEXED BY programs_open WHERE agent = ?1 AND NOT completed
		EXCEPT SELECT id FROM threads WHERE agent = ?1`, t.agent())
}
