package persist

import (
	"cmp"
	"errors"
	"time"

	"modernc.org/sqlite"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// maxBatch bounds how long one transaction keeps other processes waiting.
const maxBatch = 512

var errClosed = errors.New("it is closed")

type operation struct {
	run  func(*Tx) error
	done func(error)
	err  error

	urgency urgency
}

// Do queues an operation and returns at once. Operations run in the order
// queued, each all or nothing. done is called on the writer's goroutine, in the
// same order, once what run wrote and saw is on disk; it must not block. A
// [protocol.Error] from run comes back as it is; other errors name the file.
func (s *Store) Do(run func(*Tx) error, done func(error)) { s.enqueue(operation{run: run, done: done}) }

func (s *Store) enqueue(op operation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		go op.done(s.describe(errClosed))
		return
	}
	s.queue = append(s.queue, op)
	s.wake.Signal()
}

// write is the writer: what queues up during one commit goes into the next.
func (s *Store) write() {
	defer close(s.stopped)
	for batch := s.take(); len(batch) > 0; batch = s.take() {
		for rest := batch; len(rest) > 0; {
			rest = rest[s.commit(rest):]
		}
		clear(batch)
	}
}

func (s *Store) take() []operation {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) == 0 && !s.closing {
		s.wake.Wait()
	}
	n := min(len(s.queue), maxBatch)
	batch := s.queue[:n:n]
	s.queue = s.queue[n:]
	return batch
}

// commit runs operations in one transaction, up to one that breaks it, and
// returns how many it has dealt with.
func (s *Store) commit(batch []operation) int {
	tx := &s.tx
	tx.batch = batchState{now: time.Now().UnixMilli()}
	reported, ran := 0, 0
	for ran < len(batch) && tx.batch.broken == nil {
		op := &batch[ran]
		if op.err = tx.run(op.run); op.urgency == keptFirst && passing(op.err) {
			tx.batch.refused = op.err // nothing may be written before it
		}
		ran++
		if !tx.batch.locked { // nothing is written yet, so it need not wait for the commit
			s.report(batch[reported], nil)
			reported++
		}
	}
	if tx.batch.locked {
		err := tx.commit()
		if err == nil {
			s.arrears.first = s.arrears.first[tx.batch.paid:]
			s.behind.Store(len(s.arrears.first)+len(s.arrears.later) > 0)
		}
		for _, op := range batch[reported:ran] {
			s.report(op, err)
		}
		if s.files.loss.Load() == nil {
			tx.trimLog()
		}
	}
	return ran
}

func (s *Store) report(op operation, commitErr error) {
	err := cmp.Or(commitErr, op.err)
	if _, failed := errors.AsType[*sqlite.Error](err); failed {
		err = cmp.Or(s.files.check(), err) // SQLite's words for a lost file do not name the cause.
	}
	if op.urgency != dropped && passing(err) {
		s.owe(op)
	}
	if _, typed := errors.AsType[*protocol.Error](err); err != nil && !typed {
		s.behind.Store(true)
		err = s.describe(err)
	}
	op.done(err)
}
