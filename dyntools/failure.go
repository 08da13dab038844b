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

// failure ends a call in a state, with a sentence for the model.
type failure struct {
	state protocol.CallState
	text  string
}

func (f *failure) Error() string { return f.text }

func failf(format string, args ...any) error {
	return &failure{state: protocol.CallFailed, text: fmt.Sprintf(format, args...)}
}

func unknownf(format string, args ...any) error {
	return &failure{state: protocol.CallUnknown, text: fmt.Sprintf(format, args...)}
}

func invalidArguments(err error) error { return failf("Invalid arguments: %v", err) }

func needsSignIn(err error) bool {
	_, found := errors.AsType[*protocol.AuthFailure](err)
	return found
}

func (t *Tool) noLongerExists() error {
	return failf("The tool %s no longer exists, so the call did not run.", t.name)
}

const checkFirst = "Its outcome is unknown: it may or may not have taken effect. Check before retrying."

// cutOff says that a call has started, and that how it ended is not known.
func (t *Tool) cutOff(cause string) error {
	switch {
	case t.runsPrograms():
		return programCutOff(cause)
	case t.costly: // The model has nothing to check, so it is sent to the person.
		return unknownf("The call started but gave no result: %s. Its outcome is unknown: "+
			"it may have been billed, so it was not repeated. Check with the person before retrying.", cause)
	}
	return unknownf("The call was cut off after it started: %s. %s", cause, checkFirst)
}

func programCutOff(cause string) error {
	return unknownf("The call was cut off after it started: %s. Its outcome is unknown, as it did not reach its end. "+
		"Check before retrying: any calls that it made with effects are listed below.", cause)
}
