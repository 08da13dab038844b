package dyntools_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// declaredNames returns the names of a declaration's tools, each after its namespace.
func declaredNames(d protocol.Declaration) string {
	var names []string
	for _, entry := range d.DynamicTools {
		if entry.Tools == nil {
			names = append(names, entry.Name)
		}
		for _, inner := range entry.Tools {
			names = append(names, entry.Name+"."+inner.Name)
		}
	}
	return strings.Join(names, " ")
}

// declaredTool returns a tool of a declaration's top level.
func declaredTool(t *testing.T, d protocol.Declaration, name string) protocol.DynamicTool {
	t.Helper()
	i := slices.IndexFunc(d.DynamicTools, func(entry protocol.DynamicTool) bool { return entry.Name == name })
	if i < 0 {
		t.Fatalf("%s is not among %s", name, declaredNames(d))
	}
	return d.DynamicTools[i]
}

func TestOwnToolsAreDeclaredAndNotListed(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("a", mirror), tool("b", mirror))
	const own = "call_tool find_tools sidecar.call_tool sidecar.find_tools sidecar.job_status sidecar.job_stop sidecar.read_output"
	d := wait(t, h.Declare(protocol.DeclareParams{}))
	equal(t, declaredNames(d), "a b "+own)
	equal(t, strings.Join(d.Config.DirectOnly, " "), protocol.Namespace)
	equal(t, declaredNames(newHost(t, dyntools.Options{}).Declaration()), own)

	equal(t, declaredNames(wait(t, h.Declare(protocol.DeclareParams{Tools: []string{"b"}}))), "b "+own)
	equal(t, declaredNames(wait(t, h.Declare(protocol.DeclareParams{Tools: []string{}}))), "")
	d = wait(t, h.Declare(protocol.DeclareParams{Tools: []string{protocol.ToolJobStatus}}))
	equal(t, declaredNames(d), own)
	equal(t, len(d.Warnings), 0)

	equal(t, wait(t, h.Tools()).Total, 2)
	equal(t, strings.Contains(wire(t, wait(t, h.Toolsets(protocol.ToolsetListParams{}))), "job_"), false)
	equal(t, wait(t, h.AllTools()).Total, 5)
}

func TestOwnToolsServeAThreadWithAList(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("a", mirror), tool("b", mirror))
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t", Tools: []string{"a"}}))
	is(t, h.call("t/1/b", "b", "{}").err, protocol.UnknownTool)
	for _, namespace := range []string{"", protocol.Namespace} {
		call := params("t/1/s"+namespace, protocol.ToolJobStatus, "{}")
		call.Namespace = namespace
		result, err := h.Call(t.Context(), call)
		is(t, err, nil)
		equal(t, result.Success, true)
	}
}

func TestConfiguredToolWinsOverAnOwnOne(t *testing.T) {
	late := dyntools.Toolset{
		Name: "late",
		Open: func(context.Context) ([]*dyntools.Tool, error) { return nil, nil },
		Watch: func(_ context.Context, update func([]*dyntools.Tool)) {
			update([]*dyntools.Tool{tool(protocol.ToolJobStatus, mirror)})
		},
	}
	options := dyntools.Options{Toolsets: []dyntools.Toolset{late}}
	h := newHost(t, options, tool(protocol.ToolReadOutput, mirror), tool("job-stop", mirror))
	h.call("t/1/a", protocol.ToolJobStatus, `{"a":1}`).succeeds(t, `{"a":1}`)
	h.call("t/1/b", protocol.ToolReadOutput, `{"b":1}`).succeeds(t, `{"b":1}`)
	is(t, h.call("t/1/c", protocol.ToolJobStop, "{}").err, protocol.UnknownTool)
	equal(t, declaredNames(h.Declaration()), "call_tool find_tools job-stop job_status read_output sidecar.call_tool sidecar.find_tools")
}

func TestOwnToolsNeverConflict(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	thread := protocol.DeclareParams{ThreadID: "t"}
	wait(t, newHost(t, options, tool("a", mirror)).Declare(thread))
	// The thread's job_status is now another tool, as it would be with a release that rewords it.
	wait(t, newHost(t, options, tool("a", mirror), tool(protocol.ToolJobStatus, mirror)).Declare(thread))
	is(t, refusal(newHost(t, options, tool("a", mirror)).Declare(thread)), protocol.Conflict)
}

func TestBackgroundToolDeclaresNoOutputSchema(t *testing.T) {
	for name, callers := range map[string][]protocol.CallerType{
		"direct": {protocol.Direct},
		"both":   {protocol.Direct, protocol.Programmatic},
	} {
		t.Run(name, func(t *testing.T) {
			order := orderTool(dyntools.Background(), dyntools.AllowCallers(callers...))
			other := tool("other", mirror, dyntools.AllowCallers(protocol.Programmatic))
			h := newHost(t, dyntools.Options{Programmatic: true}, order, other)
			equal(t, string(declaredTool(t, h.Declaration(), "order").OutputSchema), "")
			contains(t, string(wait(t, h.Tools()).Tools[0].OutputSchema), "properties")
			responses := wait(t, h.DeclareResponses(protocol.DeclareParams{})).Tools
			equal(t, responses[2].OutputSchema != nil, name == "both")
			equal(t, wire(t, responses[0].AllowedCallers)+responses[0].Name, `["direct"]job_status`)
		})
	}
}
