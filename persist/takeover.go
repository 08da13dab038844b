package persist

import (
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Claim is what the file knows of a call that has just come.
type Claim struct {
	// Record is nil if the call is new.
	Record *Record
	// Retry says that Record was first sent under another identity.
	Retry bool
	// Behind says that Record is open and this process's own, so its outcome may
	// still be on its way to the file. An operation that is queued now follows it.
	Behind bool
}

// Claim looks for a call by its identity, and then for one with the same work
// that a dead process left and whose outcome no host has. It takes that one
// over and moves it to the call's turn. It fails as [protocol.Busy] if another
// live process has it.
func (tx *Tx) Claim(call Call) (Claim, error) {
	claim, err := tx.match(call, false)
	if r := claim.Record; r == nil || r.delivery == done {
		return claim, err
	}
	// It may change hands, so look again with the dead buried and the lock held.
	if err := tx.lock(); err != nil {
		return Claim{}, err
	}
	if _, err := tx.Reconcile(); err != nil {
		return Claim{}, err
	}
	claim, err = tx.match(call, true)
	r := claim.Record
	if claim.Behind = r != nil && r.holder == self && !r.State.Ended(); claim.Behind {
		tx.store.requeueArrears()
	}
	switch {
	case r == nil || r.delivery == done:
		return claim, err
	case r.holder == other && (claim.Retry || !r.State.Ended()):
		return Claim{}, busy(r)
	case r.holder == nobody || claim.Retry:
		return claim, tx.join(r, call, claim.Retry)
	default:
		return claim, tx.loadInteractions(r)
	}
}

// match finds the record of a call. Until the dead are buried, any other owner
// may be one of them.
func (tx *Tx) match(call Call, buried bool) (Claim, error) {
	// Two ranges, so that this process's own calls are never scanned.
	const same = `SELECT id FROM calls WHERE agent = ?1 AND thread_id = ?3 AND work = ?4 AND delivery != 'done'`
	const inherited = same + ` AND origin < ?2 UNION ALL ` + same + ` AND origin > ?2`
	args := []any{tx.agent(), tx.me(), call.ThreadID, call.Work[:], call.Key[:]}
	// Most calls are new, which one query shows.
	if id, err := first(all(tx, column[int64], `SELECT call FROM call_keys WHERE key = ?5 UNION ALL `+inherited+` LIMIT 1`, args...)); id == 0 {
		return Claim{}, err
	}
	if r, err := tx.callByKey(call.Key); r != nil || err != nil {
		return Claim{Record: r}, err
	}
	// Calls that no retry has joined come first: two identical ones each get their own.
	ids, err := all(tx, column[int64], `SELECT id FROM (`+inherited+`) c ORDER BY (SELECT count(*) FROM call_keys WHERE call = c.id), id`, args...)
	if err != nil {
		return Claim{}, err
	}
	for _, id := range ids {
		r, err := tx.callByID(id)
		if err != nil {
			return Claim{}, err
		}
		if r == nil || r.delivery == done || r.State == protocol.CallCancelled {
			continue
		}
		// A call that is still with the live process that stored it is a sibling,
		// not one to retry.
		if !buried || r.holder != other || r.adopted {
			return Claim{Record: r, Retry: true}, nil
		}
	}
	return Claim{}, nil
}

// join takes a call over for a request, and moves it to that request's turn.
func (tx *Tx) join(r *Record, call Call, retry bool) error {
	if retry {
		if err := tx.addKey(r.ID, call); err != nil {
			return err
		}
	}
	r.TurnID, r.CallID, r.Background, r.Caller = call.TurnID, call.CallID, call.Background, call.Caller
	caller, err := encode(r.Caller)
	if err != nil {
		return err
	}
	if err := tx.write(`UPDATE calls SET turn_id = ?, call_id = ?, background = ?, caller = ? WHERE id = ?`, r.TurnID, r.CallID, r.Background, caller, r.ID); err != nil {
		return err
	}
	return tx.Take(r)
}

// TakeThread takes over the calls of a thread that nobody holds and whose
// outcome is owed.
func (tx *Tx) TakeThread(threadID string) ([]*Record, error) {
	if _, err := tx.Reconcile(); err != nil {
		return nil, err
	}
	var taken []*Record
	err := tx.eachCall(func(r *Record) error {
		if err := tx.Take(r); err != nil {
			return err
		}
		taken = append(taken, r)
		return nil
	}, `SELECT id FROM calls INDEXED BY calls_by_turn WHERE agent = ?1 AND thread_id = ?3 AND delivery != 'done'
		AND origin != ?2 AND delivery = 'owed' AND owner NOT IN (SELECT id FROM owners)`, threadID)
	return taken, err
}

// Take makes this process the owner of a call that was read under the write
// lock, and reads its questions. It fails as [protocol.Busy] if another live
// process has it.
func (tx *Tx) Take(r *Record) error {
	if r.holder == other {
		return busy(r)
	}
	if err := tx.loadInteractions(r); err != nil {
		return err
	}
	if err := tx.own(); err != nil {
		return err
	}
	r.holder = self
	return tx.write(`UPDATE calls SET owner = ? WHERE id = ?`, tx.me(), r.ID)
}

// Held returns a call that this process has taken over and whose outcome is
// still owed, with its questions, or else nil.
func (tx *Tx) Held(key Digest) (*Record, error) {
	r, err := tx.mine(key)
	if r == nil || r.delivery != owed {
		return nil, err
	}
	return r, tx.loadInteractions(r)
}

func (tx *Tx) loadInteractions(r *Record) (err error) {
	r.Interactions, err = all(tx, scanInteraction, selectInteractions+`WHERE call = ? ORDER BY seq`, r.ID)
	return err
}
