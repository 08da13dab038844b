package dyntools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// host drives a runtime, and queues all that comes back in the order given.
type host struct {
	testing.TB
	*dyntools.Runtime
	events chan any
	store  *countingStore
}

// countingStore counts the batches that journal a call or record an init job.
type countingStore struct {
	persist.Store
	commits atomic.Int64
	// jobReads gets a value whenever jobs are listed, if it has room.
	jobReads chan none
	// beforeApply, if set, sees each command on its way into the store.
	beforeApply atomic.Pointer[func(persist.Command)]
}

func (s *countingStore) Apply(ctx context.Context, batch persist.Batch) ([]error, error) {
	if slices.ContainsFunc(batch.Commands, journals) {
		s.commits.Add(1)
	}
	if slices.ContainsFunc(batch.Commands, listsJobs) && len(s.jobReads) < cap(s.jobReads) {
		s.jobReads <- none{}
	}
	if see := s.beforeApply.Load(); see != nil {
		for _, command := range batch.Commands {
			(*see)(command)
		}
	}
	return s.Store.Apply(ctx, batch)
}

func listsJobs(command persist.Command) bool {
	_, lists := command.(*persist.ListJobs)
	return lists
}

func journals(command persist.Command) bool {
	switch command.(type) {
	case *persist.Start, *persist.Finish, *persist.Acknowledge, *persist.StartInit, *persist.SaveInit, *persist.CancelInit:
		return true
	}
	return false
}

func (h *host) Commits() int { return int(h.store.commits.Load()) }

type reply struct {
	id string
	protocol.CallResult
	err error
}

type none struct{}

func newHost(t testing.TB, options dyntools.Options, tools ...*dyntools.Tool) *host {
	t.Helper()
	options.Tools = tools
	if options.State == "" {
		options.State = statePath(t)
	}
	store := &countingStore{jobReads: make(chan none, 64)}
	rt, err := dyntools.OpenWrapped(t.Context(), options, func(opened persist.Store) persist.Store {
		store.Store = opened
		return store
	})
	if err != nil {
		t.Fatal(err)
	}
	h := &host{t, rt, make(chan any, 1<<16), store}
	rt.Listen(dyntools.Events{
		Requested: func(i protocol.Interaction) { h.events <- i },
		Settled:   func(s protocol.Settled) { h.events <- s },
		Progress:  func(p protocol.Progress) { h.events <- p },
		Completed: func(c protocol.Completed, receipt dyntools.Receipt) {
			receipt.Delivered()
			h.events <- c
		},
	})
	t.Cleanup(func() { _ = rt.Close() })
	return h
}

func statePath(t testing.TB) string { return filepath.Join(t.TempDir(), "state.db") }

// params reads a place of the form thread/turn/call.
func params(place, tool, arguments string) protocol.CallParams {
	ids := strings.Split(place, "/")
	return protocol.CallParams{ThreadID: ids[0], TurnID: ids[1], CallID: ids[2], Tool: tool, Arguments: json.RawMessage(arguments)}
}

func (h *host) send(place, tool, arguments string) *dyntools.Request {
	return h.Submit(params(place, tool, arguments), func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		receipt.Delivered()
		h.events <- reply{place, result, err}
	})
}

func (h *host) call(place, tool, arguments string) reply {
	h.Helper()
	h.send(place, tool, arguments)
	return next[reply](h)
}

func (h *host) observe(method, format string, args ...any) {
	h.Helper()
	if err := h.Observe(method, fmt.Appendf(nil, format, args...)); err != nil {
		h.Fatal(err)
	}
}

// answer resolves a question, and takes its settled event.
func (h *host) answer(id string, action protocol.Action, value string) {
	h.Helper()
	p := protocol.ResolveParams{ID: id, Answer: protocol.Answer{Action: action}}
	if value != "" {
		p.Value = json.RawMessage(value)
	}
	equal(h, wait(h, h.Resolve(p)).Outcome, protocol.Accepted)
	equal(h, next[protocol.Settled](h).ID, id)
}

// idle requires that nothing is left, and that nothing more was said.
func (h *host) idle() {
	h.Helper()
	wait(h, h.Calls(protocol.CallListParams{}))
	equal(h, h.Status(), protocol.Status{})
	if len(h.events) > 0 {
		h.Fatalf("unexpected %+v", <-h.events)
	}
}

func (h *host) journal() string {
	h.Helper()
	var states []string
	for _, call := range wait(h, h.Calls(protocol.CallListParams{})).Calls {
		states = append(states, call.CallID+":"+string(call.State))
	}
	return strings.Join(states, " ")
}

// stuck is how long a test waits for an event before it fails.
const stuck = 30 * time.Second

func receive[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(stuck):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func next[T any](h *host) T {
	h.Helper()
	event := receive(h, h.events)
	value, ok := event.(T)
	if !ok {
		h.Fatalf("got %T %+v, want a %T", event, event, value)
	}
	return value
}

func wait[T any](t testing.TB, p *dyntools.Pending[T]) T {
	t.Helper()
	value, err := try(p)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func try[T any](p *dyntools.Pending[T]) (T, error) {
	ctx, cancel := context.WithTimeout(context.Background(), stuck)
	defer cancel()
	return p.Wait(ctx)
}

func refusal[T any](p *dyntools.Pending[T]) error {
	_, err := try(p)
	return err
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q lacks %q", text, part)
		}
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func (r reply) succeeds(t testing.TB, text string) {
	t.Helper()
	if r.err != nil || !r.Success || r.Text() != text {
		t.Fatalf("%s: got %q (success %t, error %v), want %q", r.id, r.Text(), r.Success, r.err, text)
	}
}

func (r reply) fails(t testing.TB, parts ...string) {
	t.Helper()
	if r.err != nil || r.Success {
		t.Fatalf("%s: got %q (error %v), want a failure", r.id, r.Text(), r.err)
	}
	contains(t, r.Text(), parts...)
}

func wire(t testing.TB, value any) string {
	t.Helper()
	raw, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(raw)
}

// tool takes any object.
func tool(name string, run func(context.Context, *dyntools.Call) (string, error), options ...dyntools.Option) *dyntools.Tool {
	return dyntools.NewTool(name, "A test tool.", json.RawMessage(`{"type":"object"}`), func(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
		text, err := run(ctx, call)
		return dyntools.Text(text), err
	}, options...)
}

func mirror(_ context.Context, call *dyntools.Call) (string, error) {
	return string(call.Arguments), nil
}

func folderOf(_ context.Context, call *dyntools.Call) (string, error) {
	return call.Cwd, nil
}

func asker(ctx context.Context, call *dyntools.Call) (string, error) {
	return call.AskText(ctx, "Which?")
}

// gate is a tool that says when it has started, and runs until it is let go.
type gate struct {
	started  chan string
	open     chan none
	stubborn bool // it ignores its context
}

func newGate() *gate { return &gate{started: make(chan string, 1<<16), open: make(chan none)} }

func (g *gate) run(ctx context.Context, call *dyntools.Call) (string, error) {
	g.started <- call.CallID
	if g.stubborn {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-g.open:
		call.Progress("late")
		return "through", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// counter is a tool that returns how often it has run.
func counter() func(context.Context, *dyntools.Call) (string, error) {
	runs := make(chan none, 1<<16)
	return func(context.Context, *dyntools.Call) (string, error) {
		runs <- none{}
		return fmt.Sprint("run ", len(runs)), nil
	}
}
