package persist

import (
	"github.com/toolsidecar/toolsidecar/protocol"
)

// A takeover makes this process the owner of a call that nobody holds. Three
// commands do that: [Claim] for a call that has come again, [TakeThread] for a
// thread that is declared or recalled, and [Answer]. Each first reconciles, so that
// the calls of dead processes belong to nobody. It then changes the owner under the
// store's lock, so of two processes that race, one wins.

// Claim looks up a call that has just come: by its identity, and then for an earlier
// call that it repeats. It takes that one over, and moves it to the new call's turn
// if it is open and no job. It is refused as [protocol.Busy] if another live process has
// the call and that is no job, with a [*RepeatError] if the call must not run, and as [CheckProgram] is if a
// provider's program made it.
type Claim struct {
	command
	Call   Call
	Sender Sender
	// Reused are the earlier calls whose outcomes the call's program has had already.
	Reused []Digest

	// New says that the call may run as a new one. Record is then nil.
	New    bool
	Record *Record
	// Retry says that the call has joined Record just now, under a new identity.
	Retry bool
	// Earlier says that Record had ended before the call was first sent.
	Earlier bool
}

func (c *Claim) run(tx *transaction) (refusal error) {
	c.Record, c.Retry, c.Earlier = nil, false, false
	defer func() { c.New = refusal == nil && c.Record == nil }()
	if c.Call.OfProvider() {
		program := CheckProgram{ThreadID: c.Call.ThreadID, CallID: c.Call.Caller.CallerID}
		if err := program.run(tx); err != nil {
			return err
		}
	}
	if !tx.HasCall(c.Call.Key) && !tx.MayRepeat(c.Call, tx.repeatsSince()) {
		if !c.Call.ReadOnly() {
			tx.requireCurrent() // A write that is delayed may make it a repeat.
		}
		return nil
	}
	if err := c.find(tx); err != nil || c.Record == nil {
		return err
	}
	r := c.Record
	switch {
	case r.delivered():
		// A host has had the outcome. It is sent again, and needs no owner for that.
	case r.heldByOther(tx.Self()) && r.Open() && r.Job.Promoted:
		// The request gets the handle of a job that stays with its owner.
		c.addKey(tx)
	case r.heldByOther(tx.Self()) && (c.Retry || r.Open()):
		return r.busy()
	case c.Earlier && c.Call.Nested():
		c.lendToProgram(tx)
	case c.Earlier && r.ThreadID != c.Call.ThreadID:
		// Another thread borrows the outcome. The thread that made the call has yet to hear of it.
		c.addKey(tx)
	case r.Owner == Nobody || c.Retry:
		err := tx.take(r, Event{Kind: Joined, Call: c.Call})
		if err == nil {
			c.addKey(tx)
		}
		return err
	}
	return tx.load(r)
}

// find looks for the record of the call, or else of the call that it repeats.
func (c *Claim) find(tx *transaction) (err error) {
	c.Record, c.Earlier, err = tx.CallByKey(c.Call.Key)
	if err != nil || c.Record != nil && c.Record.delivered() {
		return err
	}
	// The call may change hands, so look again with the lock held and the dead reconciled.
	tx.Lock()
	tx.reconcile()
	c.Record, c.Earlier, err = tx.CallByKey(c.Call.Key)
	if err != nil || c.Record != nil {
		return err
	}
	c.Record, err = tx.findRepeated(request{Call: c.Call, Sender: c.Sender, reused: c.Reused})
	c.Retry = c.Record != nil
	c.Earlier = c.Retry && c.Record.State.Ended()
	return err
}

// delivered reports whether a call is over for good. A program's read-only call has nothing
// to deliver even while it is open.
func (r *Record) delivered() bool { return r.Delivery == Done && !r.Open() }

func (c *Claim) addKey(tx *transaction) {
	if c.Retry {
		tx.AddKey(c.Record.ID, c.Call, c.Earlier)
	}
}

// TakeThread takes over the calls of a thread that nobody holds and whose outcome
// is owed, and the open calls and the jobs of its sub-agents.
type TakeThread struct {
	command
	ThreadID string
	// Unheard takes other calls instead: the ended ones that may have had an effect
	// of which no host has heard, and those of sub-agents that were cut off.
	Unheard bool
	// OnlyJobs leaves the calls that are no jobs.
	OnlyJobs bool

	Records []*Record
	// JobsElsewhere says that another process holds jobs of the thread, and may let them go.
	JobsElsewhere bool
}

func (c *TakeThread) run(tx *transaction) error {
	c.Records = nil
	tx.reconcile()
	for r := range tx.lockRecords(func() []int64 { return tx.Unowned(c.ThreadID) }) {
		if !c.wants(r) {
			continue
		}
		if malformed := tx.take(r, Event{Kind: TakenOver}); malformed != nil {
			tx.Skip(malformed)
		} else {
			c.Records = append(c.Records, r)
		}
	}
	c.JobsElsewhere = !c.Unheard && tx.hasJobsElsewhere(c.ThreadID)
	return nil
}

func (c *TakeThread) wants(r *Record) bool {
	inThread := r.ThreadID == c.ThreadID
	if c.Unheard {
		return r.matters() && !r.Nested() && r.State.Ended() && (inThread || r.State == protocol.CallUnknown)
	}
	return r.Delivery == Owed && (r.IsJob() || !c.OnlyJobs && (inThread || r.Open()))
}

// Reload reads again a call that this process has taken over.
type Reload struct {
	command
	Key Digest

	// Record is nil unless the call is still this process's, and its outcome still owed.
	Record *Record
}

func (c *Reload) run(tx *transaction) error {
	c.Record = nil
	r, err := tx.lockCall(c.Key)
	if r == nil || r.Owner != tx.Self() || r.Delivery != Owed {
		return err
	}
	c.Record = r
	return tx.load(r)
}

// take makes this process the owner of a call that was read under the lock.
func (tx *transaction) take(r *Record, event Event) error {
	if err := tx.load(r); err != nil {
		return err
	}
	_, err := tx.advance(r, event)
	return err
}

// load reads what is needed to go on with a call, or to say how it ended.
func (tx *transaction) load(r *Record) (err error) {
	if r.Open() {
		r.Interactions, err = tx.Questions(r.ID)
	}
	tx.loadChildren(r)
	return err
}

// Reconcile settles what dead processes left, and expires the detached calls that
// have waited too long.
type Reconcile struct {
	command
	// AllAgents has it do so for the other agents too, as it always does in a store that sees them.
	AllAgents bool

	// Counts are those of the store's own agent.
	Counts protocol.Reconciled
}

func (c *Reconcile) run(tx *transaction) error {
	c.Counts = tx.reconcile()
	if c.AllAgents || tx.SeesAllAgents() {
		for _, agent := range tx.AgentsToReconcile() {
			tx.ActAs(agent)
			tx.reconcile()
		}
	}
	return nil
}

// reconcile cuts off those calls of dead owners that cannot go on. The ones that wait
// are not rewritten: removing their owner detaches them, however many there are.
func (tx *transaction) reconcile() (counts protocol.Reconciled) {
	for _, owner := range tx.DeadOwners() {
		tx.Lock()
		for r := range tx.records(tx.Active(owner)) {
			cancelled, _ := tx.advance(r, Event{Kind: Orphaned, Dead: owner}) // It is never refused.
			counts.Cancelled += len(cancelled)
			if r.Started && r.State.Ended() {
				counts.Unknown++
			}
		}
		counts.Detached += tx.RemoveOwner(owner)
		if owner == tx.heir { // It must stay removed, so later calls get another.
			tx.heir = NewOwner()
		}
	}
	for r := range tx.lockRecords(tx.Overdue) {
		tx.note(r, Expired)
	}
	return counts
}
