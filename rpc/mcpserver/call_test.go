package mcpserver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const codex = "codex-mcp-client"

func (h *host) inTurn(thread, turn, call string) *host {
	return h.with(fmt.Sprintf(`"threadId":%q,"x-codex-turn-metadata":{"turn_id":%q},"callId":%q`, thread, turn, call))
}

func TestArguments(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	const seven = `{"content":[{"type":"text","text":"{\"n\":7}"}],"structuredContent":{"n":7}}`
	h.call(1, "mirror", "null")
	h.result(seven)
	h.request(1, "tools/call", `"name":"mirror"`)
	h.result(seven)
	h.call(1, "mirror", `{"n":`+big+`}`)
	h.result(strings.ReplaceAll(seven, "7", big))
	h.call(1, "mirror", `{"n":"seven"}`)
	h.next(`"text":".*integer.*"}\],"isError":true}`)
}

func TestResults(t *testing.T) {
	const (
		text, value  = `{"Text":"hi"}`, `"Structured":{"any":1}`
		image, audio = `{"MediaType":"image/png","Data":"AAAA"}`, `{"MediaType":"audio/wav","Data":"AAAA"}`
		hi, picture  = `{"type":"text","text":"hi"}`, `{"type":"image","mimeType":"image/png","data":"AAAA"}`
	)
	for name, c := range map[string]struct{ host, revision, gives, want string }{
		"nothing":    {"test", older, `{}`, `{"content":[]}`},
		"empty text": {"test", older, `{"Content":[{}]}`, `{"content":[{"type":"text","text":""}]}`},
		"audio":      {"test", older, `{"Content":[` + audio + `]}`, `{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAAA"}]}`},
		"audio before there was any": {"test", "2024-11-05", `{"Content":[` + audio + `]}`,
			`{"content":[{"type":"resource","resource":{"uri":"toolsidecar:audio","mimeType":"audio/wav","blob":"AAAA"}}]}`},
		"no object":         {"test", older, `{"Structured":[1]}`, `{"content":[{"type":"text","text":"[1]"}]}`},
		"image and value":   {"test", older, `{"Content":[` + image + `],` + value + `}`, `{"content":[` + picture + `],"structuredContent":{"any":1}}`},
		"the same in Codex": {codex, older, `{"Content":[` + image + `],` + value + `}`, `{"content":[` + picture + `]}`},
		"text and value":    {codex, older, `{"Content":[` + text + `],` + value + `}`, `{"content":[` + hi + `],"structuredContent":{"any":1}}`},
		"failure":           {"test", older, `{"Failed":true,"Content":[` + text + `,` + image + `],` + value + `}`, `{"content":[` + hi + `,` + picture + `],"isError":true}`},
	} {
		t.Run(name, func(t *testing.T) {
			h := newMachine(t).connectAs(c.host, c.revision, forms)
			h.call(1, "give", c.gives)
			h.result(c.want)
		})
	}
}

func TestPromisedValueOverTheOutputLimit(t *testing.T) {
	m := newMachine(t)
	m.runtime.OutputLimit = 100
	for revision, want := range map[string]string{
		older:        `ran and succeeded.*"text":"hi"}\],"isError":true}`,
		"2025-03-26": `"text":"hi"}\]}`, // which has no output schemas
	} {
		h := m.connect(revision, forms)
		h.request(1, "tools/list")
		if promised := strings.Contains(h.next("typed"), "outputSchema"); promised != (revision == older) {
			t.Errorf("%s is given output schemas: %t", revision, promised)
		}
		h.call(1, "typed", `{"Content":[{"Text":"hi"}],"Structured":{"any":"`+strings.Repeat("x", 200)+`"}}`)
		h.next(want)
	}
}

func TestProgress(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.gate <- struct{}{}
	h.with(`"progressToken":`+big).call(1, "migrate", "")
	h.next(`"params":{"progressToken":` + big + `,"progress":1,"message":"started"}`)
	h.next(`"progress":2,"message":"ending"`)
	h.next("migrated")
	h.gate <- struct{}{}
	h.call(1, "migrate", "")
	h.next("migrated")
}

func TestCancellation(t *testing.T) {
	for _, revision := range []string{older, newest} {
		h := newMachine(t).connect(revision, forms)
		h.watching().call(big, "migrate", "")
		h.next("started")
		h.call(big, "mirror", "")
		h.next("in flight")
		h.cancel(`"` + big + `"`)
		h.cancel("9007199254740992")
		h.sync()
		if tasks := h.rt.Status().Tasks; tasks != 1 {
			t.Fatalf("%d tasks after the cancellation of other ids", tasks)
		}
		h.cancel(big)
		<-h.stopped
		h.sync() // The tool may see its stop a moment before that is queued for the journal.
		if calls := must(h.rt.Calls(protocol.CallListParams{}).Wait(t.Context())).Calls; len(calls) != 1 || calls[0].State != protocol.CallUnknown {
			t.Errorf("the journal holds %+v", calls)
		}
		h.gate <- struct{}{}
		h.call(2, "migrate", "") // the model has not heard how the first ended
		h.next(`"id":2,.*did not run.*calling again will run it.*"isError":true`)
		h.call(3, "migrate", "")
		h.next(`"id":3,.*migrated`)
		h.quit()
	}
}

func TestCodexNamesItsCalls(t *testing.T) {
	m := newMachine(t)
	h := m.connectAs(codex, older, forms).with(`"codex/sandbox-state-meta":{"sandboxCwd":"file:///my%20work"}`)
	for range 2 {
		h.inTurn("t", "1", "c").call(1, "where", "")
		h.next(`"t 1 c \S*/my work"`)
	}
	m.wantEffects("where")
	for range 2 { // with no turn, the id may be any call's
		h.with(`"threadId":"t","callId":"c"`).call(1, "where", "")
		h.next(`"t mcp-`)
	}
	m.wantEffects("where", "where", "where")
}

func TestSameCallAgainJoins(t *testing.T) {
	m := newMachine(t)
	h := m.connectAs(codex, older, forms).inTurn("t", "1", "c")
	h.watching().call(1, "migrate", "")
	h.next("started")
	h.call(2, "migrate", "")
	h.call(3, "mirror", "") // a model may repeat an id
	h.next(`"id":3,.*"n":7`)

	other := m.connectAs(codex, older, forms).inTurn("t", "1", "c")
	other.call(1, "migrate", "")
	other.next(`"result".*no outcome yet.*"isError":true`)

	h.cancel(1)
	h.sync()
	m.gate <- struct{}{}
	h.next(`"id":2,.*migrated`)
	m.wantEffects("migrate")
}

func TestThreadOfAHostThatNamesNone(t *testing.T) {
	m := newMachine(t)
	threadOf := func(name string) string {
		h := m.connectAs(name, older, forms)
		h.call(1, "where", "")
		return h.next(`"text":"(\S+)`)
	}
	if first, again, other := threadOf("a"), threadOf("a"), threadOf("b"); first != again || first == other {
		t.Errorf("one host has %s and %s, and another %s", first, again, other)
	}
	if m.door.Thread = "nightly"; threadOf("a") != "nightly" {
		t.Error("the option does not name the thread")
	}
}

func TestCodexIsNotOfferedRounds(t *testing.T) {
	h := newMachine(t).dial()
	h.with(perRequest(codex, newest, forms)).request(1, "server/discover")
	h.next("-32601")
	h.greet(codex, older, forms)
	h.call(1, "deploy", api)
	h.elicited("api")
}
