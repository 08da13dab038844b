package dyntools

import (
	"cmp"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// StartProgram records a program that the model's provider runs, so that calls
// may name it as their caller. It outlives a restart and a turn that ends
// normally. It may be repeated, and never reopens a completed program.
func (rt *Runtime) StartProgram(params protocol.ProgramStart) *Pending[protocol.Empty] {
	malformed := cmp.Or(rt.programmatic(), params.Check())
	return acknowledged(rt, malformed, func(reply func(error)) { rt.engine.StartProgram(params, reply) })
}

// ProgramOutput records what the provider says of an open program. Once it is
// completed, its calls are refused. The result is the host's, and is not kept.
func (rt *Runtime) ProgramOutput(params protocol.ProgramOutput) *Pending[protocol.Empty] {
	malformed := cmp.Or(rt.programmatic(), params.Check())
	check := &persist.CheckProgram{ThreadID: params.ThreadID, CallID: params.CallID}
	check.Complete = params.Status == protocol.ProgramCompleted
	return query(rt, malformed, check, func() protocol.Empty { return protocol.Empty{} })
}

func (rt *Runtime) programmatic() error {
	if !settingsOf(rt.tools.Now(), "").programmatic {
		return errProgramsOff
	}
	return nil
}

// DeclareResponses is [Runtime.Declare] for a host of the Responses API whose
// provider runs programs.
func (rt *Runtime) DeclareResponses(params protocol.DeclareParams) *Pending[protocol.ResponsesDeclaration] {
	if err := rt.programmatic(); err != nil {
		return refused[protocol.ResponsesDeclaration](rt, err)
	}
	params.Format = protocol.FormatResponses
	return declareThread(rt, params, declareResponses)
}

func declareResponses(_ snapshot, tools []*Tool, warnings []string) protocol.ResponsesDeclaration {
	d := protocol.ResponsesDeclaration{Warnings: warnings}
	for _, t := range tools {
		output := t.outputSchema()
		if t.background && !t.allows(protocol.Programmatic) { // Only a program is sure to get no job's handle.
			output = nil
		}
		d.Tools = append(d.Tools, protocol.ResponsesTool{
			Type:           "function",
			Name:           t.name,
			Description:    t.description,
			Parameters:     t.input.JSON,
			Strict:         new(false), // The API's strict mode refuses optional arguments.
			AllowedCallers: t.callers,
			OutputSchema:   output,
		})
	}
	d.Tools = append(d.Tools, protocol.ResponsesTool{Type: "programmatic_tool_calling"})
	return d
}

// checkProgram fails if the call's program has ended while a person was asked.
func (x *execution) checkProgram() error {
	call := x.live.Current()
	if !call.OfProvider() {
		return nil
	}
	check := &persist.CheckProgram{ThreadID: call.ThreadID, CallID: call.Caller.CallerID}
	if err := x.rt.queue.Do(x.ctx, check); err != nil {
		return failf("The call did not run: %v.", err)
	}
	return nil
}
