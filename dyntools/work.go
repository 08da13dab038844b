package dyntools

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// work is a call of a tool, as the engine sees it: an [engine.Work]. path.go has how it
// runs. This file has how its other endings are told to a model.
type work struct {
	rt          *Runtime
	tool        *Tool // It may be replaced by a later definition, until it runs.
	cwd         string
	caller      *protocol.Caller
	fromProgram bool
	storable    bool              // The call is in the state, or may come to be.
	secrets     map[string]string // They are its thread's own.
}

func (w *work) Failed(err error) engine.Outcome {
	if repeat, ok := errors.AsType[*persist.RepeatError](err); ok {
		return w.rt.shaper.refusal(repeat, w.fromProgram)
	}
	if cut, ok := errors.AsType[*engine.CutOffError](err); ok {
		err = w.tool.cutOff(cut.Cause)
	}
	return w.rt.shaper.failure(err)
}

func (w *work) Crashed(cause any) engine.Outcome { return w.rt.shaper.shape(w.panicked(cause)) }

// panicked does not log the cause, since no guardrail has seen it yet.
func (w *work) panicked(cause any) Result {
	if cause == nil {
		cause = "its goroutine exited"
	}
	w.rt.options.Log.Error().Str("tool", w.tool.name).Bytes("stack", debug.Stack()).Msg("a tool panicked")
	return Failure("The tool %s failed with a panic: %v", w.tool.name, cause)
}

func (w *work) TimedOut(late *engine.Outcome) engine.Outcome {
	t := w.tool
	if late != nil && w.paidFor(*late) {
		return *late
	}
	cause := fmt.Sprintf("it timed out after %v", t.timeout)
	err := t.cutOff(cause)
	if t.readOnly {
		err = failf("The tool %s gave no result: %s.", t.name, cause)
	}
	o := w.rt.shaper.failure(err)
	o.Ran = true
	if late != nil && t.keepsOutput && len(t.outputGuardrails) == 0 {
		if soFar := (protocol.CallResult{ContentItems: late.Result.Items}).Text(); soFar != "" {
			o.Result.Items[0] = protocol.TextItem(*o.Result.Items[0].Text + "\n" + soFar)
		}
	}
	if t.timeoutOutput != nil {
		o.Result.Structured = t.timeoutOutput
		o.Result.Own = true
		o.Result.Items = append(o.Result.Items, protocol.TextItem(string(t.timeoutOutput)))
	}
	return o
}

// paidFor reports whether an outcome is the success of a [Costly] tool.
func (w *work) paidFor(o engine.Outcome) bool { return o.Result.Success && w.tool.costly }

func (w *work) Recorded(r *persist.Record, earlier bool) engine.Outcome {
	o := w.rt.shaper.withBlobs(w.rt.shaper.recorded(r))
	if earlier {
		o.Earlier = earlierNote(r)
		o.Result.Items = slices.Insert(slices.Clone(itemsOf(o.Result)), 0, protocol.TextItem(o.Earlier))
	}
	return o
}

func (w *work) Unrecorded(o engine.Outcome, started bool, err error) engine.Outcome {
	s := w.rt.shaper
	switch {
	case o.Ran && !started: // It is read-only, so a repeat would do no harm.
		return o
	case !started:
		return s.failure(failf("The call did not run, and that could not be recorded (%v). "+
			"It is still stored, so it may go on after a restart. Check before retrying.", err))
	case !w.paidFor(o):
		return s.failure(unknownf("The call ran, but how it ended could not be recorded (%v). %s", err, checkFirst))
	}
	told := s.failure(unknownf("The call succeeded, but that could not be recorded (%v). "+
		"Do not make the call again: its result follows.", err))
	told.Result.Items = append(told.Result.Items, itemsOf(o.Result)...)
	return told
}

func (w *work) WithChildren(o engine.Outcome, children []*persist.Record) engine.Outcome {
	if o.Result.Success {
		o.Result = withRefusals(o.Result, w.tool, children)
	} else {
		o.Result = withEffects(o.Result, w.tool, children)
	}
	return o
}
