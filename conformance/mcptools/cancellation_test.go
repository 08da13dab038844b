//go:build unix

package mcptools

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// badLink is the Go SDK's server, behind a link that mistreats cancellations.
type badLink struct {
	started, cancelled atomic.Bool
	tries              atomic.Int64
}

// fault handles a cancellation's try, and reports whether that goes on to the server.
type fault func(try int64, w http.ResponseWriter, r *http.Request) bool

func (m *machine) serveBehind(mistreat fault) *badLink {
	link := &badLink{}
	peer := mcp.NewServer(&mcp.Implementation{Name: "peer"}, &mcp.ServerOptions{
		SupportedProtocolVersions: []string{"2025-06-18"},
	})
	over, end := context.WithCancel(context.Background())
	peer.AddTool(&mcp.Tool{Name: "hold", InputSchema: object{"type": "object"}},
		func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			link.started.Store(true)
			select {
			case <-ctx.Done():
				link.cancelled.Store(true)
			case <-over.Done():
			}
			return &mcp.CallToolResult{}, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return peer }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !bytes.Contains(body, []byte("notifications/cancelled")) || mistreat(link.tries.Add(1), w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	m.t.Cleanup(web.Close)
	m.t.Cleanup(end)
	m.write("tools.toml", server+"url = %q", web.URL)
	return link
}

// slow takes two seconds, and loses what the sender gives up sooner.
func slow(_ int64, _ http.ResponseWriter, r *http.Request) bool {
	select {
	case <-time.After(2 * time.Second):
		return true
	case <-r.Context().Done():
		return false
	}
}

func down(_ int64, w http.ResponseWriter, _ *http.Request) bool {
	w.WriteHeader(http.StatusServiceUnavailable)
	return false
}

func downAtFirst(try int64, w http.ResponseWriter, r *http.Request) bool {
	return try > 1 || down(try, w, r)
}

func silentAtFirst(try int64, _ http.ResponseWriter, r *http.Request) bool {
	if try == 1 {
		<-r.Context().Done()
	}
	return try > 1
}

func (m *machine) hold(link *badLink) *host {
	h := m.serve()
	h.begin("c", "hold", `{}`)
	eventually(m.t, "the call", link.started.Load)
	return h
}

func (h *host) interrupt(turn string) {
	h.t.Helper()
	must(0, h.Send("stop", "turn/interrupt", object{"threadId": "t", "turnId": turn}))
	h.ends("stop", `"result":{}`)
}

func (h *host) shutDown() {
	h.t.Helper()
	must(0, h.Send("end", "shutdown", object{}))
	h.ends("end", `"result":{}`)
	if exit := must(h.Wait()); exit != 0 {
		h.t.Fatalf("exit %d: %s", exit, h.Stderr())
	}
}

func (h *host) awaitLog(text string) {
	h.t.Helper()
	eventually(h.t, "a log of "+text, func() bool { return strings.Contains(h.Stderr(), text) })
}

func TestCancellationCrossesABadLink(t *testing.T) {
	for name, mistreat := range map[string]fault{"slow": slow, "down": downAtFirst, "silent": silentAtFirst} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			link := m.serveBehind(mistreat)
			m.hold(link).interrupt("c")
			eventually(t, "the cancellation", link.cancelled.Load)
		})
		t.Run(name+" at exit", func(t *testing.T) {
			m := newMachine(t)
			link := m.serveBehind(mistreat)
			h := m.hold(link)
			h.shutDown()
			eventually(t, "the cancellation", link.cancelled.Load)
			if strings.Contains(h.Stderr(), "may go on") {
				t.Fatal(h.Stderr())
			}
		})
	}
}

func TestFailedCancellationIsLogged(t *testing.T) {
	m := newMachine(t)
	link := m.serveBehind(down)
	h := m.hold(link)
	h.interrupt("c")
	h.awaitLog("is still being tried: it answered 503")
	h.shutDown()
	contains(t, h.Stderr(), `the cancellation of a call of \"hold\"`, "may go on with the call: the sidecar is stopping")
}

func TestCancellationThatAProgramDoesNotReadIsLogged(t *testing.T) {
	m := newMachine(t)
	m.script("timeout = '2s'")
	h := m.serve()
	h.works("control", `{"act":"deafen"}`)
	h.fails("control", fmt.Sprintf(`{"fills the pipe":%q}`, strings.Repeat("x", 1<<20)), "timed out")
	h.shutDown()
	contains(t, h.Stderr(), "may go on with the call: it does not read its stdin")
}
