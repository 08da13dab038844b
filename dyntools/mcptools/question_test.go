//go:build unix

package mcptools

import (
	"net/http"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestElicitationBecomesQuestion(t *testing.T) {
	eachPeer(t, func(t *testing.T, _ folder, c Config) {
		h := newHost(t, c)
		for _, reply := range []struct {
			action      protocol.Action
			value, want string
		}{{protocol.Submit, `{"colour":"teal"}`, "accept teal"}, {protocol.Deny, "", "decline"}, {protocol.Dismiss, "", "cancel"}} {
			call := h.send("s_ask", `{}`)
			h.answer(call.question("Which colour?", `"colour"`), reply.action, reply.value)
			call.gives(reply.want)
		}
	})
}

func TestOpenQuestionsKeepTheirCalls(t *testing.T) {
	eachPeer(t, func(t *testing.T, _ folder, c Config) {
		h := newHost(t, c)
		first := h.send("s_ask", `{"n":1}`)
		one := first.question()
		second := h.send("s_ask", `{"n":2}`)
		h.answer(second.question(), protocol.Submit, `{"colour":"red"}`)
		second.gives("red")
		h.answer(one, protocol.Submit, `{"colour":"blue"}`)
		first.gives("blue")
	})
}

func TestInterruptIsNoAnswer(t *testing.T) {
	eachPeer(t, func(t *testing.T, f folder, c Config) {
		h := newHost(t, c)
		call := h.send("s_ask", `{}`)
		call.question()
		call.interrupt()
		h.send("s_mirror", `{}`).gives()
		h.stop()
		equal(t, f.count("answered"), 0)
	})
}

// On stdio an older server does not say which call asks.
func TestQuestionOfUnknownCallIsNotPut(t *testing.T) {
	f := newFolder(t)
	h := newHost(t, f.program("raw"))
	stopped := h.send("s_do", `{"do":"nothing"}`)
	f.await(t, methodCall, 1)
	stopped.interrupt()
	f.await(t, methodCancel, 1)
	unsure := h.send("s_do", `{"do":"ask"}`)
	f.await(t, `reply {"code":-32600,"message":"The client cannot tell`, 1)
	unsure.interrupt()
	equal(t, len(h.questions), 0)
	h.send("s_do", `{"do":"ask","say":"2"}`).question("Which?")
}

func TestAsksGivesCallServerWithNoPast(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.Defaults.Asks = true
	h := newHost(t, c)
	h.tools()
	equal(t, len(h.Declaration().DynamicTools), 3) // call_tool, find_tools, and the namespace that has all the others
	stopped := h.send("s_do", `{"do":"nothing"}`)
	f.await(t, methodCall, 1)
	stopped.interrupt()
	h.send("s_do", `{"do":"ask"}`).question("Which?")
	equal(t, f.count("reply"), 0)
}

func TestServerMayWithdrawQuestion(t *testing.T) {
	h := newHost(t, newFolder(t).program("raw"))
	call := h.send("s_do", `{"do":"ask"}`)
	call.question("Which?")
	h.send("s_do", `{"do":"withdraw"}`).gives()
	eventually(t, "the question's end", func() bool { return h.Status().Interactions == 0 })
	call.interrupt() // it still runs
}

func TestAnswerThatIsNotTakenIsReported(t *testing.T) {
	f := newFolder(t)
	h := newHost(t, f.endpoint(t, f.onCall(f.handler(t, modernRevision), http.NotFound)))
	call := h.send("s_ask", `{}`)
	h.answer(call.question(), protocol.Submit, `{"colour":"fault"}`)
	call.fails("begun but not finished", "404")
}
