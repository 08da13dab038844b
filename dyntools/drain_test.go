package dyntools_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestFenceTable(t *testing.T) {
	for name, row := range map[string]struct {
		raise  func(*host)
		later  error
		waiter error
	}{
		"interrupt":       {func(h *host) { h.Interrupt("t", "1") }, protocol.Fenced, protocol.Fenced},
		"thread close":    {func(h *host) { h.CloseThread("t") }, protocol.Fenced, protocol.Fenced},
		"workspace close": {func(h *host) { h.CloseWorkspace("w") }, protocol.Fenced, protocol.Fenced},
		"turn interrupted": {func(h *host) {
			h.observe("turn/completed", `{"threadId":"t","turn":{"id":"1","status":"interrupted"}}`)
		}, protocol.Fenced, protocol.Fenced},
		"turn failed": {func(h *host) { h.observe("turn/completed", `{"threadId":"t","turn":{"id":"1","status":"failed"}}`) }, nil, protocol.Fenced},
		"archived":    {func(h *host) { h.observe("thread/archived", `{"threadId":"t"}`) }, nil, protocol.Fenced},
		"deleted":     {func(h *host) { h.observe("thread/deleted", `{"threadId":"t"}`) }, nil, protocol.Fenced},
		"unloaded":    {func(h *host) { h.observe("thread/closed", `{"threadId":"t"}`) }, nil, protocol.Detached},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate()
			h := newHost(t, dyntools.Options{}, tool("gate", g.run), tool("mirror", mirror, dyntools.ReadOnly()), tool("guarded", mirror, dyntools.Approval()))
			wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t", WorkspaceID: "w"}))
			for _, place := range []string{"t/1/running", "other/1/spared"} {
				h.send(place, "gate", "{}")
				receive(t, g.started)
			}
			h.send("t/1/waiting", "guarded", "{}")
			next[protocol.Interaction](h)

			row.raise(h)
			waiting := "waiting"
			if row.waiter == protocol.Fenced { //nolint:errorlint // two kinds
				equal(t, next[protocol.Settled](h).Outcome, protocol.Cancelled)
				waiting = "cancelled"
			}
			for range 2 {
				r := next[reply](h)
				is(t, r.err, map[string]error{"t/1/running": protocol.Fenced, "t/1/waiting": row.waiter}[r.id])
			}
			is(t, h.call("t/1/later", "mirror", "{}").err, row.later)
			close(g.open)
			next[protocol.Progress](h)
			next[reply](h).succeeds(t, "through")
			equal(t, h.journal(), "running:unknown spared:completed waiting:"+waiting)
			h.idle()
		})
	}
}

func TestInterruptTakesBackgroundCalls(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, tool("gate", g.run, dyntools.ReadOnly()))
	h.observe("turn/completed", `{"threadId":"t","turn":{"id":"1","status":"completed"}}`)
	h.send("t/1/background", "gate", "{}")
	receive(t, g.started)
	wait(t, h.Interrupt("t", "2"))
	is(t, next[reply](h).err, protocol.Fenced)
	h.idle()
}

func TestOneCallIsStopped(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, tool("gate", g.run, dyntools.ReadOnly()))
	h.send("t/1/a", "gate", "{}")
	h.send("t/2/a", "gate", "{}")
	h.observe("item/completed", `{"threadId":"t","turnId":"1","item":{"type":"agentMessage","id":"a"}}`)
	h.observe("item/completed", `{"threadId":"t","turnId":"2","item":{"type":"dynamicToolCall","id":"a"}}`)
	equal(t, next[reply](h).id, "t/2/a")

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for <-g.started != "b" { //nolint:revive // waits
		}
		cancel()
	}()
	_, err := h.Call(ctx, params("t/1/b", "gate", "{}"))
	is(t, err, protocol.Fenced)
	equal(t, h.Status().Tasks, 1)
}

func TestStuckToolIsAbandoned(t *testing.T) {
	g := newGate()
	g.stubborn = true
	h := newHost(t, dyntools.Options{WorkLimit: 1, LifecycleTimeout: 500 * time.Millisecond}, tool("stuck", g.run), tool("mirror", mirror, dyntools.ReadOnly()))
	h.send("t/1/a", "stuck", "{}")
	receive(t, g.started)
	h.send("u/1/queued", "mirror", "{}")
	slow := h.Interrupt("t", "1")
	wait(t, h.CloseThread("u"))
	equal(t, next[reply](h).id, "u/1/queued") // ahead of the stuck call's reply

	err := refusal(slow)
	is(t, err, protocol.Timeout)
	contains(t, err.Error(), "stuck")
	is(t, next[reply](h).err, protocol.Fenced)
	h.call("t/2/b", "mirror", "{}").succeeds(t, "{}") // its slot is free
	wait(t, h.Interrupt("t", "1"))
	equal(t, h.Status(), protocol.Status{Tasks: 1, Generations: 1})

	close(g.open)
	for h.Status().Tasks > 0 { // its end is no event, by design
		equal(t, h.journal(), "a:unknown")
	}
	h.idle()
}

func TestTimeout(t *testing.T) {
	gentle, stubborn := newGate(), newGate()
	stubborn.stubborn = true
	defer close(stubborn.open)
	short := dyntools.Timeout(time.Millisecond)
	h := newHost(t, dyntools.Options{WorkLimit: 1, LifecycleTimeout: 200 * time.Millisecond},
		tool("gentle", gentle.run, short), tool("stubborn", stubborn.run, short), tool("reader", gentle.run, short, dyntools.ReadOnly()))
	h.call("t/1/a", "stubborn", "{}").fails(t, "timed out after 1ms", "outcome is unknown")
	h.call("t/1/b", "gentle", "{}").fails(t, "timed out", "Check before retrying")
	h.call("t/1/b", "gentle", "{}").fails(t, "timed out")
	equal(t, len(gentle.started), 1)
	h.call("t/1/c", "reader", "{}").fails(t, "gave no result: it timed out")
	equal(t, h.journal(), "a:unknown b:unknown c:failed")
	equal(t, h.Status().Tasks, 1)
}

func TestCallsWaitInOrder(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{WorkLimit: 1}, tool("effect", g.run), tool("reader", g.run, dyntools.ReadOnly()))
	for i := range 20 {
		h.send(fmt.Sprint("t/1/", i), []string{"effect", "reader"}[i%2], "{}")
	}
	calls, bytes := h.Backlog()
	equal(t, calls >= 19 && bytes == 38, true)
	close(g.open)
	for i := range 20 {
		equal(t, receive(t, g.started), fmt.Sprint(i))
	}
}

// TestRaces sends random calls, answers and fences at full speed.
func TestRaces(t *testing.T) {
	talk := func(_ context.Context, call *dyntools.Call) (string, error) { call.Progress("…"); return "", nil }
	h := newHost(t, dyntools.Options{WorkLimit: 4}, tool("reader", talk, dyntools.ReadOnly()), tool("effect", talk),
		tool("guarded", talk, dyntools.Approval()), tool("asker", asker, dyntools.Asks()))
	type drained string
	random := rand.New(rand.NewPCG(1, 2))
	const turns = 1500
	sent := 0
	for n := range turns {
		turn := fmt.Sprint(n)
		for range 1 + random.IntN(4) {
			id, name := fmt.Sprint(n, "-", random.IntN(3)), []string{"reader", "effect", "guarded", "asker"}[random.IntN(4)]
			h.send("t/"+turn+"/"+id, name, "{}")
			sent++
			switch random.IntN(6) {
			case 0:
				h.observe("item/completed", `{"threadId":"t","turnId":%q,"item":{"type":"dynamicToolCall","id":%q}}`, turn, id)
			case 1:
				h.observe("thread/closed", `{"threadId":"t"}`)
			case 2, 3:
				h.Resolve(protocol.ResolveParams{ThreadID: "t", CallID: id, Answer: protocol.Answer{Action: []protocol.Action{protocol.Submit, protocol.Deny}[random.IntN(2)]}})
			}
			for range random.IntN(3) { // lets the calls get some way
				wait(t, h.Interactions(protocol.ListParams{}))
			}
		}
		h.Interrupt("t", turn).Then(func(_ protocol.Empty, err error) {
			if err != nil {
				t.Error(err)
			}
			h.events <- drained(turn)
		})
	}
	over, open, results := map[string]bool{}, map[string]bool{}, 0
	for sent > 0 || len(over) < turns {
		event, turn := receive(t, h.events), ""
		switch e := event.(type) {
		case drained:
			over[string(e)] = true
		case reply:
			if sent, turn = sent-1, params(e.id, "", "").TurnID; e.err == nil {
				results++
			}
		case protocol.Progress:
			turn = e.TurnID
		case protocol.Completed:
			turn = e.TurnID
		case protocol.Interaction:
			turn, open[e.ID] = e.TurnID, true
		case protocol.Settled:
			delete(open, e.ID)
		}
		if over[turn] {
			t.Fatalf("after its turn's drain: %+v", event)
		}
	}
	equal(t, len(open), 0)
	equal(t, results > turns/10, true)
	equal(t, len(wait(t, h.Interactions(protocol.ListParams{})).Interactions), 0)
	h.idle()
}

func TestInterruptFencesAScriptBetweenTwoCalls(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("count", counter()))
	h.observe("turn/completed", `{"threadId":"t","turn":{"id":"1","status":"completed"}}`)
	h.call("t/1/a", "count", "{}").succeeds(t, "run 1")
	wait(t, h.Interrupt("t", "2"))
	is(t, h.call("t/1/b", "count", "{}").err, protocol.Fenced)
	h.observe("turn/completed", `{"threadId":"t","turn":{"id":"3","status":"completed"}}`)
	h.call("t/3/c", "count", "{}").succeeds(t, "run 2")
}

func TestRepeatsOfACallCountAsBacklog(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("gate", newGate().run))
	for range 100 {
		h.send("t/1/a", "gate", "{}")
	}
	calls, _ := h.Backlog()
	equal(t, calls >= 99, true)
	h.observe("item/completed", `{"threadId":"t","turnId":"1","item":{"type":"dynamicToolCall","id":"a"}}`)
	for range 100 {
		is(t, next[reply](h).err, protocol.Fenced)
	}
	h.idle()
}
