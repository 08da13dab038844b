package mcpserver_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const inInbox = "notifications/progress.*`toolsidecar answer (\\w+)`"

func TestOnlyTheDecisionApproves(t *testing.T) {
	m := newMachine(t)
	h := m.connect(older, forms)
	for _, unclear := range []string{
		`{"action":"accept"}`, accept(`{}`), accept(`{"decision":true}`), accept(`{"decision":"approve"}`), accept(`{"Decision":"Approve"}`),
		accept(`{"decision":"Approve for this thread"}`), `{"action":"yes","content":{"decision":"Approve"}}`, `true`,
	} {
		h.call(1, "deploy", api)
		h.respond(h.elicited(`"enum":\["Deny","Approve"\]}.*"required":\["decision"\]`), unclear)
		h.respond(h.elicited("not accepted"), accept(`{"decision":"Deny","reason":"not today"}`))
		h.next(`not approved. Reason: not today.*"isError":true`)
	}
	for _, refusal := range []string{`{"action":"decline","content":{"decision":"Approve"}}`, `{"action":"cancel"}`, `{"content":{"decision":"Approve"}}`, `null`} {
		h.call(1, "deploy", api)
		h.respond(h.elicited("api"), refusal)
		h.next(`not approved.*"isError":true`)
	}
	m.wantEffects()
}

func TestApprovalForAThread(t *testing.T) {
	h := newMachine(t).connectAs(codex, older, forms)
	h.inTurn("t", "1", "a").call(1, "deploy", api)
	h.respond(h.elicited("Approve for this thread"), accept(`{"decision":"Approve for this thread"}`))
	h.next("deployed api")
	h.inTurn("t", "2", "b").call(1, "deploy", api)
	h.next("deployed api")
	h.inTurn("other", "1", "a").call(1, "deploy", api)
	h.respond(h.elicited("api"), `{"action":"decline"}`)
	h.next(`Codex declined the question.*--ask inbox`)
	h.wantEffects("api", "api")
}

func TestQuestionsOfARunningTool(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.call(1, "survey", "")
	h.respond(h.elicited(`Which region.*Suggestions: eu, us`), accept(`{"answer":"north"}`))
	h.respond(h.elicited(`How many.*"n":{"type":"integer"`), accept(`{"n":0}`))
	h.respond(h.elicited(`not accepted.*How many`), accept(`{"n":`+big+`}`))
	h.next(`"north ` + big + `"`)
	h.wantEffects("survey")
}

// lax adds a tool that asks for an object with no fields, and goes on without it.
func (m *machine) lax() *machine {
	m.runtime.Tools = append(m.runtime.Tools, dyntools.Func("lax", "", func(ctx context.Context, call *dyntools.Call, _ struct{}) (string, error) {
		value, _ := call.AskForm(ctx, "Which labels?", []byte(`{"type":"object"}`))
		return "labels: " + string(value), nil
	}, dyntools.Asks()))
	return m
}

func TestFormWithNoFieldsTakesJSON(t *testing.T) {
	m := newMachine(t).lax()
	m.door.Limits.Line = 1000
	h := m.connect(older, forms)
	h.call(1, "lax", "")
	h.respond(h.elicited(`A JSON object.*"required":\["answer"\]`), accept(`{"answer":"[]"}`))
	h.respond(h.elicited("not a JSON object"), accept(`{"answer":"`+strings.Repeat("x", 1000)+`"}`))
	h.respond(h.elicited("longer than 1000"), accept(`{"answer":"{\"a\":1}"}`))
	h.next(`labels: {..a..:1}`)
}

// asking adds a tool that asks for a form, and returns the answer.
func (m *machine) asking(schema string) *machine {
	m.runtime.Tools = append(m.runtime.Tools, dyntools.Func("form", "", func(ctx context.Context, call *dyntools.Call, _ struct{}) (string, error) {
		value, err := call.AskForm(ctx, "Go on?", []byte(schema))
		return "got " + string(value), err
	}, dyntools.Asks()))
	return m
}

func TestEmptyFormIsAnExplicitConfirmation(t *testing.T) {
	h := newMachine(t).asking(`{"type":"object","properties":{}}`).connect(older, forms).with(`"threadId":"t"`)
	h.call(1, "form", "")
	h.respond(h.elicited(`"enum":\["Deny","Approve"\]}.*"required":\["decision"\]`), accept(`{}`))
	h.respond(h.elicited("not accepted"), approve)
	h.next(`"got {}"`)
	h.call(2, "form", "")
	h.respond(h.elicited("Go on"), accept(`{"decision":"Deny"}`))
	h.next(`denied.*"isError":true`)
}

func TestTitledListIsAField(t *testing.T) {
	const field = `"c":{"type":"array","items":{"anyOf":[{"const":"r","title":"Red"}]}}`
	h := newMachine(t).asking(`{"type":"object","properties":{`+field+`}}`).connect("2025-11-25", forms)
	h.call(1, "form", "")
	h.respond(h.elicited(regexp.QuoteMeta(field)), accept(`{"c":["r"]}`))
	h.next(`got {..c..:\[..r..\]}`)
}

func TestTitledChoiceIsSpelledForItsRevision(t *testing.T) {
	const titled = `"c":{"type":"string","oneOf":[{"const":"r","title":"Red"}]}`
	for revision, want := range map[string]string{"2025-11-25": titled, older: `"c":{"type":"string","enum":["r"],"enumNames":["Red"]}`} {
		h := newMachine(t).asking(`{"type":"object","properties":{`+titled+`}}`).connect(revision, forms)
		h.call(1, "form", "")
		h.respond(h.elicited(regexp.QuoteMeta(want)), accept(`{"c":"r"}`))
		h.next(`got {..c..:..r..}`)
	}
}

// A host sees one server, so nothing else tells a person who is asking.
func TestQuestionNamesItsTool(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.call(1, "survey", "")
	h.elicited(`"message":"Which region\?\\n\\nAsked by the tool survey\."`)
}

func TestCodexDeclineIsToldWhateverTheToolSays(t *testing.T) {
	h := newMachine(t).lax().connectAs(codex, older, forms)
	h.call(1, "lax", "")
	h.respond(h.elicited("labels"), `{"action":"decline"}`)
	h.next(`"labels: ".*Note: Codex declined`)
}

func TestQuestionsOfAProgram(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.call(1, "pair", "")
	first, second := h.elicited("inner"), h.elicited("inner")
	h.respond(second, approve)
	h.respond(first, `{"action":"decline"}`)
	h.next("both ended")
	h.wantEffects("inner")
}

func TestQuestionStaysInTheInbox(t *testing.T) {
	for name, c := range map[string]struct {
		revision, capabilities string
		option                 bool
		responses              []string
	}{
		"no elicitation":    {older, `{}`, false, nil},
		"none, with rounds": {newest, `{}`, false, nil},
		"links alone":       {"2025-11-25", `{"elicitation":{"url":{}}}`, false, nil},
		"by the option":     {older, forms, true, nil},
		"the host fails":    {older, forms, false, []string{`"error":{"code":-32601,"message":"no"}`}},
		"it accepts unseen": {older, forms, false, []string{`"result":` + accept(`{}`), `"result":` + accept(`{}`), `"result":` + accept(`{}`)}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.door.Inbox, m.door.AnswerFlags = c.option, " --agent ops"
			h := m.connect(c.revision, c.capabilities)
			h.watching().call(1, "deploy", api)
			for _, response := range c.responses {
				h.send(`{"id":%s,%s}`, h.elicited("api"), response)
			}
			question := h.next("notifications/progress.*`toolsidecar answer (\\w+) --agent ops`")
			m.wantEffects()
			h.check(h.approveElsewhere(question))
			h.next(`"id":1,.*deployed api`)
		})
	}
}

func TestAnswerFromElsewhereWithdrawsTheForm(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.call(1, "deploy", api)
	form := h.elicited("api")
	h.check(h.approveElsewhere(h.inbox(1)[0]))
	h.next(`notifications/cancelled.*"requestId":` + form)
	h.next("deployed api")
	h.respond(form, approve)
	h.quit()
	h.wantEffects("api")
}

func TestApprovalAfterCancellationRunsNothing(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.call(1, "deploy", api)
	form, question := h.elicited("api"), h.inbox(1)[0]
	h.cancel(1)
	h.respond(form, approve)
	h.next(`notifications/cancelled.*"requestId":` + form)
	h.sync()
	if err := h.approveElsewhere(question); !errors.Is(err, protocol.Conflict) {
		t.Errorf("a late answer got %v", err)
	}
	h.quit()
	h.wantEffects()
}
