package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolsidecar/toolsidecar/rpc"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

func TestForeignFramesPassByteForByte(t *testing.T) {
	frames := strings.Join([]string{
		`{ "id" : 9007199254740993, "method":"model/list", "params":{"n":1.10e400,"s":"\u00e9\ud800"}}`,
		"{\"method\":\"crlf\"}\r", "", "  ", "not json", `{"method":`, `[{"id":1,"method":"initialize"}]`, "null", `{}`, "\xff\x00",
		`{"id":"toolsidecar-1","result":null}`, `{"error":{"code":1},"id":0}`, `{"id":{},"method":7}`,
		`{"id":1,"method":"initialize","params":7}`, `{"id":2,"method":"thread/start","params":{"dynamicTools":3}`,
		`{"id":3,"method":"turn/interrupt"}`, `{"method":"thread/start"}`, `{"id":4,"method":"item/tool/call","params":[]}`,
		`{"method":"item/completed","params":1}`, `{"method":"turn/completed"}`, `{"method":"big","params":"` + strings.Repeat("x", 3<<20) + `"}`,
	}, "\n") + "\n"
	r := start(t, "echo", "deploy")
	for _, way := range [][2]*side{{r.client, r.codex}, {r.codex, r.client}} {
		var sending sync.WaitGroup
		sending.Go(func() { _, _ = io.WriteString(way[0].out, frames) })
		got := make([]byte, len(frames))
		if _, err := io.ReadFull(way[1].in, got); err != nil || string(got) != frames {
			t.Fatalf("got %.900q, %v", got, err)
		}
		sending.Wait()
	}
	r.quiet()
}

func TestLastLineNeedsNoNewline(t *testing.T) {
	r := start(t)
	_, _ = io.WriteString(r.client.out, `{"method":"last"}`)
	_ = r.client.out.Close()
	same(t, seen(r.codex.rest()), `{"method":"last"}`)
}

func TestEditedFrameKeepsUnknownFieldsAndDigits(t *testing.T) {
	r := start(t, "echo")
	r.client.send(`{"jsonrpc":"2.0","trace":1e400,"params":{"x":[9007199254740993,1.10,"\ud800<"],"dynamicTools":[{"type":"function","name":"own","new":12345678901234567890}]},"method":"thread/start","id":18446744073709551616}`)
	r.codex.reply(r.codex.expect(methodConfigRead), `{}`)
	holds(t, r.codex.next(), `"jsonrpc":"2.0"`, `"trace":1e400`, `"x":[9007199254740993,1.10,"\ud800<"]`,
		`{"type":"function","name":"own","new":12345678901234567890}`, `"id":18446744073709551616`, `"name":"echo"`)
}

func TestOverLongLineLeavesNobodyWaiting(t *testing.T) {
	for _, size := range []int{2000, 300_000} {
		r := newWorld(t).start(Options{Limits: rpc.Limits{Line: 1000}}, "echo").begin()
		long := `"` + strings.Repeat("x", size) + `"`
		refused := func(to *side, id string) {
			t.Helper()
			got := to.next()
			same(t, got.at("id"), id)
			same(t, got.at("error", "data", "kind"), `"too_large"`)
		}
		r.client.send(`{"id":"a","method":"turn/start","params":%s}`, long)
		refused(r.client, `"a"`)
		r.client.send(`{"method":"fs/write","params":{"id":1,"text":%s},"id":77}`, long)
		refused(r.client, "77")
		r.client.send(`{"params":%s,"id":78,"method":"turn/start"}`, long)
		refused(r.client, "78")
		r.notify(`{"id":5,"result":` + long + `}`)
		r.client.send(`{"result":%s,"id":6,"jsonrpc":"2.0"}`, long)
		refused(r.codex, "6")
		r.call(1, "echo", long)
		holds(t, r.result(1, false), "limit of 1000 bytes")
		r.notify(`{"method":"delta","params":{"text":` + long + `,"id":3}}`)
		r.notify(`{"method":"` + strings.Repeat("x", 1000-len(`{"method":""}`)) + `"}`)
		r.quiet()
	}
}

// Codex answers with its own spelling of an id. Swift escapes a slash, Python
// what is not ASCII, and Go an angle bracket.
func TestEscapedIDFindsItsResponse(t *testing.T) {
	r := start(t, "where")
	r.client.send(`{"id":"thread\/start \u00e9\u003c","method":"thread/start","params":{}}`)
	r.codex.reply(r.codex.expect(methodConfigRead), `{}`)
	r.codex.expect(methodThreadStart)
	r.notify(`{"id":"thread/start é<","result":` + opened("T") + `}`)
	r.call(1, "where", `{}`)
	if got := r.result(1, true); got != folder("a") {
		t.Fatalf("it ran in %s", got)
	}
}

func TestSideThatWritesBeforeItReads(t *testing.T) {
	r := start(t, "deploy")
	line := `{"method":"delta","params":"` + strings.Repeat("x", 2*wire.PassLimit) + `"}`
	r.codex.send("%s", line) // the client does not read it yet
	r.client.send(`{"id":1,"method":"thread/start"}`)
	read := r.codex.expect(methodConfigRead)
	r.codex.send("%s", line)
	r.codex.reply(read, `{"config":{"features":{"code_mode":{"direct_only_tool_namespaces":["user"]}}}}`)
	same(t, r.codex.next().at("params", "config", dottedDirectOnly), `["user","sidecar"]`)
}

func TestReaderPausesForSideThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		line := []byte(`{"method":"delta","params":"` + strings.Repeat("x", 1000) + "\"}\n")
		for _, s := range []*side{r.client, r.codex} {
			written := 0
			go func() {
				for written < 8*wire.PassLimit {
					if _, err := s.out.Write(line); err != nil {
						return
					}
					written += len(line)
				}
			}()
			if synctest.Wait(); written < wire.PassLimit || written > 2*wire.PassLimit {
				t.Errorf("%d bytes were taken", written)
			}
		}
	})
}

// FuzzSession sends any params in each frame that the proxy reads. Each must
// come out as one frame, which is valid if they were.
func FuzzSession(f *testing.F) {
	methods := []string{"initialize", methodThreadStart, methodThreadResume, methodThreadFork, methodTurnStart, methodTurnSteer, "turn/interrupt", methodThreadUnsubscribe}
	for i := range methods {
		f.Add(uint8(i), `{"threadId":"T","turnId":"","capabilities":{"optOutNotificationMethods":["item/completed"]},"additionalContext":{}}`)
		f.Add(uint8(i), `{"dynamicTools":[{"name":"echo"},null],"config":{"features":{"code_mode":true},"features.code_mode":{}}}`)
	}
	w := newWorld(f)
	rt := w.open("echo", "deploy")
	f.Cleanup(func() { _ = rt.Close() })
	f.Fuzz(func(t *testing.T, pick uint8, params string) {
		method := methods[int(pick)%len(methods)]
		params = strings.ReplaceAll(params, "\n", " ")
		line := fmt.Sprintf(`{"id":1,"method":%q,"params":%s}`, method, params)
		var toClient, toCodex bytes.Buffer
		options := Options{timeout: time.Nanosecond}.withDefaults()
		door := wire.Open(t.Context(), rt, strings.NewReader(line), &toClient, wire.Limits(options.Limits))
		s := newSession(rt, door, &toCodex, options)
		s.threadLocked("T").tools = []string{"echo"}
		s.readClient()
		s.toCodex.Flush()
		var passed []seen
		for out := range bytes.Lines(toCodex.Bytes()) {
			if !bytes.Contains(out, []byte(s.idPrefix)) {
				passed = append(passed, seen(out))
			}
		}
		if len(passed) != 1 {
			t.Fatalf("%s became %q", line, passed)
		}
		if json.Valid([]byte(params)) && (passed[0].text("method") != method || passed[0].at("id") != "1" || passed[0].at("params") == "") {
			t.Fatalf("%s became %s", line, passed[0])
		}
		for _, method := range []string{"item/completed", "thread/closed", methodSettingsUpdated} {
			line := fmt.Sprintf("{\"method\":%q,\"params\":%s}\n", method, params)
			s.readCodex(strings.NewReader(line))
			s.toClient.Flush()
			if !bytes.HasSuffix(toClient.Bytes(), []byte(line)) {
				t.Fatalf("%s became %s", line, toClient.Bytes())
			}
		}
	})
}

// BenchmarkForeignFrames passes Codex's most frequent frame, beside a loop that
// decodes each with encoding/json and passes nothing on.
func BenchmarkForeignFrames(b *testing.B) {
	for _, size := range []int{16, 64 << 10} {
		line := `{"method":"item/agentMessage/delta","params":{"threadId":"01a2ad0e-c2f8-7af3-947f-b1091aa96f4f","delta":"` + strings.Repeat("x", size) + "\"}}\n"
		batch := strings.Repeat(line, 1+(1<<20)/len(line))
		run := func(name string, pass func(io.Reader)) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(batch)))
				for b.Loop() {
					pass(strings.NewReader(batch))
				}
				b.ReportMetric(float64(b.N*len(batch)/len(line))/b.Elapsed().Seconds(), "frames/s")
			})
		}
		rt := newWorld(b).open("echo")
		s := newSession(rt, wire.Open(b.Context(), rt, nil, io.Discard, wire.Limits{}), io.Discard, Options{}.withDefaults())
		go s.toClient.Run()
		run("proxy", s.readCodex)
		run("decode", func(in io.Reader) {
			for d := json.NewDecoder(in); d.Decode(&struct{ Method string }{}) == nil; {
				continue
			}
		})
		s.toClient.Drain(time.Second)
		_ = rt.Close()
	}
}
