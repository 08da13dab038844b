package persist

import "github.com/toolsidecar/toolsidecar/protocol"

// Stop is the stored side of a drain. It ends or detaches calls, and leaves those
// of other live processes alone, unless they are jobs. It writes nothing if it finds nothing to stop.
type Stop struct {
	command
	// Reason cancels the calls. With [protocol.ReasonLost], those that can go on
	// later are detached instead.
	Reason protocol.Reason
	// Calls are the calls of this process that were stopped in memory.
	Calls []Sent
	// Scope adds the calls that other processes have left.
	Scope Scope

	// Keys are the first keys of the calls that it ended or detached.
	Keys []Digest
	// Cancelled are the questions that it cancelled.
	Cancelled []protocol.Settled
	// Workers are those of the jobs that it, or an earlier stop, has cut off. Each stops its tool, and then exits.
	Workers []Owner
}

// Sent names a call in the turn that a request sent it in.
type Sent struct {
	Key    Digest
	TurnID string
	// Disowned says that the program which made the call has ended, so the call is never detached.
	Disowned bool
}

// Scope is a set of stored calls. The zero Scope is empty.
type Scope struct {
	Threads []string
	// Strays adds the threads that have no record.
	Strays bool
	// TurnID narrows it to one turn, and Background adds the calls of completed turns to that.
	TurnID     string
	Background bool
	// JobID adds one job, and By may name the person who stops that.
	JobID, By string
	// Process says that this process is ending, so none of its writes may still be delayed.
	Process bool
}

func (c *Stop) run(tx *transaction) error {
	c.Keys = nil
	c.Cancelled = nil
	c.Workers = nil
	if c.Scope.Process {
		tx.requireCurrent()
	}
	for _, sent := range c.Calls {
		r, _, err := tx.CallByKey(sent.Key)
		if r != nil { // A call that was never stored takes no lock.
			r, err = tx.lockCall(sent.Key)
		}
		tx.Skip(err)
		if r != nil && r.TurnID == sent.TurnID { // A retry may have moved it.
			c.stopOwn(tx, r, sent.Disowned)
		}
	}
	if c.Scope.JobID != "" {
		c.stopJob(tx)
	}
	threads := c.Scope.Threads
	if c.Scope.Strays {
		threads = append(tx.StrayThreads(), threads...)
	}
	for _, thread := range threads {
		c.stopThread(tx, thread)
	}
	return nil
}

func (c *Stop) stopOwn(tx *transaction, r *Record, disowned bool) {
	switch {
	case r.Owner != tx.Self() && r.Job.Worker != tx.Self():
	case disowned && r.Survives():
		c.apply(tx, r, Disowned)
	case r.mayHaveEndedElsewhere() && c.Reason != protocol.ReasonJobStopped:
		// Another process ended it just before, so this one will not deliver its outcome.
		c.apply(tx, r, Stopped)
		tx.note(r, Released)
	default:
		c.apply(tx, r, Stopped)
	}
}

func (c *Stop) stopJob(tx *transaction) {
	tx.Lock()
	tx.reconcile()
	for r := range tx.records(tx.FindJobs(JobSearch{ID: c.Scope.JobID})) {
		if r.isListed() {
			c.apply(tx, r, Stopped)
		}
	}
}

// stopThread stops the calls of a thread that came from other processes. This one
// may have taken some of them over, and not have admitted them yet.
//
// An open call that this process stored is left to its own command. It still takes
// the lock, so that the stop fails for as long as that command is delayed.
func (c *Stop) stopThread(tx *transaction, thread string) {
	if len(tx.InScope(thread, c.Scope)) > 0 {
		tx.Lock()
		tx.reconcile()
		for r := range tx.records(tx.InScope(thread, c.Scope)) {
			if r.Origin != tx.Self() && c.reaches(r) {
				c.apply(tx, r, Stopped)
			}
		}
	}
	if c.Reason == protocol.ReasonInterrupted || c.Reason == protocol.ReasonClosed {
		tx.DropPrograms(thread, c.Scope.TurnID)
	}
}

// reaches reports whether the stop is for a call in its scope. A program's calls are stopped
// with the program, and a job outlives the end of its turn and the unloading of its thread.
func (c *Stop) reaches(r *Record) bool {
	outlived := c.Reason == protocol.ReasonCompleted || c.Reason == protocol.ReasonLost
	return !r.Nested() && (!r.IsJob() || !outlived)
}

func (c *Stop) apply(tx *transaction, r *Record, kind EventKind) {
	before := *r
	var openChildren []int64
	if r.Recovery == Continue {
		openChildren = tx.OpenChildren(r.Key)
	}
	cancelled, _ := tx.advance(r, Event{Kind: kind, Reason: c.Reason, Person: c.Scope.By}) // It is never refused.
	c.noteWorker(tx, r)
	if !before.Open() || r.Open() && r.Owner == before.Owner {
		return
	}
	c.Keys = append(c.Keys, r.Key)
	c.Cancelled = append(c.Cancelled, cancelled...)
	for child := range tx.records(openChildren) {
		c.noteWorker(tx, child)
	}
	if r.Owner == Nobody || r.Open() {
		tx.noteChildren(r, Released)
	}
}

func (c *Stop) noteWorker(tx *transaction, r *Record) {
	cutOff := !r.Open() && r.Result == nil
	if worker := r.Job.Worker; cutOff && worker != Nobody && worker != tx.Self() {
		c.Workers = append(c.Workers, worker)
	}
}
