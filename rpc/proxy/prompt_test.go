package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

func TestOnlyTheApprovingLabelApproves(t *testing.T) {
	r := start(t, "deploy").begin()
	for id, c := range []struct{ result, reason string }{
		{`null`, ""}, {`{}`, ""}, {`{"answers":{}}`, ""}, {`{"action":"accept"}`, ""},
		{`{"answers":{"other":{"answers":["Approve"]}}}`, ""},
		{`{"answers":{"answer":{"answers":[]}}}`, ""},
		{`{"answers":{"answer":{"answers":["Deny"]}}}`, ""},
		{`{"answers":{"answer":{"answers":["approve"]}}}`, ""},
		{`{"answers":{"answer":{"answers":["Approve","Deny"]}}}`, ""},
		{`{"answers":{"answer":{"answers":["Approve","None of the above"]}}}`, ""},
		{`{"answers":{"answer":{"answers":["user_note: Approve"]}}}`, ""},
		{`{"answers":{"answer":{"answers":["Deny","user_note: not today"]}}}`, "Reason: not today"},
	} {
		r.call(id, "sidecar.deploy", `{"service":"\u001b[2J"}`)
		prompt := r.client.expect(methodUserInput)
		same(t, prompt.at("params", "questions", "0", "options", "0", "label"), `"Deny"`)
		holds(t, prompt.text("params", "questions", "0", "question"), "deploy", `\u001b[2J`)
		r.client.reply(prompt, c.result)
		r.withdrawn(prompt)
		holds(t, r.result(id, false), "not approved", c.reason)
	}
}

func TestApprovalIsRememberedAndNamesTheClient(t *testing.T) {
	r := start(t, "deploy")
	r.exchange("initialize", `{"clientInfo":{"name":"editor"}}`, `{}`)
	r.begin()
	for id, label := range []string{labelApprove, labelRemember, ""} {
		if r.call(id, "sidecar.deploy", `{}`); label != "" {
			r.answer(r.client.expect(methodUserInput), label)
		}
		r.result(id, true)
	}
	list, err := r.rt.Calls(protocol.CallListParams{}).Wait(context.Background())
	if err != nil || list.Calls[0].ApprovedBy != "editor" {
		t.Fatalf("got %+v, %v", list, err)
	}
}

func TestTextAnswers(t *testing.T) {
	r := start(t, "ask").begin()
	cases := []struct {
		answers []string
		want    string
	}{
		{[]string{"Red"}, "Red"}, {[]string{"user_note: teal"}, "teal"}, {[]string{labelOther, "user_note: pink"}, "pink"},
		{[]string{"Red", "user_note: dark"}, "Red\ndark"}, {[]string{labelNext}, labelNext},
		{[]string{"Deny"}, "Deny"}, {[]string{"user_note: x"}, "user_note: x"},
	}
	var prompts []seen
	for id := range cases {
		r.call(id, "sidecar.ask", `{"choices":["Red","B\u0007","user_note: x"]}`)
		prompts = append(prompts, r.client.expect(methodUserInput))
	}
	same(t, prompts[0].at("params"), `{"threadId":"T","turnId":"U","itemId":"c0","isBlocking":true,"autoResolutionMs":null,"questions":[{"id":"answer",
		"header":"ask","question":"Colour?","isOther":true,"isSecret":false,"options":[{"label":"Red","description":""},{"label":"B\\u0007","description":""},
		{"label":"user_note: x","description":""}]}]}`)
	for id := len(cases) - 1; id >= 0; id-- {
		if r.answer(prompts[id], cases[id].answers...); r.result(id, true) != cases[id].want {
			t.Errorf("%q did not give %q", cases[id].answers, cases[id].want)
		}
	}
}

func TestClientsErrorLeavesTheQuestionOpen(t *testing.T) {
	r := newWorld(t).start(Options{AnswerFlags: " --agent ops"}, "deploy").begin()
	r.call(1, "sidecar.deploy", `{}`)
	prompt := r.client.expect(methodUserInput)
	r.client.refuse(prompt)
	r.withdrawn(prompt)
	r.quiet()
	holds(t, r.log.String(), "toolsidecar answer "+r.questions()[0].ID+" --agent ops")

	prompt = r.resume().client.expect(methodUserInput)
	other := r.open()
	defer other.Close() //nolint:errcheck // only the answer matters
	other.Answer(protocol.ResolveParams{ID: r.questions()[0].ID, Answer: protocol.Answer{Action: protocol.Submit}})
	r.withdrawn(prompt)
	r.result(1, true)
}

// JavaScript leaves out a result that is undefined.
func TestReplyWithNoResultIsEmpty(t *testing.T) {
	r := start(t, "deploy").begin()
	r.call(1, "sidecar.deploy", `{}`)
	r.client.send(`{"jsonrpc":"2.0","id":%s}`, r.client.expect(methodUserInput).at("id"))
	holds(t, r.result(1, false), "not approved")
}

func TestWrongAnswersAreAskedAgainButNotForEver(t *testing.T) {
	r := start(t, "ask").begin()
	r.call(1, "sidecar.ask", `{"form":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}}`)
	for try := range maxTries {
		prompt := r.client.expect(methodElicitation)
		if try > 0 {
			holds(t, prompt.text("params", "message"), "not accepted", "Details?")
		}
		r.client.reply(prompt, []string{`{"action":"accept","content":{"n":"x"}}`, `7`, `{"action":"yes"}`}[try%3])
		r.withdrawn(prompt)
	}
	if r.quiet(); len(r.questions()) != 1 {
		t.Fatal("the question did not stay open")
	}
}

func TestForms(t *testing.T) {
	r := start(t, "ask").begin()
	const form = `{"form":{"type":"object","additionalProperties":false,"required":["z"],"properties":{
		"z":{"type":"string","pattern":"^a","format":"hostname","maxLength":9},"n":{"type":"integer","minimum":1,"default":2},
		"pick":{"enum":["a","b"]},"tags":{"type":"array","items":{"enum":["x"]}},"deep":{"type":"object"}}}}`
	for id, c := range []struct {
		result  string
		success bool
		want    []string
	}{
		{`{"action":"accept","content":{"z":"a","n":9007199254740993,"deep":"{\"k\":[1]}"}}`, true, []string{`"n":9007199254740993`, `"deep":{"k":[1]}`}},
		{`{"action":"accept","content":{"z":"a","deep":" "}}`, true, []string{`"n":2`}},
		{`{"action":"decline"}`, false, []string{"denied"}},
		{`{"action":"cancel","content":null}`, false, []string{"dismissed"}},
		{`{}`, false, []string{"dismissed"}},
	} {
		r.call(id, "sidecar.ask", string(wire.Encode(jsontext.Value(form))))
		prompt := r.client.expect(methodElicitation)
		same(t, prompt.at("params", "requestedSchema"), `{"type":"object","required":["z"],"properties":{
			"z":{"type":"string","maxLength":9},"n":{"type":"integer","minimum":1,"default":2},"pick":{"type":"string","enum":["a","b"]},
			"tags":{"type":"array","items":{"type":"string","enum":["x"]}},"deep":{"type":"string","description":"JSON that fits {\"type\":\"object\"}"}}}`)
		r.client.reply(prompt, c.result)
		r.withdrawn(prompt)
		holds(t, r.result(id, c.success), c.want...)
	}
}

func TestTerminalIsAskedToTypeAList(t *testing.T) {
	r := newWorld(t).start(Options{terminal: true}, "ask").begin()
	r.call(1, "sidecar.ask", `{"form":{"type":"object","properties":{"tags":{"type":"array","items":{"enum":["x"]}}}}}`)
	prompt := r.client.expect(methodElicitation)
	same(t, prompt.at("params", "requestedSchema", "properties", "tags", "type"), `"string"`)
	r.client.reply(prompt, `{"action":"accept","content":{"tags":"[\"x\"]"}}`)
	same(t, seen(r.result(1, true)), `{"tags":["x"]}`)
}

func TestFormWithNoFieldsIsNoElicitation(t *testing.T) {
	r := start(t, "ask").begin()
	for id, c := range [][2]string{{labelSubmit, `{}`}, {`user_note: {"a":1}`, `{"a":1}`}} {
		r.call(id, "sidecar.ask", `{"form":{"type":"object"}}`)
		r.answer(r.client.expect(methodUserInput), "user_note: [")
		r.answer(r.client.expect(methodUserInput), c[0])
		same(t, seen(r.result(id, true)), c[1])
	}
}

func readUserInput(p *prompt, raw jsontext.Value) (protocol.Answer, error) {
	r, err := readReply(p, raw)
	if err != nil {
		return protocol.Answer{}, err
	}
	return r.answerTo(p)
}

func FuzzForm(f *testing.F) {
	f.Add(`{"properties":{"b":{"oneOf":[{"const":"x"}]},"a":true,"c":{"type":"boolean","default":1}}}`, `{"action":"accept","content":{"a":"[1]"}}`)
	f.Add(`{"properties":{}}`, `{"answers":{"answer":{"answers":["Approve"]}}}`)
	f.Fuzz(func(t *testing.T, schema, result string) {
		p := &prompt{State: prompts.State{Interaction: protocol.Interaction{Kind: protocol.KindApproval}}, form: elicit.FormOf([]byte(schema), false)}
		if answer, _ := readUserInput(p, jsontext.Value(result)); answer.Action == protocol.Submit {
			holds(t, fmt.Sprint(wire.Decode[any]([]byte(result))), labelApprove)
		}
		if p.form == nil {
			return
		}
		if !json.Valid(wire.Encode(elicitationOf(p))) {
			t.Fatalf("%s gave no valid prompt", schema)
		}
		if answer, err := p.form.Read(jsontext.Value(result)); err == nil && answer.Action == protocol.Submit && !json.Valid(answer.Value) {
			t.Fatalf("%s gave %s", result, strconv.Quote(string(answer.Value)))
		}
	})
}

// FuzzApproval holds that nothing approves but an approving label by itself.
func FuzzApproval(f *testing.F) {
	f.Add(labelApprove, "")
	f.Add("", labelRemember)
	f.Add(labelApprove, notePrefix+"but")
	f.Add(labelOther, labelApprove)
	f.Fuzz(func(t *testing.T, first, second string) {
		p := &prompt{State: prompts.State{Interaction: protocol.Interaction{Kind: protocol.KindApproval}}}
		answer, err := readUserInput(p, fmt.Appendf(nil, `{"answers":{"answer":{"answers":%s}}}`, wire.Encode([]string{first, second})))
		said := slices.DeleteFunc([]string{first, second}, func(entry string) bool { return entry == "" || entry == notePrefix })
		yes := len(said) == 1 && (said[0] == labelApprove || said[0] == labelRemember)
		noted := len(said) == 2 && strings.HasPrefix(said[0], notePrefix) != strings.HasPrefix(said[1], notePrefix) &&
			(slices.Contains(said, labelApprove) || slices.Contains(said, labelRemember))
		remembers := yes && said[0] == labelRemember
		if noted != (err != nil) || yes != (answer.Action == protocol.Submit) || answer.Remember != remembers {
			t.Fatalf("%q gave %+v, %v", said, answer, err)
		}
	})
}
