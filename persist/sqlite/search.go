package sqlite

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
)

// This file has the searches for calls. Each uses an index that holds only the rows that
// it may want, so it does not grow with the journal. InScope reads all of a lineage's active
// calls. EffectsSince reads two threads' calls: it is needed only for a repeat, and an index
// would slow every call.

// ended selects the calls that have ended, in the words of calls_by_retention.
const ended = `state != 'waiting' AND state != 'ready' AND state != 'running'`

// An undelivered call is in one of two places. While it is active in the process that
// stored it, only calls_active has it. Otherwise calls_by_work and calls_by_turn do.
const (
	atRest     = ` AND delivery != 'done' AND NOT (active AND owner = origin)`
	withOrigin = ` AND active AND owner = origin AND owner IN (SELECT id FROM owners)`
)

// These select the calls of a lineage that a new one may repeat. They take the parameters of workArgs.
const (
	ofLineage      = ` WHERE agent = ?1 AND lineage = ?2`
	selectBlocking = `SELECT id FROM calls INDEXED BY calls_blocking` + ofLineage + ` AND blocks`
	selectAtRest   = `SELECT id FROM calls INDEXED BY calls_by_work` + ofLineage + atRest
	selectOfOthers = `SELECT id FROM calls INDEXED BY calls_active` + ofLineage +
		` AND active AND owner = origin AND owner IN (SELECT id FROM owners WHERE id != ?3)`
	selectEdited = `SELECT id FROM call_works CROSS JOIN calls ON id = call` + ofLineage + ` AND call_works.work = ?4`

	blockingWork = selectBlocking + ` AND work = ?4 AND moved_at >= ?5` +
		` UNION ALL ` + selectEdited + ` AND blocks AND moved_at >= ?5`
	// Two ranges of origin keep this process's own calls from being scanned.
	repeatedWork = blockingWork +
		` UNION ALL ` + selectAtRest + ` AND work = ?4 AND origin < ?3` +
		` UNION ALL ` + selectAtRest + ` AND work = ?4 AND origin > ?3` +
		` UNION ALL ` + selectOfOthers + ` AND work = ?4` +
		` UNION ALL ` + selectEdited + ` AND delivery != 'done' AND origin != ?3`
)

func (t *tables) workArgs(call persist.Call, since time.Time) []any {
	return []any{t.agent(), t.lineageOf(call.ThreadID), int64(t.id), call.Work[:], since.UnixMilli()}
}

// HasCall reads the next key that there is. The keys of a batch often lie in one gap of the
// index, and then one search serves them all.
func (t *tables) HasCall(key persist.Digest) bool {
	b, wanted := &t.batch, string(key[:])
	if wanted <= b.gapStart || wanted >= b.gapEnd {
		next := value[string](t.session, `SELECT key FROM calls WHERE key >= ? ORDER BY key LIMIT 1`, key[:])
		b.gapStart, b.gapEnd = wanted, cmp.Or(next, strings.Repeat("\xff", len(key)+1))
	}
	return wanted == b.gapEnd
}

// MayRepeat first asks whether the thread has anything that a call could find. Mostly it
// has not, and then one search serves a whole batch.
func (t *tables) MayRepeat(call persist.Call, since time.Time) bool {
	const ofThread = selectBlocking + ` UNION ALL ` + selectAtRest + ` UNION ALL ` + selectOfOthers +
		` UNION ALL SELECT 1 FROM call_keys WHERE thread_id = ?4 LIMIT 1`
	const ofCall = repeatedWork + ` UNION ALL SELECT 1 FROM call_keys WHERE key = ?6 LIMIT 1`
	thread := call.ThreadID
	if _, known := t.batch.mayRepeat[thread]; !known {
		t.batch.mayRepeat[thread] = value[int64](t.session, ofThread, t.agent(), t.lineageOf(thread), t.id, thread) != 0
	}
	return t.batch.mayRepeat[thread] && value[int64](t.session, ofCall, append(t.workArgs(call, since), call.Key[:])...) != 0
}

func (t *tables) SameWork(call persist.Call, since time.Time, undelivered bool) []int64 {
	query := blockingWork
	if undelivered {
		query = repeatedWork
	}
	return values[int64](t.session, `SELECT id FROM calls WHERE id IN (`+query+`)
		ORDER BY (SELECT count(*) FROM call_keys WHERE call = calls.id AND key != calls.key), id`,
		t.workArgs(call, since)...)
}

func (t *tables) BlockingBefore(call persist.Call, end time.Time) []int64 {
	return values[int64](t.session, selectBlocking+` AND work = ?4 AND moved_at < ?5`, t.workArgs(call, end)...)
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

func (t *tables) OpenChildren(parent persist.Digest) []int64 {
	return t.sortedIDs(`SELECT id FROM calls WHERE parent = ? AND NOT (`+ended+`)`, parent[:])
}

func (t *tables) Active(owner persist.Owner) []int64 {
	return t.sortedIDs(`SELECT id FROM calls WHERE owner = ?1 AND active AND NOT (`+ended+`)
		UNION ALL SELECT job_call FROM jobs WHERE job_agent = ?2 AND open AND worker = ?1`, owner, t.agent())
}

func (t *tables) Overdue() []int64 {
	return t.sortedIDs(`SELECT id FROM calls WHERE agent = ? AND state IN ('waiting', 'ready')
		AND moved_at + patience < ? AND owner NOT IN (SELECT id FROM owners)`, t.agent(), t.now())
}

func (t *tables) InScope(threadID string, scope persist.Scope) []int64 {
	const inThread = ` WHERE agent = ?1 AND thread_id = ?2 AND delivery != 'done'
		AND NOT (origin = ?3 AND ` + ended + `)`
	inTurn := inThread
	if scope.TurnID != "" {
		inTurn += ` AND turn_id = ?4`
	}
	query := `SELECT id FROM calls INDEXED BY calls_by_turn` + inTurn + atRest +
		` UNION ALL SELECT id FROM calls INDEXED BY calls_active` + inTurn + withOrigin + ` AND lineage = ?5`
	if scope.Background {
		query += ` UNION ALL SELECT id FROM calls INDEXED BY calls_in_background` + inThread + ` AND background`
	}
	return t.sortedIDs(query, t.agent(), threadID, t.id, scope.TurnID, t.lineageOf(threadID))
}

func (t *tables) Unowned(threadID string) []int64 {
	return t.sortedIDs(`WITH RECURSIVE family (id) AS (SELECT ?2 UNION
			SELECT threads.id FROM family CROSS JOIN threads WHERE agent = ?1 AND parent = family.id AND parent != '')
		SELECT calls.id FROM family CROSS JOIN calls INDEXED BY calls_by_turn
		WHERE agent = ?1 AND thread_id = family.id AND origin != ?3`+atRest+`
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
