package sqlite

import (
	"cmp"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// selectCalls reads an owner that has been removed as nobody.
const selectCalls = `SELECT id, key, work, thread_id, turn_id, call_id, tool, cwd, state, reason, delivery,
	started, read_only, resumable, background, masked, own_secrets, refused, blocks,
	iif(owner IN (SELECT id FROM owners), owner, 0), origin, approved_by, created_at, moved_at, began_ns,
	parent, caller, arguments, result FROM calls `

func scanCall(rows *sql.Rows) (*persist.Record, error) {
	var r persist.Record
	var key, work, parent, caller, arguments, result []byte
	var created, moved, began int64
	var readOnly, resumable bool
	err := rows.Scan(&r.ID, &key, &work, &r.ThreadID, &r.TurnID, &r.CallID, &r.Tool, &r.Cwd, &r.State, &r.Reason,
		&r.Delivery, &r.Started, &readOnly, &resumable, &r.Background, &r.Masked, &r.OwnSecrets, &r.Refused, &r.Blocks,
		&r.Owner, &r.Origin, &r.ApprovedBy, &created, &moved, &began, &parent, &caller, &arguments, &result)
	r.Arguments = arguments
	r.CreatedAt = moment(created)
	r.MovedAt = moment(moved)
	if began != 0 {
		r.BeganAt = time.Unix(0, began)
	}
	if readOnly {
		r.Recovery = persist.Rerun
	} else if resumable {
		r.Recovery = persist.Replay
	}
	err = cmp.Or(err,
		scanDigest("key", key, &r.Key),
		scanDigest("work", work, &r.Work),
		oneOf("state", r.State, protocol.CallStates()...),
		oneOf("delivery", r.Delivery, persist.Owed, persist.Withheld, persist.Done),
		decode("caller", caller, &r.Caller),
		decode("result", result, &r.Result),
		expect(jsontext.Value(arguments).IsValid(anyJSON), "its arguments are not JSON"),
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
	if r, cached := t.inFlight.Get(key); cached {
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
}

func (t *tables) ListCalls(c *persist.ListCalls) []*persist.Record {
	where := `WHERE +agent = ?1 AND ?2 = ''` // The + keeps SQLite to the order of ids.
	if c.ThreadID != "" {
		where = `WHERE agent = ?1 AND thread_id = ?2`
	}
	where += ` AND ?3 IN ('', state) AND ?4 IN ('', tool) AND created_at >= ?5`
	args := []any{t.agent(), c.ThreadID, c.State, c.Tool, c.Since.UnixMilli()}
	after := c.After
	if after == 0 && c.Latest > 0 {
		before := `SELECT id FROM calls ` + where + ` ORDER BY id DESC LIMIT 1 OFFSET ?6`
		after = value[int64](t.session, before, append(args, c.Latest)...)
	}
	return list(t, c.Limit, scanCall, selectCalls+where+` AND id > ?6 ORDER BY id`, append(args, after)...)
}

// changing names the columns that an event may change, in the order of valuesOf.
var changing = [...]string{
	"thread_id", "turn_id", "call_id", "cwd", "caller", "parent", "background", "read_only", "resumable",
	"state", "delivery", "owner", "origin", "started", "began_ns", "refused", "blocks", "active",
	"result", "reason", "approved_by", "moved_at", "own_secrets",
}

// valuesOf returns values that can be compared with ==, and bound to a statement.
func valuesOf(r *persist.Record) [len(changing)]any {
	var began int64
	if !r.BeganAt.IsZero() {
		began = r.BeganAt.UnixNano()
	}
	active := !r.Parked() || !r.Survives()
	if !r.Open() {
		active = r.Delivery != persist.Done && r.Owner == r.Origin && r.Owner != persist.Nobody
	}
	return [...]any{
		r.ThreadID, r.TurnID, r.CallID, r.Cwd, jsonColumn{r.Caller}, digestColumn(r.Parent), r.Background,
		r.ReadOnly(), r.Recovery != persist.Never, string(r.State), string(r.Delivery), int64(r.Owner), int64(r.Origin),
		r.Started, began, r.Refused, r.Blocks, active,
		jsonColumn{r.Result}, string(r.Reason), r.ApprovedBy, r.MovedAt.UnixMilli(), r.OwnSecrets,
	}
}

var insertCall = `INSERT INTO calls (` + strings.Join(changing[:], ", ") + `,
	agent, lineage, tool, key, work, masked, created_at, patience, retention, arguments)
	VALUES (` + strings.Repeat("?, ", len(changing)) + `?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`

func (t *tables) SaveCall(before persist.Record, after *persist.Record) {
	if after.Owner != before.Owner && after.Owner != persist.Nobody {
		t.addOwner(after.Owner)
	}
	if before.Stored() {
		t.updateCall(&before, after)
	} else {
		t.insertCall(after)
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

// cache keeps a small record that no other process may change, since reading it back
// for its outcome and its receipt would be a fifth of what a call costs.
func (t *tables) cache(r *persist.Record) {
	const small = 4 << 10
	own := r.Owner == t.id && r.Origin == t.id && !r.Parked() && !r.Blocks
	if own && r.Delivery != persist.Done && len(r.Arguments)+r.Result.Size() <= small {
		t.inFlight.Add(r.Key, *r)
	} else {
		t.inFlight.Remove(r.Key)
	}
}

func (t *tables) insertCall(r *persist.Record) {
	options := t.store.options
	row := valuesOf(r)
	r.ID = t.write(insertCall, append(row[:], t.agent(), t.lineageOf(r.ThreadID),
		r.Tool, r.Key[:], r.Work[:], r.Masked, r.CreatedAt.UnixMilli(),
		options.Patience.Milliseconds(), options.Retention.Milliseconds(), cmp.Or(string(r.Arguments), "{}"))...)
}

// updateCall sets only the columns that have changed, since SQLite rewrites every
// index that has a column which the statement names.
func (t *tables) updateCall(before, after *persist.Record) {
	var assignments []string
	var args []any
	old := valuesOf(before)
	for i, value := range valuesOf(after) {
		if value != old[i] {
			assignments = append(assignments, changing[i])
			args = append(args, value)
		}
	}
	if len(args) > 0 {
		t.write(`UPDATE calls SET `+strings.Join(assignments, " = ?, ")+` = ? WHERE id = ?`, append(args, after.ID)...)
	}
	if after.ThreadID != before.ThreadID {
		t.write(`UPDATE interactions SET thread_id = ? WHERE call = ?`, after.ThreadID, after.ID)
	}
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
		{"approvals", "agent, thread_id, basis", `expires_at < ?1`},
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
