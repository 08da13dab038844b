package storetest

import (
	"strconv"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func repeatTests() []test {
	return []test{
		undeliveredOutcomeGoesToARetry,
		retractedOutcomeGoesToARetryAndNotToATakeover,
		undeliveredOutcomeIsOutdatedByALaterEffect,
		repeatIsRefusedUntilTheModelIsTold,
		unknownOutcomeTellsOnlyAsACallsOwnResult,
		programThatWasToldStaysRefused,
		eachThreadOfALineageIsToldOnItsOwn,
		callsFollowAThreadThatJoinsALineageLate,
		retryInAForkTakesTheQuestionAlong,
		outcomeThatAForkBorrowsIsStillOwedToItsThread,
		repeatHasTheSameFolderAndComesWithinADay,
		readOnlyRepeatIsNeverRefused,
		startIsRefusedIfTheSameWorkWasCutOffMeanwhile,
		refusalNamesTheFirstFewCalls,
		laterUnknownCallBlocksInPlaceOfAnOlder,
		repeatIsFoundInTheBatchThatMadeItOne,
	}
}

// cutOff starts a call and interrupts it, so that its outcome is unknown.
func (p *Process) cutOff(c persist.Call) {
	p.t.Helper()
	p.Start(c)
	p.Do(Stopping(protocol.ReasonInterrupted, c))
}

// refuse checks that a call is refused as a repeat, and stores the refusal as its outcome.
func (p *Process) refuse(c persist.Call) {
	p.t.Helper()
	p.repeats(p.claiming(c))
	refusal := persist.Outcome{State: protocol.CallFailed, Result: &persist.Result{}, Refused: true}
	p.Do(&persist.Finish{Call: c, First: true, Outcome: refusal})
}

// warning returns the command which records that a call's model has its failure.
func (p *Process) warning(c persist.Call) *persist.Acknowledge {
	return &persist.Acknowledge{Key: c.Key, Warns: true, Telling: persist.Telling{ThreadID: c.ThreadID, At: p.now()}}
}

// tell refuses a call, and delivers the refusal to its model.
func (p *Process) tell(c persist.Call) {
	p.t.Helper()
	p.refuse(c)
	p.Do(p.warning(c))
}

func undeliveredOutcomeGoesToARetry(t *testing.T, p *Process) {
	c := Named("a")
	again := Retry(c, "b")
	p.Complete(c)
	p.isNew(again) // This process is still to deliver the outcome.
	p.Do(&persist.Release{Key: c.Key})
	claim := p.Claim(again)
	Equal(t, claim.Record.Result, success("ok"))
	Equal(t, claim.Retry, true)
	Equal(t, claim.Earlier, true)

	p.Deliver(again)
	claim = p.Claim(again)
	Equal(t, claim.Retry, false)
	Equal(t, claim.Earlier, true)
	Equal(t, p.Claim(c).Earlier, false)
	p.isNew(Retry(c, "c"))
}

func retractedOutcomeGoesToARetryAndNotToATakeover(t *testing.T, p *Process) {
	c := Named("a")
	p.Complete(c)
	p.Deliver(c)
	p.Do(&persist.Release{Key: c.Key, Retract: true})
	Equal(t, p.Standing(c), "completed withheld nobody")
	Equal(t, IDs(p.TakeThread("thread")), "")
	Equal(t, p.Claim(Retry(c, "b")).Record.Result, success("ok"))
}

func undeliveredOutcomeIsOutdatedByALaterEffect(t *testing.T, p *Process) {
	p.Complete(Named("older"))
	p.Complete(Named("newer"))
	p.Complete(NewCall("second", "turn", "in another thread"))
	p.Complete(readOnly(Named("with no effect")))
	p = p.Successor()
	Equal(t, p.Claim(Retry(Named("newer"), "a")).Record.CallID, "newer")

	Equal(t, IDs(p.repeats(p.claiming(Retry(Named("older"), "b"))).Earlier), "older")
	p.tell(Retry(Named("older"), "b"))
	Equal(t, p.record(Named("older")).Delivery, persist.Done)
	p.isNew(Retry(Named("older"), "c"))
}

func repeatIsRefusedUntilTheModelIsTold(t *testing.T, p *Process) {
	c := Named("a")
	refused := Retry(c, "b")
	p.cutOff(c)
	p.refuse(refused)
	Equal(t, p.Standing(refused), "failed done self")
	Equal(t, p.record(refused).Refused, true)
	p.repeats(p.claiming(Retry(c, "c")))

	sentEarly := p.claiming(Retry(c, "d"))
	p.Do(p.warning(refused))
	p.repeats(sentEarly)
	p = p.Successor()
	p.isNew(Retry(c, "e"))
	p.Start(Retry(c, "e"))
}

func unknownOutcomeTellsOnlyAsACallsOwnResult(t *testing.T, p *Process) {
	c := Named("a")
	p.Start(c)
	p.Do(&persist.Finish{Call: c, Outcome: persist.Outcome{State: protocol.CallUnknown, Result: &persist.Result{}}})
	p.Deliver(c) // as a notice
	p.repeats(p.claiming(Retry(c, "b")))
	p.Do(p.warning(c))
	p.isNew(Retry(c, "b"))

	p.Do(&persist.Release{Key: c.Key, Retract: true})
	Equal(t, IDs(p.repeats(p.claiming(Retry(c, "b"))).Earlier), "a")
}

func programThatWasToldStaysRefused(_ *testing.T, p *Process) {
	c := Named("a")
	p.cutOff(c)
	p.refuse(Retry(c, "b"))
	warning := p.warning(Retry(c, "b"))
	warning.Telling.Program = "script"
	p.Do(warning)
	fromProgram := p.claiming(Retry(c, "c"))
	fromProgram.Sender.Program = "script"
	p.repeats(fromProgram)
	p.isNew(Retry(c, "c"))
}

func eachThreadOfALineageIsToldOnItsOwn(_ *testing.T, p *Process) {
	c := Named("a")
	p.cutOff(c)
	p.putThread(persist.Thread{ID: "fork", ForkedFrom: "thread"})
	p.putThread(persist.Thread{ID: "early", Parent: "fork"})
	p.isNew(retryIn("stranger", c, "b"))

	p.tell(retryIn("fork", c, "b"))
	p.putThread(persist.Thread{ID: "late", Parent: "fork"})
	p.isNew(retryIn("fork", c, "c"))
	p.isNew(retryIn("late", c, "c"))
	p.repeats(p.claiming(retryIn("early", c, "c")))
	p.repeats(p.claiming(retryIn("thread", c, "c")))
}

func callsFollowAThreadThatJoinsALineageLate(_ *testing.T, p *Process) {
	c := NewCall("grandchild", "turn", "a")
	p.putThread(persist.Thread{ID: "child"})
	p.putThread(persist.Thread{ID: "grandchild", Parent: "child"})
	p.cutOff(c)
	p.isNew(retryIn("thread", c, "b"))
	p.putThread(persist.Thread{ID: "child", Parent: "thread"})
	p.repeats(p.claiming(retryIn("thread", c, "b")))
}

func retryInAForkTakesTheQuestionAlong(t *testing.T, p *Process) {
	p.Ask(Named("a"))
	p = p.Successor()
	p.putThread(persist.Thread{ID: "fork", ForkedFrom: "thread"})
	Equal(t, p.Claim(retryIn("fork", Named("a"), "b")).Record.ThreadID, "fork")
	Equal(t, p.inboxPage("fork", 0, 10), "a")
	Equal(t, p.inboxPage("thread", 0, 10), "")
}

func outcomeThatAForkBorrowsIsStillOwedToItsThread(t *testing.T, p *Process) {
	c := Named("a")
	p.Complete(c)
	p = p.Successor()
	p.putThread(persist.Thread{ID: "fork", ForkedFrom: "thread"})
	Equal(t, p.Claim(retryIn("fork", c, "b")).Earlier, true)
	p.Do(&persist.Acknowledge{Key: c.Key, Borrowed: true, Telling: persist.Telling{ThreadID: "fork", At: p.now()}})
	p.isNew(retryIn("fork", c, "c"))
	Equal(t, p.Standing(c), "completed owed nobody")
	Equal(t, p.Claim(Retry(c, "d")).Record.Result, success("ok"))
}

func repeatHasTheSameFolderAndComesWithinADay(t *testing.T, p *Process) {
	unknown := inFolder("/src", Named("unknown"))
	unsent := inFolder("/src", Named("unsent"))
	waiting := inFolder("/src", Named("waiting"))
	p.cutOff(unknown)
	p.Complete(unsent)
	p.Ask(waiting)
	p = p.Successor()
	p.isNew(inFolder("/other", Retry(unknown, "a")))
	p.isNew(inFolder("/other", Retry(unsent, "b")))
	p.Later = 23 * time.Hour
	p.repeats(p.claiming(Retry(unknown, "a")))
	p.Later = 25 * time.Hour
	p.isNew(Retry(unknown, "a"))
	p.isNew(Retry(unsent, "b"))
	// A call that has not started is joined however old it is, and follows its thread's folder.
	Equal(t, p.Claim(inFolder("/other", Retry(waiting, "c"))).Record.Key, waiting.Key)
}

func readOnlyRepeatIsNeverRefused(t *testing.T, p *Process) {
	p.cutOff(Named("a"))
	p.isNew(readOnly(Retry(Named("a"), "b")))
	p.Start(readOnly(Retry(Named("a"), "b")))

	read := readOnly(Named("read"))
	p.Complete(read)
	p.Complete(Named("effect"))
	Equal(t, p.Successor().Claim(Retry(read, "c")).Record.Key, read.Key)
}

func startIsRefusedIfTheSameWorkWasCutOffMeanwhile(t *testing.T, p *Process) {
	c := Named("a")
	asked := Retry(c, "asked")
	queued := Retry(c, "queued")
	p.Start(c)
	p.isNew(queued)
	p.Ask(asked)
	p.Approve("asked")
	p.Do(Stopping(protocol.ReasonInterrupted, c))
	p.repeats(&persist.Start{Call: queued, First: true})
	p.repeats(Starting(asked))
	Equal(t, p.Standing(queued), "absent")
	Equal(t, p.Standing(asked), "ready owed self")
}

func refusalNamesTheFirstFewCalls(t *testing.T, p *Process) {
	for i := range 7 {
		p.Start(Retry(Named("a"), strconv.Itoa(i)))
	}
	p = p.Successor()
	refusal := p.repeats(p.claiming(Named("a")))
	Equal(t, IDs(refusal.Earlier), "0 1 2 3 4")
	Equal(t, refusal.More, 2)
}

func laterUnknownCallBlocksInPlaceOfAnOlder(t *testing.T, p *Process) {
	c := Named("a")
	p.cutOff(c)
	p.tell(Retry(c, "refused"))
	p.cutOff(Retry(c, "second"))
	Equal(t, p.record(c).Blocks, false)
	Equal(t, IDs(p.repeats(p.claiming(Retry(c, "third"))).Earlier), "second")
}

func repeatIsFoundInTheBatchThatMadeItOne(t *testing.T, p *Process) {
	other, c := Named("other"), Named("a")
	p.Complete(other)
	p.Complete(c)
	before, after := p.claiming(Retry(c, "early")), p.claiming(Retry(c, "late"))
	p.Do(&persist.Acknowledge{Key: other.Key}, before, &persist.Release{Key: c.Key}, after)
	Equal(t, before.Record == nil, true)
	Equal(t, after.Earlier, true)
}
