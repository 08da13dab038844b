package dyntools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// DefaultTimeout is how long a tool may run unless [Timeout] says otherwise.
const DefaultTimeout = 60 * time.Second

// Handler runs a call whose arguments fit the tool's schema. It should return
// soon after ctx ends. An error, or a panic, reaches the model as a failure.
type Handler func(ctx context.Context, call *Call) (Result, error)

// Tool is something that a model can call. Make one with [Func] or [NewTool].
type Tool struct {
	name, description, kind string
	input, output           *schema.Schema
	run                     Handler

	readOnly, asks, resumable, deferred bool
	timeout                             time.Duration
	callers                             []protocol.CallerType
	approval                            func(arguments json.RawMessage) (bool, error)
	vet                                 func(arguments json.RawMessage) error
	fingerprint                         func(call *Call) ([]byte, error)

	err error // what is wrong with the definition
}

// NewTool returns a tool with a hand-written schema, which must describe an
// object. Faults in the definition are reported by [Tool.Check] and by [Open].
func NewTool(name, description string, inputSchema json.RawMessage, run Handler, options ...Option) *Tool {
	t := &Tool{
		name: name, description: description, kind: "function", run: run,
		timeout: DefaultTimeout, callers: []protocol.CallerType{protocol.Direct},
	}
	t.refuse(checkName(name))
	if run == nil {
		t.refuse(errors.New("it has no handler"))
	}
	var err error
	if t.input, err = schema.Compile(inputSchema); err != nil {
		t.refuse(fmt.Errorf("input schema: %w", err))
	} else if slices.ContainsFunc([]string{"anyOf", "oneOf", "allOf"}, t.input.Has) {
		t.refuse(errors.New("input schema: the model's API refuses anyOf, oneOf and allOf at the root; move it into a property"))
	}
	for _, option := range options {
		option(t)
	}
	return t
}

// Name returns the name by which the tool is called.
func (t *Tool) Name() string { return t.name }

// Check returns what is wrong with the tool's definition, if anything.
func (t *Tool) Check() error {
	if t.err != nil {
		return fmt.Errorf("tool %q: %w", t.name, t.err)
	}
	return nil
}

func (t *Tool) refuse(err error) {
	if t.err == nil {
		t.err = err
	}
}

// waits reports whether a call may wait on a person.
func (t *Tool) waits() bool { return t.asks || t.approval != nil }

// storable reports whether a call may reach the state file.
func (t *Tool) storable() bool { return !t.readOnly || t.waits() }

// repeatable reports whether a call may run again from the top.
func (t *Tool) repeatable() bool { return t.readOnly || t.resumable }

func (t *Tool) outputSchema() json.RawMessage {
	if t.output == nil {
		return nil
	}
	return t.output.JSON
}

// Option is a setting of a [Tool].
type Option func(*Tool)

// ReadOnly says that the tool has no effects, so its calls are not journalled
// and may run twice.
func ReadOnly() Option { return func(t *Tool) { t.readOnly = true } }

// Asks lets the tool ask a person questions while it runs.
func Asks() Option { return func(t *Tool) { t.asks = true } }

// Resumable says that a call that was cut off at a question may run again from
// the top. The same questions then get their recorded answers.
func Resumable() Option { return func(t *Tool) { t.resumable = true } }

// Defer has Codex leave the tool out of the prompt until the model searches for
// it.
func Defer() Option { return func(t *Tool) { t.deferred = true } }

// Timeout bounds a call's running time. The clock stands still while a person
// is asked.
func Timeout(limit time.Duration) Option {
	return func(t *Tool) {
		if t.timeout = limit; limit <= 0 {
			t.refuse(errors.New("the timeout must be positive"))
		}
	}
}

// Approval has a person approve each call before it runs.
func Approval() Option {
	return func(t *Tool) { t.approval = func(json.RawMessage) (bool, error) { return true, nil } }
}

// ApprovalIf has a person approve the calls for whose arguments needed is true.
func ApprovalIf[A any](needed func(arguments A) bool) Option {
	return func(t *Tool) {
		t.approval = func(raw json.RawMessage) (bool, error) {
			arguments, err := decodeValue[A](raw)
			return err == nil && needed(arguments), err
		}
	}
}

// AllowCallers says who may call the tool. The default is [protocol.Direct].
func AllowCallers(callers ...protocol.CallerType) Option {
	return func(t *Tool) {
		if t.callers = slices.Clone(callers); len(callers) == 0 {
			t.refuse(errors.New("the allowed callers must not be empty"))
		}
		for i, caller := range callers {
			if caller != protocol.Direct && caller != protocol.Programmatic {
				t.refuse(fmt.Errorf("an allowed caller must be %q or %q, not %q", protocol.Direct, protocol.Programmatic, caller))
			} else if slices.Index(callers, caller) != i {
				t.refuse(fmt.Errorf("the allowed caller %q is repeated", caller))
			}
		}
	}
}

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

// Type names the kind of tool in lists. The default is "function".
func Type(kind string) Option { return func(t *Tool) { t.kind = kind } }

// Vet adds a check of the arguments that a schema cannot express. It runs
// before a person is asked and before anything is journalled.
func Vet(check func(arguments json.RawMessage) error) Option {
	return func(t *Tool) { t.vet = check }
}

// Fingerprint adds to what an approval rests on, which is otherwise the tool's
// declaration and the working folder. When the bytes that take returns change,
// a person is asked again. It may only read the call's fields.
func Fingerprint(take func(call *Call) ([]byte, error)) Option {
	return func(t *Tool) { t.fingerprint = take }
}
