package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc"
)

func TestLargeIntegersGoAsText(t *testing.T) {
	r := start(t, "echo").begin()
	for id, c := range []struct{ arguments, form string }{
		{`{"n":9007199254740991}`, "structuredContent"},
		{`{"n":[1.5,1e300,"9007199254740993"]}`, "structuredContent"},
		{`{"n":[{"m":9007199254740993}]}`, "contentItems"},
		{`{"n":-9007199254740993}`, "contentItems"},
	} {
		r.call(id, "echo", c.arguments)
		got := r.codex.next().at("result")
		var result protocol.CallResult
		if err := json.Unmarshal([]byte(got), &result); err != nil || got.at(c.form) == "" {
			t.Fatalf("%s gave %s", c.arguments, got)
		}
		same(t, seen(result.Text()), c.arguments)
	}
}

func TestRuntimeErrorIsAResult(t *testing.T) {
	r := start(t, "echo").begin()
	r.callIn("T", " U", 1, "echo", `{}`)
	holds(t, r.result(1, false), "turnId")
}

func TestCallPastTheBacklogFails(t *testing.T) {
	const slots, queue = 64, 8 // the replies to opening the thread count too, for a moment
	w := newWorld(t)
	w.started = make(chan struct{}, slots+queue)
	r := w.start(Options{Limits: rpc.Limits{QueuedCalls: queue}}, "slow").begin()
	for id := range slots {
		r.call(id, "slow", `{}`)
		receive(t, r.started)
	}
	for id := slots; id <= slots+queue; id++ {
		r.call(id, "slow", `{}`)
	}
	holds(t, r.result(slots+queue, false), "too many calls")
}

func TestInterruptFencesBeforeCodexHearsOfIt(t *testing.T) {
	r := start(t, "deploy", "slow").begin()
	r.exchange(methodThreadUnsubscribe, `{"threadId":"T"}`, `{}`)
	r.call(1, "sidecar.deploy", `{}`)
	prompt := r.client.expect(methodUserInput)
	r.client.send(`{"id":"i","method":"turn/interrupt","params":{"threadId":"T","turnId":"U"}}`+"\n"+
		`{"id":%s,"result":{"answers":{"answer":{"answers":["Approve"]}}}}`, prompt.at("id"))
	interrupt := r.codex.expect(protocol.MethodTurnInterrupt)
	r.withdrawn(prompt)
	r.quiet() // a reply now could overtake the interrupt
	r.codex.refuse(interrupt)
	r.client.next()
	same(t, r.codex.next().at("error", "data", "kind"), `"fenced"`)
	r.call(2, "slow", `{}`)
	same(t, r.codex.next().at("error", "data", "kind"), `"fenced"`)
	if r.deploys.Load() != 0 || len(r.started) != 0 {
		t.Fatal("a call of the interrupted turn ran")
	}
}

func TestCallSentAgainIsAnsweredOnce(t *testing.T) {
	r := start(t, "deploy").begin()
	r.call(1, "sidecar.deploy", `{}`)
	prompt := r.client.expect(methodUserInput)
	same(t, r.resume().client.next(), string(prompt))
	r.call(1, "sidecar.deploy", `{}`)
	r.answer(prompt, labelApprove)
	holds(t, r.result(1, true), "deploy 1")
	r.notify(itemCompleted(1, "completed"))
	r.quiet()
	r.session.locked(func() {
		s, thread := r.session, r.session.threads["T"]
		if len(s.calls)+len(s.awaited)+len(thread.calls)+len(s.prompts.Of(thread)) != 0 || s.prompts.AskedBy(string(prompt.at("id"))) != nil {
			t.Error("something of the call is still held")
		}
	})
}

func TestOneCallCanBeGivenUp(t *testing.T) {
	r := start(t, "deploy").begin()
	r.call(1, "sidecar.deploy", `{}`)
	prompt := r.client.expect(methodUserInput)
	r.notify(itemCompleted(1, "failed"))
	r.withdrawn(prompt)
	r.quiet()
}

// crashAtApproval leaves the call c1 waiting, and resumes in a new process.
func crashAtApproval(t *testing.T) (*rig, seen) {
	w := newWorld(t)
	r := w.start(Options{}, "deploy").begin()
	r.call(1, "sidecar.deploy", `{"service":"api"}`)
	r.client.expect(methodUserInput)
	r.crash()
	r = w.start(Options{}, "deploy").resume()
	return r, r.client.expect(methodUserInput)
}

func (r *rig) restart(tools ...string) *rig {
	r.crash()
	return r.start(Options{}, tools...).resume()
}

func TestApprovalAfterCrashStartsATurn(t *testing.T) {
	r, prompt := crashAtApproval(t)
	r.answer(prompt, labelApprove)
	turn := r.codex.expect(methodTurnStart)
	holds(t, turn, `"input":[]`, `"name":"deploy"`, `"namespace":"sidecar"`)
	holds(t, turn.text("params", "toolOutput", "output"), "c1", `{"service":"api"}`, "success: true", "deploy 1")
	r.codex.reply(turn, `{"turn":{"id":"V"}}`)
	r.notify(fmt.Sprintf(`{"method":"item/completed","params":{"threadId":"T","turnId":"V",`+
		`"item":{"type":"functionCallOutput","id":"o","output":%s}}}`, turn.at("params", "toolOutput", "output")))
	r.quiet()
	r.restart("deploy").quiet()
}

func TestReplyIsNoReceipt(t *testing.T) {
	r, prompt := crashAtApproval(t)
	r.answer(prompt, labelApprove)
	r.codex.reply(r.codex.expect(methodTurnStart), `{"turn":{"id":"V"}}`)
	r.notify(`{"method":"item/completed","params":{"threadId":"T","turnId":"V",` +
		`"item":{"type":"functionCallOutput","id":"o","output":"the client's own"}}}`)
	r.quiet()
	holds(t, r.restart("deploy").codex.expect(methodInjectItems), "deploy 1")
}

func TestRefusedOutcomeIsKept(t *testing.T) {
	r, prompt := crashAtApproval(t)
	r.answer(prompt, labelApprove)
	r.codex.refuse(r.codex.expect(methodTurnStart))
	r.codex.refuse(r.codex.expect(methodInjectItems))
	r.quiet()
	r = r.restart("deploy")
	holds(t, r.codex.expect(methodInjectItems), "deploy 1")
}

func TestDenialAfterCrashStartsNoTurn(t *testing.T) {
	r, prompt := crashAtApproval(t)
	r.answer(prompt, labelDeny, "user_note: not today")
	holds(t, r.codex.expect(methodInjectItems).at("params", "items", "0"), `"function_call_output"`, "success: false", "not today")
}

func TestInterruptOfNoTurnDismissesPromptOfDeadTurn(t *testing.T) {
	r, prompt := crashAtApproval(t)
	r.request(protocol.MethodTurnInterrupt, `{"threadId":"T","turnId":""}`)
	r.withdrawn(prompt)
	holds(t, r.codex.expect(methodInjectItems), "not approved")
	if len(r.questions()) != 0 || r.deploys.Load() != 0 {
		t.Fatal("the question was not dismissed")
	}
}

func TestRetryMovesThePromptToItsTurn(t *testing.T) {
	r, dead := crashAtApproval(t)
	r.callIn("T", "V", 7, "sidecar.deploy", `{"service":"api"}`)
	r.withdrawn(dead)
	prompt := r.client.expect(methodUserInput)
	same(t, prompt.at("params", "turnId"), `"V"`)
	r.answer(prompt, labelApprove)
	holds(t, r.result(7, true), "deploy 1")
	r.quiet()
}

func TestOutcomeComesBackOnlyIfUnconfirmed(t *testing.T) {
	for _, report := range []string{"completed", "failed", "unsubscribed", "closed", "none"} {
		r := start(t, "push").begin()
		r.call(1, "push", `{}`)
		r.result(1, true)
		switch report {
		case "completed":
			r.notify(itemCompleted(1, report))
		case "failed": // Codex gave the call up as the reply was on its way
			r.notify(itemCompleted(1, report))
			holds(t, r.codex.expect(methodInjectItems), "deploy 1")
		case "unsubscribed":
			r.exchange(methodThreadUnsubscribe, `{"threadId":"T"}`, `{}`)
		case "closed":
			r.notify(`{"method":"thread/closed","params":{"threadId":"T"}}`)
		}
		if r = r.restart("push"); report == "none" || report == "failed" {
			inject := r.codex.expect(methodInjectItems)
			holds(t, inject, "deploy 1")
			r.codex.reply(inject, `{}`)
			r.quiet()
			r = r.restart("push")
		}
		r.quiet()
	}
}

func TestCallCutOffJoinsTheHistoryAsUnknown(t *testing.T) {
	r := start(t, "slow").begin()
	r.call(1, "slow", `{}`)
	receive(t, r.started)
	r = r.restart("slow")
	holds(t, r.codex.expect(methodInjectItems), "state: unknown")
}

func TestCodexsLastWordsCancelNothing(t *testing.T) {
	for _, ending := range []string{"client", "context"} {
		r := start(t, "deploy").begin()
		r.call(1, "sidecar.deploy", `{}`)
		prompt := r.client.expect(methodUserInput)
		if ending == "client" {
			_ = r.client.out.Close()
		} else {
			r.cancel()
		}
		if rest := r.codex.rest(); rest != "" {
			t.Fatalf("Codex was sent %s", rest)
		}
		r.withdrawn(prompt)
		r.notify(itemCompleted(1, "failed"))
		r.notify(`{"method":"turn/completed","params":{"threadId":"T","turn":{"id":"U","status":"interrupted"}}}`)
		r.restart("deploy").client.expect(methodUserInput)
	}
}

func TestUnloadedThreadKeepsItsQuestion(t *testing.T) {
	r := start(t, "deploy").begin()
	r.call(1, "sidecar.deploy", `{}`)
	prompt := r.client.expect(methodUserInput)
	r.codex.send(`{"method":"thread/closed","params":{"threadId":"T"}}`)
	r.withdrawn(prompt)
	r.client.expect(protocol.MethodThreadClosed)
	r.quiet()
	r.answer(r.resume().client.expect(methodUserInput), labelApprove)
	holds(t, r.codex.expect(methodTurnStart), "deploy 1")
}

func TestLateOutcomeCarriesMedia(t *testing.T) {
	r := start(t).begin()
	r.session.completed(protocol.Completed{ThreadID: "T", Tool: "draw", Ran: true, Result: protocol.CallResult{ContentItems: []protocol.ContentItem{
		protocol.TextItem("drawn"), {Type: protocol.InputImage, ImageURL: "data:i"}, {Type: protocol.InputAudio, AudioURL: "data:a"},
	}}}, dyntools.Receipt{})
	output := r.codex.expect(methodTurnStart).at("params", "toolOutput", "output")
	holds(t, output.at("0"), "input_text", "drawn")
	same(t, output.at("1"), `{"type":"input_image","image_url":"data:i"}`)
	same(t, output.at("2"), `{"type":"input_audio","audio_url":"data:a"}`)
}

func TestInboxSendsNoPrompts(t *testing.T) {
	r := newWorld(t).start(Options{Inbox: true}, "deploy").begin()
	r.call(1, "sidecar.deploy", `{}`)
	for len(r.questions()) == 0 {
		r.quiet()
	}
	r.resume().quiet()
	params := protocol.ResolveParams{ID: r.questions()[0].ID, Answer: protocol.Answer{Action: protocol.Submit}}
	if _, err := r.rt.Answer(params).Wait(context.Background()); err != nil {
		t.Fatal(err)
	}
	holds(t, r.result(1, true), "deploy 1")
	holds(t, r.log.String(), "waits for `toolsidecar answer "+params.ID)
	r.quiet()
}

func TestCancelledCallLosesItsPromptAndTheModelIsTold(t *testing.T) {
	r := start(t, "deploy").begin()
	r.call(1, "sidecar.deploy", `{}`)
	r.client.expect(methodUserInput)
	if _, err := r.rt.Cancel(protocol.CancelParams{ID: r.questions()[0].ID}).Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.client.expect(methodRequestResolved)
	holds(t, r.result(1, false), "a person cancelled it")
}
