package dyntools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// submit sends a request that a test has made itself.
func (h *host) submit(call protocol.CallParams) {
	h.Submit(call, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		receipt.Delivered()
		h.events <- reply{call.CallID, result, err}
	})
}

// sendInNamespace calls a tool through sidecar.call_tool.
func (h *host) sendInNamespace(place, tool, arguments string) {
	call := params(place, protocol.ToolCallTool, wrap(tool, arguments))
	call.Namespace = protocol.Namespace
	h.submit(call)
}

func wrap(tool, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
}

func TestCallToolPassesArgumentsOn(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("a", mirror, dyntools.ReadOnly()))
	const digits = `{"n":123456789012345678901234567890,"f":1.10}`
	for arguments, want := range map[string]string{
		wrap("a", digits):                 digits,
		wrap("a", wire(t, digits)):        digits,
		wrap("sidecar.a", digits):         digits,
		wrap("sidecar_tools__a", digits):  digits,
		`{"name":"a"}`:                    `{}`,
		wrap("a", `null`):                 `{}`,
		wrap("a", `""`):                   `{}`,
		wrap("a", `{"name":"call_tool"}`): `{"name":"call_tool"}`,
	} {
		h.call("t/1/a", protocol.ToolCallTool, arguments).succeeds(t, want)
	}
	h.idle()
}

func TestCallToolSaysWhyItCallsNothing(t *testing.T) {
	ran := func(context.Context, *dyntools.Call) (string, error) {
		t.Error("a tool ran")
		return "", nil
	}
	relay := dyntools.NewRelay("relay", func(context.Context, *dyntools.Call) (dyntools.Result, error) {
		t.Error("the relay ran")
		return dyntools.Result{}, nil
	})
	h := newHost(t, dyntools.Options{Programmatic: true}, relay, tool("a", ran), tool("unlisted", ran),
		tool("inner", ran, programmatic()), tool("gated", ran, dyntools.Approval()), tool("asking", ran, dyntools.Asks()))
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t", Tools: []string{"a", "inner", "gated", "asking", "relay"}}))
	for arguments, want := range map[string]string{
		`{}`:                               `takes only "name"`,
		`{"name":7}`:                       `takes only "name"`,
		`{"name":"a","service":"x"}`:       `an object that holds all of the tool's arguments`,
		`{"name":"x","name":"a"}`:          `Invalid arguments`,
		`[1]`:                              `Invalid arguments`,
		`{"name":" a"}`:                    `has space around it`,
		wrap("a", `"{broken"`):             `a string that holds no JSON`,
		wrap("a", `"{} {}"`):               `a string that holds no JSON`,
		wrap("a", `[1]`):                   `Invalid arguments`,
		wrap("a", `{"n":1,"n":2}`):         `Invalid arguments`,
		wrap("a", `"{\"n\":1,\"n\":2}"`):   `Invalid arguments`,
		wrap("call_tool", wrap("a", `{}`)): `call sidecar.call_tool itself`,
		wrap("job_status", `{}`):           `call sidecar.job_status itself`,
		wrap("none", `{}`):                 `there is no tool "none". find_tools gives`,
		wrap("relay", `{}`):                `there is no tool "relay"`,
		wrap("unlisted", `{}`):             `in this thread's declaration`,
		wrap("inner", `{}`):                `only a program may call inner`,
		wrap("gated", `{}`):                `call it with sidecar.call_tool`,
		wrap("asking", `{}`):               `call it with sidecar.call_tool`,
	} {
		h.call("t/1/a", protocol.ToolCallTool, arguments).fails(t, want)
	}

	call := params("t/1/b", protocol.ToolCallTool, wrap("inner", `{}`))
	call.Caller = &protocol.Caller{Type: protocol.CallerProgram, CallerID: "p"}
	h.submit(call)
	is(t, next[reply](h).err, protocol.InvalidInput)
	for _, name := range []string{protocol.ToolCallTool, protocol.ToolFindTools} {
		call = params("t/1/c", name, wrap("a", `{}`))
		call.MCP = &protocol.MCPRequest{}
		h.submit(call)
		is(t, next[reply](h).err, protocol.UnknownTool)
	}
	h.idle()
}

func TestInnerToolIsAskedForAndJournalled(t *testing.T) {
	h := newHost(t, dyntools.Options{}, orderTool(dyntools.Approval()))
	h.sendInNamespace("t/1/a", "order", `{"item":"two words"}`)
	next[reply](h).fails(t, "Invalid arguments", "item")

	h.sendInNamespace("t/1/b", "order", `{"item":"tea"}`)
	question := next[protocol.Interaction](h)
	equal(t, question.Tool, "order")
	h.answer(question.ID, protocol.Submit, "")
	equal(t, next[reply](h).Success, true)
	calls := wait(t, h.Calls(protocol.CallListParams{})).Calls
	approved := calls[slices.IndexFunc(calls, func(c protocol.CallRecord) bool { return c.CallID == "b" })]
	equal(t, approved.Tool, "order")
	contains(t, string(approved.Arguments), `"item":"tea"`, `"count":2`)
}

func TestWrappedAndDirectCallsAreOneCall(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	write := tool("write", counter())
	h := newHost(t, options, write)
	h.call("t/1/a", "write", `{"x":1,"y":2}`).succeeds(t, "run 1")
	h.call("t/1/b", protocol.ToolCallTool, wrap("write", `{"x":3}`)).succeeds(t, "run 2")
	is(t, h.Close(), nil)

	h = newHost(t, options, write)
	h.call("t/1/a", protocol.ToolCallTool, wrap("write", `"{\"y\":2,\"x\":1}"`)).succeeds(t, "run 1")
	h.call("t/1/b", "write", `{"x":3}`).succeeds(t, "run 2")
}

func TestCallToolDoesNotRepeatADirectCallThatWasCutOff(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, tool("write", g.run))
	h.send("t/1/a", "write", `{"x":1}`)
	receive(t, g.started)
	wait(t, h.Interrupt("t", "1"))
	is(t, next[reply](h).err, protocol.Fenced)
	h.call("t/2/b", protocol.ToolCallTool, wrap("write", `{"x":1}`)).fails(t, "unknown")
	equal(t, len(g.started), 0)
}

func TestInnerToolBecomesAJob(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, tool("build", g.run, dyntools.Background(), dyntools.BackgroundAfter(time.Millisecond)))
	job := h.call("t/1/a", protocol.ToolCallTool, wrap("build", `{"x":1}`)).Handle
	contains(t, job, protocol.JobPrefix)
	equal(t, wait(t, h.Job(job)).Tool, "build")
	close(g.open)
	next[protocol.Progress](h)
	done := next[protocol.Completed](h)
	equal(t, done.Job+" "+done.Tool+" "+string(done.Arguments), job+` build {"x":1}`)
}

func TestCallToolWaitsForAToolsetThatIsStarting(t *testing.T) {
	set, updates := watchedToolset("server")
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{set}})
	h.send("t/1/a", protocol.ToolCallTool, wrap("gated", `{}`))
	updates <- []*dyntools.Tool{tool("gated", mirror, dyntools.Approval())}
	next[reply](h).fails(t, "sidecar.call_tool")
}

func TestConfiguredCallToolWins(t *testing.T) {
	options := dyntools.Options{DeclaredToolsLimit: 1}
	h := newHost(t, options, tool(protocol.ToolCallTool, mirror), tool("a", mirror))
	h.call("t/1/a", protocol.ToolCallTool, wrap("a", `{}`)).succeeds(t, wrap("a", `{}`))
	contains(t, declaredNames(h.Declaration()), "a call_tool ") // Nothing else could reach them.
}

func FuzzCallTool(f *testing.F) {
	f.Add(wrap("a", `{"n":1}`))
	f.Add(wrap("sidecar.a", `"{\"n\":1}"`))
	f.Add(`{"name":"call_tool","arguments":"\ud800"}`)
	h := newHost(f, dyntools.Options{}, tool("a", mirror, dyntools.ReadOnly()))
	f.Fuzz(func(t *testing.T, arguments string) {
		result, err := h.Call(t.Context(), params("t/1/a", protocol.ToolCallTool, arguments))
		is(t, err, nil)
		var object map[string]json.RawMessage
		if result.Success && result.Kept == nil && json.Unmarshal([]byte(result.Text()), &object) != nil {
			t.Errorf("the tool got %s", result.Text())
		}
	})
}
