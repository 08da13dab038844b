package dyntools_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const shipSchema = `{"type":"object","additionalProperties":false,"required":["to"],
	"properties":{"to":{"type":"string"},"n":{"type":"integer","default":1}}}`

// shipper needs approval, and sends the arguments of each run to ran.
func shipper(ran chan<- string, options ...dyntools.Option) *dyntools.Tool {
	run := func(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
		ran <- call.Text("to")
		return dyntools.JSON(call.Arguments), nil
	}
	return dyntools.NewTool("ship", "Ships.", json.RawMessage(shipSchema), run, append(options, dyntools.Approval())...)
}

func editing(id, arguments string) protocol.ResolveParams {
	answer := protocol.Answer{Action: protocol.Submit, Arguments: json.RawMessage(arguments), By: "ops"}
	return protocol.ResolveParams{ID: id, Answer: answer}
}

func refusesTheMoon() dyntools.Option {
	return dyntools.InputGuardrail(func(_ context.Context, call *dyntools.Call) error {
		if call.Text("to") == "moon" {
			return errors.New("too far")
		}
		return nil
	})
}

func TestEditRunsOnceAndIsTold(t *testing.T) {
	ran := make(chan string, 9)
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, shipper(ran))
	h.send("t/1/a", "ship", `{"to":"production"}`)
	id := next[protocol.Interaction](h).ID

	person := newHost(t, options) // It knows nothing of the tool.
	for arguments, cause := range map[string]string{`{"n":2}`: "to", `{"to":1}`: "string", `[]`: "object", `{"to":"a","to":"b"}`: "duplicate"} {
		err := refusal(person.Answer(editing(id, arguments)))
		is(t, err, protocol.InvalidInput)
		contains(t, err.Error(), cause)
	}
	edit := editing(id, `{"to":"staging"}`)
	edit.Remember = true
	contains(t, wait(t, person.Answer(edit)).Note, "an edit is not remembered")
	next[protocol.Settled](h)
	const told = "Note: the person who approved this call changed its arguments. It ran with these in place of yours: " +
		`{"n":1,"to":"staging"}` + "\n" + `{"n":1,"to":"staging"}`
	next[reply](h).succeeds(t, told)
	h.call("t/1/a", "ship", `{"to":"production"}`).succeeds(t, told)
	equal(t, receive(t, ran), "staging")
	equal(t, len(ran), 0)

	call := wait(t, person.Calls(protocol.CallListParams{})).Calls[0]
	equal(t, string(call.Arguments)+string(call.EditedArguments)+call.ApprovedBy, `{"n":1,"to":"production"}{"n":1,"to":"staging"}ops`)
	equal(t, len(wait(t, h.Approvals(protocol.ApprovalListParams{})).Approvals), 0)
	contains(t, refusal(h.Answer(submit(id, ""))).Error(), "ops approved it with other arguments")
	edit.By = "late"
	equal(t, wait(t, h.Answer(edit)), protocol.Resolved{Outcome: protocol.AlreadyAccepted, Note: "ops approved it with other arguments first"})
}

func TestEditThatChangesNothingIsAPlainYes(t *testing.T) {
	h := newHost(t, dyntools.Options{}, shipper(make(chan string, 1)))
	h.send("t/1/a", "ship", `{"to":"port"}`)
	wait(t, h.Answer(editing(next[protocol.Interaction](h).ID, `{"to": "port", "n": 1}`)))
	next[protocol.Settled](h)
	next[reply](h).succeeds(t, `{"n":1,"to":"port"}`)
}

func TestRefusedEditAsksAgain(t *testing.T) {
	ran := make(chan string, 9)
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, shipper(ran, refusesTheMoon()))
	h.send("t/1/a", "ship", `{"to":"port"}`)
	first := next[protocol.Interaction](h)
	wait(t, h.Answer(editing(first.ID, `{"to":"moon"}`)))
	next[protocol.Settled](h)
	second := next[protocol.Interaction](h)
	contains(t, second.Body, `"to": "port"`, "too far", `{"to":"moon"}`)
	is(t, h.Close(), nil)

	// The guardrail has gone, but the first answer no longer counts.
	h = newHost(t, options, shipper(ran))
	h.send("t/2/retry", "ship", `{"to":"port"}`)
	equal(t, next[protocol.Interaction](h).ID, second.ID)
	h.answer(second.ID, protocol.Submit, "")
	next[reply](h).succeeds(t, `{"n":1,"to":"port"}`)
	equal(t, receive(t, ran), "port")
	equal(t, len(wait(t, h.CallStory(first.ID)).Questions), 2)
}

func TestEditOfADetachedCall(t *testing.T) {
	for version, want := range map[string]string{"same": "staging", "changed": "production"} {
		ran := make(chan string, 9)
		ship := func(version string) *dyntools.Tool {
			return shipper(ran, dyntools.Fingerprint(func(*dyntools.Call) ([]byte, error) { return []byte(version), nil }))
		}
		options := dyntools.Options{State: statePath(t)}
		h := newHost(t, options, ship("same"))
		h.send("t/1/a", "ship", `{"to":"production"}`)
		id := next[protocol.Interaction](h).ID
		is(t, h.Close(), nil)

		h = newHost(t, options, ship(version))
		wait(t, h.Answer(editing(id, `{"to":"staging"}`)))
		h.send("t/2/retry", "ship", `{"to":"production"}`)
		if version == "changed" { // The new question shows what a plain yes will run.
			again := next[protocol.Interaction](h)
			contains(t, again.Body, `"to": "production"`, "The earlier edit no longer counts")
			h.answer(again.ID, protocol.Submit, "")
		}
		equal(t, strings.Contains(next[reply](h).Text(), "changed its arguments"), version == "same")
		equal(t, receive(t, ran), want)
	}
}

func TestEditIsToldOfACallThatWasCutOff(t *testing.T) {
	g := newGate()
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, tool("gate", g.run, dyntools.Approval()))
	h.send("t/1/a", "gate", `{"n":1}`)
	wait(t, h.Answer(editing(next[protocol.Interaction](h).ID, `{"n":2}`)))
	receive(t, g.started)
	is(t, h.Close(), nil)
	h = newHost(t, options, tool("gate", g.run, dyntools.Approval()))
	h.call("t/2/retry", "gate", `{"n":1}`).fails(t, "did not run", `in place of yours: {"n":2}`)
}

func TestOnlyAnApprovalTakesAnEditAndNoSecret(t *testing.T) {
	secrets := &dyntools.Secrets{}
	secrets.Add("hunter2-hunter2")
	h := newHost(t, dyntools.Options{Secrets: secrets}, shipper(nil), tool("asker", asker, dyntools.Asks()))
	h.send("t/1/a", "asker", `{}`)
	answer := editing(next[protocol.Interaction](h).ID, `{"n":2}`)
	answer.Value = json.RawMessage(`"red"`)
	contains(t, refusal(h.Answer(answer)).Error(), "only the approval of a call")
	h.send("t/1/b", "ship", `{"to":"hunter2-hunter2"}`)
	id := next[protocol.Interaction](h).ID
	contains(t, refusal(h.Answer(editing(id, `{"to":"hunter2-hunter2","n":2}`))).Error(), "secret")
	contains(t, refusal(h.Answer(editing(id, `{"to":"[masked]","n":2}`))).Error(), "in place of a secret")
}

func TestRevokedApprovalCoversNoCallThatHasNotStarted(t *testing.T) {
	checks := make(chan none)
	hold := dyntools.Refresh(func(context.Context, *dyntools.Call) error { <-checks; <-checks; return nil })
	h := newHost(t, dyntools.Options{}, tool("deploy", counter(), dyntools.Approval(), hold))
	h.send("t/1/a", "deploy", `{}`)
	always := submit(next[protocol.Interaction](h).ID, "")
	always.Remember = true
	wait(t, h.Answer(always))
	checks <- none{}
	checks <- none{}
	next[protocol.Settled](h)
	next[reply](h).succeeds(t, "run 1")

	h.send("t/1/b", "deploy", `{}`)
	checks <- none{} // It has found the remembered approval.
	equal(t, len(wait(t, h.RevokeApprovals(protocol.ApprovalFilter{Tool: "deploy"}))), 1)
	checks <- none{}
	equal(t, next[protocol.Interaction](h).CallID, "b")
}

func TestEditIsJudgedByDenyRulesAlone(t *testing.T) {
	ran := make(chan string, 9)
	h := newHost(t, dyntools.Options{}, shipper(ran, dyntools.Rules(
		dyntools.Rule{When: map[string]any{"to": "moon"}, Then: protocol.VerdictDeny, Reason: "Too far."},
		dyntools.Rule{When: map[string]any{"to": "sea"}, Then: protocol.VerdictAsk},
	)))
	h.send("t/1/a", "ship", `{"to":"port"}`)
	wait(t, h.Answer(editing(next[protocol.Interaction](h).ID, `{"to":"moon"}`)))
	next[protocol.Settled](h)
	again := next[protocol.Interaction](h)
	contains(t, again.Body, "Too far.")
	wait(t, h.Answer(editing(again.ID, `{"to":"sea"}`)))
	equal(t, receive(t, ran), "sea")
}

func TestRuleThatAsksOnlyAfterAWaitIsObeyed(t *testing.T) {
	verdicts := make(chan protocol.Verdict, 9)
	rule := dyntools.Rule{Decide: func(context.Context, *dyntools.Call) (protocol.Verdict, string, error) {
		return <-verdicts, "", nil
	}}
	options := dyntools.Options{State: statePath(t)}
	survey := tool("survey", asker, dyntools.Asks(), dyntools.Resumable(), dyntools.Rules(rule))
	h := newHost(t, options, survey)
	verdicts <- protocol.VerdictAllow
	h.send("t/1/a", "survey", `{}`)
	next[protocol.Interaction](h)
	is(t, h.Close(), nil)

	h = newHost(t, options, survey)
	verdicts <- protocol.VerdictAllow
	verdicts <- protocol.VerdictAsk
	h.send("t/1/a", "survey", `{}`)
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, `"red"`)
	equal(t, next[protocol.Interaction](h).Kind, protocol.KindApproval)
}

func TestEditThatOnlyLeavesOutADefaultIsAPlainYes(t *testing.T) {
	h := newHost(t, dyntools.Options{}, shipper(make(chan string, 1)))
	h.send("t/1/a", "ship", `{"to":"port"}`)
	wait(t, h.Answer(editing(next[protocol.Interaction](h).ID, `{"to":"port"}`)))
	next[protocol.Settled](h)
	next[reply](h).succeeds(t, `{"n":1,"to":"port"}`)
}

func TestCallThatHasBegunKeepsItsArguments(t *testing.T) {
	const models, persons = `{"n":1}`, `{"n":2}`
	for _, answers := range [][2]string{{persons, models}, {models, persons}, {persons, persons}} {
		ran := make(chan string, 9)
		survey := func(version string) *dyntools.Tool {
			run := func(ctx context.Context, call *dyntools.Call) (string, error) {
				ran <- string(call.Arguments)
				return "done", errors.Join(ctx.Err(), second(asker(ctx, call)))
			}
			return tool("survey", run, dyntools.Approval(), dyntools.Asks(), dyntools.Resumable(),
				dyntools.Fingerprint(func(*dyntools.Call) ([]byte, error) { return []byte(version), nil }))
		}
		options := dyntools.Options{State: statePath(t)}
		h := newHost(t, options, survey("first"))
		h.send("t/1/a", "survey", models)
		wait(t, h.Answer(editing(next[protocol.Interaction](h).ID, answers[0])))
		next[protocol.Settled](h)
		question := next[protocol.Interaction](h)
		is(t, h.Close(), nil)

		h = newHost(t, options, survey("changed"))
		wait(t, h.Answer(submit(question.ID, `"red"`)))
		h.send("t/1/a", "survey", models)
		again := next[protocol.Interaction](h)
		wait(t, h.Answer(editing(again.ID, answers[1])))
		next[protocol.Settled](h)
		contains(t, again.Body, "has begun")
		if answers[0] == answers[1] {
			equal(t, next[reply](h).Success, true)
			equal(t, receive(t, ran), persons)
		} else {
			next[reply](h).fails(t, "other arguments", "outcome is unknown")
		}
		equal(t, receive(t, ran), answers[0])
		equal(t, len(ran), 0)
		edited := wait(t, h.Calls(protocol.CallListParams{})).Calls[0].EditedArguments
		equal(t, string(edited) == persons, answers[0] == persons)
	}
}

func second[T any](_ T, err error) error { return err }

func TestCallWithThePersonsArgumentsIsARepeat(t *testing.T) {
	const edit, bare = `{"n":1,"to":"staging"}`, `{"to":"staging"}`
	for _, spelt := range [][2]string{{edit, bare}, {bare, edit}} {
		g := newGate()
		run := func(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
			return dyntools.Text("shipped"), second(g.quietly(ctx, call))
		}
		allowed := dyntools.Rules(dyntools.Rule{When: map[string]any{"to": "staging"}, Then: protocol.VerdictAllow})
		ship := dyntools.NewTool("ship", "Ships.", json.RawMessage(shipSchema), run, dyntools.Approval(), allowed)
		options := dyntools.Options{State: statePath(t)}
		h := newHost(t, options, ship)
		h.send("t/1/a", "ship", `{"to":"production"}`)
		wait(t, h.Answer(editing(next[protocol.Interaction](h).ID, spelt[0])))
		receive(t, g.started)
		is(t, h.Close(), nil)

		close(g.open)
		h = newHost(t, options, ship)
		h.call("t/2/repeat", "ship", spelt[1]).fails(t, "did not run", "outcome is unknown")
		h.call("t/2/meant", "ship", spelt[1]).succeeds(t, "shipped")
	}
}

func TestUndeliveredOutcomeOfAnEditIsGivenToEitherRepeat(t *testing.T) {
	for _, byProgram := range []bool{false, true} {
		options := dyntools.Options{State: statePath(t)}
		deploy := tool("deploy", counter(), dyntools.Approval(), dyntools.AllowCallers(protocol.Direct, protocol.Programmatic))
		h := newHost(t, options, deploy, runner())
		h.Submit(params("t/1/a", "deploy", `{}`), func(_ protocol.CallResult, receipt dyntools.Receipt, _ error) {
			receipt.Undelivered()
			h.events <- none{}
		})
		wait(t, h.Answer(editing(next[protocol.Interaction](h).ID, `{"n":2}`)))
		next[protocol.Settled](h)
		next[none](h)
		if byProgram {
			h.send("t/2/b", "run", `{"Steps":[["deploy"]]}`)
		} else {
			h.send("t/2/b", "deploy", `{"n":2}`)
		}
		contains(t, next[reply](h).Text(), "changed its arguments", "earlier call", "run 1")
	}
}

func TestProgramTellsOfAnEditFarIntoTheArguments(t *testing.T) {
	h := newHost(t, dyntools.Options{}, runner(), tool("deploy", counter(), programmatic(), dyntools.Approval()))
	h.send("t/1/p", "run", `{"Steps":[["deploy"]]}`)
	wait(t, h.Answer(editing(next[protocol.Interaction](h).ID, `{"a":"`+strings.Repeat("x", 500)+`","to":"staging"}`)))
	next[protocol.Settled](h)
	contains(t, next[reply](h).Text(), "did not run as it made them", `"to":"staging"`)
}
