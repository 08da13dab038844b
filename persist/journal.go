package persist

import (
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Start records that a call runs, or goes on after an answer. Of all processes, it
// succeeds for one. It is refused with a [*RepeatError] if the same work was cut
// off while this call waited.
type Start struct {
	command
	Call   Call
	Sender Sender
	// First says that [Claim] did not find the call. If another process has stored it
	// since, the command is refused as [protocol.Busy].
	First      bool
	ApprovedBy string
}

func (c *Start) run(tx *transaction) error {
	if err := tx.Lock(); err != nil {
		return err
	}
	traced, err := tx.HasTrace(c.Call, tx.repeatsSince())
	if err != nil {
		return err
	}
	r := &Record{}
	if traced {
		if r, err = tx.writable(c.Call.Key, c.First); err != nil {
			return err
		}
		if err := tx.checkNotBlocked(request{Call: c.Call, Sender: c.Sender}, r); err != nil {
			return err
		}
	}
	_, err = tx.advance(r, Event{Kind: Started, Call: c.Call, ApprovedBy: c.ApprovedBy})
	return err
}

// writable takes the lock, and returns a call's record or else an empty one.
func (tx *transaction) writable(key Digest, first bool) (*Record, error) {
	r, err := tx.lockCall(key)
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return &Record{}, nil
	case first:
		return nil, r.busy()
	}
	return r, r.checkOwner(tx.Self())
}

// Finish records a call's outcome, and withdraws a question that it left open.
type Finish struct {
	command
	Call Call
	// First is as in [Start]. Only a refused repeat is first stored as it ends.
	First      bool
	Outcome    Outcome
	ApprovedBy string
}

func (c *Finish) run(tx *transaction) error {
	r, err := tx.writable(c.Call.Key, c.First)
	if err != nil || !r.Stored() && !c.First {
		return err
	}
	_, err = tx.advance(r, Event{Kind: Finished, Call: c.Call, Outcome: c.Outcome, ApprovedBy: c.ApprovedBy})
	return err
}

// Acknowledge records that a host has a call's outcome.
type Acknowledge struct {
	command
	Key Digest
	// Telling says who got it.
	Telling Telling
	// Borrowed says that it is an outcome of another thread, where it stays undelivered.
	Borrowed bool
	// Warns says that it was a call's own result, and lets the repeats run that it warns of.
	Warns bool
	// HasChildren says that it is a program's outcome, which stands for those of its
	// calls. Reused are the earlier calls whose outcomes those were given.
	HasChildren bool
	Reused      []Digest
}

func (c *Acknowledge) run(tx *transaction) error {
	r, err := tx.lockCall(c.Key)
	if r == nil {
		return err
	}
	toModel := Telling{ThreadID: c.Telling.ThreadID, At: c.Telling.At}
	if c.Borrowed {
		return tx.tell(r, toModel)
	}
	if err := tx.note(r, Delivered); err != nil {
		return err
	}
	if c.HasChildren {
		if err := tx.noteChildren(r, Delivered); err != nil {
			return err
		}
	}
	for _, key := range c.Reused {
		reused, _, err := tx.CallByKey(key)
		if reused != nil {
			err = tx.tell(reused, toModel)
		}
		if err := tx.skipMalformed(err); err != nil {
			return err
		}
	}
	if c.Warns && r.State.Ended() {
		return tx.warned(r, c.Telling)
	}
	return nil
}

// Release leaves an outcome that this process could not deliver to the next
// takeover or repeat.
type Release struct {
	command
	Key Digest
	// Retract takes back an [Acknowledge], for an outcome that the model never saw.
	Retract bool
}

func (c *Release) run(tx *transaction) error {
	r, err := tx.lockCall(c.Key)
	if r == nil {
		return err
	}
	kind := Released
	if c.Retract {
		kind = Retracted
	}
	owned := r.Owner == tx.Self()
	if err := tx.note(r, kind); err != nil || !owned || r.Owner != Nobody {
		return err
	}
	if c.Retract {
		if err := tx.Untell(r.ID, r.ThreadID); err != nil {
			return err
		}
	}
	return tx.noteChildren(r, Released)
}

// noteChildren passes an event on to the ended calls that r made as a program.
func (tx *transaction) noteChildren(r *Record, kind EventKind) error {
	ids, err := tx.Children(r.Key)
	if err != nil {
		return err
	}
	return tx.visit(ids, func(child *Record) error {
		if child.Open() {
			return nil
		}
		return tx.note(child, kind)
	})
}

// ListCalls reads the journal, oldest first. It passes over malformed records.
type ListCalls struct {
	command
	// ThreadID, Tool, State and Since narrow the list, unless they are zero.
	ThreadID, Tool string
	State          protocol.CallState
	Since          time.Time
	// It lists the first Limit calls whose IDs are over After.
	After int64
	Limit int
	// Latest, if not 0, takes the place of After: all but that many of the last calls are left out.
	Latest int

	Records []*Record
}

func (c *ListCalls) run(tx *transaction) (err error) {
	if c.Records, err = tx.ListCalls(c); err != nil {
		return err
	}
	for _, r := range c.Records {
		if err := tx.loadChildren(r); err != nil {
			return err
		}
		if r.Remembered, err = tx.ranOnMemory(r); tx.skipMalformed(err) != nil {
			return err
		}
	}
	return nil
}

// ranOnMemory reports whether a call was approved without being put to a person.
func (tx *transaction) ranOnMemory(r *Record) (bool, error) {
	if r.ApprovedBy == "" {
		return false, nil
	}
	questions, err := tx.Questions(r.ID)
	for _, q := range questions {
		if q.Kind == protocol.KindApproval {
			return false, nil
		}
	}
	return err == nil, err
}
