package proxy

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const inputStored = `{"method":"item/completed","params":{"threadId":"T","turnId":"U","item":{"type":"userMessage","id":"m"}}}`

// nextContext starts a turn, and returns the additionalContext that Codex gets with it.
func (r *rig) nextContext(client string) seen {
	r.t.Helper()
	return r.exchange(methodTurnStart, `{"threadId":"T","additionalContext":`+client+`}`, `{}`).at("params", "additionalContext")
}

func TestChangesAreToldOnceAndKeepTheClientsContext(t *testing.T) {
	w := newWorld(t)
	updates := w.changing()
	set := func(tools ...*dyntools.Tool) {
		updates <- tools
		updates <- tools // taken once the first is in force
	}
	go func() { updates <- nil }()
	r := w.start(Options{}).begin()
	const own = `{"kind":"untrusted","value":"v"}`
	same(t, r.nextContext(`{"own":`+own+`}`).at("own"), own)

	set(w.tools["echo"])
	r.codex.refuse(r.request(methodTurnStart, `{"threadId":"T"}`))
	r.client.next()
	got := r.nextContext(`null`)
	holds(t, got.text(changesKey(1), "value"), "Added: echo.")
	holds(t, got.text(contextKey, "value"), "find_tools")
	same(t, got.at("own"), own)
	r.notify(inputStored)
	same(t, r.nextContext(`null`), `null`)
	same(t, r.nextContext(`{}`).at(changesKey(1)), string(got.at(changesKey(1)))) // Codex knows this value.

	set(w.tools["where"])
	holds(t, r.nextContext(`null`).text(changesKey(2), "value"), "Added: where.\nRemoved: echo.")
}

func TestNoticeThatCodexMayLackIsSentAgainAfterACrash(t *testing.T) {
	w := newWorld(t)
	w.start(Options{}, "echo").begin().crash()
	r := w.start(Options{}, "echo", "deploy").resume()
	notice := r.nextContext(`null`).at(changesKey(1))
	holds(t, notice, "Added: deploy (through sidecar.call_tool).")
	r.crash()
	r = w.start(Options{}, "echo", "deploy").resume()
	same(t, r.nextContext(`null`).at(changesKey(1)), string(notice))
	r.notify(inputStored)
	r.crash()
	same(t, w.start(Options{}, "echo", "deploy").resume().nextContext(`null`), `null`)
}

func TestThreadWithNoCallToolHearsNothingOfIt(t *testing.T) {
	w := newWorld(t)
	rt := w.open("deploy")
	older := protocol.DeclareParams{ThreadID: "T", Tools: []string{"deploy", protocol.ToolReadOutput}, ServeUnlisted: true}
	if _, err := rt.Declare(older).Wait(context.Background()); err != nil || rt.Close() != nil {
		t.Fatal(err)
	}
	r := w.start(Options{}, "deploy", "echo").resume()
	same(t, r.nextContext(`null`), `null`)
	if got := string(r.nextContext(`{}`)); strings.Contains(got, "find_tools") || !strings.Contains(got, "may wait for a person") {
		t.Errorf("the context is %s", got)
	}
	r.call(1, "call_tool", `{"name":"echo"}`)
	r.client.expect(protocol.MethodToolCall)
}

func TestClientsCallToolLeavesOursInTheNamespace(t *testing.T) {
	w := newWorld(t)
	r := w.start(Options{}, "where")
	got := r.exchange(methodThreadStart, `{"dynamicTools":[{"type":"function","name":"call_tool"}]}`, opened("T"))
	if n := strings.Count(string(got), `"name":"call_tool"`); n != 2 {
		t.Fatalf("call_tool is declared %d times: %s", n, got)
	}
	for range 2 {
		r.call(1, "call_tool", `{"name":"where"}`)
		r.client.expect(protocol.MethodToolCall)
		r.call(2, "sidecar.call_tool", `{"name":"where"}`)
		holds(t, r.result(2, true), folder("a"))
		r.call(3, "find_tools", `{"query":"where"}`)
		holds(t, r.result(3, true), `"callWith":"sidecar.call_tool"`)
		r.crash()
		r = w.start(Options{}, "where").resume()
	}
}

func TestCallToolDoesNotReachTheClientsTools(t *testing.T) {
	r := start(t, "where")
	r.exchange(methodThreadStart, `{"dynamicTools":[{"type":"function","name":"own"}]}`, opened("T"))
	r.call(1, "call_tool", `{"name":"own"}`)
	holds(t, r.result(1, false), `there is no tool "own"`)
	r.quiet()
}

func TestNoticesAreNumberedAndBounded(t *testing.T) {
	var c changes
	for i := range maxChanges + 5 {
		for range 2 { // The second is what a process sends after a crash.
			c.pending.Text = fmt.Sprint("notice ", i+1)
			c.confirm()
		}
	}
	if texts := c.all(); len(texts) != maxChanges || texts[6] != "notice 6" {
		t.Errorf("got %v", texts)
	}
}
