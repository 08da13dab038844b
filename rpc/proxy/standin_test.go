package proxy

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const testTimeout = 20 * time.Second

// seen is a frame that a side has received.
type seen string

// at returns the JSON at a path of names and indexes, or "" if there is none.
func (s seen) at(path ...string) seen {
	for _, name := range path {
		var members map[string]json.RawMessage
		var elements []json.RawMessage
		if json.Unmarshal([]byte(s), &members) == nil {
			s = seen(members[name])
		} else if i, _ := strconv.Atoi(name); json.Unmarshal([]byte(s), &elements) == nil && i < len(elements) {
			s = seen(elements[i])
		} else {
			return ""
		}
	}
	return s
}

func (s seen) text(path ...string) (text string) {
	_ = json.Unmarshal([]byte(s.at(path...)), &text)
	return text
}

func same(t testing.TB, got seen, want string) {
	t.Helper()
	var values [2]any
	for i, text := range []string{string(got), want} {
		d := json.NewDecoder(strings.NewReader(text))
		if d.UseNumber(); d.Decode(&values[i]) != nil {
			values[i] = text
		}
	}
	if !reflect.DeepEqual(values[0], values[1]) {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func holds[S ~string](t testing.TB, got S, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(got), part) {
			t.Fatalf("%q is not in %s", part, got)
		}
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(testTimeout):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// side is the client or Codex, played by the test. Its pipes have no buffer.
type side struct {
	t   testing.TB
	in  *bufio.Reader
	out *io.PipeWriter
}

func newSide(t testing.TB) (s *side, from *io.PipeReader, to *io.PipeWriter) {
	from, out := io.Pipe()
	in, to := io.Pipe()
	timer := time.AfterFunc(testTimeout, func() { in.CloseWithError(context.DeadlineExceeded); _ = out.Close() })
	t.Cleanup(func() { timer.Stop(); _, _ = in.Close(), out.Close() })
	return &side{t, bufio.NewReader(in), out}, from, to
}

func (s *side) send(format string, args ...any) {
	s.t.Helper()
	if _, err := fmt.Fprintf(s.out, format+"\n", args...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *side) next() seen {
	s.t.Helper()
	line, err := s.in.ReadString('\n')
	if err != nil {
		s.t.Fatalf("no frame came: %v", err)
	}
	return seen(strings.TrimSuffix(line, "\n"))
}

func (s *side) expect(method string) seen {
	s.t.Helper()
	got := s.next()
	if got.text("method") != method {
		s.t.Fatalf("got %s, want %s", got, method)
	}
	return got
}

func (s *side) reply(to seen, result string) {
	s.t.Helper()
	s.send(`{"id":%s,"result":%s}`, to.at("id"), result)
}

func (s *side) refuse(to seen) {
	s.t.Helper()
	s.send(`{"error":{"code":-32600,"message":"no"},"id":%s}`, to.at("id"))
}

func (s *side) rest() string {
	rest, _ := io.ReadAll(s.in)
	return string(rest)
}

// standIn is the app-server's process. It ends when it is stopped.
type standIn struct {
	done chan struct{}
	exit func()
}

func (p standIn) Done() <-chan struct{} { return p.done }
func (p standIn) Wait() error           { <-p.done; return nil }
func (p standIn) Stop(time.Duration)    { p.exit() }

type logged struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logged) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logged) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// world is what outlives a proxy: the state, and what its tools have done.
type world struct {
	t        testing.TB
	state    string
	agent    string
	deploys  atomic.Int32
	started  chan struct{} // of slow
	tools    map[string]*dyntools.Tool
	toolsets []dyntools.Toolset
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, state: filepath.Join(t.TempDir(), "state.db"), started: make(chan struct{}, 16), tools: map[string]*dyntools.Tool{}}
	add := func(name string, run dyntools.Handler, options ...dyntools.Option) {
		w.tools[name] = dyntools.NewTool(name, "The "+name+" tool.", json.RawMessage(`{"type":"object"}`), run, options...)
	}
	add("echo", func(_ context.Context, c *dyntools.Call) (dyntools.Result, error) {
		return dyntools.JSON(c.Arguments), nil
	}, dyntools.ReadOnly())
	add("where", func(_ context.Context, c *dyntools.Call) (dyntools.Result, error) { return dyntools.Text(c.Cwd), nil }, dyntools.ReadOnly())
	deploy := func(context.Context, *dyntools.Call) (dyntools.Result, error) {
		return dyntools.Text(fmt.Sprint("deploy ", w.deploys.Add(1))), nil
	}
	add("deploy", deploy, dyntools.Approval())
	add("push", deploy)
	add("slow", func(ctx context.Context, _ *dyntools.Call) (dyntools.Result, error) {
		w.started <- struct{}{}
		<-ctx.Done()
		return dyntools.Result{}, ctx.Err()
	})
	add("ask", func(ctx context.Context, c *dyntools.Call) (dyntools.Result, error) {
		var arguments struct {
			Choices []string
			Form    json.RawMessage
		}
		if err := json.Unmarshal(c.Arguments, &arguments); err != nil {
			return dyntools.Result{}, err
		}
		if arguments.Form != nil {
			value, err := c.AskForm(ctx, "Details?", arguments.Form)
			return dyntools.Text(string(value)), err
		}
		text, err := c.AskText(ctx, "Colour?", arguments.Choices...)
		return dyntools.Text(text), err
	}, dyntools.Asks(), dyntools.ReadOnly())
	return w
}

func (w *world) open(names ...string) *dyntools.Runtime {
	w.t.Helper()
	options := dyntools.Options{State: w.state, Agent: w.agent, Toolsets: w.toolsets}
	for _, name := range names {
		options.Tools = append(options.Tools, w.tools[name])
	}
	rt, err := dyntools.Open(context.Background(), options)
	if err != nil {
		w.t.Fatal(err)
	}
	return rt
}

// rig is a proxy between two sides.
type rig struct {
	*world
	rt            *dyntools.Runtime
	session       *session
	client, codex *side
	log           *logged
	cancel        context.CancelFunc
	process       standIn
	ended         chan struct{}
	// userConfig is what config/read gives.
	userConfig string
	lastID     int
}

func (w *world) start(options Options, tools ...string) *rig {
	r := &rig{world: w, rt: w.open(tools...), log: &logged{}, ended: make(chan struct{}), userConfig: "{}"}
	client, in, out := newSide(w.t)
	codex, stdout, stdin := newSide(w.t)
	r.client, r.codex, r.process.done = client, codex, make(chan struct{})
	r.process.exit = sync.OnceFunc(func() { _ = codex.out.Close(); close(r.process.done) })
	options.Log, options.grace = zerolog.New(r.log), testTimeout
	options = options.withDefaults()
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	r.session = newSession(r.rt, wire.Open(ctx, r.rt, in, out, wire.Limits(options.Limits)), stdin, options)
	go func() {
		defer close(r.ended)
		r.session.serve(appServer{r.process, stdin, stdout})
		if err := r.rt.Close(); err != nil {
			w.t.Error(err)
		}
		_ = out.Close()
	}()
	w.t.Cleanup(r.crash)
	return r
}

func start(t testing.TB, tools ...string) *rig { return newWorld(t).start(Options{}, tools...) }

// crash has Codex die, and waits until the proxy has ended.
func (r *rig) crash() {
	r.process.exit()
	var draining sync.WaitGroup
	draining.Go(func() { r.codex.rest() })
	r.client.rest()
	draining.Wait()
	receive(r.t, r.ended)
}

// request sends a request of the client, answers the proxy's look-ups, and
// returns the request as Codex gets it.
func (r *rig) request(method, params string) seen {
	r.t.Helper()
	r.lastID++
	r.client.send(`{"id":%d,"method":%q,"params":%s}`, r.lastID, method, params)
	for {
		switch got := r.codex.next(); got.text("method") {
		case method:
			return got
		case methodConfigRead:
			r.codex.reply(got, `{"config":`+r.userConfig+`}`)
		case methodThreadRead:
			r.codex.reply(got, fmt.Sprintf(`{"thread":{"id":%s,"cwd":%q}}`, got.at("params", "threadId"), folder("stored")))
		default:
			r.t.Fatalf("got %s, want %s", got, method)
		}
	}
}

// exchange is request, with Codex's result, which must be the client's next frame.
func (r *rig) exchange(method, params, result string) seen {
	r.t.Helper()
	request := r.request(method, params)
	r.codex.reply(request, result)
	same(r.t, r.client.next(), fmt.Sprintf(`{"id":%s,"result":%s}`, request.at("id"), result))
	return request
}

func folder(name string) string {
	path, _ := filepath.Abs(string(filepath.Separator) + filepath.Join("projects", name))
	return path
}

func opened(id string) string { return fmt.Sprintf(`{"thread":{"id":%q},"cwd":%q}`, id, folder("a")) }

// begin starts the thread T.
func (r *rig) begin() *rig {
	r.t.Helper()
	r.exchange(methodThreadStart, `{}`, opened("T"))
	return r
}

func (r *rig) resume() *rig {
	r.t.Helper()
	r.exchange(methodThreadResume, `{"threadId":"T"}`, opened("T"))
	return r
}

// call sends the call cID of the turn U of T. A tool may be NAMESPACE.NAME.
func (r *rig) call(id int, tool, arguments string) {
	r.t.Helper()
	r.callIn("T", "U", id, tool, arguments)
}

func (r *rig) callIn(thread, turn string, id int, tool, arguments string) {
	r.t.Helper()
	namespace := "null"
	if before, after, ok := strings.Cut(tool, "."); ok {
		namespace, tool = strconv.Quote(before), after
	}
	r.codex.send(`{"method":"item/tool/call","id":%d,"params":{"supportedResultFormat":"structuredContent","threadId":%q,"turnId":%q,"callId":"c%[1]d","namespace":%[4]s,"tool":%q,"arguments":%s}}`,
		id, thread, turn, namespace, tool, arguments)
}

// result returns the text of Codex's next frame, which must answer the call.
func (r *rig) result(id int, success bool) string {
	r.t.Helper()
	got := r.codex.next()
	var result protocol.CallResult
	if err := json.Unmarshal([]byte(got.at("result")), &result); err != nil || got.at("id") != seen(strconv.Itoa(id)) || result.Success != success {
		r.t.Fatalf("got %s, want a result for %d with success %t", got, id, success)
	}
	return result.Text()
}

func itemCompleted(id int, status string) string {
	return fmt.Sprintf(`{"method":"item/completed","params":{"threadId":"T","turnId":"U","item":{"type":"dynamicToolCall","id":"c%d","status":%q}}}`, id, status)
}

// notify sends a frame of Codex that must be the client's next.
func (r *rig) notify(line string) {
	r.t.Helper()
	r.codex.send("%s", line)
	same(r.t, r.client.next(), line)
}

func (r *rig) answer(prompt seen, answers ...string) {
	r.t.Helper()
	r.client.reply(prompt, fmt.Sprintf(`{"answers":{%q:{"answers":%s}}}`, prompt.text("params", "questions", "0", "id"), wire.Encode(answers)))
	r.withdrawn(prompt)
}

func (r *rig) withdrawn(prompt seen) {
	r.t.Helper()
	same(r.t, r.client.expect(methodRequestResolved).at("params"),
		fmt.Sprintf(`{"threadId":%s,"requestId":%s}`, prompt.at("params", "threadId"), prompt.at("id")))
}

// questions returns the open ones, once the runtime has done all it was asked.
func (r *rig) questions() []protocol.Interaction {
	r.t.Helper()
	list, err := r.rt.Interactions(protocol.ListParams{}).Wait(context.Background())
	if err != nil {
		r.t.Fatal(err)
	}
	return list.Interactions
}

// quiet shows that neither side has been sent anything more.
func (r *rig) quiet() {
	r.t.Helper()
	r.notify(`{"method":"mark"}`)
	r.questions()
	r.client.send(`{"method":"mark"}`)
	r.codex.expect("mark")
	r.notify(`{"method":"mark"}`)
}
