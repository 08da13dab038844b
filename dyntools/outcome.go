package dyntools

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// outcome is how a job ended.
type outcome struct {
	state  protocol.CallState
	result persist.Result
	stowed *stowage
	// err, if set, is the reply in place of the result.
	err error
	// recorded says that it comes from the state, and ran that the tool has just run.
	recorded, ran bool
	// refused says that the call did not run because it repeats an earlier one.
	refused bool
	// earlier, if set, is the note that marks it as an earlier call's outcome.
	earlier string
}

// outcomeOf returns the outcome of a call that its tool did not end.
func (rt *Runtime) outcomeOf(err error) outcome {
	if result, ok := rt.options.Secrets.authResult(err); ok {
		return rt.shape(result)
	}
	o := rt.shape(Failure("%v", err))
	_, o.refused = errors.AsType[*refusal](err)
	if f, ok := errors.AsType[*failure](err); ok {
		o.state = f.state
	} else if hostsFault(err) {
		o.err = err
	}
	return o
}

// paidFor reports whether an outcome is the success of a [Costly] tool.
func (j *job) paidFor(o outcome) bool { return o.result.Success && j.tool.costly }

// unrecordedOutcome stands in for that of a started call, which the state did not take.
func (j *job) unrecordedOutcome(o outcome, err error) outcome {
	if !j.paidFor(o) {
		return j.rt.outcomeOf(outcomeUnrecorded(err))
	}
	told := j.rt.outcomeOf(resultUnrecorded(err))
	told.result.Items = append(told.result.Items, o.items()...)
	return told
}

// recordedOutcome returns how a stored call ended.
func (rt *Runtime) recordedOutcome(r *persist.Record, earlier bool) outcome {
	var o outcome
	switch {
	case r.Result != nil:
		o = outcome{state: r.State, result: *r.Result}
	case r.Effects != "":
		o = rt.outcomeOf(programCutOff(explain(r.Reason)))
	case r.State == protocol.CallUnknown && r.ReadOnly:
		o = rt.outcomeOf(&failure{state: r.State, text: fmt.Sprintf("The call was stopped while it ran: %s.", explain(r.Reason))})
	case r.State == protocol.CallUnknown:
		o = rt.outcomeOf(rt.shelf.now().tools[r.Tool].cutOff(explain(r.Reason)))
	default:
		o = rt.outcomeOf(&failure{state: r.State, text: fmt.Sprintf("The call was cancelled before it ran: %s.", explain(r.Reason))})
	}
	if r.Effects != "" {
		o.result = withEffects(o.result, r.Effects)
	}
	o.recorded = true
	o.refused = r.Refused
	if earlier {
		o.earlier = earlierNote(r)
		o.result.Items = append([]protocol.ContentItem{protocol.TextItem(o.earlier)}, o.items()...)
	}
	return o
}

func (o outcome) items() []protocol.ContentItem {
	switch {
	case len(o.result.Items) > 0:
		return o.result.Items
	case o.result.Structured != nil:
		return []protocol.ContentItem{protocol.TextItem(string(o.result.Structured))}
	}
	return []protocol.ContentItem{}
}

// wire returns the result in the form that a request takes.
func (o outcome) wire(params protocol.CallParams) protocol.CallResult {
	if o.err != nil {
		return protocol.CallResult{}
	}
	wire := protocol.CallResult{Success: o.result.Success, Caller: params.Caller, Structured: o.result.Structured, Earlier: o.earlier}
	if params.Caller.IsProgram() && (!o.result.Success || o.result.Structured != nil) { // a program takes JSON alone
		if params.SupportedResultFormat == protocol.StructuredFormat {
			wire.StructuredContent = o.value()
		} else {
			wire.ContentItems = []protocol.ContentItem{protocol.TextItem(string(o.value()))}
		}
		return wire
	}
	structured := params.SupportedResultFormat == protocol.StructuredFormat
	if value := o.result.Structured; structured && wire.Success && len(o.result.Items) == 0 && value != nil {
		wire.StructuredContent = value
		return wire
	}
	wire.ContentItems = o.items()
	if structured && !wire.Success && !slices.ContainsFunc(wire.ContentItems, func(item protocol.ContentItem) bool { return item.Text == nil }) {
		wire.ErrorMessage, wire.ContentItems = wire.Text(), nil
	}
	return wire
}

func (o outcome) completed(call persist.Call) protocol.Completed {
	return protocol.Completed{
		ThreadID: call.ThreadID, TurnID: call.TurnID, CallID: call.CallID, Tool: call.Tool, Arguments: call.Arguments,
		State: o.state, Result: o.wire(protocol.CallParams{Caller: call.Caller}), Ran: o.ran,
	}
}

func (o outcome) size() int {
	size := len(o.result.Structured)
	for _, item := range o.result.Items {
		if size += len(item.ImageURL) + len(item.AudioURL); item.Text != nil {
			size += len(*item.Text)
		}
	}
	return size
}
