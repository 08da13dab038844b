package storetest

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func batchTests() []test {
	return []test{
		commandSeesThoseBeforeItInItsBatch,
		refusalDoesNotFailTheBatch,
		faultUndoesTheWholeBatch,
		outcomeIsStoredAfterItsBatchHasFailed,
		longStopIsAllOrNothing,
		refusedCommandLeavesNothingHalfDone,
		blockedBatchOnlyReads,
		blockedBatchStillGivesADeliveredOutcome,
		lockedStoreFailsWritesAndAllowsReads,
		callbacksComeInOrderAndAfterTheCommit,
		closeRunsWhatIsQueuedAndRefusesTheRest,
	}
}

func commandSeesThoseBeforeItInItsBatch(t *testing.T, p *Process) {
	c := Named("a")
	before := &persist.ListCalls{Limit: 10}
	after := &persist.ListCalls{Limit: 10}
	p.Do(before, Asking(c, "q"), Approving("q"), Starting(c), Finishing(c, success("ok")), after)
	Equal(t, IDs(before.Records), "")
	Equal(t, after.Records[0].State, protocol.CallCompleted)
}

func refusalDoesNotFailTheBatch(t *testing.T, p *Process) {
	commands := []persist.Command{Approving("none"), Starting(Named("a")), Starting(Named("a")), Starting(Named("b"))}
	refusals, err := p.apply(persist.Batch{Commands: commands})
	Check(t, err)
	failsAs(t, refusals[0], protocol.NotFound)
	Check(t, refusals[1])
	failsAs(t, refusals[2], protocol.Conflict)
	Check(t, refusals[3])
	Equal(t, p.Peer().Journal(), "a b")
}

// unknownCommand is one that no store has, so it is a fault and no refusal.
type unknownCommand struct{ persist.Command }

func faultUndoesTheWholeBatch(t *testing.T, p *Process) {
	commands := []persist.Command{Starting(Named("a")), Asking(Named("b"), "b"), unknownCommand{}}
	_, err := p.apply(persist.Batch{Commands: commands})
	Names(t, err, p.Name(), "unknownCommand")
	Equal(t, p.Journal(), "")
	Equal(t, p.Inbox(), "")

	// That batch would have added this process to the owners. The next one must do so.
	p.Do(commands[:2]...)
	other := p.Peer()
	Equal(t, other.Standing(Named("a")), "running owed other")
	p.Die()
	Equal(t, other.Reconcile(), protocol.Reconciled{Detached: 1, Unknown: 1})
}

func outcomeIsStoredAfterItsBatchHasFailed(t *testing.T, p *Process) {
	c := Named("a")
	p.Start(c)
	Names(t, p.Try(Finishing(c, success("undone")), unknownCommand{}), p.Name(), "unknownCommand")
	Equal(t, p.Claim(c).Record.State, protocol.CallRunning)
	p.Finish(c)
	Equal(t, p.Peer().record(c).Result, success("ok"))
}

func longStopIsAllOrNothing(t *testing.T, p *Process) {
	var calls []persist.Call
	var commands []persist.Command
	for i := range 300 {
		calls = append(calls, Named(strconv.Itoa(i)))
		commands = append(commands, Starting(calls[i]))
	}
	p.Do(commands...)
	before := p.Records()
	stop := Stopping(protocol.ReasonInterrupted, calls...)
	Names(t, p.Try(stop, unknownCommand{}), p.Name(), "unknownCommand")
	Equal(t, p.Records(), before)
	Equal(t, len(Get(p, stop).Keys), len(calls))
}

// snapshot reads all that the commands of the next test could change.
func (p *Process) snapshot() []any {
	p.t.Helper()
	return []any{
		p.Records(),
		Get(p, &persist.ListQuestions{Limit: 100}).Questions,
		p.answers(),
		p.remembered("thread"),
		p.remembered(sharedThread),
		Get(p, &persist.ListInit{}).Jobs,
		Get(p, &persist.ListArtifacts{}).Artifacts,
	}
}

const sharedThread = "mcp-0123456789abcdef"

func refusedCommandLeavesNothingHalfDone(t *testing.T, p *Process) {
	p.Ask(Named("detached"))
	p = p.Successor()
	p.Reconcile()
	p.Ask(Named("waiting"))
	p.Ask(Named("answered"))
	p.Approve("answered")
	p.Ask(NewCall(sharedThread, "turn", "shared"))
	p.Complete(Named("ended"))
	p.cutOff(Named("unknown"))
	p.Do(startingInit("docs", 1), addingArtifact("art", "thread", digest()))
	p.Peer().Ask(Named("theirs"))

	invalid := answering("detached", always())
	invalid.Values = values{check: func() error { return protocol.Errorf(protocol.InvalidInput, "no") }}
	invalid.TakeOver = true
	unfinished := persist.Outcome{State: protocol.CallReady, Result: success("ok")}
	before := p.snapshot()
	for name, command := range map[string]persist.Command{
		"start of a waiting call":   &persist.Start{Call: inFolder("/new", Named("waiting")), ApprovedBy: "bo"},
		"start of a repeat":         Starting(Retry(Named("unknown"), "again")),
		"start of a detached call":  Starting(Named("detached")),
		"claim of a repeat":         p.claiming(Retry(Named("unknown"), "again")),
		"claim of another's call":   p.claiming(Named("theirs")),
		"question of an ended call": Asking(Named("ended"), "late"),
		"question of another's":     Asking(Named("theirs"), "late"),
		"second outcome":            &persist.Finish{Call: Named("ended"), ApprovedBy: "bo"},
		"outcome that ends nothing": &persist.Finish{Call: Named("waiting"), Outcome: unfinished},
		"invalid answer":            invalid,
		"second answer":             answering("answered", always()),
		"shared thread's approval":  answering("shared", always()),
		"one init job too many":     startingInit("code", 1),
		"removal of two artifacts":  &persist.RemoveArtifacts{IDs: []string{"art", "none"}},
	} {
		write := &persist.PutThread{After: persist.Thread{ID: name}} // It has the batch committed.
		refusals, err := p.apply(persist.Batch{Commands: []persist.Command{command, write}})
		if err != nil || refusals[0] == nil || refusals[1] != nil {
			t.Fatalf("%s: the fault is %v, and the refusals are %v", name, err, refusals)
		}
		t.Log(name)
		Equal(t, p.snapshot(), before)
	}
	Equal(t, p.Successor().Reconcile(), protocol.Reconciled{Detached: 3})
}

// reads returns commands that write nothing, given only the waiting call "a".
func reads() []persist.Command {
	return []persist.Command{
		&persist.ListCalls{Limit: 10},
		&persist.ListQuestions{Limit: 10},
		&persist.ListAnswers{},
		&persist.ListInit{},
		&persist.ListArtifacts{},
		&persist.Claim{Call: readOnly(Named("new"))},
		&persist.Reconcile{},
		&persist.ReconcileInit{},
		&persist.TakeThread{ThreadID: "second"},
		&persist.Prune{},
		Stopping(protocol.ReasonInterrupted, Named("never stored")),
	}
}

func blockedBatchOnlyReads(t *testing.T, p *Process) {
	c := Named("a")
	p.Ask(c)
	before := p.snapshot()
	blocked := errors.New("an earlier write is delayed")
	commands := reads()
	refusals, err := p.apply(persist.Batch{Commands: commands, Blocked: blocked})
	Check(t, errors.Join(append(refusals, err)...))
	Equal(t, IDs(commands[0].(*persist.ListCalls).Records), "a")

	for _, command := range []persist.Command{
		Starting(Named("b")),
		Asking(Named("b"), "b"),
		Approving("a"),
		Finishing(c, success("ok")),
		Stopping(protocol.ReasonInterrupted, c),
		&persist.Withdraw{ID: "a", Reason: protocol.ReasonExpired},
		&persist.Release{Key: c.Key},
		&persist.PutThread{After: persist.Thread{ID: "thread"}},
		startingProgram("thread", "turn", "program"),
		startingInit("docs", 1),
		addingArtifact("art", "thread", digest()),
		// These write nothing, but the delayed write could change what they find.
		p.claiming(Named("b")),
		stoppingThread(protocol.ReasonInterrupted, ""),
		&persist.Stop{Reason: protocol.ReasonShutdown, Scope: persist.Scope{Process: true}},
		&persist.ListChildren{Parent: c.Key},
		&persist.FindApproval{ThreadID: "thread"},
		&persist.CheckProgram{ThreadID: "thread", CallID: "program"},
	} {
		_, err := p.apply(persist.Batch{Commands: []persist.Command{command}, Blocked: blocked})
		if !errors.Is(err, blocked) {
			t.Errorf("%T gave %v", command, err)
		}
	}
	Equal(t, p.snapshot(), before)
	Equal(t, p.thread("thread"), nil)
	p.Approve("a")
}

func blockedBatchStillGivesADeliveredOutcome(t *testing.T, p *Process) {
	p.Complete(Named("sent"))
	p.Deliver(Named("sent"))
	p.Complete(Named("unsent"))
	blocked := errors.New("an earlier write is delayed")
	claim := p.claiming(Named("sent"))
	refusals, err := p.apply(persist.Batch{Commands: []persist.Command{claim}, Blocked: blocked})
	Check(t, errors.Join(append(refusals, err)...))
	Equal(t, claim.Record.Result, success("ok"))

	_, err = p.apply(persist.Batch{Commands: []persist.Command{p.claiming(Named("unsent"))}, Blocked: blocked})
	failsAs(t, err, blocked)
}

func lockedStoreFailsWritesAndAllowsReads(t *testing.T, p *Process) {
	p.Ask(Named("a"))
	other := p.Peer(func(o *Options) { o.LockTimeout = 20 * time.Millisecond })
	Check(t, p.WhileLocked("a", func() {
		for _, write := range []persist.Command{Approving("a"), Starting(Named("b")), Asking(Named("c"), "c")} {
			err := other.Try(write)
			failsAs(t, err, persist.ErrLocked)
			Names(t, err, other.Name(), "locked")
		}
		other.Do(reads()...)
		other.isNew(Named("d"))
		Equal(t, other.Inbox(), "a")
		Equal(t, other.thread("thread"), nil)
	}))
	Equal(t, p.Journal(), "a")
	other.Start(Named("b"))
}

func callbacksComeInOrderAndAfterTheCommit(t *testing.T, p *Process) {
	other := p.Peer()
	queue := persist.NewQueue(p, time.Minute)
	var got, want []int
	for i := range 300 {
		want = append(want, i)
		id := strconv.Itoa(i - i%2)
		var command persist.Command = &persist.PutThread{After: persist.Thread{ID: id}}
		if i%2 == 1 {
			command = &persist.ListAnswers{}
		}
		queue.Submit(command, func(err error) {
			thread, readErr := other.Thread(id)
			if thread == nil || err != nil {
				t.Errorf("command %d was reported before another process saw its thread: %v, %v", i, err, readErr)
			}
			got = append(got, i)
		})
	}
	Check(t, queue.Close())
	Equal(t, got, want)
}

func closeRunsWhatIsQueuedAndRefusesTheRest(t *testing.T, p *Process) {
	queue := persist.NewQueue(p, time.Minute)
	for _, id := range []string{"a", "b", "c"} {
		queue.Begin(Starting(Named(id)))
	}
	Check(t, queue.Close())
	Names(t, <-queue.Begin(Starting(Named("d"))), p.Name(), "closed")
	next := p.Peer()
	Equal(t, next.Journal(), "a b c")
	Equal(t, next.Reconcile(), protocol.Reconciled{Unknown: 3})
}
