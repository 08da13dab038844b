package dyntools_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/persist"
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
	entry := wait(t, h.Cancel(cancelling("a"))) // It may be repeated, as for a stored call.
	equal(t, entry.CancelledBy+" "+string(entry.Reason), "ops cancelled")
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

func TestCancelOfAProgramsCall(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, runner(), tool("deploy", mirror, programmatic(), dyntools.Approval()),
		tool("look", mirror, programmatic(), dyntools.Approval(), dyntools.ReadOnly()))
	for i, person := range []*host{h, newHost(t, options)} {
		for _, name := range []string{"deploy", "look"} {
			h.send(fmt.Sprint("t/1/", name, i), "run", `{"Steps":[["`+name+`"]]}`)
			wait(t, person.Cancel(protocol.CancelParams{ID: next[protocol.Interaction](h).ID}))
			equal(t, next[protocol.Settled](h).Reason, protocol.ReasonCancelled)
			next[reply](h).succeeds(t, `{"error":"The call was cancelled before it ran: a person cancelled it."}`)
		}
	}
	h.idle()
}

func TestCancelOfAProgramListsItsCalls(t *testing.T) {
	h := newHost(t, dyntools.Options{}, runner(), tool("pay", mirror, programmatic()),
		tool("deploy", mirror, programmatic(), dyntools.Approval()))
	h.send("t/1/p", "run", `{"Steps":[["pay"],["deploy"]]}`)
	next[protocol.Interaction](h)
	const paid = "p/1: pay({}): completed"
	contains(t, wait(t, h.Cancel(cancelling("p"))).Result.Text(), paid)
	equal(t, next[protocol.Settled](h).Reason, protocol.ReasonCancelled)
	next[reply](h).fails(t, paid, "p/2: deploy({}): cancelled")
	h.idle()
}

func TestCancelledProgramStartsNoMoreCalls(t *testing.T) {
	g := newGate()
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, runner(), tool("look", g.quietly, programmatic(), dyntools.ReadOnly()), tool("pay", g.quietly, programmatic()))
	person := newHost(t, options)
	h.send("t/1/p", "run", `{"Steps":[["look"],["pay"]]}`)
	receive(t, g.started)
	wait(t, person.Cancel(cancelling("p")))
	close(g.open) // The program's own process has not looked yet.
	next[reply](h).fails(t, "a person cancelled it", "no call with effects")
	equal(t, len(g.started), 0)
	equal(t, h.journal(), "p:unknown") // The call that was turned away has not failed.
}

// quietly is run with no progress.
func (g *gate) quietly(ctx context.Context, call *dyntools.Call) (string, error) {
	return g.run(ctx, &dyntools.Call{CallID: call.CallID})
}

// holdClaims keeps the store from answering claims until the result is called.
func (h *host) holdClaims() (release func()) {
	released := make(chan none)
	h.store.beforeApply.Store(new(func(command persist.Command) {
		if _, claims := command.(*persist.Claim); claims {
			<-released
		}
	}))
	return func() { close(released) }
}

func TestCancelOfACallThatHasJustCome(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("deploy", mirror, dyntools.Approval()))
	release := h.holdClaims()
	h.send("t/1/a", "deploy", "{}")
	cancelled := h.Cancel(cancelling("a"))
	release()
	equal(t, wait(t, cancelled).State, protocol.CallCancelled)
	for {
		if got, isReply := receive(t, h.events).(reply); isReply { // It may have got as far as its question.
			got.fails(t, "cancelled before it ran")
			break
		}
	}
	h.idle()
}

func TestCancelOfACallThatComesAgainGoesByItsRecord(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("deploy", counter(), dyntools.Approval()))
	h.send("t/1/a", "deploy", "{}")
	h.answer(next[protocol.Interaction](h).ID, protocol.Submit, "")
	next[reply](h).succeeds(t, "run 1")
	release := h.holdClaims()
	h.send("t/1/a", "deploy", "{}")
	cancelled := h.Cancel(cancelling("a"))
	release()
	is(t, refusal(cancelled), protocol.Conflict)
	next[reply](h).succeeds(t, "run 1")
}

// unstamped is a store whose canceller has died between its commit and the stamp that tells of it.
type unstamped struct{ persist.Store }

func (unstamped) Version() uint64 { return 0 }

func TestCancelIsFoundWithoutTheStamp(t *testing.T) {
	t.Parallel()
	g := newGate()
	options := dyntools.Options{State: statePath(t), Tools: []*dyntools.Tool{tool("gate", g.run)}}
	rt, err := dyntools.OpenWrapped(t.Context(), options, func(s persist.Store) persist.Store { return unstamped{s} })
	is(t, err, nil)
	t.Cleanup(func() { _ = rt.Close() })
	h := &host{TB: t, Runtime: rt, events: make(chan any, 1)}
	h.send("t/1/a", "gate", "{}")
	receive(t, g.started)
	wait(t, newHost(t, options).Cancel(cancelling("a")))
	next[reply](h).fails(t, "a person cancelled it")
}

func TestCancelOfACallThatWaitsForItsToolset(t *testing.T) {
	toolsets, _ := slowToolset()
	h := newHost(t, dyntools.Options{Toolsets: toolsets})
	h.send("t/1/a", "slow_tool", "{}")
	equal(t, wait(t, h.Cancel(cancelling("a"))).State, protocol.CallCancelled)
	next[reply](h).fails(t, "cancelled before it ran")
	h.idle()
}

// Whatever a cancel meets, each request is answered, each question is settled, and nothing is left.
func TestCancelRacesWithTheEndOfATurn(t *testing.T) {
	quick := func(context.Context, *dyntools.Call) (string, error) { return "ran", nil }
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, runner(), tool("pay", quick), tool("look", quick, dyntools.ReadOnly()),
		tool("deploy", quick, dyntools.Approval(), dyntools.AllowCallers(protocol.Direct, protocol.Programmatic)),
		tool("build", quick, dyntools.Background(), dyntools.BackgroundAfter(0)), tool("asker", asker, dyntools.Asks()))
	person := newHost(t, options)
	const calls = 120
	for i := range calls {
		turn := fmt.Sprint(i)
		name := []string{"pay", "look", "deploy", "build", "asker", "run"}[i%6]
		h.send("t/"+turn+"/"+turn, name, map[bool]string{false: `{"n":` + turn + `}`, true: `{"Steps":[["deploy"]]}`}[name == "run"])
		for range rand.IntN(3) {
			wait(t, h.Agents()) // It lets the call get a step further.
		}
		cancelled := []*host{h, person}[rand.IntN(2)].Cancel(cancelling(turn))
		if rand.IntN(2) == 0 {
			_ = refusal(cancelled) // It may come too early or too late.
		}
		wait(t, h.Interrupt("t", turn))
		_ = refusal(cancelled)
	}
	open := map[string]bool{}
	for replies := 0; replies < calls || len(open) > 0; {
		switch event := receive(t, h.events).(type) {
		case reply:
			replies++
		case protocol.Interaction:
			open[event.ID] = true
		case protocol.Settled:
			delete(open, event.ID)
		}
	}
	equal(t, h.Status(), protocol.Status{})
	equal(t, len(wait(t, person.Interactions(protocol.ListParams{})).Interactions), 0)
}
