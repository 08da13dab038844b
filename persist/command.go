package persist

import (
	"errors"
	"math"
	"math/rand/v2"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Command is a pointer to one of this package's command structs. Its first fields
// say what is wanted. Those after the blank line are results, which hold only once
// the command's batch has been committed.
//
// A command checks first and writes last, so one that is refused leaves nothing
// half done. It may be carried out again after a commit has failed.
type Command interface{ isCommand() }

type command struct{}

func (command) isCommand() {}

// ruled is a command whose rules are written here, once for all stores.
type ruled interface{ run(*transaction) error }

// Run carries out a batch for [Store.Apply]. refusals has an entry for each command,
// which is nil unless the command was refused for a reason of its own. err is a
// fault of the store, which must then roll the batch back.
func Run(tables Tables, batch Batch) (refusals []error, err error) {
	tx := &transaction{Tables: tables, blocked: batch.Blocked}
	refusals = make([]error, len(batch.Commands))
	for i, c := range batch.Commands {
		if r, ok := c.(ruled); ok {
			err = r.run(tx)
		} else {
			err = tables.Do(c)
		}
		if err != nil && !isRefusal(err) {
			return nil, err
		}
		refusals[i] = err
	}
	return refusals, nil
}

func isRefusal(err error) bool {
	_, forHost := errors.AsType[*protocol.Error](err)
	_, repeat := errors.AsType[*RepeatError](err)
	_, malformed := errors.AsType[*MalformedError](err)
	return forHost || repeat || malformed
}

// NewOwner returns a random name for a process.
func NewOwner() Owner { return Owner(1 + rand.Int64N(math.MaxInt64-1)) }

// transaction is what the rules work with.
type transaction struct {
	Tables
	// blocked is set if the store may lack earlier writes of this process. A command
	// that must not go by an old state returns it.
	blocked error
	heir    Owner
}

// advance is the one place where a record is written. It asks [Next] what an event
// makes of r, and stores that. A question that can no longer be answered is
// cancelled, and returned.
func (tx *transaction) advance(r *Record, event Event) ([]protocol.Settled, error) {
	if tx.heir == Nobody {
		tx.heir = NewOwner()
	}
	event.By = tx.Self()
	event.At = tx.Now()
	event.Heir = tx.heir
	before := *r
	after, err := Next(before, event)
	if err != nil {
		return nil, err
	}
	if err := tx.SaveCall(before, &after); err != nil {
		return nil, err
	}
	*r = after
	if before.Open() && r.Blocks {
		if err := tx.unblockOlder(r); err != nil {
			return nil, err
		}
	}
	if before.State != protocol.CallWaiting || r.Open() {
		return nil, nil
	}
	if event.Kind == Finished {
		return tx.cancelQuestions(r, protocol.ReasonWithdrawn)
	}
	return tx.cancelQuestions(r, r.Reason)
}

// note is advance for an event that has no details and cancels no question.
func (tx *transaction) note(r *Record, kind EventKind) error {
	_, err := tx.advance(r, Event{Kind: kind})
	return err
}

func (tx *transaction) cancelQuestions(r *Record, reason protocol.Reason) ([]protocol.Settled, error) {
	ids, err := tx.CancelQuestions(r.ID, reason)
	var settled []protocol.Settled
	for _, id := range ids {
		settled = append(settled, protocol.Settled{ID: id, ThreadID: r.ThreadID, Outcome: protocol.Cancelled, Reason: reason})
	}
	return settled, err
}

// lockCall takes the lock, and returns the record of a key or nil.
func (tx *transaction) lockCall(key Digest) (*Record, error) {
	if err := tx.Lock(); err != nil {
		return nil, err
	}
	r, _, err := tx.CallByKey(key)
	return r, err
}

// each visits the calls that a search finds. It takes the lock only if there are
// any, and then searches again, since another process may have written meanwhile.
func (tx *transaction) each(search func() ([]int64, error), visit func(*Record) error) error {
	if ids, err := search(); len(ids) == 0 {
		return err
	}
	if err := tx.Lock(); err != nil {
		return err
	}
	ids, err := search()
	if err != nil {
		return err
	}
	return tx.visit(ids, visit)
}

// visit holds one record at a time, since together they may not fit in memory. A
// malformed one is reported and left as it is, so that it blocks no other.
func (tx *transaction) visit(ids []int64, visit func(*Record) error) error {
	for _, id := range ids {
		r, err := tx.Call(id)
		if r != nil {
			err = visit(r)
		}
		if err := tx.skipMalformed(err); err != nil {
			return err
		}
	}
	return nil
}

// skipMalformed reports a malformed record, and returns any other error.
func (tx *transaction) skipMalformed(err error) error {
	if malformed, ok := errors.AsType[*MalformedError](err); ok {
		tx.Skip(malformed)
		return nil
	}
	return err
}
