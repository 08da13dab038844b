package storetest

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func programTests() []test {
	return []test{
		childrenAreListedInOrderAndAbridged,
		childrenEndWithTheirProcess,
		childrenAreDeliveredWithTheirProgram,
		childOfAStoppedProgramGivesItsOutcomeOnceToTheNext,
		programThatSucceedsMustPassOnAnUnknownOutcome,
		pruneKeepsTheChildrenOfAProgramThatIsKept,
		providersProgramMakesCallsWhileItIsOpen,
		providersProgramIsStoppedWithItsLatestTurn,
	}
}

func startingProgram(thread, turn, id string) *persist.StartProgram {
	return &persist.StartProgram{Program: protocol.ProgramStart{ThreadID: thread, TurnID: turn, CallID: id}}
}

func (p *Process) children(program persist.Call) []*persist.Record {
	p.t.Helper()
	return Get(p, &persist.ListChildren{Parent: program.Key}).Children
}

func childrenAreListedInOrderAndAbridged(t *testing.T, p *Process) {
	program := Named("program")
	long := strings.Repeat("x", 100_000)
	Equal(t, len(p.children(program)), 0)
	p.Start(childOf(Named("another program"), Named("other")))
	for _, id := range []string{"p.10", "p.2", "p.1"} {
		c := childOf(program, Named(id))
		c.Arguments = json.RawMessage(strconv.Quote(long))
		p.Do(Starting(c), Finishing(c, success(long)))
	}
	children := p.children(program)
	Equal(t, IDs(children), "p.1 p.2 p.10")
	Equal(t, string(children[0].Arguments), `"`+long[:999])
	Equal(t, children[0].Result, success(long[:1000]))
	Equal(t, p.record(Named("p.1")).Result, success(long))
}

func childrenEndWithTheirProcess(t *testing.T, p *Process) {
	program := Named("program")
	p.Start(program)
	p.Complete(childOf(program, Named("1")))
	p.Start(childOf(program, Named("2")))
	p.Ask(childOf(program, Named("3")))
	p = p.Successor()
	Equal(t, p.Reconcile(), protocol.Reconciled{Cancelled: 1, Unknown: 2})
	Equal(t, p.Standing(Named("1")), "completed withheld nobody")
	Equal(t, p.Standing(Named("2")), "unknown/lost withheld nobody")
	Equal(t, p.Standing(Named("3")), "cancelled/lost withheld nobody")
	taken := p.TakeThread("thread")
	Equal(t, IDs(taken), "program")
	Equal(t, IDs(taken[0].Children), "1 2 3")
	Equal(t, IDs(p.record(program).Children), "1 2 3")
}

func childrenAreDeliveredWithTheirProgram(t *testing.T, p *Process) {
	program := Named("program")
	child := childOf(program, Named("child"))
	p.Start(program)
	p.Complete(child)
	p.Finish(program)
	Equal(t, p.Standing(child), "completed withheld self")
	p.Do(&persist.Acknowledge{Key: program.Key, HasChildren: true})
	Equal(t, p.Standing(child), "completed done self")
}

func childOfAStoppedProgramGivesItsOutcomeOnceToTheNext(t *testing.T, p *Process) {
	first := Named("first")
	child := childOf(first, Named("child"))
	p.Start(first)
	p.Complete(child)
	p.Do(Stopping(protocol.ReasonInterrupted, first))

	second := Named("second")
	p.Start(second)
	Equal(t, p.Claim(childOf(second, Retry(child, "a"))).Record.Key, child.Key)
	again := p.claiming(childOf(second, Retry(child, "b")))
	again.Reused = []persist.Digest{child.Key}
	Equal(t, Get(p, again).Record, nil)

	p.Finish(second)
	delivery := p.warning(second)
	delivery.Reused = again.Reused
	p.Do(delivery)
	Equal(t, p.record(child).Delivery, persist.Done)
	p.isNew(Retry(child, "c"))
}

func programThatSucceedsMustPassOnAnUnknownOutcome(_ *testing.T, p *Process) {
	for text, tells := range map[string]bool{"done": false, "its outcome is unknown": true} {
		program := Named("program: " + text)
		child := childOf(program, Named("child: "+text))
		timeout := persist.Outcome{State: protocol.CallUnknown, Result: &persist.Result{}}
		p.Do(Starting(program), Starting(child), &persist.Finish{Call: child, Outcome: timeout})
		p.Do(Finishing(program, success(text)))
		p.Do(p.warning(program))
		if tells {
			p.isNew(Retry(child, "again"))
		} else {
			p.repeats(p.claiming(Retry(child, "again")))
		}
	}
}

func pruneKeepsTheChildrenOfAProgramThatIsKept(t *testing.T, p *Process) {
	program := Named("program")
	p.Start(program)
	p.Complete(childOf(program, Named("child")))
	p.Later = Retention + time.Hour
	p.prune()
	Equal(t, p.Journal(), "program child")
}

func providersProgramMakesCallsWhileItIsOpen(t *testing.T, p *Process) {
	c := Named("a")
	c.Caller = &protocol.Caller{Type: protocol.CallerProgram, CallerID: "program"}
	p.refuses(p.claiming(c), protocol.InvalidInput)
	p.Do(startingProgram("thread", "turn", "program"))
	p.isNew(c)
	p.Start(c)
	Equal(t, p.record(c).Call, c)
	Equal(t, p.Standing(c), "running owed self")

	p.Do(&persist.CheckProgram{ThreadID: "thread", CallID: "program", Complete: true})
	p.Do(startingProgram("thread", "later", "program"))
	p.refuses(p.claiming(c), protocol.InvalidInput)
}

func providersProgramIsStoppedWithItsLatestTurn(_ *testing.T, p *Process) {
	check := &persist.CheckProgram{ThreadID: "thread", CallID: "program"}
	p.Do(startingProgram("thread", "turn", "program"))
	p.Do(startingProgram("thread", "later", "program"))
	p.Do(stoppingThread(protocol.ReasonInterrupted, "turn"))
	p.Do(stoppingThread(protocol.ReasonCompleted, "later"))
	p.Do(check)
	p.Do(stoppingThread(protocol.ReasonInterrupted, "later"))
	p.refuses(check, protocol.InvalidInput)
}
