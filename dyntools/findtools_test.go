package dyntools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type findings struct {
	Note  string
	Tools []struct {
		Name, Toolset, CallWith, Description string
		InputSchema                          json.RawMessage
	}
	Others       []string
	Instructions map[string]string
}

func (f findings) names() string {
	var names []string
	for _, found := range f.Tools {
		names = append(names, found.Name)
	}
	return strings.Join(names, " ")
}

// find also checks that the result is short enough for any model.
func (h *host) find(thread, query string) (found findings) {
	h.Helper()
	r := h.call(thread+"/1/find", protocol.ToolFindTools, `{"query":`+wire(h, query)+`}`)
	if err := json.Unmarshal([]byte(r.Text()), &found); err != nil || !r.Success || len(r.Text()) > 10<<10 {
		h.Fatalf("got %d bytes (%v, %v): %.300s", len(r.Text()), r.err, err, r.Text())
	}
	return found
}

func described(name, description, input string, options ...dyntools.Option) *dyntools.Tool {
	run := func(context.Context, *dyntools.Call) (dyntools.Result, error) {
		return dyntools.Text("ran " + name), nil
	}
	return dyntools.NewTool(name, description, json.RawMessage(input), run, options...)
}

// toolsetOf has n tools of about 400 bytes each.
func toolsetOf(name string, n int) dyntools.Toolset {
	var tools []*dyntools.Tool
	for i := range n {
		tools = append(tools, described(fmt.Sprintf("%s_%d", name, i), strings.Repeat("Reads a record. ", 20), `{"type":"object"}`))
	}
	open := func(context.Context) ([]*dyntools.Tool, error) { return tools, nil }
	return dyntools.Toolset{Name: name, Usage: "How to use " + name + ".", Open: open}
}

func TestFindToolsRanksWhatTheThreadMayCall(t *testing.T) {
	const byZip = `{"type":"object","properties":{"zipCode":{"type":"string"}}}`
	const anything = `{"type":"object"}`
	secrets := &dyntools.Secrets{}
	secrets.Add("hunter2-hunter2")
	h := newHost(t, dyntools.Options{Programmatic: true, Secrets: secrets},
		described("forecast", "Tell tomorrow's weather, with the key hunter2-hunter2.", byZip, dyntools.Defer()),
		described("weather", "Tell the temperature.", anything),
		described("weather_alert", "Send a warning about the weather.", anything, dyntools.Approval()),
		described("weather_raw", "Weather for programs.", anything, programmatic()),
		dyntools.NewRelay("weather_relay", func(context.Context, *dyntools.Call) (dyntools.Result, error) { return dyntools.Result{}, nil }))

	found := h.find("t", "weather")
	equal(t, found.names(), "weather weather_alert forecast")
	equal(t, found.Tools[0].CallWith+" "+found.Tools[1].CallWith, "call_tool sidecar.call_tool")
	equal(t, string(found.Tools[2].InputSchema), byZip)
	equal(t, found.Tools[2].Description, "Tell tomorrow's weather, with the key [masked].")
	equal(t, h.find("t", "warnings").names(), "weather_alert")
	equal(t, h.find("t", "zip").names(), "forecast")
	equal(t, h.find("t", "").names(), "forecast weather weather_alert")

	found = h.find("t", "job status")
	contains(t, found.Note, "No tool matches")
	equal(t, strings.Join(found.Others, " "), "forecast weather weather_alert")

	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "listed", Tools: []string{"forecast"}}))
	h.observe(protocol.MethodThreadStarted, `{"thread":{"id":"child","parentThreadId":"listed"}}`)
	for _, thread := range []string{"listed", "child"} {
		found = h.find(thread, "weather")
		equal(t, found.names()+" "+found.Tools[0].CallWith, "forecast call_tool")
	}
	h.call("t/1/long", protocol.ToolFindTools, `{"query":"`+strings.Repeat("a ", 2000)+`"}`).fails(t, "the limit is 2000")
}

func TestFindToolsSaysWhatItLeavesOut(t *testing.T) {
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{toolsetOf("big", 200), toolsetOf("small", 1)}})
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	found := h.find("t", "big record 173")
	equal(t, found.Tools[0].Name+" "+found.Tools[0].Toolset, "big_173 big")
	contains(t, found.Note, "Of 201 matches, 193 are left out, and others names 60")
	equal(t, found.Instructions["big"], "How to use big.")
	equal(t, h.find("t", "small").Instructions["small"], "") // The declaration had them.
}

func TestDefinitionThatIsTooLongIsKept(t *testing.T) {
	input := `{"type":"object","properties":{"last":{"type":"string"}}}`
	h := newHost(t, dyntools.Options{}, described("huge", strings.Repeat("A line of words.\n", 1000), input))
	found := h.find("t", "huge").Tools[0]
	id := regexp.MustCompile(`out_\w+`).FindString(found.Description)
	contains(t, h.call("t/1/read", protocol.ToolReadOutput, `{"id":"`+id+`","offset":-12}`).Text(), "inputSchema", `"last"`)
}

func TestLargestToolsetsAreLeftToFindTools(t *testing.T) {
	sets := []dyntools.Toolset{toolsetOf("mid", 5), toolsetOf("big", 9), toolsetOf("small", 2)}
	later := described("later", strings.Repeat("Costs nothing. ", 1000), `{"type":"object"}`, dyntools.Defer())
	h := newHost(t, dyntools.Options{Toolsets: sets, DeclaredToolsLimit: 1500}, later)
	d := wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	equal(t, regexp.MustCompile(`sidecar\.\w+ `).ReplaceAllString(declaredNames(d), ""), "call_tool find_tools sidecar_tools.later small_0 small_1")
	contains(t, d.Instructions, "\n- big: 9 tools (big_0, ", "\n- mid: 5 tools (", "\n- general: 1 tool\n", "How to use small.")
	equal(t, strings.Contains(d.Instructions, "How to use big."), false)
	h.call("t/1/a", protocol.ToolCallTool, `{"name":"big_3"}`).succeeds(t, "ran big_3")

	costs := wait(t, h.Costs()).Toolsets
	equal(t, fmt.Sprint(costs[0].Name, costs[0].LeftOut, costs[1].LeftOut, costs[2].LeftOut, costs[3].Bytes), "bigtrue true false 0")
	equal(t, costs[2].Tools["small_0"], len(wire(t, declaredTool(t, d, "small_0")))+len(","))

	listed := wait(t, h.Declare(protocol.DeclareParams{Tools: []string{"big_1"}}))
	contains(t, declaredNames(listed), "big_1")
	equal(t, strings.Contains(listed.Instructions, "mid"), false)
	contains(t, declaredNames(wait(t, h.Declare(protocol.DeclareParams{NoLimit: true}))), "big_8", "mid_4")
}

func TestModelIsToldOnceOfEachChange(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	thread := protocol.DeclareParams{ThreadID: "t", AcceptChanges: true}
	first := newHost(t, options, tool("kept", mirror), tool("order", mirror), tool("gone", mirror))
	equal(t, wait(t, first.Declare(thread)).Notice, "")
	equal(t, first.ToolNotice("t", "").Text, "")

	h := newHost(t, options, tool("kept", mirror), orderTool(), tool("new", mirror, dyntools.Approval()))
	h.call("t/1/a", "order", `{}`).fails(t, "Invalid arguments", "has changed since", "find_tools")
	notice := h.ToolNotice("t", "")
	contains(t, notice.Text, "\nAdded: new (through sidecar.call_tool).\nChanged: order.\nRemoved: gone.\n")
	equal(t, wait(t, h.Declare(thread)).Notice, notice.Text)
	equal(t, wait(t, h.Declare(thread)).Notice, "")
	h.observe(protocol.MethodThreadStarted, `{"thread":{"id":"fork","forkedFromId":"t"}}`)
	is(t, h.Close(), nil)

	options.Toolsets = []dyntools.Toolset{toolsetOf("big", 300)}
	h = newHost(t, options, tool("kept", mirror), orderTool(), tool("new", mirror, dyntools.Approval()))
	for _, id := range []string{"t", "fork"} {
		notice = h.ToolNotice(id, "")
		contains(t, notice.Text, "Added: big_0, big_1, ", " more.\nYour list")
		equal(t, len(notice.Text) < 1000, true)
		is(t, h.NoteTold(id, notice.Versions), nil)
		equal(t, h.ToolNotice(id, "").Text, "")
	}
	equal(t, h.ToolNotice("undeclared", "").Text, "")
}

func TestToolOfAStartingToolsetIsNotCalledRemoved(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	wait(t, newHost(t, options, tool("a", mirror)).Declare(protocol.DeclareParams{ThreadID: "t"}))
	set, updates := watchedToolset("server")
	options.Toolsets = []dyntools.Toolset{set}
	h := newHost(t, options)
	equal(t, h.ToolNotice("t", "").Text, "")
	updates <- nil
	wait(t, h.Tools())
	contains(t, h.ToolNotice("t", "").Text, "Removed: a.")
}

func TestProgramIsNotCalledChangedWhileItsToolsAreStarting(t *testing.T) {
	inner := tool("inner", mirror, programmatic())
	h := newHost(t, dyntools.Options{}, runner(), inner)
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	set, updates := watchedToolset("server")
	is(t, h.Reload(t.Context(), dyntools.Options{Tools: []*dyntools.Tool{runner()}, Toolsets: []dyntools.Toolset{set}}), nil)
	equal(t, h.ToolNotice("t", "").Text, "")
	updates <- []*dyntools.Tool{inner}
	wait(t, h.Tools())
	equal(t, h.ToolNotice("t", "").Text, "")
}

func TestSubAgentIsToldOnlyOfWhatItsParentsListAllows(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("listed", mirror), tool("unlisted", mirror))
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t", Tools: []string{"listed"}}))
	h.observe(protocol.MethodThreadStarted, `{"thread":{"id":"child","parentThreadId":"t"}}`)
	equal(t, wait(t, h.Declare(protocol.DeclareParams{ThreadID: "child"})).Notice, "")
}

func TestNoticeOutlastsADeclarationThatFails(t *testing.T) {
	options := dyntools.Options{State: statePath(t), LifecycleTimeout: 50 * time.Millisecond}
	thread := protocol.DeclareParams{ThreadID: "t"}
	h := newHost(t, options)
	wait(t, h.Declare(thread))
	h.reload(tool("new", mirror))
	unlock := lock(t, options.State)
	tries := 0
	h.store.beforeApply.Store(new(func(command persist.Command) {
		if _, isPut := command.(*persist.PutThread); isPut {
			if tries++; tries == 2 {
				unlock()
			}
		}
	}))
	contains(t, fmt.Sprint(refusal(h.Declare(thread))), "locked")
	contains(t, wait(t, h.Declare(thread)).Notice, "Added: new.")
}

// So it is for a server that has only its connect tool until a person signs in.
func TestLateToolComesWithItsToolsetsInstructions(t *testing.T) {
	h := newHost(t, dyntools.Options{Toolsets: []dyntools.Toolset{toolsetOf("db", 1)}})
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	grown := toolsetOf("db", 2)
	grown.Usage = "Read before you write."
	h.reloadToolsets(grown)
	equal(t, h.find("t", "db_1").Instructions["db"], "Read before you write.")
}
