package dyntools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func submit(id, value string) protocol.ResolveParams {
	return protocol.ResolveParams{ID: id, Answer: protocol.Answer{Action: protocol.Submit, Value: json.RawMessage(value)}}
}

func TestAnswersReachTheirCalls(t *testing.T) {
	h := newHost(t, dyntools.Options{WorkLimit: 1}, tool("asker", asker, dyntools.Asks(), dyntools.ReadOnly()))
	var asked []protocol.Interaction
	for _, id := range []string{"a", "b", "c"} {
		h.send("t/1/"+id, "asker", "{}")
		asked = append(asked, next[protocol.Interaction](h))
	}
	page := wait(t, h.Interactions(protocol.ListParams{Limit: 2}))
	rest := wait(t, h.Interactions(protocol.ListParams{Cursor: *page.NextCursor}))
	equal(t, wire(t, append(page.Interactions, rest.Interactions...)), wire(t, asked))
	equal(t, rest.NextCursor, nil)
	for _, i := range slices.Backward(asked) {
		h.answer(i.ID, protocol.Submit, `"for `+i.CallID+`"`)
		r := next[reply](h)
		r.succeeds(t, "for "+r.id[4:])
	}
	h.idle()
}

func TestWrongAnswers(t *testing.T) {
	h := newHost(t, dyntools.Options{OutputLimit: 1000}, tool("form", func(ctx context.Context, call *dyntools.Call) (string, error) {
		o, err := dyntools.Ask[order](ctx, call, "What\x1b[2J?")
		return fmt.Sprint(o.Item, o.Count), err
	}, dyntools.Asks()))
	h.send("t/1/a", "form", "{}")
	i := next[protocol.Interaction](h)
	equal(t, i.Title, `What\u001b[2J?`)
	for _, value := range []string{"", "null", `"tea"`, `{"item":1}`} {
		is(t, refusal(h.Resolve(submit(i.ID, value))), protocol.InvalidInput)
	}
	is(t, refusal(h.Resolve(submit(i.ID, fmt.Sprintf(`{"item":"%01000d"}`, 1)))), protocol.TooLarge)
	is(t, refusal(h.Resolve(submit("other", "{}"))), protocol.NotFound)
	foreign := submit(i.ID, `{"item":"tea"}`)
	foreign.ThreadID = "u"
	is(t, refusal(h.Resolve(foreign)), protocol.NotFound)

	h.answer(i.ID, protocol.Submit, `{"item":"tea","extra":10}`)
	next[reply](h).succeeds(t, "tea2")
	equal(t, wait(t, h.Resolve(submit(i.ID, `{"extra":1e1, "item":"t\u0065a"}`))).Outcome, protocol.AlreadyAccepted)
	is(t, refusal(h.Resolve(submit(i.ID, `{"item":"coffee"}`))), protocol.Conflict)
	h.idle()
}

func TestToolLearnsHowItWasDeclined(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("asker", func(ctx context.Context, call *dyntools.Call) (string, error) {
		_, err := asker(ctx, call)
		if declined, ok := errors.AsType[*dyntools.DeclinedError](err); ok {
			return string(declined.Action) + ": " + declined.Reason, nil
		}
		return "", err
	}, dyntools.Asks()))
	for _, action := range []protocol.Action{protocol.Deny, protocol.Dismiss} {
		// As from a pipe: the answer does not wait to see the question.
		h.send("t/1/"+string(action), "asker", "{}")
		wait(t, h.Resolve(protocol.ResolveParams{ThreadID: "t", CallID: string(action), Answer: protocol.Answer{Action: action, Reason: "no"}}))
		next[protocol.Interaction](h)
		next[protocol.Settled](h)
		next[reply](h).succeeds(t, string(action)+": no")
	}
	h.send("t/1/a", "asker", "{}")
	i := next[protocol.Interaction](h)
	wait(t, h.Interrupt("t", "1"))
	equal(t, next[protocol.Settled](h).Reason, protocol.ReasonInterrupted)
	is(t, next[reply](h).err, protocol.Fenced)
	is(t, refusal(h.Resolve(submit(i.ID, `"late"`))), protocol.Conflict)
	h.idle()
}

func TestClockStandsStillForAPerson(t *testing.T) {
	const limit = 300 * time.Millisecond
	h := newHost(t, dyntools.Options{}, tool("asker", asker, dyntools.Asks(), dyntools.ReadOnly(), dyntools.Timeout(limit)),
		tool("timer", newGate().run, dyntools.ReadOnly(), dyntools.Timeout(2*limit)),
		tool("slow", func(ctx context.Context, call *dyntools.Call) (string, error) {
			_, _ = asker(ctx, call)
			return newGate().run(ctx, call)
		}, dyntools.Asks(), dyntools.Timeout(limit)))
	h.send("t/1/a", "asker", "{}")
	i := next[protocol.Interaction](h)
	h.call("t/1/b", "timer", "{}").fails(t, "timed out")
	h.answer(i.ID, protocol.Submit, `"late"`)
	next[reply](h).succeeds(t, "late")

	h.send("t/1/c", "slow", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, `""`)
	next[reply](h).fails(t, "timed out")
}

func TestQuestionEndsUnanswered(t *testing.T) {
	giveUp := make(chan context.CancelFunc, 1)
	h := newHost(t, dyntools.Options{QuestionLimit: 1}, tool("guarded", mirror, dyntools.Approval()), tool("impatient", func(ctx context.Context, call *dyntools.Call) (string, error) {
		ctx, cancel := context.WithCancel(ctx)
		giveUp <- cancel
		_, err := asker(ctx, call)
		return fmt.Sprint(err), nil
	}, dyntools.Asks()))
	h.send("t/1/a", "impatient", "{}")
	next[protocol.Interaction](h)
	h.call("t/1/b", "guarded", "{}").fails(t, "busy")
	receive(t, giveUp)()
	equal(t, next[protocol.Settled](h).Reason, protocol.ReasonWithdrawn)
	next[reply](h).succeeds(t, "context canceled")
	h.idle()

	h = newHost(t, dyntools.Options{QuestionExpiry: 20 * time.Millisecond}, tool("guarded", mirror, dyntools.Approval()))
	h.send("t/1/a", "guarded", "{}")
	next[protocol.Interaction](h)
	equal(t, next[protocol.Settled](h).Reason, protocol.ReasonExpired)
	next[reply](h).fails(t, "not approved", "expired")
	equal(t, h.journal(), "a:cancelled")
}

func TestApproval(t *testing.T) {
	type size struct{ Big bool }
	h := newHost(t, dyntools.Options{}, tool("deploy", counter(), dyntools.ApprovalIf(func(s size) bool { return s.Big })))
	h.call("t/1/small", "deploy", "{}").succeeds(t, "run 1")

	h.send("t/1/denied", "deploy", "{\"Big\":true,\r\"s\":\"\u202e\u009b\",\"n\":9007199254740993}")
	i := next[protocol.Interaction](h)
	contains(t, i.Title+i.Body, "deploy", `"s": "\u202e\u009b"`, "9007199254740993")
	is(t, refusal(h.Resolve(submit(i.ID, "false"))), protocol.InvalidInput)
	wait(t, h.Resolve(protocol.ResolveParams{ID: i.ID, Answer: protocol.Answer{Action: protocol.Deny, Reason: "Friday", Remember: true}}))
	next[protocol.Settled](h)
	next[reply](h).fails(t, "Tool execution was not approved. Reason: Friday")

	h.send("t/1/approved", "deploy", `{"Big":true}`)
	wait(t, h.Resolve(protocol.ResolveParams{ID: next[protocol.Interaction](h).ID, Answer: protocol.Answer{Action: protocol.Submit, Remember: true, By: "ops"}}))
	next[protocol.Settled](h)
	next[reply](h).succeeds(t, "run 2")
	h.call("t/2/remembered", "deploy", `{"Big":true}`).succeeds(t, "run 3")
	calls := wait(t, h.Calls(protocol.CallListParams{})).Calls
	equal(t, calls[0].ApprovedBy+","+calls[1].ApprovedBy+","+calls[2].ApprovedBy+","+calls[3].ApprovedBy, ",,ops,ops")
	equal(t, !calls[0].Remembered && !calls[2].Remembered && calls[3].Remembered, true)

	h.send("u/1/elsewhere", "deploy", `{"Big":true}`)
	next[protocol.Interaction](h)
	is(t, h.Place(protocol.Thread{ID: "t", Cwd: t.TempDir()}), nil)
	h.send("t/3/moved", "deploy", `{"Big":true}`)
	next[protocol.Interaction](h)
}

func TestApprovalIsCheckedAfterTheWaitForASlot(t *testing.T) {
	g, version := newGate(), make(chan []byte, 4)
	for _, v := range []string{"old", "new", "new"} {
		version <- []byte(v)
	}
	h := newHost(t, dyntools.Options{WorkLimit: 1}, tool("gate", g.run),
		tool("deploy", counter(), dyntools.Approval(), dyntools.Fingerprint(func(*dyntools.Call) ([]byte, error) { return <-version, nil })))
	h.send("t/1/a", "gate", "{}")
	h.send("t/1/b", "deploy", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).succeeds(t, "through")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	next[reply](h).succeeds(t, "run 1")
}

func TestFinish(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, tool("gate", g.run), tool("guarded", mirror, dyntools.Approval()), tool("asker", asker, dyntools.Asks()))
	for _, name := range []string{"gate", "guarded", "asker"} {
		h.send("t/1/"+name, name, "{}")
	}
	h.send("t/1/answered", "guarded", "{}")
	h.Resolve(protocol.ResolveParams{ThreadID: "t", CallID: "answered", Answer: protocol.Answer{Action: protocol.Submit}})
	finished := h.Finish()
	want := map[string]error{"t/1/guarded": protocol.Detached, "t/1/asker": protocol.Fenced, "t/1/answered": nil}
	for len(want) > 0 {
		if r, ok := receive(t, h.events).(reply); ok {
			is(t, r.err, want[r.id])
			delete(want, r.id)
		}
	}
	close(g.open)
	wait(t, finished)
	next[protocol.Progress](h)
	next[reply](h).succeeds(t, "through")
	open := wait(t, h.Interactions(protocol.ListParams{})).Interactions
	equal(t, len(open) == 1 && open[0].Detached, true)
	h.idle()
}

func TestApprovalIsNotEscapedByCase(t *testing.T) {
	type target struct {
		Env string `json:"env"`
	}
	h := newHost(t, dyntools.Options{}, tool("deploy", mirror, dyntools.ApprovalIf(func(a target) bool { return a.Env != "dev" })))
	h.call("t/1/a", "deploy", `{"env":"dev"}`).succeeds(t, `{"env":"dev"}`)
	for _, arguments := range []string{`{"env":"prod","ENV":"dev"}`, `{"ENV":"dev"}`} {
		h.send("t/1/b", "deploy", arguments)
		next[protocol.Interaction](h)
	}
}

func TestWhatIsApprovedIsWhatRuns(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("deploy", mirror, dyntools.Approval()))
	p := params("t/1/a", "deploy", `{"env":"test"}`)
	h.Submit(p, func(r protocol.CallResult, _ dyntools.Receipt, err error) { h.events <- reply{"a", r, err} })
	i := next[protocol.Interaction](h)
	copy(p.Arguments, `{"env":"prod"}`)
	h.answer(i.ID, protocol.Submit, "")
	next[reply](h).succeeds(t, `{"env":"test"}`)
}

func TestReadOnlyCallThatAsksKeepsItsRememberedApprover(t *testing.T) {
	both := tool("both", asker, dyntools.Approval(), dyntools.Asks(), dyntools.ReadOnly())
	h := newHost(t, dyntools.Options{}, both)
	h.send("t/1/a", "both", "{}")
	always := submit(next[protocol.Interaction](h).ID, "")
	always.Remember = true
	wait(t, h.Resolve(always))
	next[protocol.Settled](h)
	next[protocol.Interaction](h)

	h.send("t/1/b", "both", `{"n":2}`)
	wait(t, h.Resolve(submit(next[protocol.Interaction](h).ID, `"x"`)))
	next[protocol.Settled](h)
	next[reply](h)
	if second := wait(t, h.Calls(protocol.CallListParams{})).Calls[1]; second.ApprovedBy != "host" || !second.Remembered {
		t.Errorf("it was approved by %q, and remembered is %v", second.ApprovedBy, second.Remembered)
	}
}
