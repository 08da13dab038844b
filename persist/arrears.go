package persist

import (
	"errors"
	"fmt"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const retryInterval = time.Second

// arrears are the operations of [Store.Insist] that the file has not taken yet.
// They are the writer's alone.
type arrears struct {
	operations []func(*Tx) error
	retry      *time.Timer // nil unless a try is due
}

// Insist is [Store.Do] for a fact that has already been acted on. If the file is
// locked, full or failing, done hears of it, and the operation is kept. Nothing
// else is written before it: each later transaction begins with it, and one is
// tried every second.
func (s *Store) Insist(run func(*Tx) error, done func(error)) {
	s.enqueue(operation{run: run, done: done, insisted: true})
}

// passing reports whether an operation's failure is the file's, and may pass.
func passing(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	switch e.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOMEM:
		return true
	}
	return false
}

func (s *Store) owe(run func(*Tx) error) {
	s.arrears.operations = append(s.arrears.operations, run)
	s.retryLater()
}

func (s *Store) retryLater() {
	a := &s.arrears
	if a.retry != nil || len(a.operations) == 0 {
		return
	}
	a.retry = time.AfterFunc(retryInterval, func() {
		s.Do(func(tx *Tx) error {
			a.retry = nil
			s.retryLater() // in case this try fails too
			return tx.payArrears()
		}, func(error) {})
	})
}

func (tx *Tx) payArrears() error {
	if len(tx.store.arrears.operations) == 0 {
		return nil
	}
	return tx.lock()
}

// catchUp runs the arrears at the start of a write transaction. One that is now
// refused for itself is dropped.
func (tx *Tx) catchUp() error {
	owed := tx.store.arrears.operations
	for _, run := range owed {
		if err := tx.run(run); passing(err) || tx.batch.broken != nil {
			return errors.Join(err, tx.batch.broken)
		}
	}
	tx.batch.paid = len(owed)
	return nil
}

// closeArrears makes a last try, once the writer has ended.
func (s *Store) closeArrears() (err error) {
	s.commit([]operation{{run: (*Tx).payArrears, done: func(e error) { err = errors.Unwrap(e) }}})
	if s.arrears.retry != nil {
		s.arrears.retry.Stop()
	}
	if lost := len(s.arrears.operations); lost > 0 {
		return fmt.Errorf("%d changes could not be written: %w", lost, err)
	}
	return nil
}
