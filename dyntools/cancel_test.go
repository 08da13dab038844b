package dyntools_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func cancelling(callID string) protocol.CancelParams {
	return protocol.CancelParams{ThreadID: "t", CallID: callID, By: "ops"}
}

func TestCancelInEachStateFromEitherProcess(t *testing.T) {
	for _, elsewhere := range []bool{false, true} {
		g := newGate()
		options := dyntools.Options{State: statePath(t), WorkLimit: 1}
		h := newHost(t, options, tool("gate", g.run), tool("asker", asker, dyntools.Asks()),
			tool("deploy", g.run, dyntools.Approval()), tool("look", g.run, dyntools.Approval(), dyntools.ReadOnly()))
		person := h
		if elsewhere {
			person = newHost(t, dyntools.Options{State: options.State, Agent: "person", AllAgents: true})
		}
		for tool, told := range map[string]string{"deploy": "cancelled before it ran", "asker": "outcome is unknown"} {
			h.send("t/1/"+tool, tool, "{}")
			wait(t, person.Cancel(protocol.CancelParams{ID: next[protocol.Interaction](h).ID}))
			equal(t, next[protocol.Settled](h).Reason, protocol.ReasonCancelled)
			next[reply](h).fails(t, "a person cancelled it", told)
		}

		// These two are approved, and wait for the one slot.
		h.send("t/1/running", "gate", "{}")
		receive(t, g.started)
		for _, tool := range []string{"deploy", "look"} {
			h.send("t/2/ready-"+tool, tool, `{"n":1}`)
			h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
			call := wait(t, person.Cancel(cancelling("ready-"+tool)))
			equal(t, string(call.State)+" "+call.CancelledBy, "cancelled ops")
			next[reply](h).fails(t, "cancelled before it ran")
		}
		equal(t, wait(t, person.Cancel(cancelling("running"))).State, protocol.CallUnknown)
		next[reply](h).fails(t, "a person cancelled it", "outcome is unknown")
		h.call("t/1/running", "gate", "{}").fails(t, "a person cancelled it")
		equal(t, len(g.started), 0)
		h.idle()
		is(t, refusal(person.Cancel(cancelling("none"))), protocol.NotFound)
	}
}

func TestCancelOfACallThatIsNotStored(t *testing.T) {
	g := newGate()
	g.stubborn = true
	defer close(g.open)
	h := newHost(t, dyntools.Options{LifecycleTimeout: 200 * time.Millisecond}, tool("look", g.run, dyntools.ReadOnly()))
	h.send("t/1/a", "look", "{}")
	receive(t, g.started)
	equal(t, wait(t, h.Cancel(cancelling("a"))).State, protocol.CallUnknown)
	next[reply](h).fails(t, "a person cancelled it")
	equal(t, wait(t, h.Calls(protocol.CallListParams{})).Calls[0].CancelledBy, "ops")
}

func TestCancelOfAJob(t *testing.T) {
	g := newGate()
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, tool("build", g.run, dyntools.Background(), dyntools.BackgroundAfter(0)))
	job := h.call("t/1/a", "build", "{}").Handle
	wait(t, newHost(t, options).Cancel(protocol.CancelParams{ID: job}))
	ended := next[protocol.Completed](h)
	equal(t, ended.Job+string(ended.State), job+"unknown")
	contains(t, ended.Result.Text(), "a person cancelled it")
	h.idle()
}

// A cancel that says "it never ran" must be right, however it races with the approval.
func TestCancelRacesWithAnApproval(t *testing.T) {
	var runs atomic.Int64
	run := func(context.Context, *dyntools.Call) (string, error) { runs.Add(1); return "ran", nil }
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, tool("deploy", run, dyntools.Approval()), tool("look", run, dyntools.Approval(), dyntools.ReadOnly()))
	person := newHost(t, options)
	for i := range 60 {
		before := runs.Load()
		h.send(fmt.Sprint("t/1/", i), []string{"deploy", "look"}[i%2], fmt.Sprintf(`{"n":%d}`, i))
		id := next[protocol.Interaction](h).ID
		answered := h.Answer(submit(id, ""))
		if i%3 == 0 {
			wait(t, answered)
		}
		call, err := try([]*host{h, h, h, h, person}[i%5].Cancel(protocol.CancelParams{ID: id}))
		next[protocol.Settled](h)
		got := next[reply](h)
		switch {
		case err != nil:
			is(t, err, protocol.Conflict)
			got.succeeds(t, "ran")
		case call.State == protocol.CallCancelled:
			got.fails(t, "cancelled before it ran")
			equal(t, runs.Load(), before)
		case !strings.Contains(got.Text(), "a person cancelled it"):
			t.Fatalf("%d: the call is %s, but the model got %q", i, call.State, got.Text())
		}
	}
	h.idle()
}
