package sqlite

import (
	"cmp"
	"database/sql"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has the records of kept outputs. outputfiles.go has their texts.

// maxSources bounds the walk from a thread to those that it came from, as they may form a ring.
const maxSources = 64

func (t *tables) saveOutput(c *persist.SaveOutput) {
	t.Lock()
	o := c.Output
	var writer persist.Owner
	if o.Growing && t.err == nil {
		writer = t.id
		t.fail(t.takeLock())
	}
	t.write(`INSERT INTO outputs
			(id, seq, agent, thread_id, tool, size, stored, writer, shared, listed, removed, expires_at)
		VALUES (?1, (SELECT ifnull(max(seq), 0) + 1 FROM outputs), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, 0, ?10)
		ON CONFLICT (id) DO UPDATE SET seq = iif(?7 = 0, excluded.seq, seq),
			(size, stored, writer, shared, listed, removed, expires_at) = (?5, ?6, ?7, ?8, ?9, 0, ?10)`,
		o.ID, t.agent(), o.ThreadID, o.Tool, o.Size, o.Stored, writer, o.Shared, o.Listed, t.expiry())
	if t.outputTotal() > c.Total {
		t.endOutputsOfDead()
		t.makeRoom(c.Total, o.ID)
	}
}

func (t *tables) outputTotal() int64 {
	return value[int64](t.session, `SELECT stored FROM output_total`)
}

// makeRoom leaves the rows, so that a reader can be told what became of an output.
func (t *tables) makeRoom(total int64, spared string) {
	const oldest = `SELECT id FROM outputs INDEXED BY outputs_removable
		WHERE writer = 0 AND NOT removed AND id != ? ORDER BY seq LIMIT 1`
	for t.outputTotal() > total {
		id := value[string](t.session, oldest, spared)
		if id == "" {
			return
		}
		t.write(`UPDATE outputs SET removed = 1, stored = 0 WHERE id = ?`, id)
		t.batch.removedOutputs = append(t.batch.removedOutputs, id)
	}
}

func (t *tables) dropOutput(id string) {
	t.write(`DELETE FROM outputs WHERE id = ?`, id)
	t.batch.removedOutputs = append(t.batch.removedOutputs, id)
}

// endOutputsOfDead settles the outputs that were growing when their processes died.
func (t *tables) endOutputsOfDead() {
	const writers = `SELECT DISTINCT writer FROM outputs INDEXED BY outputs_growing WHERE writer != 0`
	const written = `SELECT id FROM outputs INDEXED BY outputs_growing WHERE writer != 0 AND writer = ? AND shared = ?`
	for _, writer := range values[persist.Owner](t.session, writers) {
		if t.alive(writer) {
			continue
		}
		t.Lock()
		for _, id := range values[string](t.session, written, writer, false) {
			t.dropOutput(id)
		}
		for _, id := range values[string](t.session, written, writer, true) {
			size, stored := t.store.measureOutput(id)
			t.write(`UPDATE outputs SET writer = 0, size = ?, stored = ?, expires_at = max(expires_at, ?) WHERE id = ?`,
				size, stored, t.expiry(), id)
		}
	}
}

// pruneOutputs reports whether there may be more to remove.
func (t *tables) pruneOutputs() (more bool) {
	const expired = `SELECT id FROM outputs INDEXED BY outputs_by_expiry WHERE expires_at < ? AND writer = 0 LIMIT ?`
	t.endOutputsOfDead()
	if value[string](t.session, expired, t.now(), 1) == "" {
		return false
	}
	t.Lock()
	ids := values[string](t.session, expired, t.now(), pruneStep)
	for _, id := range ids {
		t.dropOutput(id)
	}
	return len(ids) == pruneStep
}

func (t *tables) findOutput(c *persist.FindOutput) (persist.Output, bool) {
	const selectOutput = `SELECT id, thread_id, tool, size, stored, writer, shared, listed, removed
		FROM outputs WHERE agent = ?1 AND id = ?2`
	const selectJob = `SELECT ?2, thread_id, tool, 0, 0, 0, 1, 0, 0 FROM jobs JOIN calls ON calls.id = job_call
		WHERE job_agent = ?1 AND job_id = '` + protocol.JobPrefix + `' || substr(?2, 5)`
	id := c.ID
	if id == "" {
		id = t.latestOutput(c.ThreadID)
	}
	if !isOutputID(id) {
		return persist.Output{}, false
	}
	o, _ := one(t.session, t.scanOutput, selectOutput, t.agent(), id)
	if o.ID == "" {
		o, _ = one(t.session, t.scanOutput, selectJob, t.agent(), id)
	}
	if o.ID == "" || c.ThreadID != "" && t.lineageOf(o.ThreadID) != t.lineageOf(c.ThreadID) {
		return persist.Output{}, false
	}
	return o, true
}

// scanOutput finds no record malformed, since the table is strict and holds no JSON.
func (t *tables) scanOutput(rows *sql.Rows) (o persist.Output, _ error) {
	var writer persist.Owner
	t.fail(rows.Scan(&o.ID, &o.ThreadID, &o.Tool, &o.Size, &o.Stored, &writer, &o.Shared, &o.Listed, &o.Removed))
	o.Growing = writer != 0 && t.alive(writer)
	return o, nil
}

// latestOutput returns "" if neither a thread nor those that it came from have an output.
func (t *tables) latestOutput(threadID string) string {
	const latest = `SELECT outputs.id FROM outputs INDEXED BY outputs_by_thread
		LEFT JOIN jobs ON job_id = '` + protocol.JobPrefix + `' || substr(outputs.id, 5)
		LEFT JOIN calls ON calls.id = job_call
		WHERE outputs.agent = ? AND outputs.thread_id = ? AND (listed OR promoted) AND reason IS NOT ?
		ORDER BY outputs.seq DESC LIMIT 1`
	for range maxSources {
		if id := value[string](t.session, latest, t.agent(), threadID, protocol.ReasonInterrupted); id != "" {
			return id
		}
		thread, _ := one(t.session, scanThread, selectThread, t.agent(), threadID) // A malformed one has no source.
		if thread == nil || cmp.Or(thread.ForkedFrom, thread.Parent) == "" {
			break
		}
		threadID = cmp.Or(thread.ForkedFrom, thread.Parent)
	}
	return ""
}
