package storetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func stopTests() []test {
	return []test{
		stopEndsOwnCalls,
		straysAreTheThreadsWithNoRecord,
		interruptLeavesAnOutcomeToARetryAlone,
		stopSparesACallThatARetryMoved,
		processRetriesACallThatItDetached,
		callsAreDetachedAndTakenBackInOneBatch,
	}
}

func stopEndsOwnCalls(t *testing.T, p *Process) {
	for reason, delivery := range map[protocol.Reason]string{
		protocol.ReasonInterrupted: "withheld",
		protocol.ReasonClosed:      "owed",
		protocol.ReasonShutdown:    "owed",
	} {
		thread := string(reason)
		waiting := NewCall(thread, "turn", "waiting-"+thread)
		running := NewCall(thread, "turn", "running")
		ended := NewCall(thread, "turn", "ended")
		p.Ask(waiting)
		p.Start(running)
		p.Complete(ended)
		p.Ask(NewCall(thread, "turn", "unnamed-"+thread))
		stop := Stopping(reason, waiting, running, ended, Named("never stored"))
		stop.Scope.Threads = []string{thread}
		p.Do(stop)
		Equal(t, stop.Keys, []persist.Digest{waiting.Key, running.Key})
		settled := protocol.Settled{ID: waiting.CallID, ThreadID: thread, Outcome: protocol.Cancelled, Reason: reason}
		Equal(t, stop.Cancelled, []protocol.Settled{settled})
		p.stopsNothing(stop)
		Equal(t, p.Standing(waiting), fmt.Sprintf("cancelled/%s done self", reason))
		Equal(t, p.Standing(running), fmt.Sprintf("unknown/%s withheld nobody", reason))
		Equal(t, p.Standing(ended), fmt.Sprintf("completed %s self", delivery))
		Equal(t, p.inboxPage(thread, 0, 10), "unnamed-"+thread)
	}
}

// scopeTests check which of a dead process's questions each scope leaves open.
func scopeTests() map[string]test {
	thread := []string{"thread"}
	tests := map[string]test{}
	for left, scope := range map[string]persist.Scope{
		"a b c d": {},
		"b c d":   {Threads: thread, TurnID: "turn"},
		"b d":     {Threads: thread, TurnID: "turn", Background: true},
		"d":       {Threads: thread},
		"":        {Threads: []string{"thread", "second"}},
	} {
		for _, taken := range []bool{false, true} {
			tests[fmt.Sprintf("leaves [%s], taken over %t", left, taken)] = func(t *testing.T, p *Process) {
				p.Ask(Named("a"))
				p.Ask(NewCall("thread", "next", "b"))
				p.Ask(background(NewCall("thread", "old", "c")))
				p.Ask(background(NewCall("second", "turn", "d")))
				p = p.Successor()
				if taken {
					p.TakeThread("thread")
				}
				stop := Get(p, &persist.Stop{Reason: protocol.ReasonInterrupted, Scope: scope})
				Equal(t, p.Inbox(), left)
				gone := 4 - len(strings.Fields(left))
				Equal(t, len(stop.Keys), gone)
				Equal(t, len(stop.Cancelled), gone)
			}
		}
	}
	return tests
}

func stoppingStrays() *persist.Stop {
	return &persist.Stop{Reason: protocol.ReasonClosed, Scope: persist.Scope{Strays: true}}
}

func straysAreTheThreadsWithNoRecord(t *testing.T, p *Process) {
	settled := NewCall("settled", "turn", "d")
	p.putThread(persist.Thread{ID: "thread"})
	p.Ask(Named("a"))
	p.Ask(NewCall("stray", "1", "b"))
	p.Ask(NewCall("stray", "2", "c"))
	p.Complete(settled)
	p.Deliver(settled)
	p.Do(startingProgram("thread", "turn", "kept"), startingProgram("program only", "turn", "dropped"))
	p = p.Successor()
	Equal(t, len(Get(p, stoppingStrays()).Keys), 2)
	Equal(t, p.Inbox(), "a")
	Equal(t, p.Standing(settled), "completed done nobody")
	p.Do(&persist.CheckProgram{ThreadID: "thread", CallID: "kept"})
	p.refuses(&persist.CheckProgram{ThreadID: "program only", CallID: "dropped"}, protocol.InvalidInput)
}

func interruptLeavesAnOutcomeToARetryAlone(t *testing.T, p *Process) {
	p.Start(Named("a"))
	p = p.Successor()
	p.Do(stoppingThread(protocol.ReasonInterrupted, "turn"))
	Equal(t, IDs(p.TakeThread("thread")), "")
	Equal(t, p.repeats(p.claiming(Retry(Named("a"), "b"))).Earlier[0].State, protocol.CallUnknown)
}

func stopSparesACallThatARetryMoved(t *testing.T, p *Process) {
	c := Named("a")
	again := Retry(c, "b")
	p.Ask(c)
	p = p.Successor()
	p.Claim(again)
	p.stopsNothing(stoppingThread(protocol.ReasonInterrupted, "turn", c))
	Equal(t, Get(p, Stopping(protocol.ReasonInterrupted, again)).Keys, []persist.Digest{c.Key})
}

func processRetriesACallThatItDetached(t *testing.T, p *Process) {
	c := Named("a")
	p.Ask(c)
	p.Do(Stopping(protocol.ReasonLost, c))
	Equal(t, p.Claim(Retry(c, "b")).Retry, true)
	Equal(t, p.Standing(c), "waiting owed self")
}

func callsAreDetachedAndTakenBackInOneBatch(t *testing.T, p *Process) {
	a := Named("a")
	b := Named("b")
	p.Ask(a)
	p.Ask(b)
	p.Do(Stopping(protocol.ReasonLost, a), p.claiming(a), Stopping(protocol.ReasonLost, b))
	Equal(t, p.Peer().Reconcile(), protocol.Reconciled{Detached: 1})
	Equal(t, p.Standing(a), "waiting owed self")
	Equal(t, p.Standing(b), "waiting owed nobody")
}
