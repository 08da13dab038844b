package sqlite

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// selectCalls reads an owner that has been removed as nobody.
const selectCalls = `SELECT id, key, work, thread_id, turn_id, call_id, tool, cwd, state, reason, delivery,
	coalesce(job_id, ''), coalesce(promoted, 0), coalesce(worker, 0), continues,
	started, read_only, resumable, background, masked, own_secrets, refused, blocks,
	iif(owner IN (SELECT id FROM owners), owner, 0), origin, approved_by, created_at, moved_at, began_ns,
	agent, denied_by, cancelled_by, waited, untimed, noted, omitted, edited, ruling,
	parent, caller, arguments, result FROM calls LEFT JOIN jobs ON job_call = id `

func scanCall(rows *sql.Rows) (*persist.Record, error) {
	var r persist.Record
	var key, work, parent, caller, arguments, edited, ruling, result []byte
	var created, moved, began, waited, untimed int64
	var continues, readOnly, resumable bool
	err := rows.Scan(&r.ID, &key, &work, &r.ThreadID, &r.TurnID, &r.CallID, &r.Tool, &r.Cwd, &r.State, &r.Reason,
		&r.Delivery, &r.Job.ID, &r.Job.Promoted, &r.Job.Worker, &continues,
		&r.Started, &readOnly, &resumable, &r.Background, &r.Masked, &r.OwnSecrets, &r.Refused, &r.Blocks,
		&r.Owner, &r.Origin, &r.ApprovedBy, &created, &moved, &began,
		&r.Agent, &r.DeniedBy, &r.CancelledBy, &waited, &untimed, &r.Noted, &r.Omitted, &edited, &ruling,
		&parent, &caller, &arguments, &result)
	r.Arguments = arguments
	r.Edited = edited
	r.Waited = time.Duration(waited) * time.Millisecond
	r.Untimed = time.Duration(untimed) * time.Millisecond
	r.CreatedAt = moment(created)
	r.MovedAt = moment(moved)
	if began != 0 {
		r.BeganAt = time.Unix(0, began)
	}
	r.ParentContinues = continues && parent != nil
	switch {
	case continues && parent == nil:
		r.Recovery = persist.Continue
	case readOnly:
		r.Recovery = persist.Rerun
	case resumable:
		r.Recovery = persist.Replay
	}
	err = cmp.Or(err,
		scanDigest("key", key, &r.Key),
		scanDigest("work", work, &r.Work),
		oneOf("state", r.State, protocol.CallStates()...),
		oneOf("delivery", r.Delivery, persist.Owed, persist.Withheld, persist.Done),
		decode("caller", caller, &r.Caller),
		decode("ruling", ruling, &r.Ruling),
		expect(edited == nil || jsontext.Value(edited).IsValid(protocol.Lenient()), "its edit is not JSON"),
		decode("result", result, &r.Result),
		expect(jsontext.Value(arguments).IsValid(protocol.Lenient()), "its arguments are not JSON"),
	)
	if err == nil && parent != nil {
		err = scanDigest("parent", parent, &r.Parent)
	}
	if err == nil && (r.State == protocol.CallCompleted || r.State == protocol.CallFailed) {
		err = expect(r.Result != nil, "it has no result")
	}
	if err != nil {
		return nil, &persist.MalformedError{Record: fmt.Sprintf("call %d (%s)", r.ID, r.CallID), Cause: err}
	}
	return &r, nil
}

func (t *tables) Call(id int64) (*persist.Record, error) {
	return one(t.session, scanCall, selectCalls+`WHERE id = ?`, id)
}

func (t *tables) CallByKey(key persist.Digest) (*persist.Record, bool, error) {
	if r, cached := t.inFlight.Get(key); cached && t.batch.locked {
		return &r, false, nil
	}
	r, err := one(t.session, scanCall, selectCalls+`WHERE key = ?`, key[:])
	if r != nil || err != nil {
		return r, false, err
	}
	r, err = one(t.session, scanCall, selectCalls+`WHERE id = (SELECT call FROM call_keys WHERE key = ?)`, key[:])
	if r == nil {
		return nil, false, err
	}
	return r, value[bool](t.session, `SELECT earlier FROM call_keys WHERE key = ?`, key[:]), nil
}

func (t *tables) AddKey(id int64, request persist.Call, earlier bool) {
	t.write(`INSERT OR IGNORE INTO call_keys (key, call, thread_id, call_id, earlier) VALUES (?, ?, ?, ?, ?)`,
		request.Key[:], id, request.ThreadID, request.CallID, earlier)
	t.batch.mayRepeat[request.ThreadID] = true
}

func (t *tables) AddWork(id int64, work persist.Digest) {
	t.write(`INSERT OR IGNORE INTO call_works (work, call) VALUES (?, ?)`, work[:], id)
}

// row holds columns that are to be written, and their values.
type row struct {
	whole   bool   // It takes those that have not changed too.
	columns []byte // Each follows a comma.
	values  []any
}

func (r *row) add(column string, value any) {
	r.columns = append(append(r.columns, ','), column...)
	r.values = append(r.values, value)
}

func compare[T comparable](r *row, column string, before, after T) {
	if r.whole || before != after {
		r.add(column, after)
	}
}

// sql returns the columns and their parameters, each in brackets, with a word between them.
func (r *row) sql(word string) string {
	return "(" + string(r.columns[1:]) + ") " + word + " (?" + strings.Repeat(",?", len(r.values)-1) + ")"
}

// addChanges adds the columns that an event has changed. SQLite rewrites every index
// that has a column which a statement names, so the others are left out.
func (r *row) addChanges(before, after *persist.Record) {
	r.whole = !before.Stored() // These have no default.
	compare(r, "thread_id", before.ThreadID, after.ThreadID)
	compare(r, "turn_id", before.TurnID, after.TurnID)
	compare(r, "call_id", before.CallID, after.CallID)
	compare(r, "background", before.Background, after.Background)
	compare(r, "resumable", before.Recovery != persist.Never, after.Recovery != persist.Never)
	compare(r, "owner", int64(before.Owner), int64(after.Owner))
	compare(r, "origin", int64(before.Origin), int64(after.Origin))
	compare(r, "started", before.Started, after.Started)
	r.whole = false
	compare(r, "cwd", before.Cwd, after.Cwd)
	compare(r, "caller", jsonColumn{before.Caller}, jsonColumn{after.Caller})
	compare(r, "parent", digestColumn(before.Parent), digestColumn(after.Parent))
	compare(r, "masked", before.Masked, after.Masked)
	compare(r, "own_secrets", before.OwnSecrets, after.OwnSecrets)
	compare(r, "read_only", before.ReadOnly(), after.ReadOnly())
	compare(r, "continues", continues(before), continues(after))
	compare(r, "state", string(before.State), string(after.State))
	compare(r, "delivery", string(before.Delivery), string(after.Delivery))
	compare(r, "began_ns", beganNS(before), beganNS(after))
	compare(r, "refused", before.Refused, after.Refused)
	compare(r, "blocks", before.Blocks, after.Blocks)
	compare(r, "active", active(before), active(after))
	compare(r, "result", jsonColumn{before.Result}, jsonColumn{after.Result})
	compare(r, "reason", string(before.Reason), string(after.Reason))
	compare(r, "approved_by", before.ApprovedBy, after.ApprovedBy)
	compare(r, "denied_by", before.DeniedBy, after.DeniedBy)
	compare(r, "cancelled_by", before.CancelledBy, after.CancelledBy)
	compare(r, "edited", textColumn(before.Edited), textColumn(after.Edited))
	compare(r, "ruling", jsonColumn{before.Ruling}, jsonColumn{after.Ruling})
	compare(r, "waited", before.Waited.Milliseconds(), after.Waited.Milliseconds())
	compare(r, "untimed", before.Untimed.Milliseconds(), after.Untimed.Milliseconds())
	compare(r, "noted", before.Noted, after.Noted)
	compare(r, "omitted", before.Omitted, after.Omitted)
	compare(r, "moved_at", before.MovedAt.UnixMilli(), after.MovedAt.UnixMilli())
}

func beganNS(r *persist.Record) int64 {
	if r.BeganAt.IsZero() {
		return 0
	}
	return r.BeganAt.UnixNano()
}

func continues(r *persist.Record) bool { return r.Recovery == persist.Continue || r.ParentContinues }

// active reports whether a call must be rewritten if its owner dies.
func active(r *persist.Record) bool {
	if r.Open() {
		return r.Job.Worker == persist.Nobody && (!r.Parked() || !r.Survives())
	}
	return r.Delivery != persist.Done && r.Owner == r.Origin && r.Owner != persist.Nobody
}

func (t *tables) SaveCall(before persist.Record, after *persist.Record) {
	if after.Owner != before.Owner && after.Owner != persist.Nobody {
		t.addOwner(after.Owner)
	}
	t.writeCall(&before, after)
	if after.ID == 0 {
		return
	}
	if before.Stored() && after.ThreadID != before.ThreadID {
		t.write(`UPDATE interactions SET thread_id = ? WHERE call = ?`, after.ThreadID, after.ID)
	}
	if after.Job.ID != "" {
		t.saveJob(&before, after)
	}
	if after.Reason == protocol.ReasonCancelled && before.Open() {
		t.batch.changesVersion = true
	}
	t.cache(after)
	if after.Blocks || after.Origin != t.id { // It can be repeated now.
		t.batch.forget()
	}
	if after.Result != before.Result {
		for _, sum := range after.Result.Blobs() {
			t.write(`INSERT OR IGNORE INTO call_contents (call, content) VALUES (?, ?)`, after.ID, sum[:])
		}
	}
	if before.Parked() != after.Parked() || before.Owner != after.Owner {
		t.countParked(&before, -1)
		t.countParked(after, +1)
	}
}

// cache keeps a small record of this process, since reading it back for its outcome and its
// receipt would be a fifth of what a call costs. Lock empties the cache if another has written.
func (t *tables) cache(r *persist.Record) {
	const small = 4 << 10
	own := r.Owner == t.id && r.Origin == t.id && !r.Parked() && !r.Blocks && r.Job.ID == ""
	if own && r.Delivery != persist.Done && len(r.Arguments)+r.Result.Size() <= small {
		t.inFlight.Add(r.Key, *r)
	} else {
		t.inFlight.Remove(r.Key)
	}
}

func (t *tables) writeCall(before, after *persist.Record) {
	row := &t.row
	defer func() { row.columns, row.values = row.columns[:0], slices.Delete(row.values, 0, len(row.values)) }()
	row.addChanges(before, after)
	if after.Owner == t.id && before.Owner != t.id && (before.Stored() || t.subscriptions != nil) {
		row.add("notify", t.subscriptions)
	}
	if before.Stored() {
		if len(row.values) > 0 {
			t.write(`UPDATE calls SET `+row.sql("=")+` WHERE id = ?`, append(row.values, after.ID)...)
		}
		return
	}
	after.Agent = t.agent()
	row.add("agent", after.Agent)
	row.add("lineage", t.lineageOf(after.ThreadID))
	row.add("tool", after.Tool)
	row.add("key", after.Key[:])
	row.add("work", after.Work[:])
	row.add("created_at", after.CreatedAt.UnixMilli())
	row.add("patience", t.store.options.Patience.Milliseconds())
	row.add("retention", t.store.options.Retention.Milliseconds())
	row.add("arguments", cmp.Or(string(after.Arguments), "{}"))
	t.batch.gapStart = max(t.batch.gapStart, string(after.Key[:]))
	after.ID = t.write(`INSERT INTO calls `+row.sql("VALUES")+` ON CONFLICT (key) DO NOTHING`, row.values...)
}

// countParked keeps owners.waiting, so that a start need not count what the dead left.
func (t *tables) countParked(r *persist.Record, change int) {
	if r.Parked() {
		t.write(`UPDATE owners SET waiting = waiting + ? WHERE id = ?`, change, r.Owner)
	}
}

// pruneStep bounds one prune, so that other commands get their turn.
const pruneStep = 500

func (t *tables) prune() (more bool) {
	const keepsParent = `EXISTS (SELECT 1 FROM calls AS program WHERE program.key = calls.parent)`
	const hasCalls = `EXISTS (SELECT 1 FROM calls WHERE agent = threads.agent AND thread_id = threads.id)`
	now := t.now()
	for _, old := range []struct{ table, key, where string }{
		{"calls", "id", ended + ` AND moved_at + retention < ?1 AND NOT ` + keepsParent},
		{"programs", "agent, thread_id, call_id", `expires_at < ?1`},
		{"approvals", "seq", `expires_at < ?1`},
		{"notifications", "seq", `expires_at < ?1`},
		{"inboxes", "agent", `?1 AND NOT EXISTS (SELECT 1 FROM calls WHERE agent = inboxes.agent)`},
		{"threads", "agent, id", `expires_at < ?1 AND NOT ` + hasCalls},
	} {
		rows := "SELECT " + old.key + " FROM " + old.table + " WHERE " + old.where + " LIMIT ?2"
		count := value[int](t.session, "SELECT count(*) FROM ("+rows+")", now, pruneStep)
		if count > 0 {
			t.write("DELETE FROM "+old.table+" WHERE ("+old.key+") IN ("+rows+")", now, pruneStep)
		}
		more = more || count == pruneStep
	}
	return more
}
