package dyntools

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
)

// OutputSchema has every successful result checked against the schema of an
// object with "additionalProperties": false. A [Func] that returns a struct has
// one already.
func OutputSchema(raw json.RawMessage) Option {
	return func(t *Tool) {
		if t.output != nil {
			t.refuse(errors.New("it has two output schemas: a struct result gives one already"))
		}
		var err error
		if t.output, err = schema.Compile(raw); err != nil {
			t.refuse(fmt.Errorf("output schema: %w", err))
		} else if !t.output.Strict() {
			t.refuse(errors.New(`output schema: its root must have "additionalProperties": false`))
		}
	}
}

// FailureOutput turns the errors that the tool returns into a value that fits
// its output schema. A program gets that in place of {"error": "…"}. The call
// still counts as failed.
func FailureOutput[R any](convert func(err error) R) Option {
	return func(t *Tool) { t.failureOutput = func(err error) any { return convert(err) } }
}

// TimeoutOutput is like [FailureOutput], for a call that times out.
func TimeoutOutput(value any) Option {
	return func(t *Tool) {
		var err error
		t.timeoutOutput, err = encodeValue(value)
		t.refuse(err)
	}
}

func (t *Tool) checkOwnOutputs() error {
	switch {
	case t.output == nil && (t.failureOutput != nil || t.timeoutOutput != nil):
		return errors.New("a failure or timeout output needs an output schema")
	case t.timeoutOutput == nil:
		return nil
	}
	if err := t.output.Check(t.timeoutOutput); err != nil {
		return fmt.Errorf("the timeout output does not fit the output schema: %w", err)
	}
	return nil
}

// failure returns the result of an error that the tool returned.
func (t *Tool) failure(err error, secrets *Secrets) Result {
	if errors.Is(err, ErrUnknownOutcome) && !t.readOnly {
		result := Failure("%v", t.cutOff(err.Error()))
		result.unknown = true
		return result
	}
	if result, ok := secrets.authResult(err); ok {
		return result
	}
	if t.failureOutput == nil {
		return Failure("%v", err)
	}
	value, encodeErr := encodeValue(t.failureOutput(err))
	if encodeErr != nil {
		return Failure("%v; also: %v", err, encodeErr)
	}
	return Result{Structured: value, Failed: true}
}

// checkOutput holds a success to the output schema, and a failure too if it is
// the tool's own output.
func (t *Tool) checkOutput(result Result) error {
	switch {
	case t.output == nil || result.Failed && !t.ownFailure(result):
		return nil
	case result.Structured == nil:
		return errors.New("it is not JSON")
	}
	return t.output.Check(result.Structured)
}

func (t *Tool) ownFailure(result Result) bool {
	return t.output != nil && result.Failed && result.Structured != nil && len(result.Content) == 0
}
