package persist

import (
	"encoding/json"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestQuestionAndAnswerComeBackAsTheyWereStored(t *testing.T) {
	p, c, asked := launch(t, newPath(t)), named("a"), approval("q")
	asked.Question = Question{Kind: protocol.KindForm, Title: "Où?", Body: "b", Schema: json.RawMessage(`{"type":"object"}`), Choices: []string{"x"}}
	get(p, func(tx *Tx) ([]protocol.Settled, error) { return tx.Ask(c, asked) })
	a := p.find("q")
	equal(t, []any{a.Question, a.Basis, a.CreatedAt, a.Call.Call, a.Open(), a.Detached()}, []any{asked.Question, asked.Basis, asked.CreatedAt, c, true, false})

	answer := protocol.Answer{Action: protocol.Submit, Value: json.RawMessage(`{"n":9007199254740993}`), Reason: "r", By: "ada"}
	p.do(answering("q", answer))
	equal(t, *p.find("q").Answer, answer)
	equal(t, p.standing(c), "ready owed self")
}

func TestSettledQuestionTakesNoOtherAnswer(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	p.do(asking(c, "first"))
	settled := get(p, func(tx *Tx) ([]protocol.Settled, error) { return tx.Ask(c, approval("second")) })
	equal(t, settled, []protocol.Settled{{ID: "first", ThreadID: "thread", Outcome: protocol.Cancelled, Reason: protocol.ReasonChanged}})
	failsAs(t, p.try(answering("first", yes())), protocol.Conflict)
	p.answer("second")
	p.do(asking(c, "third"))
	failsAs(t, p.try(answering("second", protocol.Answer{Action: protocol.Deny})), protocol.Conflict)
	equal(t, p.standing(c), "waiting owed self")
	equal(t, p.inbox("", 0, 10), "third")
}

func TestWithdrawYieldsToAnAnswer(t *testing.T) {
	p := launch(t, newPath(t))
	withdraw := func(id string) Interaction {
		return get(p, func(tx *Tx) (Interaction, error) { return tx.Withdraw(id, protocol.ReasonExpired) })
	}
	p.ask(named("a"))
	equal(t, withdraw("a").Reason, protocol.ReasonExpired)
	equal(t, p.find("a").Reason, protocol.ReasonExpired)
	equal(t, p.standing(named("a")), "ready owed self")
	p.ask(named("b"))
	launch(t, p.path).answer("b")
	equal(t, *withdraw("b").Answer, yes())
}

func TestFind(t *testing.T) {
	p := launch(t, newPath(t))
	p.do(asking(named("a"), "q"))
	p.do(asking(newCall("second", "turn", "a"), "elsewhere"))
	p.do(asking(newCall("thread", "1", "twice"), "1"))
	p.do(asking(newCall("thread", "2", "twice"), "2"))
	find := func(id, thread, call string) (Asked, error) {
		return tryGet(p, func(tx *Tx) (Asked, error) {
			return tx.Find(protocol.ResolveParams{ID: id, ThreadID: thread, CallID: call})
		})
	}
	for _, by := range [][3]string{{"q", "", ""}, {"q", "thread", ""}, {"", "thread", "a"}} {
		a, err := find(by[0], by[1], by[2])
		check(t, err)
		equal(t, a.ID, "q")
	}
	for by, kind := range map[[3]string]protocol.Kind{
		{"none", "", ""}: protocol.NotFound, {"q", "second", ""}: protocol.NotFound,
		{"", "third", "a"}: protocol.NotFound, {"", "thread", "twice"}: protocol.Conflict,
	} {
		_, err := find(by[0], by[1], by[2])
		failsAs(t, err, kind)
	}
}

func TestOnlyASubmittedApprovalIsRemembered(t *testing.T) {
	p := launch(t, newPath(t))
	for _, action := range []protocol.Action{protocol.Deny, protocol.Dismiss} {
		p.ask(named(string(action)))
		p.do(answering(string(action), protocol.Answer{Action: action, Remember: true, By: "ada"}))
	}
	always, text := protocol.Answer{Action: protocol.Submit, Remember: true, By: "ada"}, approval("text")
	text.Kind = protocol.KindText
	get(p, func(tx *Tx) ([]protocol.Settled, error) { return tx.Ask(named("text"), text) })
	p.do(answering("text", always))
	p.ask(named("once"))
	p.answer("once")
	equal(t, p.remembered("thread"), "")

	p.ask(named("always"))
	p.do(answering("always", always))
	p = p.successor()
	equal(t, []string{p.remembered("thread"), p.remembered("second")}, []string{"ada", ""})
	equal(t, get(p, func(tx *Tx) (string, error) { return tx.Remembered("thread", digest("changed")) }), "")
	p.do(func(tx *Tx) error { return tx.ForgetApprovals("thread") })
	equal(t, p.remembered("thread"), "")
}

func TestOwnerSeesAnAnswerGivenElsewhereUntilItGoesOn(t *testing.T) {
	p, c := launch(t, newPath(t)), named("a")
	terminal := launch(t, p.path)
	p.ask(c)
	p.ask(named("unanswered"))
	equal(t, get(p, (*Tx).Answered), nil)
	for _, id := range []string{"a", "next"} {
		terminal.answer(id)
		equal(t, get(terminal, (*Tx).Answered), nil)
		answered := get(p, (*Tx).Answered)
		equal(t, []any{len(answered), answered[0].ID, *answered[0].Answer}, []any{1, id, yes()})
		p.start(c)
		equal(t, get(p, (*Tx).Answered), nil)
		if id == "a" {
			p.do(asking(c, "next"))
		}
	}
}

func TestOpenInteractionsPagesOldestFirst(t *testing.T) {
	p := launch(t, newPath(t))
	for _, c := range []Call{named("z"), newCall("second", "turn", "y"), named("answered"), named("x")} {
		p.ask(c)
	}
	p.answer("answered")
	equal(t, p.inbox("", 0, 10), "z y x")
	equal(t, p.inbox("", 0, 2), "z y")
	equal(t, p.inbox("", p.find("y").Seq, 2), "x")
	equal(t, p.inbox("thread", 0, 10), "z x")
	equal(t, p.inbox("thread", p.find("z").Seq, 10), "x")
}
