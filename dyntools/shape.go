package dyntools

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has the end of the call path: what becomes of a tool's result.

// outcomeOf checks a result, shapes it for the host, and puts its large parts aside.
func (x *execution) outcomeOf(result Result) engine.Outcome {
	checked := x.checkResult(result)
	var reply *protocol.MCPReply
	if checked.MCP != nil && x.call.MCP != nil {
		reply = new(checked.MCP(x.check(checked)))
	}
	checked.Content = x.keepAsArtifacts(checked.Content, reply != nil)
	if x.tool.wrapped != nil {
		checked.ifEmpty = "The tool succeeded, with no output."
	}
	needsJSON := x.tool.output != nil && (len(result.Content) == 0 || x.call.Caller.IsProgram())
	o := x.fitAndKeep(x.rt.options.Secrets.maskResult(checked), needsJSON)
	o.Ran = true
	o.MCP = reply
	if result.unknown {
		o.State = protocol.CallUnknown
	}
	o.Blobs = x.putBlobs(o.Result.Items)
	return o
}

// fitAndKeep cuts a masked result down to the output limit, and keeps the whole of its text.
// What was cut begins with the line that says where the rest is.
func (x *execution) fitAndKeep(result Result, needsJSON bool) engine.Outcome {
	s := x.rt.shaper
	if x.tool.own { // It bounds its own answer. A cut would break that, and pass for the thread's latest output.
		s.limit = max(s.limit, defaultOutputLimit)
	}
	o, cut := s.fit(result)
	if needsJSON && o.Result.Success && o.Result.Structured == nil { // JSON that was cut fits no schema.
		o = s.shape(Failure("The tool ran, but its result is over the limit of %d bytes.", s.limit))
		cut.output = true
	}
	isCut := cut.output || cut.stderr
	o.Result.Kept = x.keep(result, isCut)
	if isCut && o.Result.Kept != nil {
		line := o.Result.Kept.Line()
		o.Result.Items = protocol.Lead(line, o.Result.Items)
		if !cut.output && len(o.Result.Items) == 1 {
			o.Result.Margins.Before = len(line)
		}
	}
	return o
}

// checkResult validates a result and runs the output guardrails. It returns what may be
// stored and sent. The reason why a result does not fit its schema may quote it, so
// that reason is taken from what is safe to show.
func (x *execution) checkResult(result Result) Result {
	t := x.tool
	fitted := t.checkOutput(result) == nil
	result.own = result.own || t.ownFailure(result)
	result, err := x.guardResult(result)
	switch {
	case err != nil:
		return Failure("The tool ran, but %v", err)
	case fitted && (len(t.outputGuardrails) == 0 || t.checkOutput(result) == nil):
		return result
	case fitted:
		return Failure("The tool ran, but its result no longer fits its output schema after the guardrails.")
	}
	if err := t.checkOutput(x.rt.options.Secrets.maskResult(result)); err != nil {
		return Failure("The tool ran, but its result does not fit its output schema: %v.", err)
	}
	return Failure("The tool ran, but its result does not fit its output schema.")
}

// putBlobs returns nil if there is nothing to put, or if that fails. The record then
// takes the content itself.
func (x *execution) putBlobs(items []protocol.ContentItem) *persist.HeldBlobs {
	if !x.storable || !slices.ContainsFunc(items, persist.Large) || !x.live.ToolReturned() {
		return nil
	}
	blobs, err := persist.PutLarge(x.rt.store, items)
	if err != nil {
		x.rt.options.Log.Warn().Err(err).Str("tool", x.tool.name).
			Msg("large content could not be put beside the journal")
	}
	return blobs
}
