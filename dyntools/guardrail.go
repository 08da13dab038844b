package dyntools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
)

const (
	defaultGuardrailTimeout = 10 * time.Second
	// maxGuarded is how much of a stream is kept, at each end, for guardrails.
	maxGuarded = 16 << 20
)

// InputGuardrail adds a check of each call, whose arguments fit the schema. It
// runs before a person is asked to approve, and again after the answer. An
// error rejects the call, and is what the model is told. So does a panic, or no
// verdict within the [GuardrailTimeout].
func InputGuardrail(check func(ctx context.Context, call *Call) error) Option {
	return func(t *Tool) { t.inputGuardrails = append(t.inputGuardrails, check) }
}

// OutputGuardrail adds a check of all that the tool says, before any of it is
// cut, stored or sent. It returns the output to go on with, and rejects as an
// [InputGuardrail] does. A rejected result fails the call, a rejected question
// is an error to the tool, and rejected progress is dropped.
func OutputGuardrail(check func(ctx context.Context, call *Call, output Output) (Output, error)) Option {
	return func(t *Tool) { t.outputGuardrails = append(t.outputGuardrails, check) }
}

// GuardrailTimeout bounds each run of a guardrail, a rule's function or a preview. The default
// is 10 s, or the tool's timeout if that is shorter.
func GuardrailTimeout(limit time.Duration) Option {
	return func(t *Tool) {
		t.guardrailTimeout = limit
		if limit <= 0 {
			t.refuse(errors.New("the guardrails' timeout must be positive"))
		}
	}
}

// OutputKind says what an [Output] is.
type OutputKind string

// The kinds of output.
const (
	OutputResult   OutputKind = "result"
	OutputFailure  OutputKind = "failure"
	OutputProgress OutputKind = "progress"
	// OutputQuestion has the question and then its choices as Content, and a
	// form's schema as Structured. A guardrail must keep the number of pieces.
	OutputQuestion OutputKind = "question"
	// OutputPreview has the text of a [Preview] and then why it failed, if it did. A guardrail
	// must keep both pieces.
	OutputPreview OutputKind = "preview"
)

// Output is something that a tool says. Text of any media type is in the Text of
// its piece. A guardrail may change the pieces in place.
type Output struct {
	Kind       OutputKind
	Content    []Content
	Structured json.RawMessage

	vetted []string // They are as in a Result.
}

// takeSlot is for a check that may be a command. A dry run takes none, since the engine does not know of it.
func (x *execution) takeSlot() error {
	if x.live == nil {
		return x.ctx.Err()
	}
	return x.live.TakeSlot()
}

// restricted reports whether the checks of [Options.Restrict] apply.
func (d *definition) restricted() bool {
	return d.tool.mayNeedApproval() || d.tool.connection != nil || d.project != ""
}

// guardInput holds a slot while the guardrails run, since they may be commands.
func (x *execution) guardInput() error {
	if err := x.checkPreconditions(); err != nil {
		return err
	}
	checks := x.tool.inputGuardrails
	if x.restricted() {
		checks = slices.Concat(x.rt.options.restrictions, checks)
	}
	if len(checks) == 0 {
		return nil
	}
	if err := x.takeSlot(); err != nil {
		return err
	}
	for _, check := range checks {
		if err := x.guard(check); err != nil {
			return failf("A guardrail rejected the call, so it did not run: %v", err)
		}
	}
	x.screened.Store(true)
	return nil
}

func (x *execution) guardOutput(output Output) (Output, error) {
	if len(x.tool.outputGuardrails) == 0 {
		return output, nil
	}
	said := Result{Content: output.Content, Structured: output.Structured, vetted: output.vetted}
	safe := x.rt.options.Secrets.maskResult(said)
	output.Content = slices.Clone(safe.Content)
	output.Structured = safe.Structured
	for i := range output.Content {
		piece := &output.Content[i]
		if piece.omitted > 0 {
			return Output{}, fmt.Errorf("it is over %d MiB, which is too large to check", 2*maxGuarded>>20)
		}
		piece.toText()
	}
	for _, check := range x.tool.outputGuardrails {
		checked := output // A guardrail that is left behind may still write to it.
		err := x.guard(func(ctx context.Context, call *Call) (err error) {
			checked, err = check(ctx, call, checked)
			return err
		})
		if err != nil {
			return Output{}, err
		}
		output.Content = checked.Content
		output.Structured = checked.Structured
	}
	if !bytes.Equal(output.Structured, safe.Structured) {
		followStructured(said, output)
	}
	return output, nil
}

func (x *execution) guardResult(result Result) (Result, error) {
	said := Output{Kind: OutputResult, Content: result.Content, Structured: result.Structured, vetted: result.vetted}
	if result.Failed {
		said.Kind = OutputFailure
	}
	output, err := x.guardOutput(said)
	if err != nil {
		return Result{}, fmt.Errorf("a guardrail withheld its %s: %w", said.Kind, err)
	}
	if len(x.tool.outputGuardrails) > 0 && len(output.Content) == len(result.Content) {
		for i, piece := range result.Content { // A guardrail may have put new pieces in their places.
			output.Content[i].role = piece.role
			output.Content[i].keepEnd = piece.keepEnd
		}
	}
	result.Content = output.Content
	result.Structured = output.Structured
	return result, nil
}

// followStructured updates a piece that repeats a structured value which the guardrails have
// changed. They may have changed only the value, or have missed in its text what JSON escapes.
func followStructured(before Result, after Output) {
	if len(before.Structured) == 0 || len(before.Content) != len(after.Content) {
		return
	}
	for i, piece := range before.Content {
		if piece.Text == string(before.Structured) {
			after.Content[i] = Content{Text: string(after.Structured)}
		}
	}
}

func (x *execution) guardQuestion(q persist.Question) (persist.Question, error) {
	asked := Output{Kind: OutputQuestion, Content: []Content{{Text: q.Title}}, Structured: q.Schema}
	for _, choice := range q.Choices {
		asked.Content = append(asked.Content, Content{Text: choice})
	}
	output, err := x.guardOutput(asked)
	if err == nil && len(output.Content) != len(asked.Content) {
		err = errors.New("it changed the question's shape")
	}
	if err == nil && q.Schema != nil && !bytes.Equal(output.Structured, q.Schema) {
		q.Schema = output.Structured
		_, err = schema.Compile(q.Schema)
	}
	if err != nil {
		return q, fmt.Errorf("a guardrail withheld the question: %w", err)
	}
	q.Title = output.Content[0].Text
	q.Choices = nil
	for _, choice := range output.Content[1:] {
		q.Choices = append(q.Choices, choice.Text)
	}
	return q, nil
}

// guard runs one guardrail, or a rule's function. Only its own nil lets anything through.
func (x *execution) guard(check func(context.Context, *Call) error) error {
	return x.runCheck("it gave no verdict within %v", check)
}

// runCheck runs a function within the guardrails' timeout, for which late is the format of the error.
// One that ignores its context is left behind after the grace that a tool gets.
func (x *execution) runCheck(late string, check func(context.Context, *Call) error) error {
	limit := cmp.Or(x.tool.guardrailTimeout, min(x.tool.timeout, defaultGuardrailTimeout))
	ctx, cancel := deadline.WithTimeoutCause(x.ctx, limit, fmt.Errorf(late, limit))
	defer cancel()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	call := x.readOnlyCall()
	verdict := make(chan error, 1)
	go func() {
		err := errors.New("it broke") // A panic's text might quote the output.
		defer func() {
			if recover() != nil {
				x.rt.options.Log.Error().Str("tool", call.Tool).Bytes("stack", debug.Stack()).
					Msg("a guardrail, a rule or a preview panicked")
			}
			verdict <- err
		}()
		err = check(ctx, call)
	}()
	select {
	case err := <-verdict:
		return cmp.Or(context.Cause(ctx), err)
	case <-ctx.Done():
	}
	select {
	case <-verdict:
	case <-time.After(2 * x.rt.engine.Grace()):
	}
	return context.Cause(ctx)
}
