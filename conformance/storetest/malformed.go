package storetest

import (
	"errors"
	"testing"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func malformedTests() []test {
	return []test{
		malformedCallBlocksNoOther,
		malformedQuestionBlocksNoOther,
		malformedAnswerBlocksNoOther,
		takeoverThatMeetsAMalformedQuestionIsNotHalfDone,
		malformedChildKeepsItsPlace,
		malformedThreadIsReportedAndReplaced,
		malformedInitJobIsReportedAndReplaced,
		malformedArtifactBlocksNoOther,
	}
}

func (p *Process) damage(kind Kind, id string) {
	p.t.Helper()
	if p.fixture.Damage == nil {
		p.t.Skip("the fixture cannot damage a record")
	}
	Check(p.t, p.fixture.Damage(kind, id))
}

// findsMalformed checks that a command is refused for a malformed record.
func (p *Process) findsMalformed(command persist.Command) {
	p.t.Helper()
	refusals, err := p.apply(persist.Batch{Commands: []persist.Command{command}})
	Check(p.t, err)
	Names(p.t, refusals[0], p.Name(), "is malformed")
	_, malformed := errors.AsType[*persist.MalformedError](refusals[0])
	Equal(p.t, malformed, true)
}

func (p *Process) hasSkippedOne() {
	p.t.Helper()
	Equal(p.t, len(p.Skipped), 1)
	Names(p.t, p.Skipped[0], p.Name(), "is malformed")
}

func malformedCallBlocksNoOther(t *testing.T, p *Process) {
	bad := Named("bad")
	p.Start(bad)
	p.Ask(Named("a"))
	p.Start(Named("b"))
	p.damage(CallRecord, "bad")
	p = p.Successor()
	Equal(t, p.Reconcile(), protocol.Reconciled{Detached: 1, Unknown: 1})
	p.findsMalformed(p.claiming(bad))
	p.findsMalformed(p.claiming(Retry(bad, "again")))
	p.findsMalformed(Starting(bad))
	Equal(t, IDs(p.TakeThread("thread")), "a b")
	Equal(t, IDs(Get(p, &persist.ListCalls{Limit: 2}).Records), "a b")
	Equal(t, len(Get(p, stoppingThread(protocol.ReasonClosed, "", bad)).Keys), 1)
	p.hasSkippedOne()
}

func malformedQuestionBlocksNoOther(t *testing.T, p *Process) {
	for _, id := range []string{"bad", "a", "b"} {
		p.Ask(Named(id))
	}
	p.damage(QuestionRecord, "bad")
	Equal(t, p.inboxPage("", 0, 1), "a")
	p.hasSkippedOne()
	p.findsMalformed(Approving("bad"))
	p = p.Successor()
	Equal(t, IDs(p.TakeThread("thread")), "a b")
	Equal(t, p.Standing(Named("bad")), "waiting owed nobody")
}

func malformedAnswerBlocksNoOther(t *testing.T, p *Process) {
	for _, id := range []string{"bad", "a"} {
		p.Ask(Named(id))
		p.Approve(id)
	}
	p.damage(QuestionRecord, "bad")
	Equal(t, len(p.answers()), 1)
	p.hasSkippedOne()
}

func takeoverThatMeetsAMalformedQuestionIsNotHalfDone(t *testing.T, p *Process) {
	c := Named("a")
	p.Do(Asking(c, "bad"), Approving("bad"), Asking(c, "open"))
	p.damage(QuestionRecord, "bad")
	p = p.Successor()
	p.findsMalformed(takingOver("open"))
	p.findsMalformed(p.claiming(Retry(c, "b")))
	Equal(t, p.Standing(c), "waiting owed nobody")
	Equal(t, p.Journal(), "a")
	Equal(t, p.Inbox(), "open")
}

func malformedChildKeepsItsPlace(t *testing.T, p *Process) {
	program := Named("program")
	p.Start(childOf(program, Named("1")))
	p.Start(childOf(program, Named("2")))
	p.damage(CallRecord, "1")
	children := p.children(program)
	Equal(t, children[0], nil)
	Equal(t, IDs(children[1:]), "2")
}

func malformedThreadIsReportedAndReplaced(t *testing.T, p *Process) {
	p.putThread(persist.Thread{ID: "a"})
	p.damage(ThreadRecord, "a")
	_, err := p.Thread("a")
	Names(t, err, p.Name(), "thread a is malformed")
	p.putThread(persist.Thread{ID: "a", Cwd: "/src"})
	Equal(t, p.thread("a").Cwd, "/src")
}

func malformedInitJobIsReportedAndReplaced(t *testing.T, p *Process) {
	p.Do(startingInit("docs", 1))
	p.damage(InitRecord, "docs")
	p.findsMalformed(&persist.ListInit{Tool: "docs"})
	Equal(t, len(Get(p, &persist.ListInit{}).Jobs), 0)
	p.hasSkippedOne()
	Equal(t, Get(p.Successor(), startingInit("docs", 1)).Started, true)
}

func malformedArtifactBlocksNoOther(t *testing.T, p *Process) {
	p.Do(addingArtifact("bad", "thread", digest()), addingArtifact("a", "thread", digest()))
	p.damage(ArtifactRecord, "bad")
	p.findsMalformed(&persist.ListArtifacts{ID: new("bad")})
	Equal(t, p.artifacts(""), "a")
	p.hasSkippedOne()
	p.Do(&persist.RemoveArtifacts{IDs: []string{"bad"}})
}
