package persist

import "github.com/toolsidecar/toolsidecar/protocol"

// Start records that a call runs, or goes on after an answer. Of all processes, it
// succeeds for one. It is refused with a [*RepeatError] if the same work was cut
// off while this call waited.
type Start struct {
	command
	Call   Call
	Sender Sender
	// First says that [Claim] did not find the call. If another process has stored it
	// since, the command is refused as [protocol.Busy].
	First bool
	// After is set if the command was queued without waiting for the call's claim, which
	// saves most calls a commit. It is then refused as [protocol.Busy] unless the call is new.
	After      *Claim
	ApprovedBy string
	// EditedWork is what Work would be for a call that came with the Edited arguments, in each usual spelling.
	EditedWork []Digest
	// JobID is set if the call may become a job. It is then refused with a [*JobLimitError]
	// if JobLimit such calls are open.
	JobID    string
	JobLimit int
}

var errKnown = protocol.Errorf(protocol.Busy, "the store knows the call already")

func (c *Start) run(tx *transaction) (err error) {
	if c.After != nil && !c.After.New {
		return errKnown
	}
	tx.Lock()
	if err := tx.checkParent(&c.Call); err != nil {
		return err
	}
	r := &Record{}
	if !c.First || tx.MayRepeat(c.Call, tx.repeatsSince()) {
		if r, err = tx.writable(c.Call.Key, c.First); err != nil {
			return err
		}
		if err := tx.checkNotBlocked(request{Call: c.Call, Sender: c.Sender}, r); err != nil {
			return err
		}
	}
	if c.JobID != "" && r.Job.ID == "" {
		if err := tx.checkJobLimit(c.JobLimit); err != nil {
			return err
		}
	}
	started := Event{Kind: Started, Call: c.Call, ApprovedBy: c.ApprovedBy, JobID: c.JobID}
	if _, err = tx.advance(r, started); err != nil {
		return err
	}
	if r.ID == 0 {
		return errKnown
	}
	for _, work := range c.EditedWork {
		tx.AddWork(r.ID, work)
	}
	return nil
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
	return r, r.checkRunner(tx.Self())
}

// Finish records a call's outcome, and withdraws a question that it left open.
type Finish struct {
	command
	Call Call
	// First is as in [Start]. Only a refused repeat is first stored as it ends.
	First      bool
	Outcome    Outcome
	ApprovedBy string

	// Cancelled are the questions that it cancelled, with those of a program's calls.
	Cancelled []protocol.Settled
}

func (c *Finish) run(tx *transaction) error {
	c.Cancelled = nil
	r, err := tx.writable(c.Call.Key, c.First)
	if err != nil || !r.Stored() && !c.First {
		return err
	}
	finished := Event{Kind: Finished, Call: c.Call, Outcome: c.Outcome, ApprovedBy: c.ApprovedBy}
	c.Cancelled, err = tx.advance(r, finished)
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
		tx.tell(r, toModel)
		return nil
	}
	tx.note(r, Delivered)
	if c.HasChildren {
		tx.noteChildren(r, Delivered)
	}
	for _, key := range c.Reused {
		reused, _, err := tx.CallByKey(key)
		tx.Skip(err)
		if reused != nil {
			tx.tell(reused, toModel)
		}
	}
	if c.Warns && r.State.Ended() {
		tx.warned(r, c.Telling)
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
	if r == nil || r.Owner != tx.Self() {
		return err
	}
	if c.Retract {
		tx.note(r, Retracted)
	} else {
		tx.note(r, Released)
	}
	if r.Owner == Nobody && c.Retract {
		tx.Untell(r.ID, r.ThreadID)
	}
	if r.Owner == Nobody {
		tx.noteChildren(r, Released)
	}
	return nil
}

// noteChildren passes an event on to the ended calls that r made as a program.
func (tx *transaction) noteChildren(r *Record, kind EventKind) {
	for child := range tx.records(tx.Children(r.Key)) {
		if !child.Open() {
			tx.note(child, kind)
		}
	}
}
