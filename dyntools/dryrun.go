package dyntools

import (
	"context"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// CommandLine is for a tool that runs a program. words returns those of a call, for [Runtime.DryRun].
func CommandLine(words func(call *Call) ([]string, error)) Option {
	return func(t *Tool) { t.commandLine = words }
}

// DryRun says what would become of a call. It checks the arguments, and runs the input guardrails and
// the rules. It runs no tool and no preview, asks nobody, stores nothing, and does not look for a
// remembered approval. An error is one that [Runtime.Call] would give, or that of ctx.
func (rt *Runtime) DryRun(ctx context.Context, params protocol.CallParams) (protocol.DryRun, error) {
	x, err := rt.dryExecution(ctx, params)
	if err != nil {
		return protocol.DryRun{}, err
	}
	defer x.releaseTool()
	run, err := x.dryRun()
	switch {
	case ctx.Err() != nil:
		return protocol.DryRun{}, ctx.Err()
	case err != nil:
		failure := wireResult(x.Failed(err), params.Caller, "")
		return protocol.DryRun{Failure: &failure}, nil
	}
	return run, nil
}

// dryExecution returns an execution that the engine does not know of.
func (rt *Runtime) dryExecution(ctx context.Context, params protocol.CallParams) (*execution, error) {
	thread, err := rt.threads.Use(params.ThreadID)
	if err != nil {
		return nil, err
	}
	d, err := rt.holdDefinition(ctx, thread.Cwd, params.Tool)
	if err != nil {
		return nil, err
	}
	x := &execution{work: &work{rt: rt}, definition: d, held: d.origin, ctx: ctx, stored: &persist.Call{}}
	if err := (planner{rt}).checkCallable(&d, thread, params); err != nil {
		x.releaseTool()
		return nil, err
	}
	x.call = Call{
		ThreadID:  params.ThreadID,
		TurnID:    params.TurnID,
		CallID:    params.CallID,
		Tool:      params.Tool,
		Cwd:       rt.cwdOf(thread),
		Arguments: ownArguments(params.Arguments),
		Caller:    params.Caller,
		execution: x,
	}
	return x, nil
}

// holdDefinition waits for a folder's toolsets, and returns a tool whose origin is held.
func (rt *Runtime) holdDefinition(ctx context.Context, cwd, tool string) (definition, error) {
	for {
		started := make(chan snapshot, 1)
		rt.withAllTools(cwd, func(tools snapshot) { started <- tools })
		select {
		case <-ctx.Done():
			return definition{}, ctx.Err()
		case tools := <-started:
			if e := tools.Entry(tool); e.Origin.Hold() {
				return define(tools, e), nil
			}
		}
	}
}

func (x *execution) dryRun() (run protocol.DryRun, err error) {
	if err := runSteps(x.validate, x.guardInput); err != nil {
		return run, err
	}
	if x.ruling, err = x.applyRules(); err != nil {
		return run, err
	}
	needed, err := x.needsApproval()
	switch {
	case err != nil:
		return run, err
	case x.ruling != nil:
		run.Ruling = *x.ruling
	case needed:
		run.Verdict = protocol.VerdictAsk
	default:
		run.Verdict = protocol.VerdictAllow
	}
	if x.tool.commandLine != nil {
		run.Command, err = x.tool.commandLine(x.readOnlyCall())
	}
	for i, word := range run.Command {
		run.Command[i] = x.rt.options.Secrets.Mask(word)
	}
	return run, err
}
