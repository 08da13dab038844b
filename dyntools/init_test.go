package dyntools_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type preparation = func(context.Context, *dyntools.InitJob) (string, error)

// prepared is a tool whose call starts its job, and tells what it saw before.
func prepared(name string, prepare preparation) *dyntools.Tool {
	return tool(name, func(ctx context.Context, call *dyntools.Call) (string, error) {
		last, err := call.LastInit(ctx)
		if err != nil {
			return "", err
		}
		job, err := call.Prepare(ctx)
		return fmt.Sprintf("earlier: %t, active: %t", last != nil, job.State.Active()), err
	}, dyntools.ReadOnly(), dyntools.Init(prepare))
}

// initGate is a job that leaves a file in its scratch folder, and runs until it is let go.
type initGate struct {
	started  chan *dyntools.InitJob
	open     chan none
	stubborn bool
}

func newInitGate() *initGate {
	return &initGate{started: make(chan *dyntools.InitJob, 16), open: make(chan none)}
}

func (g *initGate) prepare(ctx context.Context, job *dyntools.InitJob) (string, error) {
	if err := os.WriteFile(filepath.Join(job.Scratch, "download"), nil, 0o600); err != nil {
		return "", err
	}
	g.started <- job
	heeded := ctx.Done()
	if g.stubborn {
		heeded = nil
	}
	select {
	case <-g.open:
	case <-heeded:
	}
	return "through", ctx.Err()
}

func named(tool string) protocol.InitParams { return protocol.InitParams{Tool: tool} }

func (h *host) updates() <-chan protocol.InitJob {
	updates := make(chan protocol.InitJob, 1<<10)
	h.Listen(dyntools.Events{InitUpdated: func(job protocol.InitJob) { updates <- job }})
	return updates
}

func (h *host) ended(tool string) protocol.InitJob {
	h.Helper()
	wait(h, h.AwaitInit())
	return wait(h, h.ReadInit(named(tool)))
}

func failedWith(t *testing.T, job protocol.InitJob, detail string) {
	t.Helper()
	equal(t, job.State, protocol.InitFailed)
	contains(t, *job.ErrorDetail, detail)
	equal(t, job.CompletedAt.Before(job.CreatedAt), false)
}

func removed(t *testing.T, path string) {
	t.Helper()
	_, err := os.Stat(path)
	is(t, err, fs.ErrNotExist)
}

func TestInitLife(t *testing.T) {
	g, state := newInitGate(), statePath(t)
	h := newHost(t, dyntools.Options{State: state}, prepared("docs", g.prepare))
	updates := h.updates()
	is(t, refusal(h.ReadInit(named("docs"))), protocol.NotFound)

	pending := wait(t, h.StartInit(protocol.InitParams{Tool: "docs", Force: true}))
	contains(t, wire(t, pending), `"state":"pending"`, `Z","startedAt":null,"completedAt":null,"message":"","errorDetail":null`, `"force":true`)
	equal(t, receive(t, updates), pending)
	equal(t, receive(t, updates).State, protocol.InitInProgress)

	view := receive(t, g.started)
	equal(t, view.Force, true)
	view.Progress(1, 2, "a.md")
	running := receive(t, updates)
	contains(t, wire(t, running), `"completedAt":null,"message":"a.md"`, `{"documentsProcessed":1,"totalDocuments":2}`)
	equal(t, wire(t, wait(t, h.ReadInit(named("docs")))), wire(t, running))

	view.Progress(2, 2, "b.md")
	close(g.open)
	done := h.ended("docs")
	contains(t, wire(t, done), `"state":"completed"`, `"message":"through","errorDetail":null`, `"documentsProcessed":2`)
	equal(t, done.StartedAt.Before(done.CreatedAt) || done.CompletedAt.Before(*done.StartedAt), false)
	removed(t, view.Scratch)

	is(t, h.Close(), nil)
	equal(t, wire(t, newHost(t, dyntools.Options{State: state}, prepared("docs", g.prepare)).ended("docs")), wire(t, done))
}

func TestInitRefusals(t *testing.T) {
	g := newInitGate()
	tools := []*dyntools.Tool{tool("plain", mirror)}
	for _, name := range []string{"a", "b", "c", "d"} {
		tools = append(tools, prepared(name, g.prepare))
	}
	h := newHost(t, dyntools.Options{}, tools...)
	for _, method := range []func(protocol.InitParams) *dyntools.Pending[protocol.InitJob]{h.StartInit, h.ReadInit, h.CancelInit} {
		is(t, refusal(method(named("nobody"))), protocol.NotFound)
		is(t, refusal(method(named("plain"))), protocol.InvalidInput)
		is(t, refusal(method(named(" a"))), protocol.InvalidInput)
	}
	is(t, refusal(h.CancelInit(named("a"))), protocol.NotFound)

	h.StartInit(named("a"))
	h.StartInit(named("b"))
	h.StartInit(named("c"))
	is(t, refusal(h.StartInit(protocol.InitParams{Tool: "a", Force: true})), protocol.Conflict)
	is(t, refusal(h.StartInit(named("d"))), protocol.Busy)
	is(t, refusal(h.ReadInit(named("d"))), protocol.NotFound)
	h.call("t/u/1", "d", `{}`).fails(t, "try again")

	failedWith(t, wait(t, h.CancelInit(named("a"))), "cancelled")
	failedWith(t, wait(t, h.CancelInit(named("a"))), "cancelled")
	wait(t, h.StartInit(named("d")))
	h.Finish()
	is(t, refusal(h.StartInit(named("a"))), protocol.Fenced)
}

func TestInitAcrossProcesses(t *testing.T) {
	g, state := newInitGate(), statePath(t)
	open := func(agent string) *host {
		return newHost(t, dyntools.Options{State: state, Agent: agent}, prepared("docs", g.prepare))
	}
	owner, other, stranger := open("a"), open("a"), open("../a")
	wait(t, owner.StartInit(named("docs")))
	first := receive(t, g.started)
	is(t, refusal(other.StartInit(named("docs"))), protocol.Conflict)
	other.call("t/u/1", "docs", `{}`).succeeds(t, "earlier: true, active: true")

	wait(t, stranger.StartInit(named("docs")))
	apart := receive(t, g.started)
	equal(t, apart.Dir != first.Dir && filepath.Dir(apart.Dir) == filepath.Dir(first.Dir), true)

	failedWith(t, wait(t, other.CancelInit(named("docs"))), "cancelled")
	removed(t, first.Scratch)
	equal(t, wait(t, stranger.ReadInit(named("docs"))).State, protocol.InitInProgress)
	wait(t, other.StartInit(named("docs")))
	equal(t, receive(t, g.started).Dir, first.Dir)
}

func TestInitHasOneWinner(t *testing.T) {
	g, state := newInitGate(), statePath(t)
	var hosts []*host
	for range 6 {
		hosts = append(hosts, newHost(t, dyntools.Options{State: state}, prepared("docs", g.prepare)))
	}
	var starts []*dyntools.Pending[protocol.InitJob]
	for _, h := range hosts {
		starts = append(starts, h.StartInit(named("docs")), h.StartInit(named("docs")))
	}
	conflicts := 0
	for _, start := range starts {
		if err := refusal(start); err != nil {
			is(t, err, protocol.Conflict)
			conflicts++
		}
	}
	equal(t, conflicts, len(starts)-1)
}

func TestInitOutlivesItsTurn(t *testing.T) {
	g, calls := newInitGate(), make(chan *dyntools.Call, 1)
	h := newHost(t, dyntools.Options{}, prepared("docs", g.prepare), tool("late", func(ctx context.Context, call *dyntools.Call) (string, error) {
		calls <- call
		<-ctx.Done()
		return "", nil
	}, dyntools.Init(g.prepare)))
	h.call("t/u/1", "docs", `{}`).succeeds(t, "earlier: false, active: true")
	h.send("t/u/2", "late", `{}`)
	late := receive(t, calls)
	wait(t, h.Interrupt("t", "u"))
	is(t, next[reply](h).err, protocol.Fenced)
	h.idle()

	_, err := late.Prepare(t.Context())
	is(t, err, context.Canceled)
	close(g.open)
	equal(t, h.ended("docs").State, protocol.InitCompleted)
	equal(t, len(wait(t, h.InitJobs())), 1)

	wait(t, h.StartInit(named("late")))
	receive(t, g.started)
	equal(t, receive(t, g.started).Dir, late.Dir())
}

func TestInitFailures(t *testing.T) {
	secrets := &dyntools.Secrets{}
	secrets.Add("hunter22")
	for want, end := range map[string]func() error{
		"the key [masked] is wrong": func() error { return errors.New("the key hunter22 is wrong") },
		`Get "https://[masked]@host/a@b.zip?[masked]": EOF`: func() error {
			return errors.New(`Get "https://me:p@ss@host/a@b.zip?sv=1&sig=abc%3D": EOF`)
		},
		"fetch http://host/a?[masked]: 403. Why?":      func() error { return errors.New("fetch http://host/a?token=abc: 403. Why?") },
		"the job failed with a panic: [masked] \uFFFD": func() error { panic("hunter22 \xff") },
		"the job's goroutine exited":                   func() error { runtime.Goexit(); return nil },
		"the job failed":                               func() error { return errors.New("") },
	} {
		scratch := make(chan string, 1)
		h := newHost(t, dyntools.Options{Secrets: secrets}, prepared("docs", func(_ context.Context, job *dyntools.InitJob) (string, error) {
			scratch <- job.Scratch
			job.Progress(1, 3, "using hunter22")
			return "", end()
		}))
		wait(t, h.StartInit(named("docs")))
		job := h.ended("docs")
		failedWith(t, job, want)
		equal(t, *job.ErrorDetail, want)
		equal(t, job.Message, "using [masked]")
		equal(t, job.Progress.DocumentsProcessed, 1)
		removed(t, receive(t, scratch))
	}
}

func TestInitShutdown(t *testing.T) {
	g, state := newInitGate(), statePath(t)
	h := newHost(t, dyntools.Options{State: state}, prepared("a", g.prepare), prepared("b", g.prepare))
	updates := h.updates()
	h.StartInit(named("a"))
	view := receive(t, g.started)
	h.StartInit(named("b")) // perhaps not stored yet
	wait(t, h.Shutdown())
	removed(t, view.Scratch)
	failed := 0
	for range len(updates) {
		if job := <-updates; !job.State.Active() {
			failedWith(t, job, "shut down")
			failed++
		}
	}
	equal(t, failed, 2)
	is(t, refusal(h.StartInit(named("a"))), protocol.Fenced)
	for _, job := range wait(t, newHost(t, dyntools.Options{State: state}).InitJobs()) {
		failedWith(t, job, "shut down")
	}
}

func TestInitThatIgnoresCancellation(t *testing.T) {
	g := newInitGate()
	g.stubborn = true
	defer close(g.open)
	h := newHost(t, dyntools.Options{LifecycleTimeout: 100 * time.Millisecond}, prepared("docs", g.prepare))
	h.StartInit(named("docs"))
	receive(t, g.started)
	is(t, refusal(h.CancelInit(named("docs"))), protocol.Timeout)
	is(t, refusal(h.StartInit(named("docs"))), protocol.Conflict)
	g.open <- none{}
	failedWith(t, h.ended("docs"), "cancelled")

	h.StartInit(named("docs"))
	view := receive(t, g.started)
	err := refusal(h.Shutdown())
	is(t, err, protocol.Timeout)
	contains(t, err.Error(), "init jobs of docs")
	failedWith(t, h.ended("docs"), "shut down")
	removed(t, view.Scratch)
}

func TestInitProgressIsBounded(t *testing.T) {
	reports := 0
	h := newHost(t, dyntools.Options{}, prepared("docs", func(ctx context.Context, job *dyntools.InitJob) (string, error) {
		for ; ctx.Err() == nil; reports++ {
			job.Progress(reports+1, 0, strings.Repeat("x", reports%7))
			runtime.Gosched()
		}
		return "", nil
	}))
	updates, began := h.updates(), time.Now()
	h.StartInit(named("docs"))
	for range 4 {
		receive(t, updates)
	}
	job := wait(t, h.CancelInit(named("docs")))
	equal(t, job.State, protocol.InitCompleted) // it says that it finished
	equal(t, job.Progress.DocumentsProcessed, reports)
	if most := 5 + int(4*time.Since(began).Seconds()); 4+len(updates) > most || h.Commits() > most+2 {
		t.Fatalf("%d reports made %d updates and %d commits", reports, 4+len(updates), h.Commits())
	}
}

func TestInitWaitsForItsToolset(t *testing.T) {
	g, found := newInitGate(), make(chan none)
	close(g.open)
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{{
		Name: "slow", Open: func(context.Context) ([]*dyntools.Tool, error) { return nil, nil },
		Watch: func(_ context.Context, update func([]*dyntools.Tool)) {
			<-found
			update([]*dyntools.Tool{prepared("docs", g.prepare)})
		},
	}}})
	start, finish := h.StartInit(named("docs")), h.Finish()
	close(found)
	wait(t, finish)
	equal(t, h.ended("docs").State, protocol.InitCompleted)
	equal(t, wait(t, start).State, protocol.InitPending)
	equal(t, *wait(t, h.Tools()).Tools[0].InitStatus, protocol.InitCompleted)
}

func TestRuntimeThatHasEndedCancelsNoJob(t *testing.T) {
	endless := tool("endless", mirror, dyntools.Init(func(ctx context.Context, _ *dyntools.InitJob) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}))
	options := dyntools.Options{State: statePath(t)}
	owner, ended := newHost(t, options, endless), newHost(t, options, endless)
	job := protocol.InitParams{Tool: "endless"}
	wait(t, owner.StartInit(job))
	wait(t, ended.Shutdown())
	if _, err := try(ended.CancelInit(job)); !errors.Is(err, protocol.Fenced) {
		t.Errorf("the error is %v", err)
	}
}
