package dyntools

import (
	"cmp"
	"strconv"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Interactions lists the open questions of all processes, oldest first.
func (rt *Runtime) Interactions(params protocol.ListParams) *Pending[protocol.InteractionList] {
	return readPage(rt, params, params.Check(), func(tx *persist.Tx, after int64, limit int) (protocol.InteractionList, error) {
		found, err := tx.OpenInteractions(params.ThreadID, after, limit+1)
		page := protocol.InteractionList{Interactions: []protocol.Interaction{}}
		if len(found) > limit {
			found, page.NextCursor = found[:limit], cursor(found[limit-1].Seq)
		}
		for _, a := range found {
			page.Interactions = append(page.Interactions, wireInteraction(a.Interaction, a.Call.Call, a.Detached()))
		}
		return page, err
	})
}

// Interaction returns a question, open or not.
func (rt *Runtime) Interaction(id string) *Pending[protocol.Interaction] {
	if err := protocol.CheckID("id", id); err != nil {
		return refused[protocol.Interaction](rt, err)
	}
	return query(rt, func(tx *persist.Tx) (protocol.Interaction, error) {
		a, err := tx.Find(protocol.ResolveParams{ID: id})
		if err != nil {
			return protocol.Interaction{}, err
		}
		return wireInteraction(a.Interaction, a.Call.Call, a.Detached()), nil
	})
}

// Calls lists the journal, oldest first.
func (rt *Runtime) Calls(params protocol.CallListParams) *Pending[protocol.CallList] {
	return readPage(rt, params.ListParams, params.Check(), func(tx *persist.Tx, after int64, limit int) (protocol.CallList, error) {
		found, err := tx.Calls(params, after, limit+1)
		page := protocol.CallList{Calls: []protocol.CallRecord{}}
		if len(found) > limit {
			found, page.NextCursor = found[:limit], cursor(found[limit-1].ID)
		}
		err = cmp.Or(err, rt.loadEffects(tx, found...))
		for _, r := range found {
			wire := rt.wireRecord(r)
			remembered, unread := tx.RanOnMemory(r)
			wire.Remembered = remembered
			page.Calls, err = append(page.Calls, wire), cmp.Or(err, unread)
		}
		return page, err
	})
}

func (rt *Runtime) wireRecord(r *persist.Record) protocol.CallRecord {
	wire := protocol.CallRecord{
		ThreadID: r.ThreadID, TurnID: r.TurnID, CallID: r.CallID, Tool: r.Tool, Arguments: r.Arguments, Caller: r.Caller,
		State: r.State, ApprovedBy: r.ApprovedBy, OwnSecrets: r.OwnSecrets, CreatedAt: r.CreatedAt,
	}
	if r.State.Ended() {
		wire.Result, wire.EndedAt = new(rt.cite(rt.recordedOutcome(r, false)).wire(protocol.CallParams{})), r.MovedAt
	}
	return wire
}

// readPage reads a page, after a look for processes that have died. A state that
// cannot be written can still be listed.
func readPage[T any](rt *Runtime, params protocol.ListParams, malformed error, read func(tx *persist.Tx, after int64, limit int) (T, error)) *Pending[T] {
	after, err := strconv.ParseUint(cmp.Or(params.Cursor, "0"), 10, 63)
	if err != nil {
		err = protocol.Errorf(protocol.InvalidInput, "cursor is not the nextCursor of a page")
	}
	if err = cmp.Or(malformed, err); err != nil {
		return refused[T](rt, err)
	}
	rt.reconcile()
	return query(rt, func(tx *persist.Tx) (T, error) {
		return read(tx, int64(after), min(cmp.Or(params.Limit, 100), protocol.MaxPage))
	})
}

func cursor(last int64) *string { return new(strconv.FormatInt(last, 10)) }
