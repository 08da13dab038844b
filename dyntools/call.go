package dyntools

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Call is a tool's view of the call that it runs. Its methods are safe for
// concurrent use; questions are put one at a time. One that a test makes itself
// drops progress, and can neither ask nor call.
type Call struct {
	ThreadID, TurnID, CallID, Tool string
	// Cwd is the thread's working folder, or else the process's.
	Cwd string
	// Arguments fit the tool's schema. Their defaults are filled in, unless the tool
	// has [ExactArguments].
	Arguments json.RawMessage
	// Caller is nil unless the host sent one.
	Caller *protocol.Caller

	execution *execution
	decoded   schema.Object // It is Arguments, or nil.
	guarding  bool          // A check such as a guardrail has it, and may only read it.
}

// Text returns the argument of that name if it is a string, and otherwise "". It
// may not see a change that the tool has made to Arguments.
func (c *Call) Text(name string) string {
	if c.decoded != nil {
		return c.decoded.Text(name)
	}
	return schema.Decode(c.Arguments).Text(name)
}

// DeclinedError says that a person denied or dismissed a question.
type DeclinedError struct {
	Action protocol.Action
	Reason string
}

func (e *DeclinedError) Error() string {
	text := "The request was denied."
	if e.Action == protocol.Dismiss {
		text = "The question was dismissed."
	}
	if e.Reason != "" {
		text += " Reason: " + e.Reason
	}
	return text
}

// AskText asks a person for a text, and waits for it. Choices are suggestions.
// The tool needs [Asks]. If the person declines, the error is a
// [*DeclinedError]; if the call is stopped, it is a context's error.
func (c *Call) AskText(ctx context.Context, question string, choices ...string) (string, error) {
	value, err := c.ask(ctx, persist.Question{Kind: protocol.KindText, Title: question, Choices: choices})
	if err != nil {
		return "", err
	}
	var text string
	err = jsonv2.Unmarshal(value, &text)
	return text, err
}

// AskForm is like [Call.AskText], for an object that fits a JSON Schema.
func (c *Call) AskForm(ctx context.Context, question string, form json.RawMessage) (json.RawMessage, error) {
	compiled, err := schema.Compile(form)
	if err != nil {
		return nil, fmt.Errorf("the form's schema: %w", err)
	}
	value, err := c.ask(ctx, persist.Question{Kind: protocol.KindForm, Title: question, Schema: form})
	if err != nil {
		return nil, err
	}
	return compiled.Fill(value)
}

// Ask is [Call.AskForm] with the form taken from the struct T.
func Ask[T any](ctx context.Context, call *Call, question string) (T, error) {
	form, err := schema.Of(reflect.TypeFor[T]())
	if err == nil {
		form, err = call.AskForm(ctx, question, form)
	}
	if err != nil {
		var zero T
		return zero, err
	}
	return decodeValue[T](form)
}

// Progress tells the host how the call is going. It waits until the host has
// taken the message, and does nothing once the call is stopped or has ended.
func (c *Call) Progress(message string) {
	if c.execution != nil && !c.guarding {
		c.execution.progress(message)
	}
}

// Grace is how long a tool whose context has ended may spend on a gentle stop,
// such as between SIGTERM and SIGKILL.
func (c *Call) Grace() time.Duration {
	if c.execution == nil {
		return time.Second
	}
	return c.execution.rt.engine.Grace()
}
