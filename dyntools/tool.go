package dyntools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// These hold unless [Timeout] and [BackgroundAfter] say otherwise.
const (
	defaultTimeout         = 60 * time.Second
	defaultJobTimeout      = 24 * time.Hour
	defaultBackgroundAfter = 10 * time.Second
)

// Handler runs a call whose arguments fit the tool's schema. It should return
// soon after ctx ends. An error, or a panic, reaches the model as a failure.
type Handler func(ctx context.Context, call *Call) (Result, error)

// Tool is something that a model can call. Make one with [Func] or [NewTool].
type Tool struct {
	name, description, kind string
	input, output           *schema.Schema
	declaredOutput          func() json.RawMessage
	run                     Handler

	readOnly, resumable bool
	asks                bool
	asksSeldom          bool // It asks, but is not declared as one that waits.
	deferred            bool
	costly              bool
	exact               bool // Its arguments are checked, but never changed.
	timeout             time.Duration
	background          bool
	backgroundAfter     time.Duration
	usesWorker          bool // Its jobs run in a worker, if the runtime has one.
	replays             bool // Its programs go on from their steps after a takeover.
	callers             []protocol.CallerType
	connection          Connection
	secretNames         []string

	approval    func(arguments json.RawMessage) (bool, error)
	policy      policy
	commandLine func(*Call) ([]string, error)
	vet         func(arguments json.RawMessage) error
	fingerprint func(call *Call) ([]byte, error)
	refresh     func(context.Context, *Call) error
	folders     func(*Call) []string
	prepare     func(context.Context, *InitJob) (string, error)

	preconditions    []func(*Call) error
	inputGuardrails  []func(context.Context, *Call) error
	outputGuardrails []func(context.Context, *Call, Output) (Output, error)
	guardrailTimeout time.Duration
	failureOutput    func(error) any
	timeoutOutput    json.RawMessage
	keepsOutput      bool

	describe     func(callable []protocol.Tool) string // It is set if the tool runs programs.
	programsWait bool                                  // Its programs may call a tool that waits on a person.
	callable     []*Tool                               // They are the tools that its programs may call.

	wrapped *protocol.MCPTool
	relay   bool // It is from [NewRelay].

	cachedVersion func() string // It spares each turn of each thread a digest of every schema.

	own  bool  // It is one of the sidecar's own tools.
	gone bool  // It only stands for the tool of a stored call, which no longer exists.
	err  error // It is what is wrong with the definition.
}

// NewTool returns a tool with a hand-written schema, which must describe an
// object. Faults in the definition are reported by [Tool.Check] and by [Open].
func NewTool(name, description string, inputSchema json.RawMessage, run Handler, options ...Option) *Tool {
	t := &Tool{
		name: name, description: description, kind: "function", run: run,
		backgroundAfter: defaultBackgroundAfter, callers: []protocol.CallerType{protocol.Direct},
	}
	t.cachedVersion = sync.OnceValue(t.computeVersion)
	t.refuse(protocol.CheckName(name))
	if run == nil {
		t.refuse(errors.New("it has no handler"))
	}
	var err error
	if t.input, err = schema.Compile(inputSchema); err != nil {
		t.refuse(fmt.Errorf("input schema: %w", err))
	} else if slices.ContainsFunc([]string{"anyOf", "oneOf", "allOf"}, t.input.Has) {
		const atRoot = "input schema: the model's API refuses anyOf, oneOf and allOf at the root; " +
			"move it into a property"
		t.refuse(errors.New(atRoot))
	}
	for _, option := range options {
		option(t)
	}
	if t.background {
		t.timeout = cmp.Or(t.timeout, defaultJobTimeout)
	}
	t.timeout = cmp.Or(t.timeout, defaultTimeout)
	t.refuse(t.checkOwnOutputs())
	return t
}

// Name returns the name by which the tool is called.
func (t *Tool) Name() string { return t.name }

// Check returns what is wrong with the tool's definition, if anything.
func (t *Tool) Check() error {
	if err := cmp.Or(t.err, t.policy.err); err != nil {
		return fmt.Errorf("tool %q: %w", t.name, err)
	}
	return nil
}

// refuse notes a fault in the definition. The first one stands.
func (t *Tool) refuse(err error) { t.err = cmp.Or(t.err, err) }

// mayNeedApproval reports whether the tool's approval, or one of its rules, may hold a call for a person.
func (t *Tool) mayNeedApproval() bool { return t.approval != nil || t.policy.ruleAsks }

// mayAsk reports whether a call may put a question to a person: its own, or an approval.
func (t *Tool) mayAsk() bool {
	return t.asks || t.mayNeedApproval() || t.connection != nil && t.connection.Confirms()
}

// waits reports whether a turn should wait for a call, as a person may be asked.
// A new credential is confirmed too seldom to count, and stays pending if the turn ends.
func (t *Tool) waits() bool { return t.asks && !t.asksSeldom || t.mayNeedApproval() || t.programsWait }

// patience bounds a check that comes before the tool runs. The model waits for that, even
// if the call is to become a job.
func (t *Tool) patience() time.Duration {
	if t.background {
		return min(t.timeout, defaultTimeout)
	}
	return t.timeout
}

// recovery says what may be done with a call that was cut off.
func (t *Tool) recovery() persist.Recovery {
	switch {
	case t.replays && (!t.readOnly || t.programsWait): // A question of a read-only one must not be lost either.
		return persist.Continue
	case t.readOnly:
		return persist.Rerun
	case t.resumable:
		return persist.Replay
	}
	return persist.Never
}

func (t *Tool) outputSchema() json.RawMessage {
	if t.output == nil {
		return nil
	}
	return t.output.JSON
}
