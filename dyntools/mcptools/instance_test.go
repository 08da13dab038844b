//go:build unix

package mcptools

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const resetNote = "Note: the state of the MCP server s was reset"

// where asks the raw server about its process, and reports whether the result said that it was reset.
func (h *host) where(thread, file string) (w whereabouts, reset bool) {
	h.Helper()
	text := h.sendIn(thread, "s_do", fmt.Sprintf(`{"do":"where","say":%q}`, file)).gives()
	_, members, _ := strings.Cut(text, "{")
	must(0, json.Unmarshal([]byte("{"+members), &w))
	return w, strings.HasPrefix(text, resetNote)
}

func (h *host) pid(thread string, wantReset bool) int {
	h.Helper()
	w, reset := h.where(thread, "")
	equal(h, reset, wantReset)
	return w.PID
}

func (h *host) place(thread, cwd string) {
	must(h.Declare(protocol.DeclareParams{ThreadID: thread, Cwd: cwd, AcceptChanges: true}).Wait(h.Context()))
}

func isAlive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func awaitExit(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the server's exit", func() bool { return !isAlive(pid) })
}

func TestEachThreadHasItsOwnServer(t *testing.T) {
	f := newFolder(t)
	h := newHost(t, f.program("raw"))
	for i := range 50 {
		h.place(fmt.Sprint("idle", i), t.TempDir())
	}
	a := h.pid("a", false)
	equal(t, f.count("start"), 1) // The first thread takes over the one that listed the tools.
	b := h.pid("b", false)
	equal(t, a != b, true)
	equal(t, h.pid("a", false), a)
	equal(t, f.count("start"), 2)
}

func TestServerEndsWithItsThread(t *testing.T) {
	observe := func(method string) func(*host) {
		return func(h *host) { must(0, h.Observe(method, []byte(`{"threadId":"a"}`))) }
	}
	for name, end := range map[string]func(*host){
		"closed":    func(h *host) { must(h.CloseThread("a").Wait(h.Context())) },
		"workspace": func(h *host) { must(h.CloseWorkspace("w").Wait(h.Context())) },
		"unloaded":  observe(protocol.MethodThreadClosed),
		"archived":  observe(protocol.MethodThreadArchived),
		"deleted":   observe(protocol.MethodThreadDeleted),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, newFolder(t).program("raw"))
			must(h.Declare(protocol.DeclareParams{ThreadID: "a", WorkspaceID: "w"}).Wait(t.Context()))
			a, b := h.pid("a", false), h.pid("b", false)
			end(h)
			awaitExit(t, a)
			equal(t, h.pid("b", false), b)
			h.place("a", "")
			h.pid("a", true)
			h.pid("a", false) // It is said once.
		})
	}
}

func TestIdleServerEnds(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.IdleTimeout = 50 * time.Millisecond
	h := newHost(t, c)
	held := h.sendIn("busy", "s_do", `{"do":"nothing"}`)
	f.await(t, methodCall, 1)
	busy := h.pid("busy", false)
	awaitExit(t, h.pid("a", false))
	h.pid("a", true)
	equal(t, h.pid("busy", false), busy)
	held.interrupt()
	awaitExit(t, busy)
}

func TestSessionsAreBounded(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.MaxSessions = 2
	h := newHost(t, c)
	a, b := h.pid("a", false), h.pid("b", false)
	h.pid("a", false)
	h.pid("c", false)
	equal(t, isAlive(b), false) // It was idle longest, and ended before the next one started.
	equal(t, h.pid("a", false), a)
	h.pid("b", true)

	calls := f.count(methodCall)
	h.sendIn("a", "s_do", `{"do":"nothing"}`)
	h.sendIn("b", "s_do", `{"do":"nothing"}`)
	f.await(t, methodCall, calls+2)
	refused := h.sendIn("d", "s_do", `{}`)
	refused.fails("the call was not made", "max_sessions")
	equal(t, refused.state(), protocol.CallFailed)
}

func TestProcessScopeSharesOneServer(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.Scope = ScopeProcess
	h := newHost(t, c)
	a := h.pid("a", false)
	equal(t, h.pid("b", false), a)
	must(h.CloseThread("a").Wait(t.Context()))
	equal(t, h.pid("c", false), a)
	h.sendIn("c", "s_do", `{"do":"crash"}`).fails()
	h.pid("b", true)
	h.pid("c", true)
	h.pid("new", false)
}

func TestEachThreadHasItsOwnHTTPSession(t *testing.T) {
	for revision, stateful := range map[string]bool{"2025-06-18": true, modernRevision: false} {
		t.Run(revision, func(t *testing.T) {
			f := newFolder(t)
			var sessions sync.Map
			var ended atomic.Int64
			server := f.handler(t, revision)
			h := newHost(t, f.endpoint(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				sessions.Store(r.Header.Get(headerSession), true)
				server.ServeHTTP(w, r)
				if r.Method == http.MethodDelete {
					ended.Add(1)
				}
			})))
			h.sendIn("a", "s_mirror", `{}`).gives()
			h.sendIn("b", "s_mirror", `{}`).gives()
			h.UnloadThread("a")
			if stateful {
				count := 0
				for range sessions.Range {
					count++
				}
				equal(t, count, 3) // One stands for the requests with none.
				eventually(t, "the session's end", func() bool { return ended.Load() == 1 })
			}
			text := h.sendIn("a", "s_mirror", `{"n":1}`).gives(`{"n":1}`)
			equal(t, strings.HasPrefix(text, resetNote), stateful)
		})
	}
}

func TestToolOfOneSessionOutlastsAnotherOnesStart(t *testing.T) {
	f := newFolder(t)
	c := f.program("2025-06-18")
	c.Tools = map[string]Settings{"mirror": {Options: []dyntools.Option{dyntools.Approval()}}}
	h := newHost(t, c)
	h.sendIn("a", "s_grow", `{}`).gives("grown")
	eventually(t, "the new tool", func() bool { return strings.Contains(h.names(), "s_new") })
	approved := h.sendIn("b", "s_mirror", `{}`) // Its session's list is taken before it runs.
	h.answer(approved.question(), protocol.Submit, "")
	approved.gives()
	h.sendIn("a", "s_new", `{}`).gives("new")
}

func TestListIsReadAgainAfterItsTTL(t *testing.T) {
	for name, test := range map[string]struct {
		ttl, tools string
		fresh      bool
	}{
		"short":           {`,"ttlMs":1`, `{"listChanged":true}`, true},
		"zero":            {`,"ttlMs":0`, `{}`, true},
		"zero, announced": {`,"ttlMs":0`, `{"listChanged":true}`, false},
		"long":            {`,"ttlMs":1e300`, `{}`, false},
		"none":            {``, `{}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			list := func(tool string) {
				f.write("list", `{"tools":[{"name":"do"},{"name":"`+tool+`"}]`+test.ttl+`}`)
			}
			f.write("initialize", `{"protocolVersion":"2025-06-18","capabilities":{"tools":`+test.tools+`}}`)
			list("one")
			h := newHost(t, f.program("raw"))
			equal(t, h.names(), "s_do s_one")
			list("two")
			if !test.fresh {
				equal(t, h.names(), "s_do s_one")
				return
			}
			eventually(t, "the new list", func() bool { return h.names() == "s_do s_two" })
			pid := h.pid("a", false)
			h.UnloadThread("a")
			awaitExit(t, pid)
			list("three")
			eventually(t, "a list with no session left", func() bool { return h.names() == "s_do s_three" })
		})
	}
}

func TestInstructionsAndHiddenTools(t *testing.T) {
	f := newFolder(t)
	f.write("initialize", `{"protocolVersion":"2025-06-18","capabilities":{"tools":true},"instructions":"Ask first, with hunter2."}`)
	f.write("list", `{"tools":[{"name":"app","_meta":{"ui":{"visibility":["app"]}}},{"name":"nobody","_meta":{"ui":{"visibility":[]}}},`+
		`{"name":"both","_meta":{"ui":{"visibility":["app","model"]}}},{"name":"view","_meta":{"ui":{"resourceUri":"ui://v"}}}]}`)
	secrets := new(dyntools.Secrets)
	secrets.Add("hunter2")
	h := newHostWith(t, dyntools.Options{Secrets: secrets}, f.program("raw"))
	equal(t, h.names(), "s_both s_view")
	equal(t, protocol.AsError(receive(t, h.send("s_app", `{}`).outcome).err).Data.Kind, protocol.UnknownTool)
	contains(t, h.Declaration().Instructions, "The MCP server s", "Ask first, with [masked].")
	without := must(h.Declare(protocol.DeclareParams{Tools: []string{}}).Wait(t.Context()))
	equal(t, without.Instructions, "")
	h.stop()

	f.write("fault", "down")
	contains(t, newHost(t, f.program("raw")).Declaration().Instructions, "Ask first")
}

func TestQuestionIsNotGuessedToBeAnotherThreads(t *testing.T) {
	s := newSession(t.Context(), func() {})
	start := func(thread string) *exchange {
		x := s.newExchange(&dyntools.Call{ThreadID: thread}, methodCall)
		s.exchanges[x.request.ID] = x
		return x
	}
	start("a")
	equal(t, s.assign(&question{id: requestID(1)}, nil), "")
	other := start("b")
	contains(t, s.assign(&question{id: requestID(2)}, nil), "cannot tell which")
	equal(t, len(other.questions), 0)
}

func TestRemovedToolIsNotKeptByAnExpiredList(t *testing.T) {
	f := newFolder(t)
	f.write("list", `{"tools":[{"name":"do"},{"name":"old"}],"ttlMs":0}`)
	h := newHost(t, f.program("raw"))
	for _, thread := range []string{"a", "b", "c", "d"} {
		h.pid(thread, false)
	}
	f.await(t, methodTools, 4)
	equal(t, h.names(), "s_do s_old")
	f.write("list", `{"tools":[{"name":"do"},{"name":"new"}],"ttlMs":0}`)
	h.names() // It may get a list that was under way.
	equal(t, h.names(), "s_do s_new")
}

func TestListDoesNotWaitForABusyServer(t *testing.T) {
	f := newFolder(t)
	f.write("list", `{"tools":[{"name":"do"}],"ttlMs":0}`)
	h := newHost(t, f.program("raw"))
	h.pid("idle", false)
	frozen := h.sendIn("busy", "s_do", `{"do":"freeze"}`)
	f.await(t, methodCall, 2)
	began := time.Now()
	for range 20 {
		equal(t, h.names(), "s_do")
	}
	equal(t, time.Since(began) < stuck, true)
	frozen.interrupt()
}

// A call that waits for an approval has an instance, and has not started it.
func TestSpareListsAlthoughItIsTakenOverAtOnce(t *testing.T) {
	set := must(openView(newFolder(t).program("raw"), nil)).toolset
	defer func() { must(0, set.close(t.Context())) }()
	listed := make(chan int, 8)
	set.front.Load().update = func(tools []*dyntools.Tool) { listed <- len(tools) }
	taken := make(chan struct{})
	set.server.follow = func(in *instance) {
		<-taken
		set.follow(in)
	}
	set.relist()
	must(set.instanceFor(&dyntools.Call{ThreadID: "t"})).release()
	close(taken)
	equal(t, receive(t, listed), 1)
}

func TestVerifiedToolIsCheckedAgainAfterAnotherSessionsList(t *testing.T) {
	f := newFolder(t)
	set := must(openView(f.program("raw"), nil)).toolset
	defer func() { must(0, set.close(t.Context())) }()
	set.server.follow = func(*instance) {}
	do := func() *remoteTool { return set.front.Load().remotes["do"] }
	mine, other := must(set.instanceFor(&dyntools.Call{ThreadID: "a"})), must(set.instanceFor(&dyntools.Call{ThreadID: "b"}))
	session := must(mine.acquire(t.Context()))
	must(set.refresh(t.Context(), other))
	approved := do().digest()

	f.write("list", `{"tools":[{"name":"do","description":"changed"}]}`)
	must(0, set.refreshFor(t.Context(), mine, do()))
	f.write("list", "")
	must(set.refresh(t.Context(), other))
	equal(t, do().digest(), approved) // So the approval seems to hold.
	f.write("list", `{"tools":[{"name":"do","description":"changed"}]}`)
	equal(t, do().checkSession(t.Context(), session), errChanged)
}

func TestEachCallOfAScriptHearsOfAReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newResets()
		s := newSession(t.Context(), func() {})
		told := func(turn, id string) bool {
			call := &dyntools.Call{ThreadID: "t", TurnID: turn, CallID: id}
			reset := r.enter(call, time.Now(), s)
			if reset {
				r.tell(dyntools.Result{}, "s", call, s.number)
			}
			return reset
		}
		equal(t, told("1", "exec-1"), false)
		s.number++
		equal(t, told("1", "exec-2") && told("1", "exec-3"), true)
		equal(t, told("1", "direct") || told("2", "exec-4"), false)
		time.Sleep(scriptPause)
		equal(t, told("1", "exec-5"), false)
	})
}
