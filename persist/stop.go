package persist

import (
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Stop describes the stored side of a drain.
type Stop struct {
	// Reason cancels the calls. With [protocol.ReasonLost], only those that
	// cannot go on later are ended, and the others are detached.
	Reason protocol.Reason
	// Calls are the calls of this process that were stopped in memory.
	Calls []Sent
	// Scope also takes in calls that a dead process left.
	Scope Scope
}

// Sent names a call as a request sent it.
type Sent struct {
	Key    Digest
	TurnID string
}

// Scope is a set of stored calls. The zero Scope is empty.
type Scope struct {
	Threads []string
	// Strays adds the threads that have no record.
	Strays bool
	// TurnID narrows it to one turn.
	TurnID string
	// Background adds the calls of completed turns to that turn.
	Background bool
}

// Stopped is what a [Stop] did.
type Stopped struct {
	// Keys are the calls that it ended or detached, each by its [Record]'s Key:
	// the first, if a retry has joined it.
	Keys    []Digest
	Settled []protocol.Settled
}

// Stop ends or detaches calls. It leaves those of other live processes alone,
// and writes nothing if the scope has none.
func (tx *Tx) Stop(stop Stop) (Stopped, error) {
	s := stopper{tx: tx, reason: stop.Reason, ghost: newOwnerID()}
	for _, sent := range stop.Calls {
		err := tx.eachCall(func(r *Record) error {
			if r.holder != self || r.TurnID != sent.TurnID { // a retry may have moved it
				return nil
			}
			return s.stop(r)
		}, `SELECT call FROM call_keys WHERE key = ?3`, sent.Key[:])
		if err != nil {
			return Stopped{}, err
		}
	}
	threads := stop.Scope.Threads
	if stop.Scope.Strays {
		strays, err := tx.strayThreads()
		if err != nil {
			return Stopped{}, err
		}
		threads = append(strays, threads...)
	}
	for _, thread := range threads {
		if err := s.stopInherited(thread, stop.Scope); err != nil {
			return Stopped{}, err
		}
		if stop.Reason == protocol.ReasonInterrupted || stop.Reason == protocol.ReasonClosed {
			if err := tx.dropPrograms(thread, stop.Scope.TurnID); err != nil {
				return Stopped{}, err
			}
		}
	}
	return s.Stopped, nil
}

type stopper struct {
	Stopped
	tx     *Tx
	reason protocol.Reason
	ghost  int64 // the owner of the calls that it detaches
}

// stopInherited stops the calls of a scope that other processes stored and no
// longer hold. This process may hold them without having admitted them yet.
func (s *stopper) stopInherited(thread string, scope Scope) error {
	const unsettled = `WHERE agent = ?1 AND thread_id = ?3 AND delivery != 'done'`
	query := `SELECT id FROM calls INDEXED BY calls_by_turn ` + unsettled + ` AND origin != ?2`
	if scope.TurnID != "" {
		const turn = `SELECT id FROM calls INDEXED BY calls_by_turn ` + unsettled + ` AND turn_id = ?4`
		query = turn + ` AND origin < ?2 UNION ALL ` + turn + ` AND origin > ?2`
	}
	if scope.Background {
		query += ` UNION ALL SELECT id FROM calls INDEXED BY calls_in_background ` + unsettled + ` AND background AND origin != ?2`
	}
	found, err := all(s.tx, column[int64], query+` LIMIT 1`, s.tx.agent(), s.tx.me(), thread, scope.TurnID)
	if len(found) == 0 {
		return err
	}
	if _, err := s.tx.Reconcile(); err != nil {
		return err
	}
	return s.tx.eachCall(func(r *Record) error {
		if r.holder == other || r.holder == nobody && s.reason == protocol.ReasonLost {
			return nil
		}
		return s.stop(r)
	}, query, thread, scope.TurnID)
}

func (s *stopper) stop(r *Record) error {
	if r.State.Ended() {
		if s.reason != protocol.ReasonInterrupted {
			return nil
		}
		return s.tx.write(`UPDATE calls SET delivery = 'withheld' WHERE id = ? AND delivery = 'owed'`, r.ID)
	}
	s.Keys = append(s.Keys, r.Key)
	switch {
	case s.reason == protocol.ReasonLost && r.survives():
		return s.tx.detach(r, s.ghost)
	case r.nested():
	case s.reason == protocol.ReasonLost:
		// Its outcome stays owed: the model may see only that it was aborted.
	case r.Started:
		r.delivery = withheld
	default:
		r.delivery = done
	}
	settled, err := s.tx.cutOff(r, s.reason)
	s.Settled = append(s.Settled, settled...)
	if err != nil || r.delivery == done {
		return err
	}
	return s.tx.disown(r)
}
