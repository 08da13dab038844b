package persist

import "github.com/toolsidecar/toolsidecar/protocol"

// Stop is the stored side of a drain. It ends or detaches calls, and leaves those
// of other live processes alone. It writes nothing if it finds nothing to stop.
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
}

// Sent names a call in the turn that a request sent it in.
type Sent struct {
	Key    Digest
	TurnID string
}

// Scope is a set of stored calls. The zero Scope is empty.
type Scope struct {
	Threads []string
	// Strays adds the threads that have no record.
	Strays bool
	// TurnID narrows it to one turn, and Background adds the calls of completed turns to that.
	TurnID     string
	Background bool
	// Process says that this process is ending, so none of its writes may still be delayed.
	Process bool
}

func (c *Stop) run(tx *transaction) error {
	c.Keys, c.Cancelled = nil, nil
	if c.Scope.Process {
		tx.requireCurrent()
	}
	for _, sent := range c.Calls {
		r, _, err := tx.CallByKey(sent.Key)
		if r != nil { // A call that was never stored takes no lock.
			r, err = tx.lockCall(sent.Key)
		}
		tx.Skip(err)
		if r != nil && r.Owner == tx.Self() && r.TurnID == sent.TurnID { // A retry may have moved it.
			c.stop(tx, r)
		}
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
			if r.Origin != tx.Self() {
				c.stop(tx, r)
			}
		}
	}
	if c.Reason == protocol.ReasonInterrupted || c.Reason == protocol.ReasonClosed {
		tx.DropPrograms(thread, c.Scope.TurnID)
	}
}

func (c *Stop) stop(tx *transaction, r *Record) {
	before := *r
	cancelled, _ := tx.advance(r, Event{Kind: Stopped, Reason: c.Reason}) // It is never refused.
	if !before.Open() || r.Open() && r.Owner == before.Owner {
		return
	}
	c.Keys = append(c.Keys, r.Key)
	c.Cancelled = append(c.Cancelled, cancelled...)
	if r.Owner == Nobody {
		tx.noteChildren(r, Released)
	}
}
