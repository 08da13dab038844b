package dyntools_test

import (
	"context"
	"database/sql"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// left returns the options of a state in which a process left t/1/a of a tool
// at its first question.
func left(t *testing.T, tool *dyntools.Tool) (dyntools.Options, protocol.Interaction) {
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, tool)
	h.send("t/1/a", tool.Name(), `{"n":1}`)
	i := next[protocol.Interaction](h)
	is(t, h.Close(), nil)
	return options, i
}

func TestSameCallRunsOnce(t *testing.T) {
	options, g := dyntools.Options{State: statePath(t)}, newGate()
	h, other := newHost(t, options, tool("gate", g.run)), newHost(t, options, tool("gate", g.run))
	h.send("t/1/a", "gate", `{"a":1,"b":[1.50]}`)
	receive(t, g.started)
	h.send("t/1/a", "gate", `{"b":[15e-1], "a":1}`)
	is(t, other.call("t/1/a", "gate", `{"a":1,"b":[1.5]}`).err, protocol.Busy)
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).succeeds(t, "through")
	next[reply](h).succeeds(t, "through")
	other.call("t/1/a", "gate", `{"a":1,"b":[1.5]}`).succeeds(t, "through")
	equal(t, len(g.started), 0)
	h.idle()
}

func TestOtherCallsRun(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("count", counter()))
	for i, c := range [][2]string{{"t/1/a", `{"n":9007199254740992}`}, {"t/1/a", `{"n":9007199254740993}`}, {"t/2/a", "{}"}, {"t/2/b", "{}"}, {"u/2/b", "{}"}} {
		h.call(c[0], "count", c[1]).succeeds(t, fmt.Sprint("run ", i+1))
	}
}

func TestTakeover(t *testing.T) {
	for name, take := range map[string]func(*host, protocol.Interaction) string{
		"same call": func(h *host, i protocol.Interaction) string {
			h.send("t/1/a", "deploy", `{"n":1}`)
			equal(h, wire(h, next[protocol.Interaction](h)), wire(h, i))
			h.answer(i.ID, protocol.Submit, "")
			return next[reply](h).Text()
		},
		"declare": func(h *host, i protocol.Interaction) string {
			wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			equal(h, next[protocol.Interaction](h).ID, i.ID)
			h.answer(i.ID, protocol.Submit, "")
			return next[protocol.Completed](h).Result.Text()
		},
		"resolve": func(h *host, i protocol.Interaction) string {
			h.answer(i.ID, protocol.Submit, "")
			c := next[protocol.Completed](h)
			equal(h, c.Ran, true)
			return c.Result.Text()
		},
		"retry": func(h *host, i protocol.Interaction) string {
			h.send("t/2/b", "deploy", `{"n":1}`)
			moved := next[protocol.Interaction](h)
			equal(h, moved.ID+moved.TurnID+moved.CallID, i.ID+"2b")
			h.observe("turn/completed", `{"threadId":"t","turn":{"id":"1","status":"failed"}}`)
			h.answer(i.ID, protocol.Submit, "")
			return next[reply](h).Text()
		},
		"declare, then retry": func(h *host, i protocol.Interaction) string {
			wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			next[protocol.Interaction](h)
			h.send("t/2/b", "deploy", `{"n":1}`)
			equal(h, next[protocol.Interaction](h).TurnID, "2")
			h.answer(i.ID, protocol.Submit, "")
			return next[reply](h).Text()
		},
		"answered before": func(h *host, i protocol.Interaction) string {
			wait(h, h.Answer(submit(i.ID, "")))
			h.idle()
			wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			return next[protocol.Completed](h).Result.Text()
		},
	} {
		t.Run(name, func(t *testing.T) {
			deploy := tool("deploy", counter(), dyntools.Approval())
			options, i := left(t, deploy)
			h := newHost(t, options, deploy)
			equal(t, wait(t, h.Reconciled()), protocol.Reconciled{Detached: 1})
			equal(t, take(h, i), "run 1")
			h.call("t/1/a", "deploy", `{"n":1}`).succeeds(t, "run 1")
			wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
			h.idle()
			h.send("t/3/c", "deploy", `{"n":1}`) // the outcome was delivered, so this is new
			equal(t, next[protocol.Interaction](h).ID != i.ID, true)
		})
	}
}

func TestRulesAreCheckedAgain(t *testing.T) {
	options, i := left(t, tool("deploy", mirror, dyntools.Approval()))
	h := newHost(t, options, tool("deploy", counter(), dyntools.Fingerprint(func(*dyntools.Call) ([]byte, error) { return []byte("changed"), nil })))
	h.answer(i.ID, protocol.Submit, "")
	h.answer(next[protocol.Interaction](h).ID, protocol.Deny, "")
	contains(t, next[protocol.Completed](h).Result.Text(), "not approved")

	options, i = left(t, tool("deploy", mirror, dyntools.Approval()))
	h = newHost(t, options)
	h.answer(i.ID, protocol.Submit, "")
	contains(t, next[protocol.Completed](h).Result.Text(), "no longer exists")
	h.idle()
}

func TestResumableGetsItsAnswersAgain(t *testing.T) {
	twice := tool("twice", func(ctx context.Context, call *dyntools.Call) (string, error) {
		first, _ := asker(ctx, call)
		second, err := asker(ctx, call)
		return first + second, err
	}, dyntools.Asks(), dyntools.Resumable())
	options, i := left(t, twice)
	h := newHost(t, options, twice)
	h.answer(i.ID, protocol.Submit, `"a"`)
	i = next[protocol.Interaction](h)
	is(t, h.Close(), nil)

	h = newHost(t, options, twice)
	h.answer(i.ID, protocol.Submit, `"b"`)
	equal(t, next[protocol.Completed](h).Result.Text(), "ab")
	h.idle()
}

func TestLostCallIsUnknown(t *testing.T) {
	once := tool("once", asker, dyntools.Asks())
	options, i := left(t, once)
	h := newHost(t, options, once)
	is(t, refusal(h.Resolve(submit(i.ID, `"a"`))), protocol.Conflict)
	h.call("t/2/b", "once", `{"n":1}`).fails(t, "earlier call", "outcome is unknown")
	h.idle()
}

func TestInterruptReachesOwnerlessCalls(t *testing.T) {
	deploy := tool("deploy", counter(), dyntools.Approval())
	for _, raise := range []func(*host) *dyntools.Pending[protocol.Empty]{
		func(h *host) *dyntools.Pending[protocol.Empty] { return h.Interrupt("t", "1") },
		func(h *host) *dyntools.Pending[protocol.Empty] { return h.CloseWorkspace(protocol.DefaultWorkspace) },
	} {
		options, i := left(t, deploy)
		h := newHost(t, options, deploy)
		wait(t, raise(h))
		equal(t, next[protocol.Settled](h).ID, i.ID)
		wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
		equal(t, h.journal(), "a:cancelled")
		h.idle()
	}
}

func TestUndeliveredOutcomeIsSentAgain(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("count", counter()))
	h.Submit(params("t/1/a", "count", "{}"), func(_ protocol.CallResult, receipt dyntools.Receipt, _ error) {
		receipt.Undelivered()
		h.events <- none{}
	})
	next[none](h)
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	c := next[protocol.Completed](h)
	equal(t, fmt.Sprint(c.Result.Text(), c.Ran), "run 1false")
	h.call("t/2/b", "count", "{}").succeeds(t, "run 2")
}

func TestLiveOwnerSeesAnAnswerFromElsewhere(t *testing.T) {
	options, deploy := dyntools.Options{State: statePath(t)}, tool("deploy", counter(), dyntools.Approval())
	owner, other := newHost(t, options, deploy), newHost(t, options, deploy)
	owner.send("t/1/a", "deploy", "{}")
	i := next[protocol.Interaction](owner)
	wait(t, other.Declare(protocol.DeclareParams{ThreadID: "t"}))
	wait(t, other.Interrupt("t", "1"))
	wait(t, other.Resolve(submit(i.ID, "")))
	next[protocol.Settled](owner)
	next[reply](owner).succeeds(t, "run 1")
	other.idle()
}

// lock holds the state's write lock, as a stalled process would.
func lock(t *testing.T, path string) (unlock func()) {
	db, err := sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	is(t, err, nil)
	tx, err := db.Begin()
	is(t, err, nil)
	return func() {
		is(t, tx.Rollback(), nil)
		is(t, db.Close(), nil)
	}
}

func TestStateThatCannotBeWritten(t *testing.T) {
	options, g := dyntools.Options{State: statePath(t), LifecycleTimeout: 50 * time.Millisecond}, newGate()
	h := newHost(t, options, tool("gate", g.run), tool("count", counter()), tool("guarded", mirror, dyntools.Approval()), tool("mirror", mirror, dyntools.ReadOnly()))
	h.send("t/1/a", "gate", "{}")
	receive(t, g.started)
	unlock := lock(t, options.State)
	h.call("t/1/b", "count", "{}").fails(t, options.State, "locked")
	h.call("t/1/c", "guarded", "{}").fails(t, options.State, "locked")
	h.call("t/1/d", "mirror", "{}").succeeds(t, "{}")
	close(g.open)
	next[protocol.Progress](h)
	next[reply](h).fails(t, "could not be recorded", "outcome is unknown")
	unlock()

	h.call("t/1/b", "count", "{}").succeeds(t, "run 1")
	is(t, h.Close(), nil)
	equal(t, newHost(t, options).journal(), "a:completed b:completed")
}

func TestToolStopsWhenItsGoingOnCannotBeRecorded(t *testing.T) {
	options, g := dyntools.Options{State: statePath(t), WorkLimit: 1, LifecycleTimeout: 50 * time.Millisecond}, newGate()
	ended := make(chan error, 1)
	h := newHost(t, options, tool("gate", g.run, dyntools.ReadOnly()), tool("asker", func(ctx context.Context, call *dyntools.Call) (string, error) {
		_, _ = asker(ctx, call)
		ended <- ctx.Err()
		return "", nil
	}, dyntools.Asks()))
	h.send("t/1/a", "asker", "{}")
	i := next[protocol.Interaction](h)
	h.send("t/1/b", "gate", "{}")
	h.answer(i.ID, protocol.Submit, `""`)
	defer lock(t, options.State)()
	close(g.open)
	is(t, receive(t, ended), context.Canceled)
}

func nothing(context.Context, *dyntools.Call) (string, error) { return "", nil }

func BenchmarkJournalledCall(b *testing.B) {
	h := newHost(b, dyntools.Options{}, tool("nothing", nothing))
	ids := make(chan int)
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			for id := range ids {
				if result, err := h.Call(b.Context(), params(fmt.Sprint("t/1/", id), "nothing", "{}")); !result.Success {
					b.Error(result.Text(), err)
				}
			}
		})
	}
	for id := range b.N {
		ids <- id
	}
	close(ids)
	callers.Wait()
	b.ReportMetric(float64(h.Commits())/float64(b.N), "commits/call")
}

func BenchmarkWaitingCall(b *testing.B) {
	for _, name := range []string{"approval", "question"} {
		b.Run(name, func(b *testing.B) {
			h := newHost(b, dyntools.Options{QuestionLimit: b.N}, tool("question", asker, dyntools.Asks()),
				dyntools.Func("approval", "", func(context.Context, *dyntools.Call, order) (string, error) { return "", nil }, dyntools.Approval()))
			before := held()
			for id := range b.N {
				h.send(fmt.Sprint("t/1/", id), name, `{"item":"tea"}`)
			}
			for range b.N {
				next[protocol.Interaction](h)
			}
			b.ReportMetric(float64(held()-before)/float64(b.N), "B/waiting")
			go func() {
				for range b.N {
					<-h.events
				}
			}()
			wait(b, h.Suspend())
		})
	}
}

// held returns the bytes of heap and stack in use.
func held() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapInuse + m.StackInuse)
}
