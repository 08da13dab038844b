package dyntools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has call_tool. A request for it becomes a request for the inner tool before it is
// planned, so no later step can tell it from a direct one. call_tool itself runs only when that
// fails, to say why.

// waitingCallTool is how a model names the call_tool that its turn waits for.
const waitingCallTool = protocol.Namespace + "." + protocol.ToolCallTool

const callToolDescription = "Call a tool that " + protocol.ToolFindTools + " has given. " +
	"For one that may wait for a person, use " + waitingCallTool + ", and not from a script."

// Codex gives an object with no properties an empty list of them, which a model takes to mean
// that it has none, unless additionalProperties says otherwise.
const callToolSchema = `{"type":"object","properties":{` +
	`"name":{"type":"string","description":"The tool's name."},` +
	`"arguments":{"type":"object","additionalProperties":true,` +
	`"description":"They must fit the tool's inputSchema."}},` +
	`"required":["name"],"additionalProperties":false}`

func callToolTool() *Tool {
	explain := func(_ context.Context, call *Call) (Result, error) {
		_, err := readInnerCall(call.execution.rt.toolsIn(call.Cwd), call.Arguments)
		if err == nil { // A reload has just taken away a configured tool that was in the way.
			return Failure("The call did not run, since the tools have just changed. Make it again."), nil
		}
		return Failure("%s%v. No tool was called.", invalidPrefix, err), nil
	}
	options := []Option{ReadOnly(), ExactArguments(), DeclaredSchema(json.RawMessage(callToolSchema))}
	return NewTool(protocol.ToolCallTool, callToolDescription, []byte(`{"type":"object"}`), explain, options...)
}

// innerCall has the arguments of call_tool.
type innerCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// readInnerCall keeps the bytes of the inner arguments, and leaves it to the inner tool to check them.
func readInnerCall(tools snapshot, arguments json.RawMessage) (innerCall, error) {
	var inner innerCall
	err := jsonv2.Unmarshal(arguments, &inner, jsonv2.RejectUnknownMembers(true))
	if err != nil || inner.Name == "" {
		return inner, errors.New(protocol.ToolCallTool + ` takes only "name", a string with the tool's name, ` +
			`and "arguments", an object that holds all of the tool's arguments`)
	}
	inner.Name = withoutNamespace(inner.Name)
	if err := protocol.CheckID("name", inner.Name); err != nil {
		return inner, err
	}
	if t := tools.Tool(inner.Name); t != nil && t.own {
		const format = "%s is not called through %s; call %s.%[1]s itself"
		return inner, fmt.Errorf(format, t.name, protocol.ToolCallTool, protocol.Namespace)
	}
	if inner.Arguments.Kind() == '"' { // Models often write an object of no fixed shape as a string.
		text, _ := jsontext.AppendUnquote(nil, inner.Arguments) // It has been parsed.
		inner.Arguments = text
		if !absent(text) && !inner.Arguments.IsValid(protocol.Lenient()) {
			return inner, errors.New(`"arguments" is a string that holds no JSON; give an object`)
		}
	}
	return inner, nil
}

// withoutNamespace takes a name as a model may have seen it, in either of Codex's modes.
func withoutNamespace(name string) string {
	for _, namespace := range []string{protocol.Namespace, protocol.DeferredNamespace} {
		for _, separator := range []string{".", "__"} {
			if bare, found := strings.CutPrefix(name, namespace+separator); found {
				return bare
			}
		}
	}
	return name
}

// unwrap turns a request for call_tool into one for the inner tool. It leaves any other as it
// is, and so one that call_tool must refuse.
func unwrap(tools snapshot, params protocol.CallParams) (_ protocol.CallParams, wrapped bool) {
	isCallTool := params.Tool == protocol.ToolCallTool && tools.Tool(params.Tool).isFinder()
	if !isCallTool || params.MCP != nil || params.Caller.IsProgram() {
		return params, false
	}
	inner, err := readInnerCall(tools, params.Arguments)
	if err != nil {
		return params, false
	}
	params.Tool = inner.Name
	params.Arguments = ownArguments(json.RawMessage(inner.Arguments))
	params.RefuseWaiting = params.RefuseWaiting || params.Namespace != protocol.Namespace
	return params, true
}

// refuseWaiting is the answer of the top-level call_tool, for which a script's turn would not wait.
func refuseWaiting(t *Tool) error {
	const format = "%s may wait for a person, so call it with %s, and not from a script"
	return protocol.Errorf(protocol.InvalidInput, format, t.name, waitingCallTool)
}

// asFailure gives the model the refusal of an inner call as a result. As an error it would tell
// the host that its own request was wrong.
func (rt *Runtime) asFailure(o engine.Outcome) engine.Outcome {
	switch {
	case errors.Is(o.Err, protocol.UnknownTool):
		const format = "The call did not run: %v. %s gives the tools that there are now."
		return rt.shaper.failure(failf(format, o.Err, protocol.ToolFindTools))
	case errors.Is(o.Err, protocol.InvalidInput):
		return rt.shaper.failure(failf("The call did not run: %v.", o.Err))
	}
	return o
}
