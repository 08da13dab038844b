package persist

import (
	"iter"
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

// ruled is a command whose rules are written here, once for all stores. run returns its refusal.
type ruled interface{ run(*transaction) error }

// Run carries out a batch for [Store.Apply]. refusals has an entry for each command,
// which is nil unless the command was refused for a reason of its own. err is a
// fault of the store, which must then roll the batch back.
func Run(tables Tables, batch Batch) (refusals []error, err error) {
	tx := &transaction{Tables: tables, blocked: batch.Blocked != nil, heir: NewOwner()}
	refusals = make([]error, len(batch.Commands))
	for i, c := range batch.Commands {
		if a, ok := c.(addressed); ok {
			tables.ActAs(tables.AgentOf(a.subject()))
		}
		if r, ok := c.(ruled); ok {
			refusals[i] = r.run(tx)
		} else {
			refusals[i] = tables.Do(c)
		}
		tables.ActAs("")
		if err := tables.Err(); err != nil {
			return nil, err
		}
	}
	return refusals, nil
}

// NewOwner returns a random name for a process.
func NewOwner() Owner { return Owner(1 + rand.Int64N(math.MaxInt64-1)) }

// transaction is what the rules work with.
type transaction struct {
	Tables
	blocked bool
	heir    Owner // See [Event].
}

// requireCurrent fails a command that must not go by an old state, if the store may
// lack earlier writes of this process.
func (tx *transaction) requireCurrent() {
	if tx.blocked {
		tx.Lock()
	}
}

// advance is the one place where a record is written. It asks [Next] what an event
// makes of r, and stores that. A question that can no longer be answered is
// cancelled, and returned.
func (tx *transaction) advance(r *Record, event Event) (cancelled []protocol.Settled, refusal error) {
	event.By = tx.Self()
	event.At = tx.Now()
	event.Heir = tx.heir
	before := *r
	if *r, refusal = Next(before, event); refusal != nil {
		return nil, refusal
	}
	tx.SaveCall(before, r)
	tx.notifyOfEnd(&before, r)
	if before.Open() && r.Blocks {
		tx.unblockOlder(r)
	}
	if before.Open() && !r.Open() && (before.Recovery == Continue || r.mayHaveEndedElsewhere()) {
		cancelled = tx.endProgram(r)
	}
	if before.State != protocol.CallWaiting || r.Open() {
		return cancelled, nil
	}
	reason := r.Reason
	if event.Kind == Finished {
		reason = protocol.ReasonWithdrawn
	}
	for _, id := range tx.CancelQuestions(r.ID, reason) {
		settled := protocol.Settled{ID: id, ThreadID: r.ThreadID, Outcome: protocol.Cancelled, Reason: reason}
		cancelled = append(cancelled, settled)
	}
	return cancelled, nil
}

// note is advance for an event that has no details, and that [Next] never refuses.
func (tx *transaction) note(r *Record, kind EventKind) []protocol.Settled {
	cancelled, _ := tx.advance(r, Event{Kind: kind})
	return cancelled
}

// lockCall takes the lock, and returns the record of a key or nil.
func (tx *transaction) lockCall(key Digest) (*Record, error) {
	tx.Lock()
	r, _, err := tx.CallByKey(key)
	return r, err
}

// records reads one record at a time, since together they may not fit in memory. A
// malformed one is reported and left as it is, so that it blocks no other.
func (tx *transaction) records(ids []int64) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for _, id := range ids {
			r, err := tx.Call(id)
			tx.Skip(err)
			if r != nil && !yield(r) {
				return
			}
		}
	}
}

// lockRecords is records for calls that may be written. It takes the lock only if the
// search finds any, and then searches again, since another process may have written meanwhile.
func (tx *transaction) lockRecords(search func() []int64) iter.Seq[*Record] {
	if len(search()) == 0 {
		return tx.records(nil)
	}
	tx.Lock()
	return tx.records(search())
}
