package persist

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Cancel ends an open call, whichever process holds it. From its commit on, the call can neither
// start nor go on after an answer. Its owner finds that out with [ListCancelled], stops its tool,
// and tells the model. It is refused as [protocol.Conflict] if the call has ended in another way.
type Cancel struct {
	command
	Reference Reference
	By        string

	Record *Record
	// Cancelled are the questions that it cancelled.
	Cancelled []protocol.Settled
}

func (c *Cancel) run(tx *transaction) (err error) {
	c.Cancelled = nil
	if c.Record, err = tx.findCall(c.Reference); err != nil {
		return err
	}
	tx.ActAs(c.Record.Agent)
	tx.Lock()
	tx.reconcile()
	if c.Record, err = tx.Call(c.Record.ID); err != nil {
		return err
	}
	switch r := c.Record; {
	case r == nil: // It has just been pruned.
		return noSuchCall(c.Reference)
	case r.Open():
		c.Cancelled, err = tx.advance(r, Event{Kind: Cancelled, Person: c.By})
	case r.Reason != protocol.ReasonCancelled:
		err = protocol.Errorf(protocol.Conflict, "the call of %s has already ended: %s", r.Tool, r.State)
	}
	tx.loadHistory(c.Record)
	return err
}

// findCall returns the call that a reference names. Of several with one callId, that is the
// open one, or else the latest.
func (tx *transaction) findCall(ref Reference) (*Record, error) {
	var latest *Record
	var open []*Record
	for r := range tx.records(tx.FindCalls(ref)) {
		latest = r
		if r.Open() {
			open = append(open, r)
		}
		if len(open) > 1 {
			const ambiguous = "more than one open call has the callId %.80q: name it by the id that `toolsidecar log` shows"
			return nil, protocol.Errorf(protocol.Conflict, ambiguous, r.CallID)
		}
	}
	switch {
	case len(open) == 1:
		return open[0], nil
	case latest == nil:
		return nil, noSuchCall(ref)
	}
	return latest, nil
}

func noSuchCall(ref Reference) error {
	if ref.ID != "" {
		const unknown = "no call, question or job has the id %.80q; `toolsidecar log` lists the calls"
		return protocol.Errorf(protocol.NotFound, unknown, ref.ID)
	}
	return protocol.Errorf(protocol.NotFound, "thread %.80q has no call %.80q", ref.ThreadID, ref.CallID)
}

// ListCancelled reads this process's calls that were cancelled, and whose outcomes are undelivered.
type ListCancelled struct {
	command

	// Records have their Interactions.
	Records []*Record
}

func (c *ListCancelled) run(tx *transaction) error {
	c.Records = slices.Collect(tx.records(tx.CancelledCalls()))
	for _, r := range c.Records {
		var malformed error
		r.Interactions, malformed = tx.Questions(r.ID)
		tx.Skip(malformed)
		tx.loadChildren(r)
	}
	return nil
}
