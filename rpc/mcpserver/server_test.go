package mcpserver_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/mcpserver"
)

func ExampleServe() {
	type Name struct {
		Name string `json:"name"`
	}
	greet := dyntools.Func("greet", "Greet someone.", func(_ context.Context, _ *dyntools.Call, n Name) (string, error) {
		return "Hello, " + n.Name, nil
	}, dyntools.ReadOnly())

	ctx := context.Background()
	rt, err := dyntools.Open(ctx, dyntools.Options{Tools: []*dyntools.Tool{greet}})
	if err != nil {
		log.Fatal(err)
	}
	stdin := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"greet","arguments":{"name":"world"},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	if err := mcpserver.Serve(ctx, rt, stdin, os.Stdout, mcpserver.Options{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":{"name":"toolsidecar","version":""}},"content":[{"type":"text","text":"Hello, world"}]}}
}

func TestGoClientInEachRevision(t *testing.T) {
	for _, revision := range mcp.SupportedProtocolVersions() {
		t.Run(revision, func(t *testing.T) {
			m, answers := newMachine(t), make(chan map[string]any, 3)
			updates, changed := m.changing(), make(chan struct{}, 2)
			updates <- nil
			p := m.start()
			session := must(mcp.NewClient(&mcp.Implementation{Name: "go", Version: "1"}, &mcp.ClientOptions{
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "accept", Content: <-answers}, nil
				},
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
			}).Connect(t.Context(), &mcp.IOTransport{Reader: p.stdout, Writer: p.stdin}, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
			defer session.Close() //nolint:errcheck // nothing is in flight
			if got := session.InitializeResult().ProtocolVersion; got != revision {
				t.Fatalf("the revision is %s", got)
			}
			call := func(tool, arguments, want string) {
				t.Helper()
				result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))
				if got := result.Content[0].(*mcp.TextContent).Text; got != want || result.IsError {
					t.Fatalf("%s gave %q, want %q", tool, got, want)
				}
			}
			answers <- map[string]any{"decision": "Approve"}
			answers <- map[string]any{"answer": "north"}
			answers <- map[string]any{"n": 3}
			call("deploy", api, "deployed api")
			call("survey", `{}`, "north 3")
			m.wantEffects("api", "survey")

			before := len(must(session.ListTools(t.Context(), nil)).Tools)
			updates <- []*dyntools.Tool{newcomer()}
			<-changed
			if after := len(must(session.ListTools(t.Context(), nil)).Tools); after != before+1 {
				t.Errorf("there were %d tools, and are %d", before, after)
			}
			call("newcomer", `{}`, "here")
		})
	}
}

func TestHandshake(t *testing.T) {
	for _, asked := range []string{"2023-01-01", newest, "2099-01-01"} {
		h := newMachine(t).dial()
		h.call(1, "deploy", api)
		h.next(`"id":1,"error":{"code":-32600,.*initialization`)
		if got := h.greet("test", asked, forms); got != "2025-11-25" {
			t.Errorf("asked for %s, got %s", asked, got)
		}
		h.call(1, "deploy", api)
		h.elicited(`"mode":"form"`)
	}
}

func TestEachRequestNamesItsRevision(t *testing.T) {
	h := newMachine(t).connect(newest, forms)
	h.request(1, "server/discover")
	h.next(`"supportedVersions":\["2026-07-28".*"listChanged":true`)
	for _, method := range []string{"tools/call", "tools/list", "subscriptions/listen"} {
		h.meta = []string{perRequest("test", "2099-01-01", forms)}
		h.request(2, method)
		h.next(`"code":-32022,.*"supported":\["2026-07-28"`)
		h.meta = []string{`"io.modelcontextprotocol/protocolVersion":"2026-07-28"`}
		h.request(3, method)
		h.next(`"code":-32602,.*clientCapabilities`)
	}
	h.meta = []string{perRequest("test", newest, forms)}
	h.call(4, "deploy", api)
	h.round("api")
	h.meta = []string{perRequest("test", newest, `{}`)} // the forms of earlier requests do not count
	h.watching().call(5, "deploy", api)
	h.next(inInbox)
}

func TestBadLines(t *testing.T) {
	m := newMachine(t)
	m.door.Limits.Line, m.door.Limits.Depth = 1000, 20
	h := m.connect(older, forms)
	const noID, call = `^{"jsonrpc":"2.0","error":{"code":`, `{"id":1,"method":"tools/call","params":`
	for _, c := range [][2]string{
		{`{"id":1,`, noID + `-32700`},
		{`Welcome!`, noID + `-32700`},
		{`[{"id":1,"method":"ping"}]`, noID + `-32600.*batches`},
		{`null`, noID + `-32600`},
		{`{}`, noID + `-32600`},
		{`{"id":null,"method":"ping"}`, noID + `-32600`},
		{`{"id":true,"method":"ping"}`, noID + `-32600`},
		{`{"id":1,"method":7}`, `"id":1,"error":{"code":-32600`},
		{`{"id":1,"method":"nothing"}`, `"id":1,"error":{"code":-32601`},
		{`{"id":1,"method":"initialize","params":null}`, `"id":1,"error"`},
		{`{"id":1,"method":"tools/call"}`, `"id":1,"error":{"code":-32602`},
		{`{"id":1,"method":"tools/list","params":{"cursor":"x"}}`, `-32602.*cursor`},
		{`{"id":1,"method":"subscriptions/listen","params":{"notifications":{}}}`, `-32601`},
		{call + `[]}`, `-32602.*must be an object`},
		{call + `{"name":"nothing"}}`, `-32602.*unknown_tool`},
		{call + `{"name":"inner","arguments":` + api + `}}`, `"id":1,"error"`},
		{call + `{"name":"give","arguments":"` + strings.Repeat("x", 1000) + `"}}`, `"id":1,"error":{"code":-32600.*too_large`},
		{call + `{"name":"give","arguments":` + strings.Repeat("[", 20) + strings.Repeat("]", 20) + `}}`, `"id":1,.*too_large`},
		{call + `{"name":"mirror","arguments":[]}}`, `"isError":true`},
		{call + `{"name":"mirror","arguments":{"n":1,"n":2}}}`, `"isError":true`},
		{call + "{\"name\":\"deploy\",\"arguments\":{\"service\":\"\xff\"}}}", `"isError":true`},
		{call + `{"name":"mirror","_meta":{"threadId":7,"progressToken":{},"x-codex-turn-metadata":"x"}}}`, `"structuredContent"`},
		{"\uFEFF" + `{"id":1,"method":"ping"}` + "\r", `"id":1,"result":{}`},
		{`{"id":` + big + `,"method":"ping"}`, `"id":` + big + `,"result"`},
		{`{"id":-1.5,"method":"tools/list","params":null}`, `"id":-1.5,"result"`},
		{" ", ""},
		{`{"id":"stray","result":{}}`, ""},
		{`{"method":"notifications/cancelled","params":7}`, ""},
		{`{"method":"tools/call","params":{"name":"where"}}`, ""},
	} {
		if h.send("%s", c[0]); c[1] != "" {
			h.next(c[1])
		}
		h.sync()
	}
	h.quit()
	m.wantEffects()
}

func TestErrorsOfTheSDKHaveAKind(t *testing.T) {
	h := newMachine(t).dial()
	h.send(`{"id":1,"method":"tools/list"}`)
	h.next(`"error".*"data":{"kind":"invalid_request"}`)
	h.greet("test", older, forms)
	h.send(`{"id":1,"method":"nothing"}`)
	h.next(`-32601.*"data":{"kind":"unknown_method"}`)
}

func FuzzLine(f *testing.F) {
	meta := `"_meta":{` + perRequest("test", newest, forms) + `}`
	for _, method := range []string{"initialize", "server/discover", "tools/list", "tools/call", "subscriptions/listen", "resources/read", "completion/complete", "logging/setLevel"} {
		f.Add(fmt.Sprintf(`{"id":1,"method":%q,"params":{"name":"mirror","notifications":{"toolsListChanged":true},%s}}`, method, meta))
		f.Add(fmt.Sprintf(`{"id":1,"method":%q,"params":null}`, method))
	}
	const hello = `{"id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`
	f.Fuzz(func(t *testing.T, line string) {
		m, out := newMachine(t), new(bytes.Buffer)
		m.runtime.Tools = m.runtime.Tools[:2] // these end by themselves
		in := strings.NewReader(strings.Join([]string{line, hello, line, `{"id":"last","method":"ping"}`}, "\n"))
		if err := mcpserver.Serve(t.Context(), must(dyntools.Open(t.Context(), m.runtime)), in, out, m.door); err != nil {
			t.Fatal(err)
		}
		for reply := range bytes.Lines(out.Bytes()) {
			if !json.Valid(reply) {
				t.Fatalf("not JSON: %s", reply)
			}
		}
		if !strings.Contains(out.String(), `"id":"last","result"`) {
			t.Fatalf("the last request got no result:\n%s", out)
		}
	})
}

func TestEndOfInputFinishesCallsAndKeepsQuestions(t *testing.T) {
	m := newMachine(t)
	h := m.connect(older, forms)
	h.watching().call(1, "migrate", "")
	h.next("started")
	h.call(2, "deploy", api)
	form, question := h.elicited("api"), h.inbox(1)[0]
	_ = h.stdin.Close()
	h.next(`cancelled.*` + form)
	h.next(`"id":2,"result".*toolsidecar answer ` + question + `.*"isError":true`)
	m.gate <- struct{}{}
	h.next("ending")
	h.next(`"id":1,.*migrated`)
	h.quit()

	h = m.connect(older, forms)
	h.call(1, "deploy", api)
	form = h.elicited("api")
	if h.inbox(1)[0] != question {
		t.Fatal("the retry has a question of its own")
	}
	h.respond(form, approve)
	h.next("deployed api")
	m.wantEffects("migrate", "api")
}

func TestEndOfContextStopsCalls(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.watching().call(1, "migrate", "")
	h.next("started")
	h.signal()
	h.next(`"id":1,"error":{"code":-32800`)
	h.quit()
	<-h.stopped
}

func TestResultThatWasNotWrittenGoesToTheRetry(t *testing.T) {
	m := newMachine(t)
	h := m.connect(older, forms)
	_ = h.stdout.Close()
	h.call(1, "typed", `{"Structured":{"any":1}}`)
	h.check(h.wait())

	h = m.connect(older, forms)
	h.call(1, "typed", `{"Structured":{"any":1}}`)
	h.next(`earlier call.*"structuredContent":{"_earlier":"[^"]*earlier call[^"]*","any":1}}`)
	h.call(1, "typed", `{"Structured":{"any":1}}`)
	h.result(`{"content":[{"type":"text","text":"{\"any\":1}"}],"structuredContent":{"any":1}}`)
}

func TestFailedReadIsAnError(t *testing.T) {
	broken := errors.New("broken")
	err := mcpserver.Serve(t.Context(), must(dyntools.Open(t.Context(), dyntools.Options{})), iotest.ErrReader(broken), io.Discard, mcpserver.Options{})
	if !errors.Is(err, broken) {
		t.Fatal(err)
	}
}

func TestCancellationGetsPastAFullQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t)
		m.runtime.WorkLimit, m.door.Limits.QueuedCalls = 1, 1
		h := m.connect(older, forms)
		h.watching().call(1, "migrate", "")
		h.next("started")
		h.call(2, "mirror", "")
		h.call(3, "mirror", "")
		h.next(`"id":3,"result".*too many calls.*"isError":true`)
		h.cancel(1)
		h.next(`"id":2,.*"n":7`)
		h.quit()
	})
}

func TestQueueThatHasEmptiedTakesTheNextCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t)
		m.runtime.WorkLimit, m.door.Limits.QueuedCalls = 1, 1
		h := m.connect(older, forms)
		h.watching().call(1, "migrate", "")
		h.next("started")
		h.call(2, "mirror", "")
		h.call(3, "mirror", "")
		h.next("too many calls")
		synctest.Wait() // the reader now waits for a line
		h.gate <- struct{}{}
		h.next("ending")
		h.next(`"id":[12],`)
		h.next(`"id":[12],`)
		h.call(4, "mirror", "")
		h.next(`"id":4,.*"n":7`)
		h.quit()
	})
}

func BenchmarkCall(b *testing.B) {
	for _, revision := range []string{older, newest} {
		b.Run(revision, func(b *testing.B) {
			p := newMachine(b).start()
			h, replies := &host{process: p, meta: []string{perRequest("bench", newest, forms)}}, bufio.NewScanner(p.stdout)
			if revision == older {
				h.meta = nil
				h.request(0, "initialize", `"protocolVersion":"2025-06-18"`)
				replies.Scan()
			}
			for b.Loop() {
				h.call(1, "mirror", `{"n":1}`)
				if replies.Scan(); !bytes.Contains(replies.Bytes(), []byte(`"n":1`)) {
					b.Fatal(replies.Text())
				}
			}
		})
	}
}
