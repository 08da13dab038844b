package storetest

import (
	"testing"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func cancelTests() []test {
	return []test{
		cancelEndsACallInEachState,
		cancelledCallCannotGoOn,
		cancelOfADetachedCallIsToldAtATakeover,
		cancelFindsACallByAnyOfItsIDs,
		cancelLeavesAnEndedCall,
		cancelledProgramTakesItsCallsWithIt,
		stopAfterACancelLetsTheOutcomeGo,
	}
}

func cancelling(id string) *persist.Cancel {
	return &persist.Cancel{Reference: persist.Reference{ID: id}, By: "ada"}
}

func cancelEndsACallInEachState(t *testing.T, p *Process) {
	p.Ask(Named("waiting"))
	p.Ask(Named("ready"))
	p.Approve("ready")
	p.Start(Named("running"))
	person := p.Peer()
	version := p.Version()
	Equal(t, len(Get(person, cancelling("waiting")).Cancelled), 1)
	person.Do(cancelling("ready"), cancelling("running"))
	Equal(t, p.Version() != version, true)
	Equal(t, p.Inbox(), "")
	Equal(t, p.Standing(Named("waiting")), "cancelled/cancelled owed self")
	Equal(t, p.Standing(Named("ready")), "cancelled/cancelled owed self")
	Equal(t, p.Standing(Named("running")), "unknown/cancelled owed self")
	Equal(t, p.record(Named("ready")).CancelledBy, "ada")

	Equal(t, IDs(Get(person, &persist.ListCancelled{}).Records), "")
	p.Deliver(Named("ready"))
	Equal(t, IDs(Get(p, &persist.ListCancelled{}).Records), "waiting running")
}

func cancelledCallCannotGoOn(t *testing.T, p *Process) {
	p.Ask(Named("waiting"))
	p.Ask(Named("ready"))
	p.Approve("ready")
	p.Start(Named("running"))
	p.Peer().Do(cancelling("waiting"), cancelling("ready"), cancelling("running"))
	p.refuses(Finishing(Named("running"), success("late")), protocol.Conflict)
	p.refuses(Approving("waiting"), protocol.Conflict)
	p.refuses(Starting(Named("ready")), protocol.Conflict)
	Equal(t, p.Standing(Named("running")), "unknown/cancelled owed self")
}

func cancelOfADetachedCallIsToldAtATakeover(t *testing.T, p *Process) {
	p.Ask(Named("a"))
	p.Approve("a")
	p = p.Successor()
	p.Do(cancelling("a"))
	Equal(t, p.Standing(Named("a")), "cancelled/cancelled owed nobody")
	Equal(t, IDs(p.TakeThread("thread")), "a")
}

func cancelFindsACallByAnyOfItsIDs(t *testing.T, p *Process) {
	p.Do(Asking(Named("a"), "question"), &persist.Start{Call: Named("b"), JobID: "job_b", JobLimit: 9})
	p.Start(Named("c"))
	p.Complete(NewCall("thread", "earlier", "twice"))
	p.Start(NewCall("thread", "turn", "twice"))
	p.Start(NewCall("second", "turn", "twice"))
	Equal(t, Get(p, cancelling("question")).Record.CallID, "a")
	Equal(t, Get(p, cancelling("job_b")).Record.CallID, "b")
	Equal(t, Get(p, cancelling(p.record(Named("c")).EntryID())).Record.CallID, "c")
	p.refuses(cancelling("twice"), protocol.Conflict)
	inThread := &persist.Cancel{Reference: persist.Reference{ThreadID: "thread", CallID: "twice"}}
	Equal(t, Get(p, inThread).Record.TurnID, "turn")
	Equal(t, Get(p, cancelling("twice")).Record.ThreadID, "second")
	p.refuses(cancelling("none"), protocol.NotFound)
	p.Peer(otherAgent).refuses(cancelling("question"), protocol.NotFound)
}

func cancelLeavesAnEndedCall(t *testing.T, p *Process) {
	p.Complete(Named("done"))
	p.refuses(cancelling("done"), protocol.Conflict)
	p.Ask(Named("twice"))
	p.Do(cancelling("twice"))
	again := &persist.Cancel{Reference: persist.Reference{ID: "twice"}, By: "other"}
	Equal(t, Get(p, again).Record.CancelledBy, "ada")
}

func cancelledProgramTakesItsCallsWithIt(t *testing.T, p *Process) {
	child := childOf(Named("program"), Named("child"))
	p.Start(Named("program"))
	p.Ask(child)
	p.Peer().Do(cancelling("program"))
	Equal(t, p.Inbox(), "")
	Equal(t, p.record(child).State, protocol.CallCancelled)
}

func stopAfterACancelLetsTheOutcomeGo(t *testing.T, p *Process) {
	p.Start(Named("a"))
	p.Peer().Do(cancelling("a"))
	p.Do(Stopping(protocol.ReasonLost, Named("a")))
	Equal(t, IDs(p.TakeThread("thread")), "a")
}
