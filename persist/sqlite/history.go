package sqlite

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// filtered selects the calls that a filter picks. It takes the parameters of filterArgs. Its
// terms use no index, so that each query can name the one that suits it.
const filtered = `?1 IN ('', agent) AND ?2 IN ('', thread_id) AND ?3 IN ('', tool) AND ?4 IN ('', state)
	AND created_at >= ?5 AND NOT (?6 AND noted)`

func filterArgs(f persist.CallFilter) []any {
	return []any{f.Agent, f.ThreadID, f.Tool, f.State, f.Since.UnixMilli(), f.OnlyStored}
}

// lane is a stretch of an index, in which the calls that a filter may pick lie in the order of their ids.
type lane struct {
	from   string // It ends with the start of a WHERE clause.
	filter persist.CallFilter
}

// These are the starts of lanes.
const (
	ofAll    = `calls WHERE true`
	ofThread = `calls INDEXED BY calls_by_thread WHERE agent = ?1 AND thread_id = ?2`
	ofTool   = `calls INDEXED BY calls_by_tool WHERE agent = ?1 AND tool = ?3`
	ofState  = `calls INDEXED BY calls_by_state WHERE state = ?4 AND agent = ?1 AND tool = ?3
		AND state != 'completed' AND state != 'running'`
	ofRunning = `calls WHERE id IN (SELECT id FROM calls INDEXED BY calls_active WHERE active
		UNION ALL SELECT job_call FROM jobs INDEXED BY jobs_open WHERE open)`
)

// lanes returns the lanes that together hold all that a filter picks, and few other calls.
func (t *tables) lanes(f persist.CallFilter) (lanes []lane) {
	f.Agent = t.listedAgent(f.Agent)
	mostFit := f.State == "" || f.State == protocol.CallCompleted
	switch {
	case f.State == protocol.CallRunning:
		return []lane{{ofRunning, f}}
	case mostFit && f.Agent == "" && f.ThreadID == "" && f.Tool == "":
		return []lane{{ofAll, f}}
	}
	for _, f.Agent = range t.listedAgents(f.Agent) {
		if f.ThreadID != "" && (mostFit && f.Tool == "" || t.isShort(f.Agent, f.ThreadID)) {
			lanes = append(lanes, lane{ofThread, f})
			continue
		}
		from := ofState
		if mostFit {
			from = ofTool
		}
		for _, narrowed := range t.byTool(f) {
			lanes = append(lanes, lane{from, narrowed})
		}
	}
	return lanes
}

// isShort reports whether a thread has so few calls that to test them all is quick. A long one
// has a good share of its agent's calls, so the lanes of a tool or a state serve better.
func (t *tables) isShort(agent, threadID string) bool {
	const query = `SELECT 1 FROM calls WHERE agent = ? AND thread_id = ? LIMIT 1 OFFSET 500`
	return !value[bool](t.session, query, agent, threadID)
}

// byTool splits a filter for one agent into those for one tool each.
func (t *tables) byTool(f persist.CallFilter) (filters []persist.CallFilter) {
	if f.Tool != "" {
		return []persist.CallFilter{f}
	}
	for _, f.Tool = range t.toolsOf(f.Agent) {
		filters = append(filters, f)
	}
	return filters
}

// pageOf returns the first ids that follow after in some lanes.
func (t *tables) pageOf(lanes []lane, after int64, limit int, newestFirst bool) (ids []int64) {
	order := ` AND id > ?7 AND id < ?8 ORDER BY id LIMIT ?9`
	low, high := after, int64(math.MaxInt64)
	if newestFirst {
		order = strings.Replace(order, "LIMIT", "DESC LIMIT", 1)
		low, high = 0, cmp.Or(after, high)
	}
	for _, l := range lanes {
		args := append(filterArgs(l.filter), low, high, limit)
		ids = append(ids, values[int64](t.session, `SELECT id FROM `+l.from+` AND `+filtered+order, args...)...)
		slices.Sort(ids)
		if newestFirst {
			slices.Reverse(ids)
		}
		if len(ids) < limit {
			continue
		}
		// The page is full, so the other lanes need not be read past its end.
		ids = ids[:limit]
		if newestFirst {
			low = ids[limit-1]
		} else {
			high = ids[limit-1]
		}
	}
	return ids
}

func (t *tables) ListCalls(c *persist.ListCalls) (records []*persist.Record) {
	lanes := t.lanes(c.CallFilter)
	after := c.After
	if after == 0 && c.Latest > 0 && !c.NewestFirst {
		if latest := t.pageOf(lanes, 0, c.Latest, true); len(latest) > 0 {
			after = latest[len(latest)-1] - 1
		}
	}
	for len(records) < c.Limit { // Malformed records must not shorten the list.
		wanted := c.Limit - len(records)
		ids := t.pageOf(lanes, after, wanted, c.NewestFirst)
		for _, after = range ids {
			r, malformed := t.Call(after)
			t.Skip(malformed)
			if r != nil {
				records = append(records, r)
			}
		}
		if len(ids) < wanted {
			break
		}
	}
	return records
}

// sumCalls reckons times as [persist.Record.Times] does.
func (t *tables) sumCalls(f persist.CallFilter) (totals []protocol.CallTotals) {
	const query = `WITH picked AS (
			SELECT agent, tool, state, max(noted, 1) AS n, began_ns != 0 AND noted <= 1 AS timed,
				state = 'failed' AND (denied_by != '' OR coalesce(ruling, '') GLOB '{"verdict":"deny"*') AS denied,
				waited + iif(state IN ('waiting', 'ready'), max(?7 - moved_at, 0), 0) AS waited,
				iif(` + ended + `, moved_at, ?7) - created_at - untimed AS span
			FROM calls WHERE ` + filtered + `)
		SELECT agent, tool, sum(n), sum(n * (state = 'completed')), sum(n * (state = 'failed' AND NOT denied)),
			sum(n * denied), sum(n * (state = 'cancelled')), sum(n * (state = 'unknown')), sum(NOT (` + ended + `)),
			sum(waited), sum(timed * max(span - waited, 0))
		FROM picked GROUP BY +agent, +tool ORDER BY 1, 2`
	f.Agent = t.listedAgent(f.Agent)
	for row := range t.rows(query, append(filterArgs(f), t.now())...) {
		var s protocol.CallTotals
		t.fail(row.Scan(&s.Agent, &s.Tool, &s.Calls, &s.Completed, &s.Failed, &s.Denied, &s.Cancelled, &s.Unknown,
			&s.Open, &s.WaitedMS, &s.RanMS))
		totals = append(totals, s)
	}
	return totals
}

// FindCalls reads the whole journal only for a callId with no thread.
func (t *tables) FindCalls(ref persist.Reference) []int64 {
	const byID = `SELECT id FROM calls WHERE ?1 IN ('', agent) AND ?2 IN ('', thread_id) AND id IN (
		SELECT call FROM interactions WHERE interactions.id = ?3
		UNION ALL SELECT job_call FROM jobs WHERE job_id = ?4 UNION ALL SELECT ?5)`
	const inThread = `SELECT id FROM calls WHERE agent = ?1 AND thread_id = ?2 AND call_id = ?3
		UNION SELECT id FROM call_keys CROSS JOIN calls ON id = call
		WHERE agent = ?1 AND call_keys.thread_id = ?2 AND call_keys.call_id = ?3`
	agent := t.listedAgent("")
	ids := t.sortedIDs(byID, agent, ref.ThreadID, ref.ID, protocol.JobID(ref.ID), persist.ParseEntryID(ref.ID))
	callID := cmp.Or(ref.CallID, ref.ID)
	switch {
	case len(ids) > 0:
		return ids
	case ref.ThreadID == "":
		return t.sortedIDs(`SELECT id FROM calls WHERE ?1 IN ('', agent) AND call_id = ?2`, agent, callID)
	}
	for _, agent := range t.listedAgents("") {
		ids = append(ids, t.sortedIDs(inThread, agent, ref.ThreadID, callID)...)
	}
	slices.Sort(ids)
	return ids
}

func (t *tables) CancelledCalls() []int64 {
	return t.sortedIDs(`SELECT id FROM calls INDEXED BY calls_cancelled
		WHERE owner = ? AND reason = 'cancelled' AND delivery != 'done'`, t.id)
}

func (t *tables) TrimFailures(keep int) {
	const noted = `SELECT id FROM calls INDEXED BY calls_noted WHERE agent = ? AND noted`
	t.write(`DELETE FROM calls WHERE id IN (`+noted+` ORDER BY id DESC LIMIT -1 OFFSET ?)`, t.agent(), keep)
}
