package dyntools

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Call runs a call and returns its result. What a model can act on, such as bad
// arguments, a refusal or a timeout, is a result that is no success. An error
// is a [*protocol.Error]. If ctx ends, that call is stopped.
func (rt *Runtime) Call(ctx context.Context, params protocol.CallParams) (result protocol.CallResult, err error) {
	if err := ctx.Err(); err != nil {
		return result, protocol.Errorf(protocol.Fenced, "the call was not made: %v", err)
	}
	done := make(chan struct{})
	request := rt.Submit(params, func(got protocol.CallResult, receipt Receipt, gotErr error) {
		receipt.Delivered()
		result, err = got, gotErr
		close(done)
	})
	defer context.AfterFunc(ctx, request.Cancel)()
	<-done
	return result, err
}

// Request is a call that was submitted.
type Request struct {
	admitted  *engine.Request
	tool      string
	arguments json.RawMessage
}

// Tool returns the tool that is called, and its arguments. For call_tool that is the inner tool.
func (r *Request) Tool() (name string, arguments json.RawMessage) { return r.tool, r.arguments }

// Cancel stops the call, unless it has been answered. It has taken effect when it
// returns. To tie a call to a context, give Cancel to [context.AfterFunc].
func (r *Request) Cancel() {
	if r.admitted != nil {
		r.admitted.Cancel()
	}
}

// Submit is [Runtime.Call] for a host that must keep reading. The call is
// admitted or refused before it returns. reply is called once, in the manner of
// the [Events], and must see to the receipt.
func (rt *Runtime) Submit(params protocol.CallParams, reply func(protocol.CallResult, Receipt, error)) *Request {
	params.Arguments = ownArguments(params.Arguments)
	if err := params.Check(); err != nil {
		rt.Post(0, func() { reply(protocol.CallResult{}, Receipt{}, err) })
		return &Request{tool: params.Tool, arguments: params.Arguments}
	}
	project := rt.projectOfThread(params.ThreadID)
	params, wrapped := unwrap(rt.toolsOf(project), params)
	if t := rt.toolsOf(project).Tool(params.Tool); t == nil || t.own && t.name == protocol.ToolFindTools {
		rt.tools.Refresh(project)
	}
	sentAt := time.Now()
	rt.admitting.RLock()
	plan := planner{rt}.planRequest(params, project, sentAt)
	caller := params.Caller
	format := params.SupportedResultFormat
	fromScript := format == protocol.StructuredFormat && protocol.IsScriptCall(params.CallID)
	threadID := params.ThreadID
	tool := params.Tool
	wakes := params.Job.Wakes
	request := rt.engine.Submit(plan, func(o engine.Outcome, receipt *engine.Receipt) {
		if wrapped {
			o = rt.asFailure(o)
		}
		o = rt.noteChange(o, threadID, project, tool)
		if o.Handle != nil {
			o = rt.withHandle(o, wakes)
		} else if fromScript && toolOrGone(rt.toolsOf(project), tool).wrapped != nil {
			o.Result = asOneValue(o.Result)
		}
		reply(wireResult(o, caller, format), Receipt{receipt}, o.Err)
	})
	rt.admitting.RUnlock()
	if plan.Waits() {
		planner{rt}.beginLater(request, params, project, sentAt)
	}
	return &Request{admitted: request, tool: tool, arguments: params.Arguments}
}

// ownArguments returns a copy, since what is approved must not change afterwards.
func ownArguments(arguments json.RawMessage) json.RawMessage {
	if absent(arguments) {
		return json.RawMessage("{}")
	}
	return bytes.Clone(arguments)
}

func absent(value json.RawMessage) bool {
	value = bytes.TrimSpace(value)
	return len(value) == 0 || string(value) == "null"
}
