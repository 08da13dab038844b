package dyntools

import (
	"errors"
	"fmt"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// ErrUnknownOutcome is for a tool to wrap when it cannot tell whether it took
// effect, as when a server dies with the request. Unless the tool is read-only,
// the call is journalled as unknown, and the model is told to check first.
var ErrUnknownOutcome = errors.New("no answer came")

// failure ends a call with a sentence for the model.
type failure struct {
	state protocol.CallState
	text  string
}

func (f *failure) Error() string { return f.text }

func failf(format string, args ...any) error {
	return &failure{state: protocol.CallFailed, text: fmt.Sprintf(format, args...)}
}

func invalidArguments(err error) error { return failf("Invalid arguments: %v", err) }

const checkFirst = "Its outcome is unknown: it may or may not have taken effect. Check before retrying."

func cutOff(cause string) error {
	return &failure{state: protocol.CallUnknown, text: fmt.Sprintf("The call was cut off after it started: %s. %s", cause, checkFirst)}
}

// programCutOff is cutOff for a program, whose effects are known and are listed next.
func programCutOff(cause string) error {
	return &failure{state: protocol.CallUnknown, text: fmt.Sprintf("The call was cut off after it started: %s. Its outcome is unknown, as it did not reach its end. "+
		"Check before retrying: any calls that it made with effects are listed below.", cause)}
}

func (j *job) cutOff(cause string) error {
	if j.tool != nil && j.tool.describe != nil {
		return programCutOff(cause)
	}
	return j.tool.cutOff(cause)
}

// cutOff sends the model to the person for a [Costly] tool, as it has nothing to
// check. A tool that has gone is nil.
func (t *Tool) cutOff(cause string) error {
	if t != nil && t.costly {
		return &failure{state: protocol.CallUnknown, text: fmt.Sprintf("The call started but gave no result: %s. Its outcome is unknown: "+
			"it may have been billed, so it was not repeated. Check with the person before retrying.", cause)}
	}
	return cutOff(cause)
}

func outcomeUnrecorded(err error) error {
	return &failure{state: protocol.CallUnknown, text: fmt.Sprintf("The call ran, but how it ended could not be recorded (%v). %s", err, checkFirst)}
}

func resultUnrecorded(err error) error {
	return &failure{state: protocol.CallUnknown, text: fmt.Sprintf("The call succeeded, but that could not be recorded (%v). Do not make the call again: its result follows.", err)}
}

func stillStored(err error) error {
	return failf("The call did not run, and that could not be recorded (%v). It is still stored, so it may go on after a restart. Check before retrying.", err)
}

// unrecorded explains a store error that keeps a call from going on.
func unrecorded(err error) error {
	if hostsFault(err) {
		return err
	}
	return failf("The call cannot go on, because it could not be recorded: %v", err)
}

// hostsFault reports whether a store error is for the host, not for the model.
func hostsFault(err error) bool {
	return errors.Is(err, protocol.Busy) || errors.Is(err, protocol.InvalidInput)
}

// contain turns a panic of a user's function into an error.
func contain(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return run()
}
