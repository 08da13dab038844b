package dyntools

import (
	"runtime/debug"

	"github.com/toolsidecar/toolsidecar/persist"
)

// path is the call path, between admission and the outcome's record. Every door
// leads here.
func (j *job) path() outcome {
	for _, step := range []func() error{j.validate, j.clear, j.journal} {
		if err := step(); err != nil {
			return j.rt.outcomeOf(err)
		}
	}
	result := j.run()
	if err := j.tool.checkOutput(result); err != nil {
		result = Failure("The tool ran, but its result does not fit its output schema: %v.", err)
	}
	o := j.rt.shape(result)
	o.ran = true
	return o
}

func (j *job) validate() error {
	arguments, err := j.tool.input.Fill(j.call.Arguments)
	if err == nil && j.tool.vet != nil {
		err = j.tool.vet(arguments)
	}
	if err != nil {
		return invalidArguments(err)
	}
	j.call.Arguments = arguments
	return nil
}

// clear waits until the call may run: it is approved, a question that it was
// cut off at is settled, and it holds a slot. Each wait may be long, so what
// was approved is compared again at the end.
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
		if err := j.awaitInherited(); err != nil {
			return err
		}
		if err := j.takeSlot(); err != nil {
			return err
		}
	}
}

// journal commits that the call runs, or goes on after an answer.
func (j *job) journal() error {
	if j.tool.readOnly {
		return nil
	}
	rt := j.rt
	committed := make(chan error, 1)
	rt.mu.Lock()
	if j.activeLocked() {
		call, approvedBy, before := j.storedCallLocked(), j.approvedBy, j.record
		j.record.exists, j.record.parked, j.record.started = true, false, true
		rt.doLocked(func(tx *persist.Tx) error { return tx.Start(call, approvedBy) }, func(err error) {
			if err != nil {
				j.record, err = before, unrecorded(err)
			}
			committed <- err
		})
	}
	rt.mu.Unlock()
	select {
	case err := <-committed:
		return err
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
}

// storedCallLocked returns the call with its defaults, as a person sees it and
// as the tool gets it.
func (j *job) storedCallLocked() persist.Call {
	j.stored.Arguments = j.call.Arguments
	return j.stored
}

func (j *job) run() Result {
	if !j.startClock() {
		return Failure("The call was stopped before it ran.")
	}
	call := j.call // the tool may change its copy
	result, err := j.tool.run(j.ctx, &call)
	if err != nil {
		return Failure("%v", err)
	}
	return result
}

// crashed is the outcome of a goroutine that panicked or exited.
func (j *job) crashed(cause any) outcome {
	if cause == nil {
		cause = "its goroutine exited"
	}
	j.rt.options.Log.Error().Str("tool", j.tool.name).Bytes("stack", debug.Stack()).Msgf("a tool panicked: %v", cause)
	return j.rt.shape(Failure("The tool %s failed with a panic: %v", j.tool.name, cause))
}
