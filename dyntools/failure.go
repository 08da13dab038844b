package dyntools

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/failures"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// These bound what the journal has of a call that failed without having been stored.
const (
	maxNotedArguments = 4 << 10
	maxNotedResult    = 2 << 10
)

// noSuchTool stands in the journal for every name that is no tool's, since a model may make up any number.
const noSuchTool = "(no such tool)"

// noteFailure has the journal tell of a call that has failed, and is not stored. It is called with
// the engine's lock held, so its cost does not grow with the call.
func (rt *Runtime) noteFailure(plan *engine.Plan, r *persist.Record, o engine.Outcome) {
	call := &r.Call
	if o.Err != nil && !errors.Is(o.Err, protocol.UnknownTool) && !errors.Is(o.Err, protocol.InvalidInput) {
		return // The call has not failed: another process has it.
	}
	tool := rt.toolsOf(plan.Project).Tool(call.Tool)
	if w, hasWork := plan.Work.(*work); hasWork && !w.present().tool.gone {
		tool = w.present().tool
	}
	if tool != nil && tool.own {
		return
	}
	group := failures.Group{Tool: noSuchTool, Denied: call.Ruling != nil && call.Ruling.Verdict == protocol.VerdictDeny}
	if tool != nil {
		group.Tool = tool.name
	}
	rt.failures.Add(group, func() persist.Failure {
		failure := persist.Failure{Call: *call, Ran: o.Ran, SentAt: plan.Sender.At}
		failure.Outcome = rt.notedOutcome(o, unscreened(tool, plan))
		failure.CancelledBy = r.CancelledBy
		failure.Call.Tool = group.Tool
		failure.Call.Recovery = persist.Never
		failure.Call.ParentContinues = false
		failure.Call.Parent = persist.Digest{} // It is none of the calls with effects that its program has made.
		failure.Call.Arguments = nil
		if failure.Omitted = whyOmitted(tool, plan, call); failure.Omitted == "" {
			failure.Call.Arguments = rt.options.Secrets.set().JSON(call.Arguments)
		}
		return failure
	})
}

// unscreened reports whether a call's arguments have yet to pass its tool's guardrails. Those may be
// there to keep just this text off the disk.
func unscreened(tool *Tool, plan *engine.Plan) bool {
	w, hasWork := plan.Work.(*work)
	return tool != nil && len(tool.inputGuardrails) > 0 && (!hasWork || !w.screened.Load())
}

// whyOmitted returns "" if a failure's arguments may be stored.
func whyOmitted(tool *Tool, plan *engine.Plan, call *persist.Call) string {
	switch {
	case plan.Waits():
		return "the tool was not known yet"
	case unscreened(tool, plan):
		return "the tool's guardrails have not passed them"
	case len(call.Arguments) > maxNotedArguments:
		return fmt.Sprintf("they have %d bytes", len(call.Arguments))
	case !jsontext.Value(call.Arguments).IsValid():
		return "they are not valid JSON"
	}
	return ""
}

// notedOutcome keeps the start and the end of a failure's text.
func (rt *Runtime) notedOutcome(o engine.Outcome, unscreened bool) persist.Outcome {
	text := textOf(o.Result)
	if o.Err != nil {
		o.State = protocol.CallFailed
		text = rt.options.Secrets.Mask(o.Err.Error())
	}
	if unscreened && strings.HasPrefix(text, invalidPrefix) {
		text = invalidPrefix + "the cause is left out, since it may quote them."
	}
	if half := maxNotedResult / 2; len(text) > maxNotedResult {
		text = strings.ToValidUTF8(text[:half]+"\n[...]\n"+text[len(text)-half:], "")
	}
	result := &persist.Result{Items: []protocol.ContentItem{protocol.TextItem(text)}, Kept: o.Result.Kept}
	return persist.Outcome{State: o.State, Result: result}
}
