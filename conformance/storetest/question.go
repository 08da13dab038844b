package storetest

import (
	"encoding/json"
	"testing"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func questionTests() []test {
	return []test{
		questionAndAnswerComeBackAsTheyWereStored,
		settledQuestionTakesNoOtherAnswer,
		sameAnswerMayBeGivenAgain,
		withdrawYieldsToAnAnswer,
		questionIsFoundByItsIDOrItsCall,
		onlyASubmittedApprovalIsRemembered,
		ownerSeesAnAnswerGivenElsewhereUntilItGoesOn,
		openQuestionsArePagedOldestFirst,
	}
}

func questionAndAnswerComeBackAsTheyWereStored(t *testing.T, p *Process) {
	c := Named("a")
	asked := approval("q")
	asked.Question = persist.Question{
		Kind:       protocol.KindForm,
		Title:      "Où?",
		Body:       "b",
		Schema:     json.RawMessage(`{"type":"object"}`),
		Choices:    []string{"x"},
		Connection: "github",
	}
	p.Do(&persist.Ask{Call: c, Interaction: asked})
	found := p.find("q")
	asked.Seq = found.Interaction.Seq
	asked.Call = found.Record.ID
	Equal(t, found.Interaction, asked)
	Equal(t, found.Record.Call, c)
	Equal(t, found.Record.Owner, p.Self())

	answer := yes()
	answer.Value = json.RawMessage(`{"n":9007199254740993}`)
	answer.Reason = "r"
	p.Do(answering("q", answer))
	Equal(t, *p.find("q").Interaction.Answer, answer)
	Equal(t, p.Standing(c), "ready owed self")
}

func settledQuestionTakesNoOtherAnswer(t *testing.T, p *Process) {
	c := Named("a")
	p.Do(Asking(c, "first"))
	p.Do(Asking(c, "second"))
	Equal(t, p.find("first").Interaction.Reason, protocol.ReasonChanged)
	p.refuses(Approving("first"), protocol.Conflict)
	p.Approve("second")
	p.Do(Asking(c, "third"))
	p.refuses(answering("second", protocol.Answer{Action: protocol.Deny}), protocol.Conflict)
	Equal(t, p.Standing(c), "waiting owed self")
	Equal(t, p.Inbox(), "third")
}

func sameAnswerMayBeGivenAgain(t *testing.T, p *Process) {
	c := Named("a")
	p.Ask(c)
	Equal(t, Get(p, Approving("a")).Repeated, false)
	p.Do(Asking(c, "next"))
	again := Get(p, answering("a", protocol.Answer{Action: protocol.Submit, By: "bo"}))
	Equal(t, again.Repeated, true)
	Equal(t, *again.Interaction.Answer, yes())
	Equal(t, p.Standing(c), "waiting owed self")
	for _, other := range []protocol.Answer{
		always(),
		{Action: protocol.Submit, Reason: "why not"},
		{Action: protocol.Submit, Value: json.RawMessage(`1`)},
	} {
		p.refuses(answering("a", other), protocol.Conflict)
	}
}

func withdrawYieldsToAnAnswer(t *testing.T, p *Process) {
	withdraw := func(id string) persist.Interaction {
		return Get(p, &persist.Withdraw{ID: id, Reason: protocol.ReasonExpired}).Interaction
	}
	p.Ask(Named("a"))
	Equal(t, withdraw("a").Reason, protocol.ReasonExpired)
	Equal(t, p.find("a").Interaction.Reason, protocol.ReasonExpired)
	Equal(t, p.Standing(Named("a")), "ready owed self")
	p.Ask(Named("b"))
	p.Peer().Approve("b")
	Equal(t, *withdraw("b").Answer, yes())
}

func questionIsFoundByItsIDOrItsCall(t *testing.T, p *Process) {
	p.Do(Asking(Named("a"), "q"))
	p.Do(Asking(NewCall("second", "turn", "a"), "elsewhere"))
	p.Do(Asking(NewCall("thread", "1", "twice"), "1"))
	p.Do(Asking(NewCall("thread", "2", "twice"), "2"))
	for _, by := range []persist.Reference{
		{ID: "q"},
		{ID: "q", ThreadID: "thread"},
		{ThreadID: "thread", CallID: "a"},
	} {
		Equal(t, Get(p, &persist.FindQuestion{Reference: by}).Interaction.ID, "q")
	}
	for by, kind := range map[persist.Reference]protocol.Kind{
		{ID: "none"}:                          protocol.NotFound,
		{ID: "q", ThreadID: "second"}:         protocol.NotFound,
		{ThreadID: "third", CallID: "a"}:      protocol.NotFound,
		{ThreadID: "thread", CallID: "twice"}: protocol.Conflict,
	} {
		p.refuses(&persist.FindQuestion{Reference: by}, kind)
	}
}

func onlyASubmittedApprovalIsRemembered(t *testing.T, p *Process) {
	for _, action := range []protocol.Action{protocol.Deny, protocol.Dismiss} {
		p.Ask(Named(string(action)))
		p.Do(answering(string(action), protocol.Answer{Action: action, Remember: true, By: "ada"}))
	}
	text := Asking(Named("text"), "text")
	text.Interaction.Kind = protocol.KindText
	p.Do(text, answering("text", always()))
	p.Ask(Named("once"))
	p.Approve("once")
	Equal(t, p.remembered("thread"), "")

	p.Ask(Named("always"))
	p.Do(answering("always", always()))
	p = p.Successor()
	Equal(t, p.remembered("thread"), "ada")
	Equal(t, p.remembered("second"), "")
	Equal(t, Get(p, &persist.FindApproval{ThreadID: "thread", Basis: digest("changed")}).By, "")
	p.Do(&persist.ForgetApprovals{Filter: protocol.ApprovalFilter{ThreadID: "thread"}})
	Equal(t, p.remembered("thread"), "")
}

func ownerSeesAnAnswerGivenElsewhereUntilItGoesOn(t *testing.T, p *Process) {
	c := Named("a")
	terminal := p.Peer()
	p.Ask(c)
	p.Ask(Named("unanswered"))
	Equal(t, len(p.answers()), 0)
	for _, id := range []string{"a", "next"} {
		terminal.Approve(id)
		Equal(t, len(terminal.answers()), 0)
		answers := p.answers()
		Equal(t, len(answers), 1)
		Equal(t, answers[0].ID, id)
		Equal(t, *answers[0].Answer, yes())
		p.Start(c)
		Equal(t, len(p.answers()), 0)
		if id == "a" {
			p.Do(Asking(c, "next"))
		}
	}
}

func openQuestionsArePagedOldestFirst(t *testing.T, p *Process) {
	for _, c := range []persist.Call{Named("z"), NewCall("second", "turn", "y"), Named("answered"), Named("x")} {
		p.Ask(c)
	}
	p.Approve("answered")
	Equal(t, p.inboxPage("", 0, 10), "z y x")
	Equal(t, p.inboxPage("", 0, 2), "z y")
	Equal(t, p.inboxPage("", p.find("y").Interaction.Seq, 2), "x")
	Equal(t, p.inboxPage("thread", 0, 10), "z x")
	Equal(t, p.inboxPage("thread", p.find("z").Interaction.Seq, 10), "x")
}
