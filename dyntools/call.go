package dyntools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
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
	// MCP is nil unless the host speaks MCP.
	MCP *protocol.MCPRequest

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

// ReadOnly reports whether the call's tool is declared to have no effects.
func (c *Call) ReadOnly() bool { return c.execution != nil && c.execution.tool.readOnly }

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
		return *new(T), err
	}
	return decodeValue[T](form)
}

// Progress tells the host how the call is going. It waits until the host has
// taken the message, and does nothing once the call is stopped or has ended.
func (c *Call) Progress(message string) {
	if c.execution != nil && !c.guarding {
		c.execution.output.ownProgress.Store(true)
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

// ask puts a running tool's question, and returns when the tool may go on.
func (c *Call) ask(ctx context.Context, q persist.Question) (json.RawMessage, error) {
	x := c.execution
	if x == nil {
		return nil, errors.New("only a call that a runtime made can ask")
	}
	choices := strings.Join(q.Choices, "\x00")
	size := len(q.Title) + len(q.Schema) + len(choices)
	switch {
	case c.guarding:
		return nil, errors.New("a guardrail may not ask questions")
	case !x.tool.asks:
		return nil, fmt.Errorf("the tool %s may not ask questions: it needs the setting asks", x.tool.name)
	case strings.TrimSpace(q.Title) == "":
		return nil, errors.New("the question is empty")
	case size > x.rt.options.OutputLimit:
		return nil, fmt.Errorf("the question has %d bytes, and the limit is %d", size, x.rt.options.OutputLimit)
	}
	parts := [][]byte{[]byte(q.Kind), []byte(q.Title), q.Schema, []byte(choices)}
	if !x.tool.readOnly { // A yes for one folder is none for another.
		parts = append(parts, []byte(x.call.Cwd))
	}
	select {
	case x.asking <- struct{}{}:
		defer func() { <-x.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	q, err := x.guardQuestion(q)
	if err != nil {
		return nil, cmp.Or(x.ctx.Err(), err)
	}
	asked, err := x.inquire(ctx, q, digest(parts...))
	var answer *protocol.Answer
	if err == nil {
		answer, err = asked.Answer(ctx)
	}
	if err := cmp.Or(x.live.GoOn(x.details()), x.ctx.Err(), err); err != nil {
		return nil, err
	}
	if answer.Action != protocol.Submit {
		return nil, &DeclinedError{Action: answer.Action, Reason: answer.Reason}
	}
	return answer.Value, nil
}

// inquire puts a question to a person. basis is the same for the questions that one answer serves.
func (x *execution) inquire(ctx context.Context, q persist.Question, basis persist.Digest) (engine.Asked, error) {
	x.recordDigests()
	q = x.rt.options.Secrets.fitToShow(q)
	return x.live.Ask(ctx, persist.Interaction{Question: q, Basis: basis}, x.details())
}

// answerTo waits for a question that the call path has put, unless that has failed.
func (x *execution) answerTo(asked engine.Asked, err error) (*protocol.Answer, error) {
	if err != nil {
		return nil, err
	}
	return asked.Answer(x.ctx)
}

func (x *execution) progress(message string) {
	output, err := x.guardOutput(Output{Kind: OutputProgress, Content: []Content{{Text: message}}})
	if err == nil && len(output.Content) > 0 {
		masked := Content{Text: x.rt.options.Secrets.Mask(output.Content[0].Text)}
		x.live.Progress(protocol.Progress{Message: x.rt.shaper.cut(masked)})
	}
}
