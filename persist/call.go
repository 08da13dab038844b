package persist

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Digest is a SHA-256 sum.
type Digest [32]byte

// Call is a call as it is first stored.
type Call struct {
	// Key is its identity, and names it in every later operation.
	Key Digest
	// Work is the same for calls with the same tool and arguments.
	Work                           Digest
	ThreadID, TurnID, CallID, Tool string
	Arguments                      json.RawMessage
	Caller                         *protocol.Caller
	// Cwd is the folder that it runs in.
	Cwd string
	// SentAt is when it reached this process, in Unix nanoseconds. It is not stored.
	SentAt int64
	// Program is the id of the program that made it, unless the sidecar runs that.
	// It is not stored.
	Program string
	// Reused are the earlier calls whose outcomes its program has had already, if
	// the sidecar runs that. They are not stored.
	Reused []Digest
	// ReadOnly says that its tool has no effects.
	ReadOnly bool
	// Parent is the key of the program that made it, if the sidecar runs that.
	Parent Digest
	// Resumable says that it may run again from the top.
	Resumable bool
	// Background says that its turn had completed when it came.
	Background bool
	// Masked says that Arguments lack a secret which the call had.
	Masked bool
	// OwnSecrets says that it was begun with its thread's secrets.
	OwnSecrets bool
	// New says that [Tx.Claim] did not find it. If another process has stored it
	// since, storing it fails as [protocol.Busy], whoever holds it now.
	New bool
}

// Record is a stored call.
type Record struct {
	Call
	ID    int64
	State protocol.CallState
	// Started says that it may have had an effect.
	Started bool
	// Refused says that it did not run because it repeats an earlier call.
	Refused bool
	// Result is nil if the call has not ended, or was ended for a Reason.
	Result             *Result
	Reason             protocol.Reason
	ApprovedBy         string
	CreatedAt, MovedAt time.Time
	// Interactions are its questions, oldest first. They are read only for a
	// call that is taken over.
	Interactions []Interaction
	// Effects is for the caller to fill from [Tx.EachChild].
	Effects string

	delivery delivery
	holder   holder
	adopted  bool // it is held by another than its origin

	began  int64 // when its tool first ran, in Unix nanoseconds, or 0
	blocks bool  // its repeats are refused in the threads that have not been told of it
}

// Mine reports whether this process holds the call.
func (r *Record) Mine() bool { return r.holder == self }

// Ownerless reports whether nobody holds the call and a host is still to hear
// of it, so that it is there to be taken over.
func (r *Record) Ownerless() bool { return r.holder == nobody && r.delivery == owed }

// Result is an outcome, in a form from which each wire form can be made.
type Result struct {
	// Items may have a [ContentURL] in place of a data URL.
	Items []protocol.ContentItem `json:"items,omitempty"`
	// Structured stands in for Items where there are none.
	Structured json.RawMessage `json:"structured,omitzero"`
	Success    bool            `json:"success"`
	// Own marks a failure whose Structured is the tool's own account of it.
	Own bool `json:"own,omitzero"`
}

// delivery says whether a host is still to hear a call's outcome.
type delivery string

const (
	owed     delivery = "owed"     // a takeover sends it
	withheld delivery = "withheld" // only a retry gets it
	done     delivery = "done"
)

// holder is who owns a call, as of the last reconciliation.
type holder int

const (
	nobody holder = iota
	self
	other
)

// canMove is the table of a stored call's life.
func canMove(from, to protocol.CallState) bool {
	var allowed []protocol.CallState
	switch from {
	case protocol.CallWaiting:
		allowed = []protocol.CallState{protocol.CallWaiting, protocol.CallReady}
	case protocol.CallReady:
		allowed = []protocol.CallState{protocol.CallWaiting, protocol.CallRunning}
	case protocol.CallRunning:
		allowed = []protocol.CallState{protocol.CallWaiting, protocol.CallReady}
	default:
		return false
	}
	return to.Ended() || slices.Contains(allowed, to)
}

// move is the only place where a call's state changes. The caller read r under
// the write lock, which makes this a compare-and-set.
func (tx *Tx) move(r *Record, to protocol.CallState) error {
	if !canMove(r.State, to) {
		return protocol.Errorf(protocol.Conflict, "call %s is %s, and cannot become %s", r.CallID, r.State, to)
	}
	result, err := encode(r.Result)
	if err != nil {
		return err
	}
	r.State, r.MovedAt = to, moment(tx.batch.now)
	if to == protocol.CallRunning {
		r.Started = r.Started || !r.ReadOnly
		r.began = cmp.Or(r.began, time.Now().UnixNano())
	}
	if to == protocol.CallUnknown && r.Started {
		if err := tx.takeOverBlock(r); err != nil {
			return err
		}
	}
	return tx.write(`UPDATE calls SET state = ?, started = ?, reason = ?, delivery = ?, approved_by = ?, result = ?, moved_at = ?,
		began_ns = ?, blocks = ? WHERE id = ?`,
		to, r.Started, r.Reason, r.delivery, r.ApprovedBy, result, tx.batch.now, r.began, r.blocks, r.ID)
}

// selectCalls starts a query in which ?1 is the agent and ?2 this owner.
const selectCalls = `SELECT id, key, work, thread_id, turn_id, call_id, tool, state, reason, delivery, started, resumable, background, masked, own_secrets,
	CASE WHEN owner = ?2 THEN 1 WHEN owner IN (SELECT id FROM owners) THEN 2 ELSE 0 END, origin != owner,
	approved_by, created_at, moved_at, parent, caller, arguments, result,
	cwd, read_only, refused, began_ns, blocks FROM calls `

// callByKey returns nil for a call that is not stored. That is the usual case,
// and a query of one column finds it out for less.
func (tx *Tx) callByKey(key Digest) (*Record, error) {
	id, err := tx.idOf(key)
	if id == 0 {
		return nil, err
	}
	return tx.callByID(id)
}

func (tx *Tx) idOf(key Digest) (int64, error) {
	return first(all(tx, column[int64], `SELECT call FROM call_keys WHERE key = ?`, key[:]))
}

func (tx *Tx) callByID(id int64) (*Record, error) {
	return first(all(tx, scanCall, selectCalls+`WHERE id = ?3`, nil, tx.me(), id))
}

// eachCall visits the calls whose ids a query selects, in which ?1 is the agent
// and ?2 this owner. It takes the write lock only if there are any. A malformed
// record is reported and left as it is, so that it blocks no other.
func (tx *Tx) eachCall(visit func(*Record) error, query string, args ...any) error {
	args = append([]any{tx.agent(), tx.me()}, args...)
	ids, err := all(tx, column[int64], query, args...)
	if err != nil || len(ids) == 0 {
		return err
	}
	stale := !tx.batch.locked
	if err := tx.lock(); err != nil {
		return err
	}
	if stale { // another process may have written before the lock was had
		if ids, err = all(tx, column[int64], query, args...); err != nil {
			return err
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		r, err := tx.callByID(id)
		if r != nil {
			err = visit(r)
		}
		if err = tx.skipMalformed(err); err == nil {
			err = tx.advance()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func scanCall(rows *sql.Rows) (*Record, error) {
	var r Record
	var key, work, parent, caller, arguments, result []byte
	var created, moved int64
	err := rows.Scan(&r.ID, &key, &work, &r.ThreadID, &r.TurnID, &r.CallID, &r.Tool, &r.State, &r.Reason, &r.delivery,
		&r.Started, &r.Resumable, &r.Background, &r.Masked, &r.OwnSecrets, &r.holder, &r.adopted,
		&r.ApprovedBy, &created, &moved, &parent, &caller, &arguments, &result,
		&r.Cwd, &r.ReadOnly, &r.Refused, &r.began, &r.blocks)
	r.Arguments, r.CreatedAt, r.MovedAt = arguments, moment(created), moment(moved)
	err = cmp.Or(err,
		scanDigest("key", key, &r.Key), scanDigest("work", work, &r.Work),
		oneOf("state", r.State, protocol.CallStates()...), oneOf("delivery", r.delivery, owed, withheld, done),
		decode("caller", caller, &r.Caller), decode("result", result, &r.Result),
		expect(jsontext.Value(arguments).IsValid(anyJSON()), "its arguments are not JSON"),
	)
	if err == nil && parent != nil {
		err = scanDigest("parent", parent, &r.Parent)
	}
	if err == nil && (r.State == protocol.CallCompleted || r.State == protocol.CallFailed) {
		err = expect(r.Result != nil, "it has no result")
	}
	if err != nil {
		return nil, &malformedError{fmt.Sprintf("call %d (%s)", r.ID, r.CallID), err}
	}
	return &r, nil
}

// encode returns a nullable JSON column.
func encode[T any](value *T) (sql.NullString, error) {
	if value == nil {
		return sql.NullString{}, nil
	}
	text, err := jsonv2.Marshal(value, jsonv2.Deterministic(true), anyJSON())
	return sql.NullString{String: string(text), Valid: true}, err
}

// anyJSON accepts whatever a tool or a person may have produced: refusing it
// would lose an outcome.
func anyJSON() jsonv2.Options {
	return jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func moment(milliseconds int64) time.Time { return time.UnixMilli(milliseconds).UTC() }
