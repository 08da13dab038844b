package dyntools_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// keyed shows the key that it has, as it is and in capitals, which are not masked.
func keyed(options ...dyntools.Option) *dyntools.Tool {
	return tool("keyed", func(_ context.Context, call *dyntools.Call) (string, error) {
		key := call.Secrets()["KEY"]
		return "<" + key + " " + strings.ToUpper(key) + ">", nil
	}, append(options, dyntools.ThreadSecrets("KEY"))...)
}

func (h *host) declareKey(thread, key string) {
	h.Helper()
	wait(h, h.Declare(protocol.DeclareParams{ThreadID: thread, Secrets: map[string]string{"KEY": key}}))
}

func TestThreadSecretsLastUntilItCloses(t *testing.T) {
	secrets := &dyntools.Secrets{}
	secrets.Add("configured")
	h := newHost(t, dyntools.Options{Secrets: secrets}, keyed())
	is(t, refusal(h.Declare(protocol.DeclareParams{Secrets: map[string]string{"KEY": "alpha"}})), protocol.InvalidInput)
	contains(t, wait(t, h.Declare(protocol.DeclareParams{ThreadID: "x", Secrets: map[string]string{"KYE": "slip"}})).Warnings[0], `"KYE"`)
	h.declareKey("t", "configured")
	h.declareKey("t", " alpha\n")
	h.declareKey("u", "alpha")
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	h.observe(protocol.MethodThreadClosed, `{"threadId":"t"}`)
	h.call("t/1/a", "keyed", "{}").succeeds(t, "<[masked] ALPHA>")
	h.call("v/1/a", "keyed", "{}").succeeds(t, "< >")

	wait(t, h.CloseThread("t"))
	equal(t, secrets.Mask("alpha"), "[masked]") // u still has it
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	h.call("t/2/a", "keyed", "{}").succeeds(t, "< >")
	wait(t, h.CloseWorkspace(protocol.DefaultWorkspace))
	equal(t, secrets.Mask("alpha slip configured"), "alpha slip [masked]")
}

// lackingSecrets returns a host that has taken over an approved call without its key.
func lackingSecrets(t *testing.T, options dyntools.Options) *host {
	h := newHost(t, dyntools.Options{State: options.State}, keyed(dyntools.Approval()))
	h.declareKey("t", "alpha")
	h.send("t/1/a", "keyed", "{}")
	question := next[protocol.Interaction](h)
	wait(t, h.Suspend())
	is(t, h.Close(), nil)

	h = newHost(t, dyntools.Options{State: options.State})
	wait(t, h.Answer(protocol.ResolveParams{ID: question.ID, Answer: protocol.Answer{Action: protocol.Submit}}))
	is(t, h.Close(), nil)
	h = newHost(t, options, keyed(dyntools.Approval()))
	h.send("t/1/a", "keyed", "{}")
	contains(t, next[protocol.Progress](h).Message, "secrets again")
	return h
}

func TestStoredCallWaitsForItsSecrets(t *testing.T) {
	h := lackingSecrets(t, dyntools.Options{State: statePath(t), WorkLimit: 1})
	h.declareKey("u", "other")
	h.declareKey("t", "")
	equal(t, h.journal(), "a:ready")
	equal(t, wait(t, h.Calls(protocol.CallListParams{})).Calls[0].OwnSecrets, true)
	h.declareKey("t", "bravo")
	next[reply](h).succeeds(t, "<[masked] BRAVO>")
	h.idle()
}

func TestWaitForSecretsEnds(t *testing.T) {
	t.Run("at the end of input", func(t *testing.T) {
		options := dyntools.Options{State: statePath(t)}
		h := lackingSecrets(t, options)
		wait(t, h.Finish())
		is(t, next[reply](h).err, protocol.Detached)
		is(t, h.Close(), nil)
		h = newHost(t, options, keyed(dyntools.Approval()))
		h.declareKey("t", "bravo")
		equal(t, next[protocol.Completed](h).Result.Text(), "<[masked] BRAVO>")
	})
	t.Run("with an interrupt", func(t *testing.T) {
		h := lackingSecrets(t, dyntools.Options{State: statePath(t)})
		wait(t, h.Interrupt("t", "1"))
		is(t, next[reply](h).err, protocol.Fenced)
		h.declareKey("t", "bravo")
		equal(t, h.journal(), "a:cancelled")
		h.idle()
	})
	t.Run("in time", func(t *testing.T) {
		h := lackingSecrets(t, dyntools.Options{State: statePath(t), QuestionExpiry: time.Millisecond})
		next[reply](h).fails(t, "not declared again")
		equal(t, h.journal(), "a:cancelled")
	})
}

// Otherwise a model could reach the configured credentials by starting a sub-agent.
func TestSubAgentsUseTheSecretsOfTheirParent(t *testing.T) {
	secrets := &dyntools.Secrets{}
	h := newHost(t, dyntools.Options{Secrets: secrets}, keyed())
	h.declareKey("t", "alpha")
	for _, family := range [][2]string{{"child", "t"}, {"grandchild", "child"}, {"own", "t"}, {"t", "grandchild"}} {
		is(t, h.Place(protocol.Thread{ID: family[0], ParentThreadID: family[1]}), nil)
	}
	h.declareKey("own", "other")
	h.call("grandchild/1/a", "keyed", "{}").succeeds(t, "<[masked] ALPHA>")
	h.declareKey("t", "bravo")
	h.call("child/1/a", "keyed", "{}").succeeds(t, "<[masked] BRAVO>")
	h.call("own/1/a", "keyed", "{}").succeeds(t, "<[masked] OTHER>")
	wait(t, h.CloseThread("child"))
	h.call("t/1/a", "keyed", "{}").succeeds(t, "<[masked] BRAVO>")

	wait(t, h.CloseThread("t"))
	h.call("grandchild/1/b", "keyed", "{}").succeeds(t, "< >")
	h.call("own/1/b", "keyed", "{}").succeeds(t, "<[masked] OTHER>")
	equal(t, secrets.Mask("bravo"), "[masked]") // a sub-agent's call might still have it
}

// The arguments are large, so that the thread is deleted while the call is being planned.
func TestSecretStaysMaskedForACallThatRacesTheDeletion(t *testing.T) {
	arguments := `{"a":[` + strings.Repeat(`1.50,`, 20_000) + `1]}`
	for range 10 {
		h := newHost(t, dyntools.Options{Secrets: &dyntools.Secrets{}}, keyed())
		h.declareKey("t", "alpha")
		var deleting sync.WaitGroup
		deleting.Go(func() { h.observe(protocol.MethodThreadDeleted, `{"threadId":"t"}`) })
		result, _ := h.Call(t.Context(), params("t/1/a", "keyed", arguments))
		deleting.Wait()
		equal(t, strings.Contains(result.Text(), "alpha"), false)
	}
}

func TestSecretsThatComeBeforeTheEndOfInputAreUsed(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, keyed(dyntools.Approval()))
	h.declareKey("t", "alpha")
	h.send("t/1/a", "keyed", "{}")
	question := next[protocol.Interaction](h)
	is(t, h.Close(), nil)

	h = newHost(t, options, keyed(dyntools.Approval()))
	stalled, goOn := make(chan none), make(chan none)
	h.Listen(dyntools.Events{Progress: func(protocol.Progress) {
		close(stalled)
		<-goOn
	}})
	h.Resolve(submit(question.ID, ""))
	receive(t, stalled)
	h.Declare(protocol.DeclareParams{ThreadID: "t", Secrets: map[string]string{"KEY": "alpha"}})
	finished := h.Finish()
	for range 3 { // Each waits for the queue, and not for the host. Finish takes two turns of it.
		_, err := h.Artifacts("")
		is(t, err, nil)
	}
	close(goOn)
	wait(t, finished)
	equal(t, h.journal(), "a:completed")
}

func TestSecretsGainedInATakeoverAreNeededAfterTheNext(t *testing.T) {
	pay := tool("pay", asker, dyntools.Approval(), dyntools.Asks(), dyntools.Resumable(), dyntools.ThreadSecrets("KEY"))
	options, approval := left(t, pay)
	h := newHost(t, options, pay)
	h.declareKey("t", "alpha")
	next[protocol.Interaction](h)
	h.answer(approval.ID, protocol.Submit, "")
	question := next[protocol.Interaction](h)
	is(t, h.Close(), nil)

	h = newHost(t, options, pay)
	h.answer(question.ID, protocol.Submit, `"x"`)
	contains(t, next[protocol.Progress](h).Message, "secrets again")
}
