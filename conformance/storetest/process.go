package storetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Process is an open store. Its methods apply one batch each, and end the test if
// that fails, unless they return an error. One goroutine may use it at a time.
type Process struct {
	persist.Store
	// Later is how far its clock is ahead of the others'.
	Later time.Duration
	// Skipped are the malformed records that it has passed over.
	Skipped []error

	t       testing.TB
	fixture Fixture
	options Options
	// ticks is shared by the processes of a store. Each reading of a clock adds a
	// millisecond, so no two events have the same time.
	ticks *atomic.Int64
	dead  bool
}

// Launch opens a store's first process. It dies at the end of the test, if not before.
func Launch(t testing.TB, fixture Fixture, changes ...func(*Options)) *Process {
	t.Helper()
	ticks := new(atomic.Int64)
	ticks.Store(time.Now().UnixMilli())
	return (&Process{t: t, fixture: fixture, ticks: ticks}).Peer(changes...)
}

// Peer opens another process on the same store. It has the default options, but for changes.
func (p *Process) Peer(changes ...func(*Options)) *Process {
	p.t.Helper()
	peer := &Process{t: p.t, fixture: p.fixture, ticks: p.ticks}
	peer.options = Options{
		Agent:       "default",
		Patience:    Patience,
		Retention:   Retention,
		LockTimeout: 10 * time.Second,
		Skipped:     func(err error) { peer.Skipped = append(peer.Skipped, err) },
		Now:         peer.now,
	}
	for _, change := range changes {
		change(&peer.options)
	}
	store, err := p.fixture.Open(peer.options)
	Check(p.t, err)
	peer.Store = store
	p.t.Cleanup(peer.Die)
	return peer
}

func otherAgent(o *Options) { o.Agent = "other" }

func (p *Process) now() time.Time { return time.UnixMilli(p.ticks.Add(1)).Add(p.Later) }

// Die ends the process. It may be repeated.
func (p *Process) Die() {
	p.t.Helper()
	if p.dead || p.fixture.Kill == nil {
		Check(p.t, p.Close())
		return
	}
	p.dead = true
	Check(p.t, p.fixture.Kill(p.Store))
}

// Close closes the store, unless the process has ended.
func (p *Process) Close() error {
	if p.dead {
		return nil
	}
	p.dead = true
	return p.Store.Close()
}

// Successor has the process die, and returns the one that starts next.
func (p *Process) Successor() *Process {
	p.t.Helper()
	p.Die()
	return p.Peer()
}

func (p *Process) apply(batch persist.Batch) (refusals []error, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), p.options.LockTimeout)
	defer cancel()
	return p.Apply(ctx, batch)
}

// Try applies commands in one batch, and returns the fault or the refusals.
func (p *Process) Try(commands ...persist.Command) error {
	refusals, err := p.apply(persist.Batch{Commands: commands})
	return errors.Join(append(refusals, err)...)
}

// Do applies commands in one batch.
func (p *Process) Do(commands ...persist.Command) {
	p.t.Helper()
	Check(p.t, p.Try(commands...))
}

// Get applies a command, and returns it with its results.
func Get[C persist.Command](p *Process, command C) C {
	p.t.Helper()
	p.Do(command)
	return command
}

// refuses checks that a command is refused, which is no fault of the store.
func (p *Process) refuses(command persist.Command, kind protocol.Kind) {
	p.t.Helper()
	refusals, err := p.apply(persist.Batch{Commands: []persist.Command{command}})
	Check(p.t, err)
	failsAs(p.t, refusals[0], kind)
}

// WhileLocked approves an open question, and calls during in the middle of that
// batch, with the store's lock held.
func (p *Process) WhileLocked(question string, during func()) error {
	answer := Approving(question)
	once := sync.OnceFunc(during)
	answer.Values = values{check: func() error {
		once()
		return nil
	}}
	return p.Try(answer)
}

// Start starts a call.
func (p *Process) Start(c persist.Call) {
	p.t.Helper()
	p.Do(&persist.Start{Call: c, Sender: persist.Sender{At: p.now()}})
}

// Finish completes a call with the text "ok".
func (p *Process) Finish(c persist.Call) {
	p.t.Helper()
	p.Do(Finishing(c, success("ok")))
}

// Complete starts and finishes a call.
func (p *Process) Complete(c persist.Call) {
	p.t.Helper()
	p.Start(c)
	p.Finish(c)
}

// Ask stores a question that has the call's id.
func (p *Process) Ask(c persist.Call) {
	p.t.Helper()
	p.Do(Asking(c, c.CallID))
}

// Approve says yes to a question.
func (p *Process) Approve(id string) {
	p.t.Helper()
	p.Do(Approving(id))
}

// Deliver records that a host has a call's outcome.
func (p *Process) Deliver(c persist.Call) {
	p.t.Helper()
	p.Do(&persist.Acknowledge{Key: c.Key})
}

func (p *Process) claiming(c persist.Call) *persist.Claim {
	return &persist.Claim{Call: c, Sender: persist.Sender{At: p.now()}}
}

// Claim looks up a call that was sent just now.
func (p *Process) Claim(c persist.Call) *persist.Claim {
	p.t.Helper()
	return Get(p, p.claiming(c))
}

// isNew checks that a call is not stored and repeats none.
func (p *Process) isNew(c persist.Call) {
	p.t.Helper()
	if claim := p.Claim(c); claim.Record != nil || claim.Retry || claim.Earlier {
		p.t.Fatalf("%s is not new: %+v", c.CallID, claim.Record)
	}
}

// repeats returns the refusal that a command must get for repeating a call.
func (p *Process) repeats(command persist.Command) persist.RepeatError {
	p.t.Helper()
	err := p.Try(command)
	refusal, ok := errors.AsType[*persist.RepeatError](err)
	if !ok {
		p.t.Fatalf("got %v, want the refusal of a repeat", err)
	}
	return *refusal
}

// Reconcile settles what dead processes left.
func (p *Process) Reconcile() protocol.Reconciled {
	p.t.Helper()
	return Get(p, &persist.Reconcile{}).Counts
}

// TakeThread takes over what a thread is owed.
func (p *Process) TakeThread(thread string) []*persist.Record {
	p.t.Helper()
	return Get(p, &persist.TakeThread{ThreadID: thread}).Records
}

// Records lists all calls. It changes nothing.
func (p *Process) Records() []*persist.Record {
	p.t.Helper()
	return Get(p, &persist.ListCalls{Limit: 10_000}).Records
}

// Journal returns the ids of all calls.
func (p *Process) Journal() string {
	p.t.Helper()
	return IDs(p.Records())
}

// record returns the record that was first stored for a call, or nil.
func (p *Process) record(c persist.Call) *persist.Record {
	p.t.Helper()
	for _, r := range p.Records() {
		if r.Key == c.Key {
			return r
		}
	}
	return nil
}

// Standing describes a call as "state/reason delivery holder", or as "absent".
func (p *Process) Standing(c persist.Call) string {
	p.t.Helper()
	r := p.record(c)
	if r == nil {
		return "absent"
	}
	holder := "other"
	switch r.Owner {
	case persist.Nobody:
		holder = "nobody"
	case p.Self():
		holder = "self"
	}
	state := strings.TrimSuffix(fmt.Sprintf("%s/%s", r.State, r.Reason), "/")
	return fmt.Sprintf("%s %s %s", state, r.Delivery, holder)
}

func (p *Process) find(id string) *persist.FindQuestion {
	p.t.Helper()
	return Get(p, &persist.FindQuestion{Reference: persist.Reference{ID: id}})
}

// Inbox returns the ids of the open questions.
func (p *Process) Inbox() string {
	p.t.Helper()
	return p.inboxPage("", 0, 100)
}

func (p *Process) inboxPage(thread string, after int64, limit int) string {
	p.t.Helper()
	var ids []string
	for _, q := range Get(p, &persist.ListQuestions{ThreadID: thread, After: after, Limit: limit}).Questions {
		ids = append(ids, q.Interaction.ID)
	}
	return strings.Join(ids, " ")
}

func (p *Process) answers() []persist.Interaction {
	p.t.Helper()
	return Get(p, &persist.ListAnswers{}).Interactions
}

// remembered returns who approved the usual question for the rest of a thread.
func (p *Process) remembered(thread string) string {
	p.t.Helper()
	return Get(p, &persist.FindApproval{ThreadID: thread, Basis: digest("basis")}).By
}

func (p *Process) putThread(thread persist.Thread) {
	p.t.Helper()
	p.Do(&persist.PutThread{After: thread})
}

func (p *Process) thread(id string) *persist.Thread {
	p.t.Helper()
	thread, err := p.Thread(id)
	Check(p.t, err)
	return thread
}

// stopsNothing checks that a stop ends no call and cancels no question.
func (p *Process) stopsNothing(stop *persist.Stop) {
	p.t.Helper()
	p.Do(stop)
	Equal(p.t, len(stop.Keys), 0)
	Equal(p.t, len(stop.Cancelled), 0)
}

func (p *Process) prune() (more bool) {
	p.t.Helper()
	return Get(p, &persist.Prune{}).More
}
