package dyntools_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func (h *host) reload(tools ...*dyntools.Tool) {
	h.Helper()
	is(h, h.Reload(h.Context(), dyntools.Options{Tools: tools}), nil)
}

func (h *host) reloadToolsets(sets ...dyntools.Toolset) {
	h.Helper()
	is(h, h.Reload(h.Context(), dyntools.Options{Toolsets: sets}), nil)
}

// changes returns what gets a value for each ToolsChanged.
func (h *host) changes() chan none {
	changed := make(chan none, 1<<16)
	h.Subscribe(dyntools.Events{ToolsChanged: func() { changed <- none{} }})
	return changed
}

// flush returns once all events so far have been heard.
func (h *host) flush() { wait(h, h.Calls(protocol.CallListParams{})) }

func answering(text string) func(context.Context, *dyntools.Call) (string, error) {
	return func(context.Context, *dyntools.Call) (string, error) { return text, nil }
}

// lives says when toolsets are opened and closed.
type lives chan string

func newLives() lives { return make(lives, 1<<16) }

func (l lives) toolset(name, version string, tools ...*dyntools.Tool) dyntools.Toolset {
	return dyntools.Toolset{
		Name:    name,
		Version: version,
		Open: func(context.Context) ([]*dyntools.Tool, error) {
			l <- "open " + name + version
			return tools, nil
		},
		Close: func(context.Context) error {
			l <- "close " + name + version
			return nil
		},
	}
}

// expect requires these events, and no more so far.
func (l lives) expect(t *testing.T, events ...string) {
	t.Helper()
	for _, want := range events {
		equal(t, receive(t, l), want)
	}
	if len(l) > 0 {
		t.Fatalf("unexpected %q", <-l)
	}
}

// watchedToolset gets its tools from a channel.
func watchedToolset(name string) (dyntools.Toolset, chan []*dyntools.Tool) {
	found := make(chan []*dyntools.Tool)
	return dyntools.Toolset{
		Name: name,
		Open: func(context.Context) ([]*dyntools.Tool, error) { return nil, nil },
		Watch: func(ctx context.Context, update func([]*dyntools.Tool)) {
			for {
				select {
				case <-ctx.Done():
					return
				case tools := <-found:
					update(tools)
				}
			}
		},
	}, found
}

func TestReloadReplacesToolsAndSettings(t *testing.T) {
	secrets := new(dyntools.Secrets)
	refuse := func(context.Context, *dyntools.Call) error { return errors.New("restricted") }
	h := newHost(t, dyntools.Options{Secrets: secrets}.Restrict(refuse), tool("old", mirror))
	changed := h.changes()
	folder := t.TempDir()
	set := newLives().toolset("set", "", tool("new", answering("hunter22"), dyntools.AllowCallers(protocol.Direct, protocol.Programmatic)))
	set.Secrets = []string{"hunter22"}
	is(t, h.Reload(t.Context(), dyntools.Options{
		Tools:        []*dyntools.Tool{tool("risky", mirror, dyntools.Approval())},
		Toolsets:     []dyntools.Toolset{set},
		Programmatic: true,
		Guarded:      []string{folder + "/config.toml"},
		Agent:        "ignored",
	}), nil)
	receive(t, changed)
	is(t, h.call("t/1/a", "old", "{}").err, protocol.UnknownTool)
	h.call("t/1/b", "new", "{}").succeeds(t, "[masked]")
	h.call("t/1/c", "risky", "{}").fails(t, "restricted")
	contains(t, wait(t, h.DeclareResponses(protocol.DeclareParams{Cwd: folder})).Warnings[0], "config.toml")
	equal(t, h.Agent(), "default")
}

func TestReloadOfTheSameToolsIsNoChange(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("a", mirror))
	changed := h.changes()
	h.reload(tool("a", mirror))
	h.flush()
	equal(t, len(changed), 0)
	h.reload(tool("a", mirror, dyntools.ReadOnly()))
	receive(t, changed)
}

func TestFailedReloadChangesNothing(t *testing.T) {
	l := newLives()
	kept := l.toolset("kept", "1", tool("a", answering("first")))
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{kept}})
	l.expect(t, "open kept1")
	changed := h.changes()
	broken := dyntools.Toolset{Name: "broken", Open: func(context.Context) ([]*dyntools.Tool, error) { panic("boom") }}
	for want, last := range map[string]dyntools.Toolset{
		"panic: boom":           broken,
		"two tools are named":   newLives().toolset("twin", "", tool("a", mirror)),
		"has that name":         newLives().toolset("kept", "1"),
		"nothing runs programs": newLives().toolset("unlinked", "", tool("only", mirror, programmatic())),
	} {
		sets := []dyntools.Toolset{l.toolset("x", "", tool("x", mirror)), kept, l.toolset("y", ""), last}
		contains(t, fmt.Sprint(h.Reload(t.Context(), dyntools.Options{Toolsets: sets})), want)
		l.expect(t, "open x", "open y", "close y", "close x")
		h.call("t/1/a", "a", "{}").succeeds(t, "first")
		is(t, h.call("t/1/b", "x", "{}").err, protocol.UnknownTool)
	}
	equal(t, len(changed), 0)
	is(t, h.Close(), nil)
	l.expect(t, "close kept1")
}

func TestToolsetOfTheSameVersionIsLeftRunning(t *testing.T) {
	l := newLives()
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{l.toolset("set", "1", tool("a", answering("first")))}})
	h.reloadToolsets(l.toolset("set", "1", tool("a", answering("second"))))
	l.expect(t, "open set1")
	h.call("t/1/a", "a", "{}").succeeds(t, "first")
	h.reloadToolsets(l.toolset("set", "", tool("a", answering("third"))))
	l.expect(t, "open set", "close set1")
	h.reloadToolsets(l.toolset("set", "", tool("a", answering("fourth"))))
	l.expect(t, "open set", "close set")
	h.call("t/1/b", "a", "{}").succeeds(t, "fourth")
}

func TestRunningCallKeepsItsDefinitionAndItsToolsets(t *testing.T) {
	l, g := newLives(), newGate()
	withhold := dyntools.OutputGuardrail(func(context.Context, *dyntools.Call, dyntools.Output) (dyntools.Output, error) {
		return dyntools.Output{}, errors.New("the old guardrail")
	})
	shared := l.toolset("shared", "")
	shared.Shared = true
	busy := l.toolset("busy", "", tool("slow", g.run, withhold))
	busy.ThreadEnded = func(thread string) { l <- "ended " + thread }
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{shared, l.toolset("idle", ""), busy}})
	l.expect(t, "open shared", "open idle", "open busy")
	h.send("t/1/a", "slow", "{}")
	receive(t, g.started)
	h.reload(tool("slow", answering("new")))
	l.expect(t, "close idle")
	h.call("t/1/b", "slow", `{"n":1}`).succeeds(t, "new")
	wait(t, h.CloseThread("other"))
	l.expect(t, "ended other")
	close(g.open)
	next[reply](h).fails(t, "the old guardrail")
	l.expect(t, "close busy", "close shared")
	is(t, h.Close(), nil)
	l.expect(t)
}

func TestJobsKeepTheirToolsetsOpen(t *testing.T) {
	l, job, preparing := newLives(), newGate(), newGate()
	prepare := dyntools.Init(func(ctx context.Context, _ *dyntools.InitJob) (string, error) {
		return preparing.run(ctx, &dyntools.Call{})
	})
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{
		l.toolset("jobs", "", tool("long", job.run, dyntools.Background(), dyntools.BackgroundAfter(time.Millisecond))),
		l.toolset("index", "", tool("search", mirror, prepare)),
	}})
	contains(t, h.call("t/1/a", "long", "{}").Text(), "background")
	wait(t, h.StartInit(protocol.InitParams{Tool: "search"}))
	receive(t, preparing.started)
	h.reload()
	h.flush()
	l.expect(t, "open jobs", "open index")
	close(preparing.open)
	l.expect(t, "close index")
	close(job.open)
	l.expect(t, "close jobs")
}

func TestCloseClosesRetiredToolsetsOnce(t *testing.T) {
	l, g := newLives(), newGate()
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{l.toolset("set", "1", tool("slow", g.run))}})
	h.send("t/1/a", "slow", "{}")
	receive(t, g.started)
	h.reloadToolsets(l.toolset("set", "2"))
	l.expect(t, "open set1", "open set2")
	is(t, h.Close(), nil)
	equal(t, len(l), 2)
	is(t, h.Reload(t.Context(), dyntools.Options{Toolsets: []dyntools.Toolset{l.toolset("set", "3")}}), protocol.Fenced)
	equal(t, len(l), 2)
}

func TestReloadThatMeetsCloseClosesWhatItOpened(t *testing.T) {
	l := newLives()
	h := newHost(t, dyntools.Options{})
	set := l.toolset("late", "")
	set.Open = func(context.Context) ([]*dyntools.Tool, error) {
		h.Suspend()
		return nil, nil
	}
	is(t, h.Reload(t.Context(), dyntools.Options{Toolsets: []dyntools.Toolset{set}}), protocol.Fenced)
	is(t, h.Close(), nil)
	l.expect(t, "close late")
}

func TestCallsWaitForAReplacedToolsetThatIsStarting(t *testing.T) {
	old, foundOld := watchedToolset("server")
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{old}})
	foundOld <- []*dyntools.Tool{tool("a", answering("old")), tool("asks", answering("old"), dyntools.Approval())}
	h.send("t/1/a", "asks", "{}")
	question := next[protocol.Interaction](h)
	changed := h.changes()

	replacement, found := watchedToolset("server")
	h.reloadToolsets(replacement)
	h.send("t/1/b", "a", "{}")
	h.answer(question.ID, protocol.Submit, "")
	found <- []*dyntools.Tool{tool("a", answering("new")), tool("asks", answering("new"), dyntools.Approval())}
	next[reply](h).succeeds(t, "new")
	next[reply](h).succeeds(t, "new")
	h.idle()
	equal(t, len(changed), 0)
}

func TestNoticesAndFoldersReachANewToolset(t *testing.T) {
	h := newHost(t, dyntools.Options{})
	heard := make(chan protocol.MCPNotice, 1)
	h.Subscribe(dyntools.Events{MCPNotice: func(n protocol.MCPNotice) { heard <- n }})
	folder := t.TempDir()
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t", Cwd: folder}))

	l, notices := newLives(), make(chan dyntools.Notice, 1)
	set := l.toolset("server", "")
	set.Server = func() protocol.MCPServer { return protocol.MCPServer{Name: "wrapped"} }
	set.Notices = notices
	set.ThreadDeclared = func(cwd string) { l <- cwd }
	h.reloadToolsets(set)
	l.expect(t, "open server", folder)
	equal(t, h.Servers()[0].Name, "wrapped")
	report := func(dyntools.Checked) protocol.MCPReport { return protocol.MCPReport{Method: "hello"} }
	notices <- dyntools.Notice{Report: dyntools.Report{MCP: report}, Guard: tool("guard", mirror)}
	equal(t, receive(t, heard).Method, "hello")
	h.reload()
	equal(t, len(h.Servers()), 0)
}

func TestAnyChangeOfAListIsAnnounced(t *testing.T) {
	titled := func(title string) dyntools.Option {
		return dyntools.Wrapped(protocol.MCPTool{Definition: []byte(`{"title":"` + title + `"}`)})
	}
	prepare := dyntools.Init(func(context.Context, *dyntools.InitJob) (string, error) { return "", nil })
	for name, option := range map[string]dyntools.Option{
		"allowedCallers":      dyntools.AllowCallers(protocol.Direct, protocol.Programmatic),
		"type":                dyntools.Type("other"),
		"supportsInit":        prepare,
		"an MCP tool's title": titled("new"),
	} {
		h := newHost(t, dyntools.Options{}, tool("a", mirror, titled("old")))
		changed := h.changes()
		h.reload(tool("a", mirror, titled("old"), option))
		h.flush()
		if len(changed) != 1 {
			t.Errorf("a change of %s is announced %d times", name, len(changed))
		}
	}
}
