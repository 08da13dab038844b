package dyntools

import (
	"runtime/debug"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// path is the call path, between admission and the outcome's record. Every door
// leads here.
func (j *job) path() outcome {
	if err := runSteps(j.validate, j.guardInput, j.connect, j.clear, j.journal); err != nil {
		return j.rt.outcomeOf(err)
	}
	result := j.run()
	o := j.rt.shape(j.release(result))
	needsJSON := j.tool.output != nil && (len(result.Content) == 0 || j.call.Caller.IsProgram())
	if needsJSON && o.result.Success && o.result.Structured == nil { // cut JSON fits no schema
		o = j.rt.shape(Failure("The tool ran, but its result is over the limit of %d bytes.", j.rt.options.OutputLimit))
	}
	if o.ran = true; result.unknown {
		o.state = protocol.CallUnknown
	}
	o.stowed = j.stow(o.result.Items)
	return o
}

// release returns what may be stored and sent of a result. What says why one does
// not fit its schema may quote it, so that comes from what is safe to show.
func (j *job) release(result Result) Result {
	fitted := j.tool.checkOutput(result) == nil
	result.own = result.own || j.tool.ownFailure(result)
	result, err := j.guardResult(result)
	switch {
	case err != nil:
		return Failure("The tool ran, but %v", err)
	case fitted && (len(j.tool.outputGuardrails) == 0 || j.tool.checkOutput(result) == nil):
		return result
	case fitted:
		return Failure("The tool ran, but its result no longer fits its output schema after the guardrails.")
	}
	if err := j.tool.checkOutput(j.rt.options.Secrets.maskResult(result)); err != nil {
		return Failure("The tool ran, but its result does not fit its output schema: %v.", err)
	}
	return Failure("The tool ran, but its result does not fit its output schema.")
}

func (j *job) validate() error {
	arguments, decoded, err := j.tool.read(j.call.Arguments)
	if err == nil && j.tool.vet != nil {
		err = j.tool.vet(arguments)
	}
	if err != nil {
		return invalidArguments(err)
	}
	if j.call.Arguments = arguments; j.storable {
		j.shown = j.rt.options.Secrets.maskJSON(arguments)
	} else { // it never waits on a person, so holding both costs little
		j.call.decoded = decoded
	}
	return nil
}

// clear waits until the call may run: it is approved, a question that it was
// cut off at is settled, and it holds a slot. Each wait may be long, so its rules
// and what was approved are checked again at the end.
func (j *job) clear() error {
	needed, err := j.needsApproval()
	if err != nil {
		return err
	}
	var approved persist.Digest
	for cleared := false; ; cleared = true {
		var basis persist.Digest
		if needed {
			if basis, err = j.basis(); err != nil {
				return err
			}
		}
		if cleared && basis == approved {
			return nil
		}
		if approved = basis; needed {
			if err := j.approve(basis); err != nil {
				return err
			}
		}
		if err := runSteps(j.awaitInherited, j.awaitSecrets, j.takeSlot); err != nil {
			return err
		}
		if needed {
			if err := j.followTool(); err != nil {
				return err
			}
		}
		if err := j.checkAgain(); err != nil {
			return err
		}
	}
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

// checkAgain repeats the checks that came before a person was asked.
func (j *job) checkAgain() error {
	if !j.storable {
		return nil
	}
	j.rt.mu.Lock()
	asked := len(j.questions) > 0
	j.rt.mu.Unlock()
	if !asked {
		return nil
	}
	return runSteps(j.checkDeclared, j.guardInput, j.checkProgram)
}

// read runs a store operation that changes nothing, and waits for it.
func (j *job) read(operation func(*persist.Tx) error) error {
	done := make(chan error, 1)
	j.rt.store.Do(operation, func(err error) { done <- err })
	select {
	case err := <-done:
		return err
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
}

func (j *job) run() (result Result) {
	if !j.startClock() {
		return Failure("The call was stopped before it ran.")
	}
	defer func() {
		if cause := recover(); cause != nil {
			result = j.crashed(cause)
		}
		if len(j.tool.outputGuardrails) > 0 {
			j.returned()
		}
	}()
	call := j.call // the tool may change its copy
	result, err := j.tool.run(j.ctx, &call)
	if err != nil {
		return j.tool.failure(err, j.rt.options.Secrets)
	}
	return result
}

// crashed is the result of a goroutine that panicked or exited. The cause is not
// logged, since no guardrail has seen it yet.
func (j *job) crashed(cause any) Result {
	if cause == nil {
		cause = "its goroutine exited"
	}
	j.rt.options.Log.Error().Str("tool", j.tool.name).Bytes("stack", debug.Stack()).Msg("a tool panicked")
	return Failure("The tool %s failed with a panic: %v", j.tool.name, cause)
}
