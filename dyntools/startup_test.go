package dyntools_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestWatchedToolset(t *testing.T) {
	updates := map[string]chan []*dyntools.Tool{"quick": make(chan []*dyntools.Tool), "slow": make(chan []*dyntools.Tool)}
	options := dyntools.Options{}
	for name, tools := range updates {
		options.Toolsets = append(options.Toolsets, dyntools.Toolset{
			Name: name,
			Open: func(context.Context) ([]*dyntools.Tool, error) {
				return []*dyntools.Tool{tool(name+"_known", mirror)}, nil
			},
			Watch: func(ctx context.Context, update func([]*dyntools.Tool)) {
				for {
					select {
					case <-ctx.Done():
						return
					case list := <-tools:
						update(list)
					}
				}
			},
		})
	}
	h := newHost(t, options, tool("fixed", counter()))
	h.call("t/1/a", "slow_known", "{}").succeeds(t, "{}")
	go func() {
		updates["quick"] <- []*dyntools.Tool{tool("new", mirror), tool("fixed", mirror), tool("bad name", mirror)}
	}()
	h.call("t/1/b", "new", "{}").succeeds(t, "{}")
	h.call("t/1/c", "fixed", "{}").succeeds(t, "run 1")
	go func() { updates["slow"] <- nil }()
	equal(t, wait(t, h.Tools()).Total, 2)
	is(t, h.Close(), nil)
}

// slowToolset has no tools until some are sent.
func slowToolset() ([]dyntools.Toolset, chan<- *dyntools.Tool) {
	found := make(chan *dyntools.Tool)
	return []dyntools.Toolset{{
		Name: "slow",
		Open: func(context.Context) ([]*dyntools.Tool, error) { return nil, nil },
		Watch: func(ctx context.Context, update func([]*dyntools.Tool)) {
			for {
				select {
				case t := <-found:
					update([]*dyntools.Tool{t})
				case <-ctx.Done():
					return
				}
			}
		},
	}}, found
}

func TestStartingToolsetHoldsUpNoOtherMessage(t *testing.T) {
	toolsets, found := slowToolset()
	cwd := tool("cwd", folderOf)
	h, folder := newHost(t, dyntools.Options{Toolsets: toolsets}, cwd), t.TempDir()
	list, declared := h.Tools(), h.Declare(protocol.DeclareParams{ThreadID: "t", Cwd: folder})
	h.call("t/1/a", "cwd", "{}").succeeds(t, folder)

	h.send("t/1/b", "late", "{}")
	wait(t, h.Interrupt("t", "1"))
	is(t, next[reply](h).err, protocol.Fenced)

	h.send("t/2/c", "late", "{}")
	answered := h.Resolve(protocol.ResolveParams{ThreadID: "t", CallID: "c", Answer: protocol.Answer{Action: protocol.Submit}})
	found <- tool("late", counter(), dyntools.Approval())
	wait(t, answered)
	next[protocol.Interaction](h)
	next[protocol.Settled](h)
	next[reply](h).succeeds(t, "run 1")
	equal(t, wait(t, list).Total, 2)
	equal(t, len(wait(t, declared).DynamicTools), 4)
	h.idle()
}

func TestCloseAfterDeferredDeclareStands(t *testing.T) {
	toolsets, found := slowToolset()
	h := newHost(t, dyntools.Options{Toolsets: toolsets})
	declared := h.Declare(protocol.DeclareParams{ThreadID: "t", WorkspaceID: "w"})
	wait(t, h.CloseWorkspace("w"))
	found <- tool("late", mirror)
	wait(t, declared)
	is(t, h.call("t/1/a", "late", "{}").err, protocol.Fenced)
}

func TestTakeoverWaitsForItsToolset(t *testing.T) {
	deploy := tool("deploy", counter(), dyntools.Approval())
	options, i := left(t, deploy)
	var found chan<- *dyntools.Tool
	options.Toolsets, found = slowToolset()
	h := newHost(t, options)
	wait(t, h.Resolve(submit(i.ID, "")))
	finished := h.Finish()
	found <- deploy
	wait(t, finished)
	next[protocol.Settled](h)
	equal(t, next[protocol.Completed](h).Result.Text(), "run 1")
}

func TestToolsChanged(t *testing.T) {
	toolsets, found := slowToolset()
	h := newHost(t, dyntools.Options{Toolsets: toolsets})
	h.Listen(dyntools.Events{ToolsChanged: func() { h.events <- none{} }})
	for _, name := range []string{"first", "first", "second", "second"} {
		found <- tool(name, mirror)
	}
	next[none](h)
	h.idle()
}

func TestStaleToolsetIsWaitedForAgain(t *testing.T) {
	toolsets, found := slowToolset()
	var stale atomic.Bool
	toolsets[0].Stale = func() bool { return stale.Swap(false) }
	h := newHost(t, dyntools.Options{Toolsets: toolsets})
	found <- tool("first", mirror)
	wait(t, h.Tools())
	stale.Store(true)
	h.send("t/1/a", "second", "{}")
	found <- tool("second", mirror)
	next[reply](h).succeeds(t, "{}")
}
