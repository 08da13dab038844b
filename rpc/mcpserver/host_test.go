package mcpserver_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/mcpserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	older  = "2025-06-18"
	newest = "2026-07-28"

	forms   = `{"elicitation":{}}`
	approve = `{"action":"accept","content":{"decision":"Approve"}}`
	api     = `{"service":"api"}`
	// big is rounded by a float64.
	big = "9007199254740993"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// machine is a state file and its tools. Set its options before a host starts.
type machine struct {
	t       testing.TB
	runtime dyntools.Options
	door    mcpserver.Options
	// A call of migrate or release ends with a token of gate. One that is stopped
	// puts a token into stopped.
	gate, stopped chan struct{}

	mu      sync.Mutex
	effects []string
}

func newMachine(t testing.TB) *machine {
	m := &machine{t: t, gate: make(chan struct{}, 1), stopped: make(chan struct{}, 16)}
	m.runtime = dyntools.Options{State: filepath.Join(t.TempDir(), "state.db"), Tools: m.tools()}
	return m
}

func (m *machine) tools() []*dyntools.Tool {
	type service struct {
		Service string `json:"service"`
	}
	type number struct {
		N int64 `json:"n" jsonschema:"default=7,minimum=1"`
	}
	give := func(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
		var result dyntools.Result
		return result, json.Unmarshal(call.Arguments, &result)
	}
	anything, long := json.RawMessage(`{"type":"object"}`), dyntools.Timeout(100*time.Hour)
	return []*dyntools.Tool{
		dyntools.Func("deploy", "Deploy.", func(_ context.Context, _ *dyntools.Call, s service) (string, error) {
			m.effect(s.Service)
			return "deployed " + s.Service, nil
		}, dyntools.Approval()),
		dyntools.Func("mirror", "Mirror.", func(_ context.Context, _ *dyntools.Call, n number) (number, error) { return n, nil }, dyntools.ReadOnly()),
		dyntools.Func("survey", "Ask twice.", func(ctx context.Context, call *dyntools.Call, _ struct{}) (string, error) {
			m.effect("survey")
			region, err := call.AskText(ctx, "Which region?", "eu", "us")
			if err != nil {
				return "", err
			}
			size, err := dyntools.Ask[number](ctx, call, "How many?")
			return fmt.Sprint(region, " ", size.N), err
		}, dyntools.Asks()),
		dyntools.NewTool("pair", "Deploy twice.", anything, func(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
			values := make(chan json.RawMessage, 2)
			for _, name := range []string{"a", "b"} {
				call.Invoke("inner", json.RawMessage(`{"service":"`+name+`"}`), func(value json.RawMessage) { values <- value })
			}
			for range 2 {
				select {
				case <-values:
				case <-ctx.Done():
				}
			}
			return dyntools.Text("both ended"), nil
		}, dyntools.RunsPrograms(func([]protocol.Tool) string { return "Deploy twice." })),
		dyntools.Func("inner", "", func(_ context.Context, _ *dyntools.Call, s service) (string, error) {
			m.effect("inner")
			return s.Service, nil
		}, dyntools.Approval(), dyntools.AllowCallers(protocol.Programmatic)),
		dyntools.Func("where", "", func(_ context.Context, call *dyntools.Call, _ struct{}) (string, error) {
			m.effect("where")
			return strings.Join([]string{call.ThreadID, call.TurnID, call.CallID, filepath.ToSlash(call.Cwd)}, " "), nil
		}),
		dyntools.NewTool("migrate", "", anything, m.migrate, long),
		dyntools.NewTool("release", "", anything, m.migrate, long, dyntools.Approval()),
		dyntools.NewTool("give", "", anything, give),
		dyntools.NewTool("typed", "", anything, give,
			dyntools.OutputSchema(json.RawMessage(`{"type":"object","additionalProperties":false,"properties":{"any":true,"none":false}}`))),
	}
}

func (m *machine) migrate(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
	m.effect("migrate")
	call.Progress("started")
	select {
	case <-m.gate:
	case <-ctx.Done():
		m.stopped <- struct{}{}
	}
	call.Progress("ending")
	return dyntools.Text("migrated"), nil
}

func (m *machine) effect(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.effects = append(m.effects, name)
}

func (m *machine) wantEffects(want ...string) {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.effects, want) {
		m.t.Fatalf("the effects are %q, want %q", m.effects, want)
	}
}

// process is a server on pipes.
type process struct {
	*machine
	rt     *dyntools.Runtime
	stdin  *io.PipeWriter
	stdout *io.PipeReader
	signal context.CancelFunc
	wait   func() error
}

func (m *machine) start() *process {
	p := &process{machine: m, rt: must(dyntools.Open(m.t.Context(), m.runtime))}
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	ctx, signal := context.WithCancel(context.Background())
	done, options := make(chan error, 1), m.door
	p.stdin, p.stdout, p.signal, p.wait = stdin, stdout, signal, sync.OnceValue(func() error { return <-done })
	go func() {
		done <- mcpserver.Serve(ctx, p.rt, in, out, options)
		_, _ = in.Close(), out.Close()
	}()
	m.t.Cleanup(func() {
		signal()
		_, _ = stdout.Close(), p.wait()
	})
	return p
}

// host talks to a process in lines.
type host struct {
	*process
	lines chan string
	// meta holds the members that each call's _meta has.
	meta []string
}

func (m *machine) dial() *host {
	h := &host{process: m.start(), lines: make(chan string, 1000)}
	go func() {
		defer close(h.lines)
		for lines := bufio.NewScanner(h.stdout); lines.Scan(); {
			h.lines <- lines.Text()
		}
	}()
	return h
}

func (m *machine) connect(revision, capabilities string) *host {
	m.t.Helper()
	return m.connectAs("test", revision, capabilities)
}

func (m *machine) connectAs(name, revision, capabilities string) *host {
	m.t.Helper()
	h := m.dial()
	if revision == newest {
		h.meta = []string{perRequest(name, revision, capabilities)}
	} else {
		h.greet(name, revision, capabilities)
	}
	return h
}

func perRequest(name, revision, capabilities string) string {
	return strings.ReplaceAll(fmt.Sprintf(`"@protocolVersion":%q,"@clientInfo":{"name":%q,"version":"1"},"@clientCapabilities":%s`,
		revision, name, capabilities), "@", "io.modelcontextprotocol/")
}

func (h *host) greet(name, revision, capabilities string) string {
	h.t.Helper()
	h.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":%q,"version":"1"}}}`,
		revision, capabilities, name)
	h.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return h.next(`"id":0,.*"protocolVersion":"([^"]*)"`)
}

func (h *host) send(format string, args ...any) {
	h.t.Helper()
	if _, err := fmt.Fprintf(h.stdin, format+"\n", args...); err != nil {
		h.t.Fatal(err)
	}
}

// request sends one whose params have the members, and the host's _meta.
func (h *host) request(id any, method string, members ...string) {
	h.t.Helper()
	members = append(members, `"_meta":{`+strings.Join(h.meta, ",")+`}`)
	h.send(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":{%s}}`, id, method, strings.Join(members, ","))
}

func (h *host) call(id any, tool, arguments string, members ...string) {
	h.t.Helper()
	h.request(id, "tools/call", append(members, fmt.Sprintf(`"name":%q,"arguments":%s`, tool, cmp.Or(arguments, "{}")))...)
}

// with returns the same host, whose requests have more in their _meta.
func (h *host) with(meta string) *host {
	other := *h
	other.meta = append(slices.Clone(h.meta), meta)
	return &other
}

func (h *host) watching() *host { return h.with(`"progressToken":"p"`) }

func (h *host) cancel(id any) {
	h.t.Helper()
	h.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%v}}`, id)
}

// next returns the last group, or else all, of the next line. It must match.
func (h *host) next(pattern string) string {
	h.t.Helper()
	select {
	case line := <-h.lines:
		match := regexp.MustCompile(pattern).FindStringSubmatch(line)
		if match == nil || !json.Valid([]byte(line)) {
			h.t.Fatalf("got  %s\nwant %s", line, pattern)
		}
		if len(match) == 1 {
			return line
		}
		return match[len(match)-1]
	case <-time.After(30 * time.Second):
		h.t.Fatalf("waited in vain for %s", pattern)
		return ""
	}
}

// result checks all of the next line, which is the result of the request 1.
func (h *host) result(want string) {
	h.t.Helper()
	h.next(`^` + regexp.QuoteMeta(`{"jsonrpc":"2.0","id":1,"result":`+want+`}`) + `$`)
}

// sync waits until what was sent has taken effect, and checks that nothing came.
func (h *host) sync() {
	h.t.Helper()
	h.send(`{"id":"sync","method":"sync"}`)
	h.next(`"id":"sync"`)
}

// quit ends the input, and checks that the server ends with no more to say.
func (h *host) quit() {
	h.t.Helper()
	_ = h.stdin.Close()
	if err := h.wait(); err != nil {
		h.t.Fatal(err)
	}
	for line := range h.lines {
		h.t.Fatalf("a last line: %s", line)
	}
}

// elicited returns the id of an elicitation that matches.
func (h *host) elicited(pattern string) string {
	h.t.Helper()
	return h.next(`"id":("[^"]+"),"method":"elicitation/create".*` + pattern)
}

func (h *host) respond(id, result string) {
	h.t.Helper()
	h.send(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

func accept(content string) string { return `{"action":"accept","content":` + content + `}` }

// inbox returns the ids of the n open questions.
func (p *process) inbox(n int) (ids []string) {
	p.t.Helper()
	for _, q := range must(p.rt.Interactions(protocol.ListParams{}).Wait(p.t.Context())).Interactions {
		ids = append(ids, q.ID)
	}
	if len(ids) != n {
		p.t.Fatalf("%d questions are open, want %d", len(ids), n)
	}
	return ids
}

// approveElsewhere approves a question, but not through the host.
func (p *process) approveElsewhere(id string) error {
	_, err := p.rt.Answer(protocol.ResolveParams{ID: id, Answer: protocol.Answer{Action: protocol.Submit}}).Wait(p.t.Context())
	return err
}

func (p *process) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
