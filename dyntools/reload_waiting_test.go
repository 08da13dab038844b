package dyntools_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func denyAll() dyntools.Option {
	return dyntools.Rules(dyntools.Rule{Then: protocol.VerdictDeny, Reason: "not any more"})
}

// judged returns an option that signals whenever a call is judged under it.
func judged() (dyntools.Option, chan none) {
	seen := make(chan none, 1<<16)
	return dyntools.InputGuardrail(func(context.Context, *dyntools.Call) error {
		seen <- none{}
		return nil
	}), seen
}

func TestReloadFailsAWaitingCallAndWithdrawsItsQuestion(t *testing.T) {
	needsName := dyntools.NewTool("risky", "A test tool.", json.RawMessage(`{"type":"object","required":["name"]}`),
		func(context.Context, *dyntools.Call) (dyntools.Result, error) { return dyntools.Text("ran"), nil })
	for want, replacement := range map[string]*dyntools.Tool{
		"not any more":     tool("risky", mirror, denyAll()),
		"no longer exists": tool("other", mirror),
		"has changed":      needsName,
	} {
		h := newHost(t, dyntools.Options{}, tool("risky", mirror, dyntools.Approval()))
		h.send("t/1/a", "risky", "{}")
		question := next[protocol.Interaction](h)
		h.reload(replacement)
		settled := next[protocol.Settled](h)
		equal(t, settled.ID, question.ID)
		equal(t, settled.Outcome, protocol.Cancelled)
		next[reply](h).fails(t, want)
		h.idle()
		equal(t, h.journal(), "a:failed")
	}
}

func TestUnchangedToolKeepsItsQuestionAndItsRememberedApproval(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("risky", answering("old"), dyntools.Approval()))
	h.send("t/1/a", "risky", "{}")
	question := next[protocol.Interaction](h)
	for range 3 {
		check, seen := judged()
		h.reload(tool("risky", answering("new"), dyntools.Approval(), check))
		receive(t, seen)
	}
	wait(t, h.Resolve(protocol.ResolveParams{ID: question.ID, Answer: protocol.Answer{Action: protocol.Submit, Remember: true}}))
	equal(t, next[protocol.Settled](h).Outcome, protocol.Accepted)
	next[reply](h).succeeds(t, "new")
	h.reload(tool("risky", answering("newer"), dyntools.Approval()))
	h.call("t/1/b", "risky", `{"n":1}`).succeeds(t, "newer")
	h.idle()
}

func TestChangedToolIsAskedAboutAgainAtOnce(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("risky", answering("old"), dyntools.Approval()))
	h.send("t/1/a", "risky", "{}")
	first := next[protocol.Interaction](h)
	otherCommand := dyntools.Fingerprint(func(*dyntools.Call) ([]byte, error) { return []byte("other"), nil })
	h.reload(tool("risky", answering("new"), dyntools.Approval(), otherCommand))
	equal(t, next[protocol.Settled](h), protocol.Settled{ID: first.ID, ThreadID: "t", Outcome: protocol.Cancelled, Reason: protocol.ReasonChanged})
	second := next[protocol.Interaction](h)
	contains(t, second.Body, "Asked again")
	h.answer(second.ID, protocol.Submit, "")
	next[reply](h).succeeds(t, "new")
}

func TestDroppedApprovalAnswersForNobody(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("risky", mirror, dyntools.ReadOnly()))
	h.call("t/1/first", "risky", "{}").succeeds(t, "{}")
	h.reload(tool("risky", mirror, dyntools.ReadOnly(), dyntools.Approval()))
	h.send("t/1/a", "risky", "{}")
	question := next[protocol.Interaction](h)
	check, seen := judged()
	h.reload(tool("risky", mirror, dyntools.ReadOnly(), check))
	receive(t, seen)
	h.send("t/1/a", "risky", "{}") // The same request, sent again, must not get past the question.
	h.answer(question.ID, protocol.Deny, "")
	next[reply](h).fails(t, "not approved")
	next[reply](h).fails(t, "not approved")
	h.call("t/1/b", "risky", "{}").succeeds(t, "{}")
}

// newFullHost has one slot, which a call of "block" holds until the gate is opened.
func newFullHost(t *testing.T, tools ...*dyntools.Tool) (*host, *gate) {
	g := newGate()
	block := tool("block", func(ctx context.Context, _ *dyntools.Call) (string, error) {
		return g.run(ctx, &dyntools.Call{})
	})
	h := newHost(t, dyntools.Options{WorkLimit: 1}, append(tools, block)...)
	h.send("t/1/block", "block", "{}")
	receive(t, g.started)
	return h, g
}

func TestQueuedCallThatNowNeedsApprovalAsks(t *testing.T) {
	for name, before := range map[string][]dyntools.Option{
		"with effects":      nil,
		"never stored":      {dyntools.ReadOnly()},
		"stored if it asks": {dyntools.ReadOnly(), dyntools.Asks()},
	} {
		t.Run(name, func(t *testing.T) {
			h, g := newFullHost(t, tool("queued", answering("old"), before...))
			h.send("t/1/a", "queued", "{}")
			h.send("t/1/a", "queued", "{}")
			h.reload(tool("queued", counter(), append(before, dyntools.Approval())...))
			question := next[protocol.Interaction](h)
			close(g.open)
			next[reply](h).succeeds(t, "through")
			equal(t, h.journal(), "block:completed a:waiting")
			h.answer(question.ID, protocol.Submit, "")
			next[reply](h).succeeds(t, "run 1")
			next[reply](h).succeeds(t, "run 1")
			h.idle()
		})
	}
}

func TestQueuedCallOfAScriptIsSentToTheCallToolThatWaits(t *testing.T) {
	h, _ := newFullHost(t, tool("queued", mirror))
	h.send("t/1/a", protocol.ToolCallTool, `{"name":"queued"}`)
	h.reload(tool("queued", mirror, dyntools.Approval()))
	next[reply](h).fails(t, "sidecar.call_tool")
}

func TestQueuedCallsFollowAReloadInTheirOrder(t *testing.T) {
	h, g := newFullHost(t, tool("a", mirror, dyntools.ReadOnly()), tool("b", mirror), tool("denied", mirror))
	h.send("t/1/a", "a", "{}")
	h.send("t/1/b", "b", "{}")
	h.send("t/1/c", "denied", "{}")
	count := counter()
	h.reload(tool("a", count), tool("b", count), tool("denied", mirror, denyAll()))
	next[reply](h).fails(t, "not any more")
	close(g.open)
	next[reply](h).succeeds(t, "through")
	first := next[reply](h)
	first.succeeds(t, "run 1")
	equal(t, first.id, "t/1/a")
	next[reply](h).succeeds(t, "run 2")
	contains(t, h.journal(), "a:completed") // It has effects now, so it is journalled.
}

func TestQueuedCallThatIsNowInTheBackgroundBecomesAJob(t *testing.T) {
	h, g := newFullHost(t, tool("queued", mirror, dyntools.ReadOnly()))
	h.send("t/1/a", "queued", "{}")
	h.reload(tool("queued", newGate().run, dyntools.ReadOnly(), dyntools.Background(), dyntools.BackgroundAfter(time.Millisecond)))
	close(g.open)
	next[reply](h).succeeds(t, "through")
	contains(t, next[reply](h).Text(), "background")
}

func TestReloadDuringACallsChecksIsNotMissed(t *testing.T) {
	var h *host
	tighten := dyntools.InputGuardrail(func(context.Context, *dyntools.Call) error {
		h.reload(tool("a", mirror, denyAll()))
		return nil
	})
	h = newHost(t, dyntools.Options{}, tool("a", mirror, tighten))
	h.call("t/1/a", "a", "{}").fails(t, "not any more")
}

// holdCommand keeps the store at the first command of a type, until release is called.
func holdCommand[C persist.Command](h *host) (reached chan none, release func()) {
	reached, released := make(chan none), make(chan none)
	hold := sync.OnceFunc(func() {
		close(reached)
		<-released
	})
	h.store.beforeApply.Store(new(func(command persist.Command) {
		if _, is := command.(C); is {
			hold()
		}
	}))
	return reached, func() { close(released) }
}

func TestReloadDoesNotReturnWhileACallStartsUnderTheOldTools(t *testing.T) {
	runs := counter()
	h := newHost(t, dyntools.Options{LifecycleTimeout: 300 * time.Millisecond}, tool("a", runs))
	reached, release := holdCommand[*persist.Start](h)
	h.send("t/1/a", "a", "{}")
	receive(t, reached)
	h.reload(tool("a", runs, denyAll())) // It gives up waiting, so the call must not run.
	release()
	next[reply](h).fails(t, "did not run")
	count, _ := runs(t.Context(), nil)
	equal(t, count, "run 1")
}

func TestProgramsLaterCallsGoByTheNewDefinition(t *testing.T) {
	g := newGate()
	pause := func(ctx context.Context, _ *dyntools.Call) (string, error) {
		return g.run(ctx, &dyntools.Call{CallID: "pause"})
	}
	h := newHost(t, dyntools.Options{}, runner(), tool("pause", pause, programmatic()), tool("inner", answering("old"), programmatic()))
	h.send("t/1/p", "run", `{"Steps":[["inner"],["pause"],["inner"]]}`)
	receive(t, g.started)
	set, found := watchedToolset("server")
	is(t, h.Reload(t.Context(), dyntools.Options{Tools: []*dyntools.Tool{runner()}, Toolsets: []dyntools.Toolset{set}}), nil)
	close(g.open)
	found <- []*dyntools.Tool{tool("inner", answering("new"), programmatic(), dyntools.Approval())}
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	next[reply](h).succeeds(t, `"old" "through" "new"`)
}

func TestReadOnlyProgramGainsNoEffects(t *testing.T) {
	g := newGate()
	pause := func(ctx context.Context, _ *dyntools.Call) (string, error) { return g.run(ctx, &dyntools.Call{}) }
	readOnly := []dyntools.Option{programmatic(), dyntools.ReadOnly()}
	h := newHost(t, dyntools.Options{}, runner(dyntools.ReadOnly()), tool("pause", pause, readOnly...), tool("inner", mirror, readOnly...))
	h.send("t/1/p", "run", `{"Steps":[["pause"],["inner"]]}`)
	receive(t, g.started)
	h.reload(runner(), tool("inner", mirror, programmatic()))
	close(g.open)
	contains(t, next[reply](h).Text(), "There is no tool")
}

func TestWaitingProgramIsJudgedAgain(t *testing.T) {
	inner := tool("inner", mirror, programmatic())
	h := newHost(t, dyntools.Options{}, runner(dyntools.Approval()), inner)
	h.send("t/1/p", "run", `{"Steps":[["inner"]]}`)
	next[protocol.Interaction](h)
	h.reload(runner(denyAll()), inner)
	next[protocol.Settled](h)
	next[reply](h).fails(t, "not any more")
}

func TestCallThatWaitsForSecretsIsJudgedAgain(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, keyed(dyntools.Approval()))
	h.declareKey("t", "alpha")
	h.send("t/1/a", "keyed", "{}")
	question := next[protocol.Interaction](h)
	is(t, h.Close(), nil)
	h = newHost(t, options, keyed(dyntools.Approval()))
	wait(t, h.Resolve(submit(question.ID, "null")))
	next[protocol.Settled](h)
	contains(t, next[protocol.Progress](h).Message, "secrets")
	h.reload(keyed(denyAll()))
	contains(t, next[protocol.Completed](h).Result.Text(), "not any more")
}

// newCredential is a connection whose credential waits for a yes.
type newCredential struct{}

func (newCredential) Name() string   { return "api" }
func (newCredential) Confirms() bool { return true }
func (newCredential) Check(context.Context) (*dyntools.Confirmation, error) {
	return &dyntools.Confirmation{ID: "1", Settle: func(context.Context, bool) error { return nil }}, nil
}
func (newCredential) Variable(context.Context) (name, secret string, err error)      { return "", "", nil }
func (newCredential) Transport(_ *url.URL, base http.RoundTripper) http.RoundTripper { return base }

func TestCallThatWaitsForACredentialStillNeedsItsYes(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("a", mirror, dyntools.Uses(newCredential{})))
	h.send("t/1/a", "a", "{}")
	question := next[protocol.Interaction](h)
	for _, options := range [][]dyntools.Option{{dyntools.Uses(newCredential{})}, nil} {
		check, seen := judged()
		h.reload(tool("a", mirror, append(options, check)...))
		receive(t, seen)
	}
	h.answer(question.ID, protocol.Deny, "")
	next[reply](h).fails(t, "not confirmed")
}

func TestBegunCallIsNotRunAgainUnderAToolThatCannotResume(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	resumable := tool("a", asker, dyntools.Asks(), dyntools.Resumable())
	h := newHost(t, options, resumable)
	h.send("t/1/a", "a", "{}")
	next[protocol.Interaction](h)
	is(t, h.Close(), nil)
	h = newHost(t, options, resumable)
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	next[protocol.Interaction](h)
	h.reload(tool("a", asker, dyntools.Asks()))
	next[protocol.Settled](h)
	equal(t, next[protocol.Completed](h).State, protocol.CallUnknown)
}
