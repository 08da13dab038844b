package persist

// Claim is what the file knows of a call that has just come.
type Claim struct {
	// Record is nil if the call is new.
	Record *Record
	// Retry says that the call has joined Record just now, under a new identity.
	Retry bool
	// Earlier says that Record had ended before the call was first sent.
	Earlier bool
	// Behind says that Record is open and this process's own, so its outcome may
	// still be on its way to the file. An operation that is queued now follows it.
	Behind bool
}

// Claim looks for a call by its identity, and then for an earlier call that it
// repeats. It takes that one over, and moves it to the call's turn if it is open.
// It fails as [protocol.Busy] if another live process has it, and with a
// [*RepeatError] if the call must not run.
func (tx *Tx) Claim(call Call) (Claim, error) {
	// Most calls are new, which one query shows.
	const anyTrace = `SELECT call FROM call_keys WHERE key = ?6 UNION ALL ` + selectRepeated + ` LIMIT 1`
	if id, err := first(all(tx, column[int64], anyTrace, append(tx.repeatArgs(call), call.Key[:])...)); id == 0 {
		return Claim{}, err
	}
	claim, err := tx.claimByKey(call.Key)
	if err != nil || claim.Record != nil && claim.Record.delivery == done {
		return claim, err
	}
	// It may change hands, so look again with the dead buried and the lock held.
	if err := tx.lock(); err != nil {
		return Claim{}, err
	}
	if _, err := tx.Reconcile(); err != nil {
		return Claim{}, err
	}
	claim, err = tx.match(call)
	r := claim.Record
	if r == nil || r.delivery == done {
		return claim, err
	}
	claim.Behind = r.holder == self && !r.State.Ended()
	if claim.Behind {
		tx.store.requeueArrears()
	}
	switch {
	case r.holder == other && (claim.Retry || !r.State.Ended()):
		return Claim{}, busy(r)
	case claim.Earlier && call.nested(): // a program's call is never sent again
		return claim, nil
	case claim.Earlier && r.ThreadID != call.ThreadID: // its own thread has yet to hear of it
		if claim.Retry {
			err = tx.addKey(r.ID, call, true)
		}
		return claim, err
	case r.holder == nobody || claim.Retry:
		return claim, tx.join(claim, call)
	default:
		return claim, tx.loadInteractions(r)
	}
}

func (tx *Tx) claimByKey(key Digest) (Claim, error) {
	r, err := tx.callByKey(key)
	if r == nil {
		return Claim{}, err
	}
	earlier, err := first(all(tx, column[bool], `SELECT earlier FROM call_keys WHERE key = ?`, key[:]))
	return Claim{Record: r, Earlier: earlier}, err
}

// match finds the record of a call, or of the call that it repeats.
func (tx *Tx) match(call Call) (Claim, error) {
	claim, err := tx.claimByKey(call.Key)
	if err != nil || claim.Record != nil {
		return claim, err
	}
	r, err := tx.findRepeated(call)
	if err != nil || r == nil {
		return Claim{}, err
	}
	return Claim{Record: r, Retry: true, Earlier: r.State.Ended()}, nil
}

// join takes a call over for a request. An open one moves to that request's
// thread, turn and program.
func (tx *Tx) join(claim Claim, call Call) error {
	r := claim.Record
	if claim.Retry {
		if err := tx.addKey(r.ID, call, claim.Earlier); err != nil {
			return err
		}
	}
	if !r.State.Ended() {
		if err := tx.moveToRequest(r, call); err != nil {
			return err
		}
	}
	return tx.Take(r)
}

func (tx *Tx) moveToRequest(r *Record, call Call) error {
	r.ThreadID = call.ThreadID
	r.TurnID = call.TurnID
	r.CallID = call.CallID
	r.Background = call.Background
	r.Caller = call.Caller
	r.Parent = call.Parent
	r.delivery = call.firstDelivery()
	caller, err := encode(r.Caller)
	if err != nil {
		return err
	}
	err = tx.write(`UPDATE calls SET thread_id = ?, turn_id = ?, call_id = ?, background = ?, caller = ?, parent = ?, delivery = ?
		WHERE id = ?`, r.ThreadID, r.TurnID, r.CallID, r.Background, caller, r.parentColumn(), r.delivery, r.ID)
	if err != nil {
		return err
	}
	return tx.write(`UPDATE interactions SET thread_id = ? WHERE call = ?`, r.ThreadID, r.ID)
}

// selectUnheld selects the undelivered calls of a thread and its sub-agents that
// nobody holds.
const selectUnheld = withSubAgents + `SELECT calls.id FROM family CROSS JOIN calls INDEXED BY calls_by_turn
	WHERE agent = ?1 AND thread_id = family.id AND delivery != 'done' AND origin != ?2
	AND owner NOT IN (SELECT id FROM owners)`

// TakeThread takes over the calls of a thread that nobody holds and whose
// outcome is owed, and the open calls of its sub-agents.
func (tx *Tx) TakeThread(threadID string) ([]*Record, error) {
	return tx.takeAll(selectUnheld+` AND delivery = 'owed' AND (thread_id = ?3 OR NOT (`+ended+`))`, threadID)
}

// TakeUnheard takes over the ended calls of a thread that may have had an effect
// of which no host has heard, and the calls of its sub-agents that were cut off.
func (tx *Tx) TakeUnheard(threadID string) ([]*Record, error) {
	const unheard = ` AND started AND parent IS NULL AND ` + ended + ` AND (thread_id = ?3 OR state = 'unknown')`
	return tx.takeAll(selectUnheld+unheard, threadID)
}

func (tx *Tx) takeAll(query, threadID string) ([]*Record, error) {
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
	}, query, threadID)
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
