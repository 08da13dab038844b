package persist

import (
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Reconcile settles what dead processes left, and expires the calls that nobody
// holds and that have waited too long. Calls that can go on are not rewritten:
// they are detached by their owner's removal, however many there are.
func (tx *Tx) Reconcile() (protocol.Reconciled, error) {
	var counts protocol.Reconciled
	if err := tx.ReconcileInit(); err != nil {
		return counts, err
	}
	owners, err := all(tx, column[int64], `SELECT id FROM owners WHERE agent = ? AND id != ?`, tx.agent(), tx.me())
	if err != nil {
		return counts, err
	}
	for _, id := range owners {
		alive, err := tx.store.owner.alive(id)
		if err == nil && !alive {
			err = tx.bury(id, &counts)
		}
		if err != nil {
			return counts, err
		}
	}
	return counts, tx.expire()
}

func (tx *Tx) bury(owner int64, counts *protocol.Reconciled) error {
	if err := tx.lock(); err != nil {
		return err
	}
	const owned = `SELECT id FROM calls WHERE owner = ?3`
	err := tx.eachCall(func(r *Record) error {
		if r.survives() { // a read-only call that was running
			return tx.move(r, protocol.CallReady)
		}
		settled, err := tx.cutOff(r, protocol.ReasonLost)
		if r.Started {
			counts.Unknown++
		}
		counts.Cancelled += len(settled)
		return err
	}, owned+` AND state = 'running'
		UNION ALL `+owned+` AND state = 'waiting' AND started = 1 AND resumable = 0
		UNION ALL `+owned+` AND state = 'ready' AND started = 1 AND resumable = 0
		UNION ALL SELECT id FROM calls INDEXED BY calls_nested WHERE owner = ?3 AND parent IS NOT NULL AND state IN ('waiting', 'ready')`, owner)
	if err != nil {
		return err
	}
	// There is no row if another process came first.
	detached, err := first(all(tx, column[int], `DELETE FROM owners WHERE id = ? RETURNING waiting`, owner))
	counts.Detached += detached
	return err
}

func (tx *Tx) expire() error {
	return tx.eachCall(func(r *Record) error {
		_, err := tx.cutOff(r, protocol.ReasonExpired)
		return err
	}, `SELECT id FROM calls WHERE agent = ?1 AND state IN ('waiting', 'ready') AND moved_at + patience < ?3
		AND owner NOT IN (SELECT id FROM owners)`, tx.batch.now)
}

// survives reports whether an open call can go on without the process that
// held it.
func (r *Record) survives() bool {
	if r.nested() {
		return false
	}
	return !r.Started || r.Resumable && r.State != protocol.CallRunning
}

// cutOff ends an open call that has no outcome, and cancels its question.
func (tx *Tx) cutOff(r *Record, reason protocol.Reason) ([]protocol.Settled, error) {
	settled, err := tx.cancelQuestions(r, reason)
	if err != nil {
		return nil, err
	}
	r.Reason = reason
	if r.began != 0 {
		return settled, tx.move(r, protocol.CallUnknown)
	}
	return settled, tx.move(r, protocol.CallCancelled)
}
