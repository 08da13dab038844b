package persist

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const retryInterval = time.Second

// arrears are the operations that the file has not taken yet. They are the
// writer's alone.
type arrears struct {
	first []func(*Tx) error // each write transaction begins with them
	later []operation
	retry *time.Timer // nil unless a try is due
}

// urgency says what becomes of an operation that the file does not take.
type urgency int

const (
	dropped urgency = iota
	keptForLater
	keptAndReported
	keptFirst
)

// Insist is [Store.Do] for a fact that has already been acted on. If the file is
// locked, full or failing, done hears of it, and the operation is tried again
// every second.
func (s *Store) Insist(run func(*Tx) error, done func(error)) {
	s.enqueue(operation{run: run, done: done, urgency: keptForLater})
}

// InsistAloud is [Store.Insist] whose done hears of every try, and of whether
// another is due.
func (s *Store) InsistAloud(run func(*Tx) error, done func(err error, again bool)) {
	s.enqueue(operation{run: run, done: func(err error) { done(err, passing(err)) }, urgency: keptAndReported})
}

// InsistFirst is [Store.Insist] for a small operation, such as a [Stop], that
// nothing queued after it may be written without.
func (s *Store) InsistFirst(run func(*Tx) error, done func(error)) {
	s.enqueue(operation{run: run, done: done, urgency: keptFirst})
}

// Behind reports whether the file may lack a change that was asked for: an
// operation has failed since the last commit, or waits to be tried again.
func (s *Store) Behind() bool { return s.behind.Load() }

// passing reports whether an operation's failure is the file's and not its own, so
// that the operation is still owed. Most such failures pass.
func passing(err error) bool {
	if _, unusable := errors.AsType[unusableError](err); unusable {
		return true
	}
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	switch e.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL, // a race for the log's locks, lost many times
		sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOMEM:
		return true
	}
	return false
}

func (s *Store) owe(op operation) {
	a := &s.arrears
	switch op.urgency {
	case keptFirst:
		a.first = append(a.first, op.run)
	case keptAndReported:
		a.later = append(a.later, op)
	default:
		a.later = append(a.later, operation{run: op.run, done: func(error) {}, urgency: keptForLater})
	}
	s.retryLater()
}

func (s *Store) retryLater() {
	a := &s.arrears
	if a.retry != nil || len(a.first)+len(a.later) == 0 {
		return
	}
	a.retry = time.AfterFunc(retryInterval, func() { s.Do(s.retry, func(error) {}) })
}

func (s *Store) retry(tx *Tx) error {
	s.requeueArrears()
	s.arrears.retry = nil
	s.retryLater() // in case this try fails too
	return tx.lockForArrears()
}

func (s *Store) requeueArrears() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue, s.arrears.later = append(s.queue, s.arrears.later...), nil
}

// RequireEarlierStops makes an operation fail unless every [Store.InsistFirst]
// that was queued before it is written.
func (tx *Tx) RequireEarlierStops() error { return cmp.Or(tx.lockForArrears(), tx.batch.refused) }

func (tx *Tx) lockForArrears() error {
	if len(tx.store.arrears.first) == 0 {
		return nil
	}
	return tx.lock()
}

// catchUp begins a write transaction. An operation that is now refused for
// itself is dropped.
func (tx *Tx) catchUp() error {
	owed := tx.store.arrears.first
	for _, run := range owed {
		if err := tx.run(run); passing(err) || tx.batch.broken != nil {
			return cmp.Or(tx.batch.broken, err)
		}
	}
	tx.batch.paid = len(owed)
	return nil
}

// closeArrears makes a last try, once the writer has ended.
func (s *Store) closeArrears() (cause error) {
	a := &s.arrears
	last := slices.Insert(a.later, 0, operation{run: (*Tx).lockForArrears})
	for i := range last {
		last[i].done = func(err error) { cause = cmp.Or(cause, errors.Unwrap(err)) }
	}
	for a.later = nil; len(last) > 0; {
		last = last[s.commit(last):]
	}
	if a.retry != nil {
		a.retry.Stop()
	}
	if lost := len(a.first) + len(a.later); lost > 0 {
		return fmt.Errorf("%d of its changes could not be written, so a call that was stopped "+
			"may come back: look in 'toolsidecar inbox' once the file is mended. The cause: %w", lost, cause)
	}
	return nil
}
