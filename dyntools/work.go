package dyntools

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// work is a call of a tool, as the engine sees it: an [engine.Work]. path.go has how it
// runs. This file has how its other endings are told to a model.
type work struct {
	rt *Runtime
	// planned is the definition with which the call came. revised, if set, has taken its place.
	planned           definition
	revised           atomic.Pointer[definition]
	cwd               string
	caller            *protocol.Caller
	mcp               *protocol.MCPRequest
	jobPolicy         protocol.JobPolicy
	fromProgram       bool
	mayUseWorker      bool // The sidecar's program that has made it can come back for its outcome.
	ofReadOnlyProgram bool // That program may be run again, so its calls must have no effects.
	mustNotWait       bool // It is refused if its tool may wait on a person.
	hostCuts          bool // Its host may cut a long text.
	// hostKeepsJobs is false for a host that takes no handles. It may end as soon as it has the result.
	hostKeepsJobs bool
	// The rest are atomic, since a walk that began before its claim may still read them.
	// begun says that its tool may have had effects in an earlier run.
	begun atomic.Bool
	// resumed says that it is a program which an earlier run has begun.
	resumed atomic.Bool
	// lostEarlier says that it is a program's read-only call, which an earlier run may have made.
	lostEarlier atomic.Bool
	// screened says that its arguments have passed the input guardrails.
	screened atomic.Bool

	tag    callTag
	output callOutput
}

func (w *work) Failed(err error) engine.Outcome {
	if repeat, ok := errors.AsType[*persist.RepeatError](err); ok {
		return w.rt.shaper.refusal(repeat, w.fromProgram)
	}
	if limit, ok := errors.AsType[*persist.JobLimitError](err); ok {
		err = tooManyJobs(limit.Running)
	}
	if cut, ok := errors.AsType[*engine.CutOffError](err); ok {
		err = w.present().tool.cutOff(cut.Cause)
	}
	return w.rt.shaper.failure(err)
}

func (w *work) Inherit(r *persist.Record) {
	w.tag.inherit(r.Job.ID)
	w.begun.Store(r.Started)
	w.resumed.Store(r.Started && r.Recovery == persist.Continue)
	w.lostEarlier.Store(false) // Its record says how it stands.
}

func (w *work) Crashed(cause any) engine.Outcome { return w.rt.shaper.shape(w.panicked(cause)) }

// panicked does not log the cause, since no guardrail has seen it yet.
func (w *work) panicked(cause any) Result {
	if cause == nil {
		cause = "its goroutine exited"
	}
	w.rt.options.Log.Error().Str("tool", w.present().tool.name).Bytes("stack", debug.Stack()).Msg("a tool panicked")
	return Failure("The tool %s failed with a panic: %v", w.present().tool.name, cause)
}

// paidFor reports whether an outcome is the success of a [Costly] tool.
func (w *work) paidFor(o engine.Outcome) bool { return o.Result.Success && w.present().tool.costly }

func (w *work) Recorded(r *persist.Record, earlier bool) engine.Outcome {
	o := w.rt.withOutputSoFar(w.rt.shaper.withBlobs(r, true), r)
	if !earlier {
		return o
	}
	kept := o.Result.Kept
	cut := kept != nil && strings.HasPrefix(textOf(o.Result), kept.Line())
	o.Earlier = earlierNote(r)
	o.Result.Items = slices.Insert(slices.Clone(itemsOf(o.Result)), 0, protocol.TextItem(o.Earlier))
	if cut { // That line comes first even so.
		o.Result.Items = protocol.Lead(kept.Line(), o.Result.Items)
	}
	return o
}

func (w *work) Substitute(o engine.Outcome, started bool, err error) engine.Outcome {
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
		o.Result = withWarnings(o.Result, w.present().tool, children)
	} else if len(children) > 0 || !w.present().tool.gone { // A tool that has gone may have been no program.
		o.Result = withEffects(o.Result, w.present().tool, children)
	}
	return o
}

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

const invalidPrefix = "Invalid arguments: "

func invalidArguments(err error) error { return failf(invalidPrefix+"%v", err) }

func needsSignIn(err error) bool {
	_, found := errors.AsType[*protocol.AuthFailure](err)
	return found
}

func (t *Tool) noLongerExists() error {
	return failf("The tool %s no longer exists, so the call did not run.", t.name)
}

const (
	// itsOutcomeIsUnknown has the words that the rule for repeats looks for in a program's result.
	itsOutcomeIsUnknown = "Its " + persist.UnknownOutcome
	checkFirst          = itsOutcomeIsUnknown + ": it may or may not have taken effect. Check before retrying."
)

// cutOff says that a call has started, and that how it ended is not known.
func (t *Tool) cutOff(cause string) error {
	switch {
	case t.runsPrograms():
		return programCutOff(cause)
	case t.costly: // The model has nothing to check, so it is sent to the person.
		return unknownf("The call started but gave no result: %s. %s: it may have been billed, "+
			"so it was not repeated. Check with the person before retrying.", cause, itsOutcomeIsUnknown)
	}
	return unknownf("The call was cut off after it started: %s. %s", cause, checkFirst)
}

func programCutOff(cause string) error {
	return unknownf("The call was cut off after it started: %s. %s, as it did not reach its end. "+
		"Check before retrying: any calls that it made with effects are listed below.", cause, itsOutcomeIsUnknown)
}

// cannotGoOn words why a program that was taken over is not run again.
func cannotGoOn(refusal error) string {
	cause := strings.TrimPrefix(refusal.Error(), "The call did not run: ")
	return fmt.Sprintf("%s, and it could not go on (%s)", protocol.ReasonLost.Explain(), strings.TrimSuffix(cause, "."))
}
