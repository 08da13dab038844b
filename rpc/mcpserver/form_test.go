package mcpserver_test

import (
	"strings"
	"testing"
)

func TestLongPromptLeadsWithItsSize(t *testing.T) {
	m := newMachine(t)
	m.door.AnswerFlags = " --agent ops"
	h := m.connect(older, forms)
	const decline = `{"action":"decline"}`
	for _, c := range []struct{ arguments, message string }{
		{api, `Allow the tool`},
		{
			`{"service":"` + strings.Repeat(`UPDATE;\n`, 45) + `DROP"}`,
			`This prompt is long: 52 lines, \d+ characters.*inbox --agent ops.*\| UPDATE;\\n    \| DROP\\n`,
		},
		{`{"service":"` + strings.Repeat("x", 2000) + `"}`, `This prompt is long: 6 lines, 2\d\d\d characters`},
	} {
		h.call(1, "deploy", c.arguments)
		h.respond(h.elicited(`"message":"`+c.message), decline)
		h.next("not approved")
	}
}

func TestApprovalWithAReasonIsAskedAgain(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.call(1, "deploy", api)
	h.respond(h.elicited("api"), accept(`{"decision":"Approve","reason":"only to staging"}`))
	again := h.elicited("only a denial takes a reason")
	h.wantEffects()
	h.respond(again, accept(`{"decision":"Approve","reason":""}`))
	h.next("deployed api")
}
