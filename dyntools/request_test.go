package dyntools_test

import (
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestCancelStopsOneCall(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, tool("gate", g.run))
	cancelled := h.send("t/1/a", "gate", `{"n":1}`)
	receive(t, g.started)
	other := h.send("t/1/b", "gate", `{"n":2}`)
	receive(t, g.started)
	cancelled.Cancel()
	stopped := next[reply](h)
	equal(t, stopped.id, "t/1/a")
	is(t, stopped.err, protocol.Fenced)
	equal(t, h.journal(), "a:unknown b:running")

	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).succeeds(t, "through")
	cancelled.Cancel() // Neither is answered a second time.
	other.Cancel()
	equal(t, h.journal(), "a:unknown b:completed")
	h.idle()
}

func TestCancelSettlesTheQuestion(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("deploy", counter(), dyntools.Approval()))
	request := h.send("t/1/a", "deploy", "{}")
	i := next[protocol.Interaction](h)
	request.Cancel()
	settled := protocol.Settled{ID: i.ID, ThreadID: "t", Outcome: protocol.Cancelled, Reason: protocol.ReasonStopped}
	equal(t, next[protocol.Settled](h), settled)
	is(t, next[reply](h).err, protocol.Fenced)
	is(t, refusal(h.Resolve(submit(i.ID, ""))), protocol.Conflict)
	equal(t, h.journal(), "a:cancelled")
	h.idle()
}

func TestCancelOfASecondRequestLeavesTheCall(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, tool("gate", g.run))
	h.send("t/1/a", "gate", "{}")
	receive(t, g.started)
	h.send("t/1/a", "gate", "{}").Cancel()
	is(t, next[reply](h).err, protocol.Fenced)
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).succeeds(t, "through")
	h.idle()
}

func TestCancelOfAMalformedRequestDoesNothing(t *testing.T) {
	h := newHost(t, dyntools.Options{})
	h.send("t/1/", "gate", "{}").Cancel()
	is(t, next[reply](h).err, protocol.InvalidInput)
	h.idle()
}
