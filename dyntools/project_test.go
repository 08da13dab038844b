package dyntools_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// inProjects makes each folder a project, which has the folder's last name.
func inProjects(options dyntools.Options) dyntools.Options {
	options.ProjectOf = filepath.Base
	return options
}

func projectFolder(name string) string { return filepath.Join(os.TempDir(), "projects", name) }

func (h *host) setProject(name string, tools ...*dyntools.Tool) {
	h.Helper()
	is(h, h.SetProject(h.Context(), dyntools.Project{Name: name, Tools: tools}), nil)
}

func (h *host) place(thread, project string) {
	h.Helper()
	is(h, h.Place(protocol.Thread{ID: thread, Cwd: projectFolder(project)}), nil)
}

func ownFolder(t *testing.T) string {
	cwd, err := os.Getwd()
	is(t, err, nil)
	return cwd
}

func TestThreadGetsTheToolsOfItsFolder(t *testing.T) {
	l := newLives()
	h := newHost(t, inProjects(dyntools.Options{Toolsets: []dyntools.Toolset{l.toolset("set", "1", tool("mine", mirror))}}))
	changed := h.changes()
	own := filepath.Base(ownFolder(t))
	for _, name := range []string{"a", "b", own} {
		set := l.toolset("set", "1", tool("deploy", answering(name), dyntools.ReadOnly()))
		is(t, h.SetProject(t.Context(), dyntools.Project{Name: name, Toolsets: []dyntools.Toolset{set}}), nil)
		receive(t, changed)
	}
	l.expect(t, "open set1", "open set1", "open set1", "open set1")
	h.call("t/1/a", "deploy", "{}").succeeds(t, own)
	h.place("t", "a")
	h.call("t/1/b", "deploy", "{}").succeeds(t, "a")
	h.call("t/1/c", "mine", "{}").succeeds(t, "{}")
	h.place("t", "b")
	h.call("t/1/d", "deploy", "{}").succeeds(t, "b")
	contains(t, wire(t, wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))), "deploy")
	run, err := h.DryRun(t.Context(), params("t/1/e", "deploy", "{}"))
	is(t, err, nil)
	equal(t, run.Verdict, protocol.VerdictAllow)
	h.place("u", "none")
	is(t, h.call("u/1/a", "deploy", "{}").err, protocol.UnknownTool)
	equal(t, strings.Contains(wire(t, h.DeclarationIn(projectFolder("none"))), "deploy"), false)
	equal(t, wait(t, h.Toolsets(protocol.ToolsetListParams{})).Toolsets[0].Name, "project set")

	h.reload(tool("mine", answering("new")))
	l.expect(t, "close set1")
	h.setProject("b")
	receive(t, changed)
	l.expect(t, "close set1")
	h.call("t/1/f", "mine", "{}").succeeds(t, "new")
	is(t, h.call("t/1/g", "deploy", "{}").err, protocol.UnknownTool)
}

func TestProjectOfIsAskedOnlyAboutFoldersInUse(t *testing.T) {
	var mu sync.Mutex
	var asked []string
	take := func() string {
		mu.Lock()
		defer mu.Unlock()
		defer func() { asked = nil }()
		return strings.Join(slices.Compact(asked), " ")
	}
	h := newHost(t, dyntools.Options{ProjectOf: func(cwd string) string {
		mu.Lock()
		defer mu.Unlock()
		asked = append(asked, cwd)
		return ""
	}}, tool("a", mirror))
	h.reload(tool("a", mirror))
	equal(t, take(), "")
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t", Cwd: projectFolder("a")}))
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	equal(t, take(), projectFolder("a"))
	h.place("t", "b")
	equal(t, take(), projectFolder("b"))
	h.call("t/1/a", "a", "{}").succeeds(t, "{}")
	equal(t, take(), projectFolder("b"))
	wait(t, h.Tools())
	equal(t, take(), ownFolder(t))
}

func TestProjectReplacesNoOtherTool(t *testing.T) {
	var log bytes.Buffer
	server, found := watchedToolset("server")
	options := dyntools.Options{Toolsets: []dyntools.Toolset{server}, Log: zerolog.New(zerolog.SyncWriter(&log))}
	h := newHost(t, inProjects(options), tool("my-tool", answering("user")))
	var tools []*dyntools.Tool
	for _, name := range []string{"my_tool", "job-stop", protocol.ToolJobStatus, "early", "late"} {
		tools = append(tools, tool(name, answering("project"), dyntools.ReadOnly()))
	}
	h.setProject("a", tools...)
	h.place("t", "a")
	h.send("t/1/a", "early", "{}") // The user's server may yet bring it.
	early := tool("early", answering("user"))
	found <- []*dyntools.Tool{early}
	next[reply](h).succeeds(t, "user")
	h.call("t/1/b", "late", "{}").succeeds(t, "project")
	changed := h.changes()
	found <- []*dyntools.Tool{early, tool("late", answering("user"))}
	receive(t, changed)
	h.call("t/1/c", "late", "{}").succeeds(t, "user")
	is(t, h.call("t/1/d", "my_tool", "{}").err, protocol.UnknownTool)
	is(t, h.call("t/1/e", "job-stop", "{}").err, protocol.UnknownTool)
	equal(t, h.ToolIn(projectFolder("a"), protocol.ToolJobStatus).Own, true)
	is(t, h.Close(), nil)
	equal(t, strings.Count(log.String(), "a tool is left out"), len(tools))
}

func TestFaultyProjectChangesNothingAndBlocksNoReload(t *testing.T) {
	h := newHost(t, inProjects(dyntools.Options{}), runner(), tool("inner", mirror, programmatic()))
	h.setProject("a", tool("only", answering("project"), programmatic()))
	twins := dyntools.Project{Name: "a", Tools: []*dyntools.Tool{tool("x", mirror), tool("x", mirror)}}
	contains(t, fmt.Sprint(h.SetProject(t.Context(), twins)), "two tools")
	h.place("t", "a")
	h.call("t/1/a", "run", `{"Steps":[["only"]]}`).succeeds(t, `"project"`)
	h.reload(tool("plain", mirror)) // Nothing can call the project's tool now.
	h.call("t/1/b", "plain", "{}").succeeds(t, "{}")
}

func TestRestrictionsHoldForEveryProjectTool(t *testing.T) {
	refuse := func(context.Context, *dyntools.Call) error { return errors.New("restricted") }
	h := newHost(t, inProjects(dyntools.Options{}).Restrict(refuse), tool("mine", mirror))
	h.setProject("a", tool("reads", mirror, dyntools.ReadOnly()), tool("writes", mirror))
	h.place("t", "a")
	h.call("t/1/a", "reads", "{}").fails(t, "restricted")
	h.call("t/1/b", "writes", "{}").fails(t, "restricted")
	h.call("t/1/c", "mine", "{}").succeeds(t, "{}")
}

func TestApprovalsDoNotPassBetweenProjects(t *testing.T) {
	deploy := func(name string) *dyntools.Tool { return tool("deploy", answering(name), dyntools.Approval()) }
	h := newHost(t, inProjects(dyntools.Options{}))
	h.setProject("a", deploy("a"))
	h.setProject("b", deploy("b"))
	h.place("t", "a")
	h.send("t/1/a", "deploy", "{}")
	question := next[protocol.Interaction](h)
	h.place("t", "b")
	h.answer(question.ID, protocol.Submit, "")
	next[reply](h).fails(t, "no longer exists")

	h.send("t/1/b", "deploy", "{}")
	remember := protocol.Answer{Action: protocol.Submit, Remember: true}
	wait(t, h.Resolve(protocol.ResolveParams{ID: next[protocol.Interaction](h).ID, Answer: remember}))
	next[protocol.Settled](h)
	next[reply](h).succeeds(t, "b")
	h.reload(deploy("user")) // It is the same definition, in the same folder.
	h.send("t/1/c", "deploy", "{}")
	next[protocol.Interaction](h)
}

func TestRemovedProjectFailsItsWaitingCalls(t *testing.T) {
	h := newHost(t, inProjects(dyntools.Options{}))
	h.setProject("a", tool("deploy", mirror, dyntools.Approval()))
	h.place("t", "a")
	h.send("t/1/a", "deploy", "{}")
	next[protocol.Interaction](h)
	h.setProject("a")
	equal(t, next[protocol.Settled](h).Outcome, protocol.Cancelled)
	next[reply](h).fails(t, "no longer exists")
}

func TestStoredCallGoesOnOnlyInItsProject(t *testing.T) {
	for project, want := range map[string]string{"a": "ran in a", "b": "no longer exists"} {
		options := inProjects(dyntools.Options{State: statePath(t)})
		start := func() *host {
			h := newHost(t, options)
			for _, name := range []string{"a", "b"} {
				h.setProject(name, tool("deploy", answering("ran in "+name), dyntools.Approval()))
			}
			return h
		}
		h := start()
		h.place("t", "a")
		h.send("t/1/a", "deploy", "{}")
		question := next[protocol.Interaction](h)
		is(t, h.Close(), nil)
		h = start()
		h.place("t", project)
		wait(t, h.Resolve(submit(question.ID, "null")))
		next[protocol.Settled](h)
		contains(t, next[protocol.Completed](h).Result.Text(), want)
	}
}

func TestStoredCallIsAskedAboutAgainIfItsToolHasMovedToAnotherFile(t *testing.T) {
	options := inProjects(dyntools.Options{State: statePath(t)})
	h := newHost(t, options)
	h.setProject("a", tool("deploy", mirror, dyntools.Approval()))
	h.place("t", "a")
	h.send("t/1/a", "deploy", "{}")
	question := next[protocol.Interaction](h)
	is(t, h.Close(), nil)
	h = newHost(t, options, tool("deploy", mirror))
	wait(t, h.Resolve(submit(question.ID, "null")))
	next[protocol.Settled](h)
	contains(t, next[protocol.Interaction](h).Body, "Asked again")
}

func TestEachProjectHasItsOwnInitJobs(t *testing.T) {
	prepare := dyntools.Init(func(_ context.Context, job *dyntools.InitJob) (string, error) { return job.Dir, nil })
	search := tool("search", func(ctx context.Context, call *dyntools.Call) (string, error) {
		last, err := call.LastInit(ctx)
		return fmt.Sprint(last != nil, " ", call.Dir()), err
	}, prepare, dyntools.ReadOnly())
	h := newHost(t, inProjects(dyntools.Options{}))
	h.setProject(filepath.Base(ownFolder(t)), search)
	h.setProject("b", search)
	equal(t, wait(t, h.StartInit(protocol.InitParams{Tool: "search"})).Tool, "search")
	wait(t, h.AwaitInit())
	dir := wait(t, h.ReadInit(protocol.InitParams{Tool: "search"})).Message
	contains(t, wire(t, wait(t, h.Tools())), string(protocol.InitCompleted))
	h.call("t/1/a", "search", "{}").succeeds(t, "true "+dir)
	h.place("t", "b")
	prepared, other, _ := strings.Cut(h.call("t/1/b", "search", "{}").Text(), " ")
	equal(t, prepared, "false")
	equal(t, other != dir, true)
}

func TestToolThatMovesToAnotherFileIsNotRepeated(t *testing.T) {
	for _, move := range [][2]string{{"", "a"}, {"a", ""}, {"a", "b"}} {
		g := newGate()
		var project atomic.Value
		h := newHost(t, dyntools.Options{ProjectOf: func(string) string { return project.Load().(string) }})
		define := func(name string, pay *dyntools.Tool) {
			project.Store(name)
			if name == "" {
				h.reload(pay)
				return
			}
			h.reload()
			h.setProject(name, pay)
		}
		define(move[0], tool("pay", g.run))
		h.send("t/1/a", "pay", "{}")
		receive(t, g.started)
		wait(t, h.Interrupt("t", "1"))
		is(t, next[reply](h).err, protocol.Fenced)
		define(move[1], tool("pay", mirror))
		h.call("t/2/b", "pay", "{}").fails(t, "repeats an earlier call")
	}
}
