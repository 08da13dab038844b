package storetest

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func takeoverTests() []test {
	return []test{
		sameCallAgainTakesOverWithItsQuestions,
		liveOwnersCallsAreUntouched,
		retryJoinsAndMovesTheCall,
		retryJoinsAfterAWriteInTheSameBatch,
		identicalCallsEachGetTheirOwnRetry,
		takeThreadTakesWhatIsOwed,
		takeThreadTakesTheOpenCallsOfSubAgents,
		takeThreadCanTakeTheEffectsThatNoHostHasHeardOf,
		callIsCountedWithTheOwnerThatTookIt,
		answerWaitsForATakeover,
		answerTakesOverOnlyWhatNobodyHolds,
		reloadReadsACallThatIsStillOursAndOwed,
		oneOfManyWinsATakeover,
	}
}

func sameCallAgainTakesOverWithItsQuestions(t *testing.T, p *Process) {
	c := resumable(Named("a"))
	p.Start(c)
	p.Do(Asking(c, "first"))
	p.Approve("first")
	p.Start(c)
	p.Do(Asking(c, "second"))
	p = p.Successor()
	for range 2 {
		claim := p.Claim(c)
		asked := claim.Record.Interactions
		Equal(t, claim.Retry, false)
		Equal(t, len(asked), 2)
		Equal(t, *asked[0].Answer, yes())
		Equal(t, asked[1].ID, "second")
		Equal(t, asked[1].Open(), true)
		Equal(t, p.Standing(c), "waiting owed self")
	}
}

func liveOwnersCallsAreUntouched(t *testing.T, p *Process) {
	waiting := Named("waiting")
	running := Named("running")
	ended := Named("ended")
	p.Ask(waiting)
	p.Start(running)
	p.Complete(ended)
	before := p.Records()

	other := p.Peer()
	other.refuses(other.claiming(waiting), protocol.Busy)
	other.refuses(other.claiming(running), protocol.Busy)
	Equal(t, other.Claim(ended).Record.Result, success("ok"))
	for _, c := range []persist.Call{waiting, running, ended} {
		other.isNew(Retry(c, "sibling"))
		other.refuses(Starting(c), protocol.Busy)
		other.refuses(Asking(c, "q"), protocol.Busy)
		other.refuses(Finishing(c, success("mine")), protocol.Busy)
		other.Deliver(c)
		other.Do(&persist.Release{Key: c.Key})
		other.Do(&persist.Release{Key: c.Key, Retract: true})
		Equal(t, Get(other, &persist.Reload{Key: c.Key}).Record, nil)
	}
	Equal(t, IDs(other.TakeThread("thread")), "")
	other.stopsNothing(stoppingThread(protocol.ReasonInterrupted, "", waiting, running, ended))
	Equal(t, other.find("waiting").Record.Owner, p.Self())
	Equal(t, p.Records(), before)
}

func retryJoinsAndMovesTheCall(t *testing.T, p *Process) {
	c := background(Named("a"))
	p.Ask(c)
	p = p.Successor()
	p.isNew(NewCall("second", "turn", "a"))
	p.isNew(Named("other work"))

	again := Retry(c, "b")
	claim := p.Claim(again)
	moved := again
	moved.Key = c.Key
	Equal(t, claim.Retry, true)
	Equal(t, claim.Earlier, false)
	Equal(t, claim.Record.Call, moved)
	Equal(t, claim.Record.Interactions[0].ID, "a")
	Equal(t, p.record(c).Call, moved)
	for _, id := range []string{"a", "b"} {
		byCall := persist.Reference{ThreadID: "thread", CallID: id}
		Equal(t, Get(p, &persist.FindQuestion{Reference: byCall}).Interaction.ID, "a")
	}
	p.Peer().refuses(p.claiming(Retry(c, "c")), protocol.Busy)

	p.Approve("a")
	p.Complete(again)
	p.Deliver(again)
	p.isNew(Retry(c, "c"))
	Equal(t, p.Claim(c).Record.State, protocol.CallCompleted)
	Equal(t, p.Journal(), "b")
}

func retryJoinsAfterAWriteInTheSameBatch(t *testing.T, p *Process) {
	p.Complete(Named("a"))
	claim := p.claiming(Retry(Named("a"), "b"))
	p.Successor().Do(&persist.KeepThread{ID: "thread"}, claim)
	Equal(t, claim.Retry, true)
	Equal(t, claim.Record.State, protocol.CallCompleted)
}

func identicalCallsEachGetTheirOwnRetry(t *testing.T, p *Process) {
	a := Named("a")
	b := Retry(a, "b")
	p.Ask(a)
	p.isNew(b)
	p.Ask(b)
	p = p.Successor()
	Equal(t, IDs(p.TakeThread("thread")), "a b")
	Equal(t, p.Claim(Retry(a, "c")).Record.Key, a.Key)
	Equal(t, p.Claim(Retry(a, "d")).Record.Key, b.Key)
}

func takeThreadTakesWhatIsOwed(t *testing.T, p *Process) {
	elsewhere := NewCall("second", "turn", "elsewhere")
	p.Ask(Named("waiting"))
	p.Start(Named("running"))
	p.Complete(Named("unsent"))
	p.Complete(Named("sent"))
	p.Deliver(Named("sent"))
	p.Ask(elsewhere)
	Equal(t, IDs(p.TakeThread("thread")), "")
	for range 2 { // The first successor dies too.
		p = p.Successor()
		taken := p.TakeThread("thread")
		Equal(t, IDs(taken), "waiting running unsent")
		Equal(t, taken[0].Interactions[0].ID, "waiting")
		Equal(t, taken[1].State, protocol.CallUnknown)
		Equal(t, IDs(p.TakeThread("thread")), "")
		Equal(t, p.Standing(elsewhere), "waiting owed nobody")
	}
}

func takeThreadTakesTheOpenCallsOfSubAgents(t *testing.T, p *Process) {
	p.putThread(persist.Thread{ID: "child", Parent: "thread"})
	p.putThread(persist.Thread{ID: "grandchild", Parent: "child"})
	p.putThread(persist.Thread{ID: "fork", ForkedFrom: "thread"})
	for _, thread := range []string{"child", "grandchild", "fork"} {
		p.Ask(NewCall(thread, "turn", thread))
	}
	p.Complete(NewCall("child", "turn", "ended"))
	Equal(t, IDs(p.Successor().TakeThread("thread")), "child grandchild")
}

func takeThreadCanTakeTheEffectsThatNoHostHasHeardOf(t *testing.T, p *Process) {
	p.putThread(persist.Thread{ID: "child", Parent: "thread"})
	p.Ask(Named("waiting"))
	p.Start(Named("stopped"))
	p.Do(Stopping(protocol.ReasonInterrupted, Named("stopped")))
	p.Complete(Named("unsent"))
	p.Complete(Named("sent"))
	p.Deliver(Named("sent"))
	p.Complete(NewCall("child", "turn", "completed"))
	p.Start(NewCall("child", "turn", "cut-off"))
	unheard := Get(p.Successor(), &persist.TakeThread{ThreadID: "thread", Unheard: true})
	Equal(t, IDs(unheard.Records), "stopped unsent cut-off")
}

func callIsCountedWithTheOwnerThatTookIt(t *testing.T, p *Process) {
	for _, c := range []persist.Call{Named("a"), Named("b"), Named("c"), NewCall("second", "turn", "d")} {
		p.Ask(c)
	}
	p = p.Successor()
	p.TakeThread("thread")
	p.Approve("a")
	p.Approve("b")
	p.Complete(Named("a"))
	Equal(t, p.Successor().Reconcile(), protocol.Reconciled{Detached: 2})
}

func answerWaitsForATakeover(t *testing.T, p *Process) {
	p.Ask(Named("a"))
	terminal := p.Successor()
	terminal.Approve("a")
	Equal(t, terminal.Standing(Named("a")), "ready owed nobody")
	Equal(t, *terminal.Successor().TakeThread("thread")[0].Interactions[0].Answer, yes())
}

func takingOver(id string) *persist.Answer {
	answer := Approving(id)
	answer.TakeOver = true
	return answer
}

func answerTakesOverOnlyWhatNobodyHolds(t *testing.T, p *Process) {
	p.Ask(Named("held"))
	p.Ask(Named("left"))
	other := p.Peer()
	Equal(t, Get(other, takingOver("held")).Taken == nil, true)
	Equal(t, other.Standing(Named("held")), "ready owed other")
	p.Die()
	answer := Get(other, takingOver("left"))
	Equal(t, answer.Taken.ID, answer.Record.ID)
	Equal(t, *answer.Record.Interactions[0].Answer, yes())
	Equal(t, other.Standing(Named("left")), "ready owed self")
}

func reloadReadsACallThatIsStillOursAndOwed(t *testing.T, p *Process) {
	c := Named("a")
	reload := &persist.Reload{Key: c.Key}
	Equal(t, Get(p, reload).Record, nil)
	p.Ask(c)
	p = p.Successor()
	p.Reconcile()
	Equal(t, Get(p, reload).Record, nil)

	p.TakeThread("thread")
	p.Peer().Approve("a")
	Equal(t, Get(p, reload).Record.State, protocol.CallReady)
	Equal(t, *reload.Record.Interactions[0].Answer, yes())
	p.Complete(c)
	Equal(t, Get(p, reload).Record.Result, success("ok"))
	p.Deliver(c)
	Equal(t, Get(p, reload).Record, nil)
}

func oneOfManyWinsATakeover(t *testing.T, dead *Process) {
	var calls []persist.Call
	for i := range 20 {
		id := strconv.Itoa(i)
		calls = append(calls, NewCall(id, "turn", id))
		dead.Ask(calls[i])
	}
	dead.Die()
	byClaim := func(p *Process, c persist.Call) (bool, error) {
		claim := p.claiming(c)
		err := p.Try(claim)
		return claim.Record != nil, err
	}
	byRetry := func(p *Process, c persist.Call) (bool, error) { return byClaim(p, Retry(c, "again")) }
	byThread := func(p *Process, c persist.Call) (bool, error) {
		take := &persist.TakeThread{ThreadID: c.ThreadID}
		err := p.Try(take)
		return len(take.Records) > 0, err
	}
	byAnswer := func(p *Process, c persist.Call) (bool, error) {
		answer := takingOver(c.CallID)
		err := p.Try(answer)
		return answer.Taken != nil, err
	}
	ways := []func(*Process, persist.Call) (bool, error){byClaim, byClaim, byRetry, byThread, byAnswer}
	var rivals []*Process
	for range ways {
		rivals = append(rivals, dead.Peer())
	}
	for i, c := range calls {
		var winners atomic.Int32
		var wg sync.WaitGroup
		for n, p := range rivals {
			wg.Go(func() {
				won, err := ways[(n+i)%len(ways)](p, c)
				if err != nil && !errors.Is(err, protocol.Busy) {
					t.Error(err)
				} else if won && err == nil {
					winners.Add(1)
				}
			})
		}
		wg.Wait()
		Equal(t, winners.Load(), 1)
	}
}
