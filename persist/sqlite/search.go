package sqlite

import (
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
)

// This file has the searches for calls. Each uses an index that holds only the rows that
// it may want, so it does not grow with the journal. The exception is EffectsSince, which
// reads two threads' calls. It is needed only for a repeat, and an index would slow every call.

// ended selects the calls that have ended, in the words of calls_by_retention.
const ended = `state != 'waiting' AND state != 'ready' AND state != 'running'`

// These select calls with the same work. They take the parameters of workArgs.
const (
	sameWork       = ` WHERE agent = ?1 AND lineage = ?2 AND work = ?3`
	selectBlocking = `SELECT id FROM calls INDEXED BY calls_blocking` + sameWork + ` AND blocks AND moved_at >= ?4`
	// Two ranges of origin keep this process's own calls from being scanned.
	selectUndelivered = `SELECT id FROM calls INDEXED BY calls_by_work` + sameWork + ` AND delivery != 'done'`
	selectRepeated    = selectUndelivered + ` AND origin < ?5 UNION ALL ` +
		selectUndelivered + ` AND origin > ?5 UNION ALL ` + selectBlocking
)

func (t *tables) workArgs(call persist.Call, since time.Time) []any {
	return []any{t.agent(), t.lineageOf(call.ThreadID), call.Work[:], since.UnixMilli(), int64(t.id), call.Key[:]}
}

func (t *tables) HasTrace(call persist.Call, since time.Time) bool {
	const query = `SELECT id FROM calls WHERE key = ?6 UNION ALL SELECT call FROM call_keys WHERE key = ?6
		UNION ALL ` + selectRepeated + ` LIMIT 1`
	return value[int64](t.session, query, t.workArgs(call, since)...) != 0
}

func (t *tables) SameWork(call persist.Call, since time.Time, undelivered bool) []int64 {
	query := selectBlocking
	if undelivered {
		query = selectRepeated
	}
	return values[int64](t.session, `SELECT id FROM calls WHERE id IN (`+query+`)
		ORDER BY (SELECT count(*) FROM call_keys WHERE call = calls.id AND key != calls.key), id`,
		t.workArgs(call, since)...)
}

func (t *tables) EffectsSince(r *persist.Record, repeat persist.Call) bool {
	since := r.BeganAt
	if since.IsZero() {
		since = r.CreatedAt
	}
	return value[bool](t.session, `SELECT 1 FROM calls WHERE agent = ? AND thread_id IN (?, ?)
		AND started AND began_ns >= ? AND (work != ? OR cwd != ?) AND parent IS NOT ? AND key != ? LIMIT 1`,
		t.agent(), r.ThreadID, repeat.ThreadID, since.UnixNano(), r.Work[:], r.Cwd, r.Key[:], repeat.Parent[:])
}

func (t *tables) Children(parent persist.Digest) []int64 {
	return values[int64](t.session, `SELECT id FROM calls WHERE parent = ?
		ORDER BY length(call_id), call_id`, parent[:])
}

func (t *tables) Active(owner persist.Owner) []int64 {
	return values[int64](t.session, `SELECT id FROM calls WHERE owner = ? AND active ORDER BY id`, owner)
}

func (t *tables) Overdue() []int64 {
	return t.sortedIDs(`SELECT id FROM calls WHERE agent = ? AND state IN ('waiting', 'ready')
		AND moved_at + patience < ? AND owner NOT IN (SELECT id FROM owners)`, t.agent(), t.now())
}

func (t *tables) InScope(threadID string, scope persist.Scope) []int64 {
	const inThread = ` WHERE agent = ?1 AND thread_id = ?2 AND delivery != 'done'
		AND NOT (origin = ?3 AND ` + ended + `)`
	query := `SELECT id FROM calls INDEXED BY calls_by_turn` + inThread
	if scope.TurnID != "" {
		query += ` AND turn_id = ?4`
	}
	if scope.Background {
		query += ` UNION ALL SELECT id FROM calls INDEXED BY calls_in_background` + inThread + ` AND background`
	}
	return t.sortedIDs(query, t.agent(), threadID, t.id, scope.TurnID)
}

func (t *tables) Unowned(threadID string) []int64 {
	return t.sortedIDs(`WITH RECURSIVE family (id) AS (SELECT ?2 UNION
			SELECT threads.id FROM family CROSS JOIN threads WHERE agent = ?1 AND parent = family.id AND parent != '')
		SELECT calls.id FROM family CROSS JOIN calls INDEXED BY calls_by_turn
		WHERE agent = ?1 AND thread_id = family.id AND delivery != 'done' AND origin != ?3
		AND owner NOT IN (SELECT id FROM owners)`, t.agent(), threadID, t.id)
}

func (t *tables) sortedIDs(query string, args ...any) []int64 {
	ids := values[int64](t.session, query, args...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (t *tables) Tell(id int64, telling persist.Telling) {
	t.write(`INSERT OR IGNORE INTO told (call, thread_id, program, at_ns) VALUES (?, ?, ?, ?)`,
		id, telling.ThreadID, telling.Program, telling.At.UnixNano())
}

func (t *tables) Untell(id int64, threadID string) {
	t.write(`DELETE FROM told WHERE call = ? AND thread_id = ?`, id, threadID)
}

func (t *tables) WasTold(id int64, threadID string, sender persist.Sender) bool {
	// sources has the thread and those that it came from, each with the time until which it counts.
	const query = `WITH RECURSIVE sources (id, until) AS (SELECT ?2, ?3 UNION
			SELECT iif(parent != '', parent, forked_from), min(until, joined_ns)
			FROM sources CROSS JOIN threads WHERE agent = ?1 AND threads.id = sources.id AND joined_ns > 0)
		SELECT EXISTS (SELECT 1 FROM sources CROSS JOIN told
			WHERE call = ?4 AND thread_id = sources.id AND at_ns <= until)
		AND NOT EXISTS (SELECT 1 FROM told WHERE call = ?4 AND thread_id = ?2 AND program = ?5 AND program != '')`
	return value[bool](t.session, query, t.agent(), threadID, sender.At.UnixNano(), id, sender.Program)
}
