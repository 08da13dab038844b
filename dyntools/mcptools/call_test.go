//go:build unix

package mcptools

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestNumbersKeepEveryDigit(t *testing.T) {
	eachPeer(t, func(t *testing.T, _ folder, c Config) {
		const value = `{"n":[9007199254740993,-123456789012345678901234567890,0.1000000000000000055511],"region":" süd"}`
		equal(t, newHost(t, c).send("s_mirror", value).gives(), value)
	})
}

func TestInterruptCancelsAtServer(t *testing.T) {
	eachPeer(t, func(t *testing.T, f folder, c Config) {
		h := newHost(t, c)
		held := h.send("s_hold", `{}`)
		equal(t, receive(t, h.progress), "1 of 4")
		equal(t, receive(t, h.progress), "half way")
		h.send("s_mirror", `{}`).gives()
		held.interrupt()
		f.await(t, "cancelled", 1)
		equal(t, held.state(), protocol.CallUnknown)
		h.send("s_mirror", `{}`).gives()
		if f.count("start") > 1 {
			t.Fatal("the interrupt cost the server its state")
		}
	})
}

func TestReadOnlyHintNeedsTrust(t *testing.T) {
	eachPeer(t, func(t *testing.T, f folder, c Config) {
		untrusted := newHost(t, c).send("s_mirror", `{}`)
		untrusted.gives()
		untrusted.again().gives()
		equal(t, untrusted.state(), protocol.CallCompleted)
		equal(t, f.count("mirror"), 1)

		c.Defaults.TrustReadOnlyHint = true
		h := newHost(t, c)
		hinted, unhinted := h.send("s_mirror", `{}`), h.send("s_key", `{}`)
		hinted.gives()
		unhinted.gives()
		equal(t, hinted.state(), "")
		equal(t, unhinted.state(), protocol.CallCompleted)
	})
}

func TestApprovalComesBeforeServer(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.Tools = map[string]Settings{"do": {Options: []dyntools.Option{dyntools.Approval()}}}
	h := newHost(t, c)
	denied := h.send("s_do", `{}`)
	h.answer(denied.question("s_do"), protocol.Deny, "")
	denied.fails("not approved")
	approved := h.send("s_do", `{}`)
	q := approved.question("s_do")
	equal(t, f.count(methodCall), 0)
	h.answer(q, protocol.Submit, "")
	approved.gives("done")
	equal(t, f.count(methodCall), 1)
}

func TestRememberedApprovalEndsWithDefinition(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.Defaults = Settings{Description: "Hides the server's.", Options: []dyntools.Option{dyntools.Approval()}}
	var calls int64
	restart := func() (*host, pending) {
		h := newHostWith(t, dyntools.Options{State: f.path("state.db")}, c)
		calls++
		h.calls.Store(calls)
		return h, h.send("s_do", `{}`)
	}
	h, call := restart()
	must(h.Resolve(protocol.ResolveParams{ID: call.question().ID, Answer: protocol.Answer{Action: protocol.Submit, Remember: true}}).Wait(t.Context()))
	call.gives()
	h.stop()
	h, call = restart()
	call.gives()
	h.stop()
	f.write("list", `{"tools":[{"name":"do","description":"Now it deletes.","inputSchema":{"type":"object"}}]}`)
	_, call = restart()
	call.question()
}

func TestResults(t *testing.T) {
	f := newFolder(t)
	h := newHost(t, f.program("raw"))
	reply := func(text string) pending { return h.send("s_do", fmt.Sprintf(`{"say":%q}`, text)) }
	for result, want := range map[string]string{
		`{"content":[{"type":"text","text":"cut \ud83d"}]}`:                                                           "cut \ufffd",
		`{"content":[{"type":"resource_link","uri":"file:///a","name":"a"}]}`:                                         "Resource link: file:///a | a",
		`{"content":[{"type":"resource","resource":{"uri":"x:y","text":"inside"}}]}`:                                  "Resource: x:y\ninside",
		`{"content":[{"type":"text","text":"five"}],"structuredContent":{"n":5}}`:                                     "five\n" + `{"n":5}`,
		`{"content":[{"type":"hologram","depth":3}]}`:                                                                 `{"type":"hologram","depth":3}`,
		`{"content":[{"type":"text","text":"five"}],"structuredContent":{"result":"five"}}`:                           "five",
		`{"content":[{"type":"text","text":"five"}],"structuredContent":{"result":"five","n":5}}`:                     "five\n" + `{"result":"five","n":5}`,
		`{"content":[{"type":"text","text":"five"}],"structuredContent":{"content":[{"text":"five","type":"text"}]}}`: "five",
		`{"structuredContent":{"n":5}}`:                                                                               `{"n":5}`,
		`{"content":null}`:                                                                                            "The tool succeeded, with no output.",
	} {
		equal(t, reply(`"result":`+result).gives(), want)
	}
	media := receive(t, reply(`"result":{"content":[{"type":"image","mimeType":"image/png","data":"AQ=="},{"type":"audio","mimeType":"audio/wav","data":"Ag"}]}`).outcome)
	equal(t, media.ContentItems[0].ImageURL+" "+media.ContentItems[1].AudioURL, "data:image/png;base64,AQ== data:audio/wav;base64,Ag==")

	for text, want := range map[string]string{
		`"result":{"isError":true,"content":[{"type":"text","text":"no such row"}]}`:                           "no such row",
		`"result":{"isError":true,"structuredContent":{"why":"full"}}`:                                         `{"why":"full"}`,
		`"result":{"isError":true,"content":[{"type":"text","text":"no"}],"structuredContent":{"why":"full"}}`: "no\n" + `{"why":"full"}`,
		`"result":{"content":[{"type":"image","data":"%"}]}`:                                                   "is not base64",
		`"error":{"code":-32602,"message":"bad row","data":{"row":7}}`:                                         `bad row (code -32602, data {"row":7})`,
		`"result":{"inputRequests":{"a":{"method":"sampling/createMessage","params":{}}}}`:                     "which the sidecar does not offer",
	} {
		call := reply(text)
		call.fails(want)
		equal(t, call.state(), protocol.CallFailed)
	}
	for _, text := range []string{`"result":null`, `"result":{"content":"text"}`, `"result":{"content":[NaN]}`} {
		reply(text).fails("outcome is unknown")
	}
}

func BenchmarkCall(b *testing.B) {
	f := folder(b.TempDir())
	for name, c := range map[string]Config{"stdio": f.program(modernRevision), "http": f.endpoint(b, f.handler(b, modernRevision))} {
		b.Run(name, func(b *testing.B) {
			c.Defaults.Options = []dyntools.Option{dyntools.ReadOnly()}
			h := newHost(b, c)
			h.send("s_key", `{}`).gives()
			for b.Loop() {
				h.send("s_key", `{}`).gives()
			}
		})
	}
}

func TestOnlyAResultThatAsksIsCalledAgain(t *testing.T) {
	f := newFolder(t)
	h := newHost(t, f.program("raw"))
	say := func(members string) pending {
		return h.send("s_do", fmt.Sprintf(`{"Say":%q}`, `"result":{"content":[{"type":"text","text":"paid"}],`+members+`}`))
	}
	say(`"resultType":"complete","inputRequests":{}`).gives("paid")
	say(`"inputRequests":{}`).gives("paid")
	later := say(`"resultType":"task"`)
	later.fails(`"task"`)
	equal(t, later.state(), protocol.CallUnknown)
	equal(t, f.count(methodCall), 3)
}

func TestBothEncodingsOfACallAreTheSame(t *testing.T) {
	call := &dyntools.Call{ThreadID: `t"\\`, TurnID: "ü", CallID: "\n", Arguments: json.RawMessage(`{"n":1.0,"s":"\u00fc"}`)}
	v := &invocation{remoteTool: &remoteTool{Name: "a<b", method: methodCall}, call: call}
	s := newSession(t.Context(), func() {})
	x := s.newExchange(call, methodCall)
	v.fill(s, x)
	equal(t, string(encodeCall(x.number, v.Name, call)), string(x.request.Params))
}

func FuzzShortcutReadsAResultAlike(f *testing.F) {
	for _, text := range []string{`"a"`, `"\u00fc\n"`, `"\ud83d"`, `"a","annotations":{"k":"v"}`, `"a"},{"type":"text","text":"b"`, `7`, "\"\xff\""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw := []byte(`{"content":[{"type":"text","text":` + text + `}]}`)
		var short, long callResult
		equal(t, short.read(raw) == nil, readResult(raw, &long) == nil)
		equal(t, string(encode(short)), string(encode(long)))
	})
}
