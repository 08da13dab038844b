package dyntools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// execution is one walk of a call along the call path. It belongs to the call's
// goroutine until the tool runs, and does not change from then on.
type execution struct {
	*work
	definition
	held   origin // It is the toolset that the call keeps open.
	live   *engine.Call
	ctx    context.Context
	stored *persist.Call // It is the call as it was when the walk began.
	call   Call          // It is the tool's view.
	asking chan struct{} // It is held by the one question that is being put.

	asked  json.RawMessage  // They are the model's arguments, with their defaults.
	shown  json.RawMessage  // They are those with secrets masked.
	edited json.RawMessage  // They are nil unless the call has a person's arguments, and are masked too.
	ruling *protocol.Ruling // It is nil unless a rule fits the model's arguments.
	again  string           // It says why the last answer was not enough, until the person has been asked again.
	// confirming is the question about a connection's credential at which a reload found the call.
	confirming *engine.Asked
}

func (w *work) Run(live *engine.Call, call *persist.Call) engine.Outcome {
	x := w.newExecution(live, call)
	defer x.releaseTool()
	return x.path()
}

func (w *work) newExecution(live *engine.Call, call *persist.Call) *execution {
	x := &execution{work: w, definition: *w.present(), live: live, ctx: live.Context(), stored: call}
	x.call = Call{
		ThreadID:  call.ThreadID,
		TurnID:    call.TurnID,
		CallID:    call.CallID,
		Tool:      call.Tool,
		Cwd:       w.cwd,
		Arguments: call.Arguments,
		Caller:    call.Caller,
		MCP:       w.mcp,
		execution: x,
	}
	return x
}

// path is the call path, between admission and the outcome's record. Every door
// leads here.
func (x *execution) path() engine.Outcome {
	err := x.walkToStart()
	for errors.Is(err, engine.ErrOutdated) {
		err = runSteps(x.followReload, x.walkToStart)
	}
	switch {
	case err != nil && x.resumed.Load(): // "It did not run" would be untrue.
		return x.Failed(&engine.CutOffError{Cause: cannotGoOn(err)})
	case err != nil:
		return x.Failed(err)
	case x.background && x.worker(x.rt) != nil:
		return x.entrust()
	}
	return x.outcomeOf(x.run())
}

func (x *execution) walkToStart() error {
	return runSteps(
		x.holdTool, x.checkStored, x.validate, x.guardInput, x.judge, x.connect,
		x.awaitClearance, x.checkSameArguments, x.start,
	)
}

// runSteps stops at the first step that fails.
func runSteps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// checkStored fails a call that was taken over, and that the rules no longer allow.
func (x *execution) checkStored() error {
	switch {
	case x.stored.Masked:
		return failf("The call did not run: its arguments held a secret, which was not stored. Make it again.")
	case x.lostEarlier.Load():
		return unknownf("The call was cut off: %s. %s. It has no effects, so it may be made again.",
			protocol.ReasonLost.Explain(), itsOutcomeIsUnknown)
	case x.tool.gone:
		return x.tool.noLongerExists()
	case x.stored.Cwd != x.call.Cwd && !x.toolServes(x.stored.Cwd): // Its thread has come to another project.
		return x.toolHasGone()
	}
	return x.checkCaller()
}

func (x *execution) checkCaller() error {
	if err := x.tool.allow(x.caller, settingsOf(x.tools, "").programmatic || x.stored.Nested()); err != nil {
		return failf("The call did not run: %v.", err)
	}
	return nil
}

func (x *execution) validate() error {
	arguments, decoded, err := x.admit(x.call.Arguments, x.parsed)
	if err != nil && x.asked != nil { // They have fitted an earlier definition.
		return failf("The tool %s has changed, so the call did not run. %v", x.tool.name, err)
	} else if err != nil {
		return err
	}
	x.call.Arguments = arguments
	x.asked = arguments
	if x.storable {
		x.shown = x.rt.options.Secrets.set().JSON(arguments)
	} else { // It never waits on a person, so holding both forms costs little.
		x.call.decoded = decoded
	}
	return nil
}

// admit checks arguments, and returns them as the tool gets them. parsed may be nil.
func (x *execution) admit(arguments json.RawMessage, parsed *schema.Parsed) (json.RawMessage, schema.Object, error) {
	arguments, decoded, err := x.tool.read(arguments, parsed)
	if err == nil && x.tool.vet != nil {
		err = x.tool.vet(arguments)
	}
	if err != nil {
		return nil, nil, invalidArguments(err)
	}
	return arguments, decoded, nil
}

// awaitClearance waits until the call may run: it is approved, a question that it was
// cut off at is settled, it has its secrets, and it holds a slot. Each wait may be
// long, so its rules and what was approved are checked again at the end.
func (x *execution) awaitClearance() error {
	needed, err := x.needsApproval()
	switch {
	case err != nil:
		return err
	case needed:
		return x.awaitApproval()
	}
	if err := runSteps(x.awaitSlot, x.checkAgain); err != nil || !x.ruleAsks() {
		return err
	}
	return x.awaitApproval() // A rule has changed its mind during the wait.
}

func (x *execution) awaitSlot() error {
	if x.storable {
		return runSteps(x.live.AwaitInherited, x.awaitSecrets, x.live.TakeSlot)
	}
	return runSteps(x.awaitSecrets, x.live.TakeSlot)
}

// checkAgain repeats the checks that came before a person was asked.
func (x *execution) checkAgain() error {
	if !x.storable || len(x.live.Questions()) == 0 {
		return nil
	}
	return runSteps(x.checkDeclared, x.guardInput, x.judge, x.checkProgram)
}

// checkDeclared fails a call whose thread was declared without its tool while it waited.
func (x *execution) checkDeclared() error {
	thread, err := x.rt.threads.Use(x.call.ThreadID)
	if err != nil {
		return engine.Unrecorded(err)
	}
	if x.tool.allows(protocol.Direct) && !x.rt.threads.MayCall(thread, x.tool.name) {
		return failf("The call did not run: the tool %s is no longer declared for this thread.", x.tool.name)
	}
	return nil
}

// journal commits that the call starts.
func (x *execution) journal() error {
	if !x.storable {
		return nil
	}
	return x.live.Start(x.details())
}

func (x *execution) details() engine.Details {
	d := engine.Details{
		Arguments: x.shown,
		Masked:    !bytes.Equal(x.shown, x.asked),
		Edited:    x.edited,
		Cwd:       x.call.Cwd,
		Recovery:  x.tool.recovery(),
	}
	if x.edited != nil {
		d.EditedWork = x.editedWork()
	}
	if x.background {
		d.JobID = x.JobID()
	}
	return d
}

func (x *execution) run() (result Result) {
	if !x.live.StartClock(x.tool.timeout) {
		return Failure("The call was stopped before it ran.")
	}
	defer func() {
		if cause := recover(); cause != nil {
			result = x.panicked(cause)
		}
		if len(x.tool.outputGuardrails) > 0 {
			x.live.ToolReturned()
		}
	}()
	if x.tool.asks {
		x.asking = make(chan struct{}, 1)
	}
	if x.background {
		x.shareOutput()
	}
	call := x.call // The tool may change its copy.
	result, err := x.tool.run(x.ctx, &call)
	if err != nil {
		return x.tool.failure(err, x.rt.options.Secrets)
	}
	return result
}
