package dyntools_test

import (
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestARepeatGetsTheJobThatTheEndOfATurnMadeOfAReadOnlyCall(t *testing.T) {
	for _, options := range [][]dyntools.Option{{dyntools.ReadOnly()}, {dyntools.ReadOnly(), dyntools.Asks()}} {
		g := newGate()
		h := newHost(t, dyntools.Options{}, tool("suite", g.hold, options...))
		call := params("t/u/a", "suite", `{"n":1}`)
		call.Job.OutlivesTurn = true
		h.Submit(call, func(result protocol.CallResult, _ dyntools.Receipt, err error) { h.events <- reply{"a", result, err} })
		receive(t, g.started)
		h.endTurn("t", "u")
		job := next[reply](h).handle(t)

		h.send("t/v/b", "suite", `{"n":1}`)
		h.send("t/v/c", "suite", `{"n":2}`)
		equal(t, receive(t, g.started), "c")
		equal(t, next[reply](h).handle(t), job)
		h.send("other/v/d", "suite", `{"n":1}`)
		equal(t, receive(t, g.started), "d")
	}
}
