package sqlite

import (
	"cmp"
	"database/sql"
	"maps"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
)

const selectThread = `SELECT id, workspace, cwd, tools, allowed, parent, forked_from FROM threads
	WHERE agent = ? AND id = ?`

func scanThread(rows *sql.Rows) (*persist.Thread, error) {
	var t persist.Thread
	var tools, allowed []byte
	err := rows.Scan(&t.ID, &t.Workspace, &t.Cwd, &tools, &allowed, &t.Parent, &t.ForkedFrom)
	if err := cmp.Or(err, decode("tools", tools, &t.Tools), decode("allowed", allowed, &t.Allowed)); err != nil {
		return nil, &persist.MalformedError{Record: "thread " + t.ID, Cause: err}
	}
	splitTools(&t)
	return &t, nil
}

// toldPrefix marks the entries of the column "tools" that belong to [persist.Thread.Told]. No
// tool's name has a colon. The prefix alone says that there is such a map, which may be empty.
//
// Such an entry has the version in its key, and no value. To a process that knows nothing of
// Told it is then a tool that went long ago, which that process keeps and does not report.
const toldPrefix = "told:"

// joinTools returns the value of the column "tools".
func joinTools(t persist.Thread) map[string]string {
	if t.Told == nil {
		return t.Tools
	}
	column := map[string]string{toldPrefix: ""}
	maps.Copy(column, t.Tools)
	for name, version := range t.Told {
		column[toldPrefix+name+":"+version] = ""
	}
	return column
}

// splitTools undoes [joinTools] for a thread whose Tools hold the whole column.
func splitTools(t *persist.Thread) {
	if _, found := t.Tools[toldPrefix]; !found {
		return
	}
	delete(t.Tools, toldPrefix)
	t.Told = map[string]string{}
	for key := range t.Tools {
		if told, found := strings.CutPrefix(key, toldPrefix); found {
			name, version, _ := strings.Cut(told, ":")
			t.Told[name] = version
			delete(t.Tools, key)
		}
	}
}

// Thread is part of [persist.Reader].
func (s *Store) Thread(id string) (thread *persist.Thread, err error) {
	err = s.read(func(reader *session) (malformed error) {
		thread, malformed = one(reader, scanThread, selectThread, s.options.Agent, id)
		return malformed
	})
	return thread, err
}

// Threads is part of [persist.Reader].
func (s *Store) Threads(workspace string) ([]string, error) {
	return readValues[string](s, `SELECT id FROM threads WHERE agent = ? AND workspace = ?`, s.options.Agent, workspace)
}

// HasUnstarted is part of [persist.Reader].
func (s *Store) HasUnstarted(tool string) (bool, error) {
	const query = `SELECT 1 FROM calls INDEXED BY calls_unstarted
		WHERE agent = ? AND tool = ? AND NOT started AND NOT noted LIMIT 1`
	found, err := readValues[int](s, query, s.options.Agent, tool)
	return len(found) > 0, err
}

func (t *tables) putThread(c *persist.PutThread) {
	t.keepThread(c.After.ID)
	stored, _ := one(t.session, scanThread, selectThread, t.agent(), c.After.ID) // A malformed one is replaced.
	thread := c.Merge(stored)
	t.batch.changesVersion = true
	t.write(`INSERT INTO threads (agent, expires_at, id, lineage, workspace, cwd, tools, allowed, parent, forked_from)
		VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE
		SET (expires_at, workspace, cwd, tools, allowed, parent, forked_from) = (?2, ?4, ?5, ?6, ?7, ?8, ?9)`,
		t.agent(), t.expiry(), thread.ID, thread.Workspace, thread.Cwd,
		jsonColumn{joinTools(thread)}, jsonColumn{thread.Allowed}, thread.Parent, thread.ForkedFrom)
	if source := cmp.Or(thread.Parent, thread.ForkedFrom); source != "" {
		t.joinLineage(thread.ID, source)
	}
}

func (t *tables) keepThread(id string) {
	const renew = ` SET expires_at = max(expires_at, ?) WHERE agent = ? AND `
	t.write(`UPDATE threads`+renew+`id = ?`, t.expiry(), t.agent(), id)
	t.write(`UPDATE approvals`+renew+`thread_id = ?`, t.expiry(), t.agent(), id)
}

// lineageOf returns the id of the first thread in a thread's lineage.
func (t *tables) lineageOf(threadID string) string {
	if t.batch.lineages[threadID] == "" {
		const query = `SELECT lineage FROM threads WHERE agent = ? AND id = ?`
		t.batch.lineages[threadID] = cmp.Or(value[string](t.session, query, t.agent(), threadID), threadID)
	}
	return t.batch.lineages[threadID]
}

// joinLineage puts a stored thread into the lineage of the thread that it came
// from. A host may say so late, so its calls and descendants move with it.
func (t *tables) joinLineage(threadID, source string) {
	t.write(`UPDATE threads SET joined_ns = ? WHERE agent = ? AND id = ? AND joined_ns = 0`,
		t.Now().UnixNano(), t.agent(), threadID)
	from := t.lineageOf(threadID)
	if to := t.lineageOf(source); from != to {
		t.write(`UPDATE calls SET lineage = ?3 WHERE agent = ?1
			AND thread_id IN (SELECT id FROM threads WHERE agent = ?1 AND lineage = ?2)`, t.agent(), from, to)
		t.write(`UPDATE threads SET lineage = ?3 WHERE agent = ?1 AND lineage = ?2`, t.agent(), from, to)
		t.batch.forget()
	}
}

func (t *tables) StrayThreads() []string {
	return values[string](t.session, `SELECT DISTINCT thread_id FROM calls INDEXED BY calls_by_turn
			WHERE agent = ?1`+atRest+`
		UNION SELECT thread_id FROM calls INDEXED BY calls_active WHERE agent = ?1`+withOrigin+`
		UNION SELECT thread_id FROM programs INDEXED BY programs_open WHERE agent = ?1 AND NOT completed
		EXCEPT SELECT id FROM threads WHERE agent = ?1`, t.agent())
}
