package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// item names a call as Codex's item/completed does.
type item struct{ turnID, callID string }

// call is an item/tool/call that may be ours, from when it is read until Codex
// reports that it has ended.
type call struct {
	id     string
	thread *thread
	item   item
	format string
	step   int // the thread's step in which it came

	// tool and arguments are the inner ones of a call of call_tool, once it has been submitted.
	tool      string
	arguments json.RawMessage
	// cutSize is how many bytes of its result are sure to reach the model.
	cutSize  int
	activity activity
	// handle is the job that it has become, unless the model has been told of that in a notice.
	handle string
	// reportedJobs are those whose outcomes its result gives.
	reportedJobs []string

	// replied says that Codex has been sent the result that receipt stands for.
	replied bool
	receipt dyntools.Receipt
	// dropped says that Codex gave the call up before it had a reply.
	dropped bool
	// outlivedTurn says that its turn ended before it had a reply, so it is being stopped.
	outlivedTurn bool
	// succeeded says that the reply was a success.
	succeeded bool
}

// callLocked takes a call that is ours, and passes on any other.
func (s *session) callLocked(f wire.Frame) {
	params, err := paramsOf[protocol.CallParams](f)
	switch {
	case s.calls[f.ID] != nil: // A resume sends pending calls again.
		return
	case err != nil || !s.mayOwnLocked(params):
		s.toClient.Put(f.Line)
		return
	case s.suspended:
		return
	case len(wire.Trim(f.Line)) > s.options.Limits.Line:
		cause := s.tooLarge(f, "Codex").Message
		s.toCodex.Send(callResponse(f.ID, failure("", "The call was not run: "+cause+".")))
		return
	}
	t := s.threadLocked(params.ThreadID)
	c := &call{id: f.ID, thread: t, item: item{params.TurnID, params.CallID}, format: params.SupportedResultFormat}
	c.step = t.steps
	c.tool = params.Tool
	c.arguments = params.Arguments
	s.calls[c.id] = c
	t.calls = append(t.calls, c)
	s.dropTakenOverLocked(t)
	if t.placed {
		s.submitLocked(c, params)
		return
	}
	line := bytes.Clone(f.Line)
	t.unplaced = append(t.unplaced, func() {
		if s.mayOwnLocked(params) {
			s.submitLocked(c, params)
			return
		}
		s.forgetCallLocked(c)
		if !c.dropped { // The client must not get a call after the report of its end.
			s.toClient.Put(line)
		}
	})
	if len(t.unplaced) == 1 {
		s.lookUps.Go(func() { s.locate(t.id, 0) })
	}
}

// mayOwnLocked reports whether a call is ours or, in a thread that is not yet
// placed, whether it can be.
func (s *session) mayOwnLocked(params protocol.CallParams) bool {
	if params.Namespace != "" && !ourNamespace(params.Namespace) {
		return false
	}
	if params.Namespace == "" && s.keptApartLocked(params.Tool) {
		return false
	}
	t := s.threads[params.ThreadID]
	if t == nil || !t.placed {
		t = &thread{tools: s.rt.Known(params.ThreadID)}
	}
	switch {
	case t.tools != nil:
		return t.owns(params)
	case params.Namespace != "" || s.options.terminal:
		return true
	}
	// A resumed thread with no tool on record began without ours.
	return !t.inherited && s.names[params.Tool]
}

// submitLocked refuses a call past the backlog's limit. Codex must go on being
// read, since its next frame may be what ends the others.
func (s *session) submitLocked(c *call, params protocol.CallParams) {
	if s.door.Full() || c.dropped {
		busy := protocol.Errorf(protocol.Busy, "too many calls are waiting; try again later")
		s.replyLocked(c, protocol.CallResult{}, dyntools.Receipt{}, busy)
		return
	}
	c.cutSize = s.cutSizeLocked(c.thread)
	params.HostCuts = true
	params.HostLimit = c.cutSize
	params.Job = s.jobPolicyLocked(c)
	request := s.rt.Submit(params, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		result = keepDigits(c.noteCut(result))
		s.locked(func() { s.callEndedLocked(c, result, receipt, err) })
		s.toCodex.AwaitRoom()
	})
	c.tool, c.arguments = request.Tool()
}

// callEndedLocked takes the runtime's reply to a call.
func (s *session) callEndedLocked(c *call, result protocol.CallResult, receipt dyntools.Receipt, err error) {
	if reportsOnJobs(c.tool) {
		if rest, changed := c.thread.withoutSentOutcomes(result); changed {
			receipt.Undelivered() // The outcomes come as notices then, with receipts of their own.
			receipt = dyntools.Receipt{}
			result = rest
		}
		c.reportedJobs = jobsReportedIn(result.Text())
	}
	if result.Kept != nil && c.thread.lacksReader() {
		result = noteNoReader(result)
	}
	s.noteJobsLocked(c, result)
	s.replyLocked(c, result, receipt, err)
	s.updateStatusLocked(c.thread)
	s.sendJobOutcomesLocked(c.thread)
}

func (s *session) replyLocked(c *call, result protocol.CallResult, receipt dyntools.Receipt, err error) {
	switch {
	case c.dropped:
		s.undeliveredLocked(c, receipt)
	case s.suspended:
		// With any reply Codex would go on with the turn. With none the model sees
		// "aborted", as after a crash, and its retry joins the call.
		receipt.Undelivered()
	case errors.Is(err, protocol.Fenced) || errors.Is(err, protocol.Detached):
		s.undeliveredLocked(c, receipt)
		if t := c.thread; t.interrupts > 0 {
			// If the reply reached Codex before the interrupt, the model would be asked once
			// more. It must still be sent later, since Codex may refuse the interrupt.
			t.stopped = append(t.stopped, errorResponse(c.id, err).Line)
		} else {
			s.toCodex.Put(errorResponse(c.id, err).Line)
		}
	default:
		// Codex hides the text of a JSON-RPC error from the model, so it is sent as a result.
		if errors.Is(err, protocol.UnknownTool) {
			result = failure(c.format, c.thread.noLongerAvailable(err))
		} else if err != nil {
			result = failure(c.format, "The call failed: "+err.Error())
		}
		c.replied = true
		c.receipt = receipt
		c.succeeded = result.Success
		c.outlivedTurn = false
		result.ContentItems = s.version.fit(result.ContentItems)
		s.toCodex.Send(callResponse(c.id, result))
		if c.thread.unsubscribed {
			s.confirmLocked(c)
		}
	}
}

// noLongerAvailable tells the model of a tool that it was declared, and that has gone.
func (t *thread) noLongerAvailable(err error) string {
	text := "This tool is no longer available, so do not call it again: " + err.Error()
	if slices.Contains(t.tools, protocol.ToolFindTools) {
		text += ". " + protocol.ToolFindTools + " gives the tools that there are now."
	}
	return text
}

func failure(format, text string) protocol.CallResult {
	if format == protocol.StructuredFormat {
		return protocol.CallResult{ErrorMessage: text}
	}
	return protocol.CallResult{ContentItems: []protocol.ContentItem{protocol.TextItem(text)}}
}

// undeliveredLocked ends a call whose outcome the model did not get as its result. If the
// call may have had an effect, a notice follows.
func (s *session) undeliveredLocked(c *call, receipt dyntools.Receipt) {
	receipt.Undelivered()
	s.forgetCallLocked(c)
	s.tellOfJobLocked(c)
	recall := s.expectNoticesLocked(c.thread.id)
	recall()
}

// itemCompletedLocked handles Codex's report that a call has ended. A failed item
// either holds our failure, or Codex gave the call up, perhaps while our reply was on
// its way. Calls that Codex gives up only because it is shutting down are left alone.
func (s *session) itemCompletedLocked(t *thread, key item, succeeded bool) {
	if s.suspended && !succeeded {
		return
	}
	calls := t.calls
	replied := slices.IndexFunc(calls, func(c *call) bool { return c.item == key && c.replied })
	waiting := slices.IndexFunc(calls, func(c *call) bool { return c.item == key && !c.dropped })
	switch {
	case replied >= 0 && !succeeded && (calls[replied].succeeded || t.turn.stopping):
		s.undeliveredLocked(calls[replied], calls[replied].receipt)
	case replied >= 0:
		s.takenLocked(calls[replied])
	case waiting >= 0:
		calls[waiting].dropped = true
		s.updateStatusLocked(t)
	}
}

// confirmRepliedLocked counts all replies as delivered, once Codex will no longer report on them.
func (s *session) confirmRepliedLocked(t *thread) {
	for _, c := range slices.Clone(t.calls) {
		if c.replied {
			s.confirmLocked(c)
		}
	}
}

func (s *session) confirmLocked(c *call) {
	c.delivered()
	s.forgetCallLocked(c)
}

// delivered records that the model has the call's result, and with it the outcomes that this gives.
func (c *call) delivered() {
	c.receipt.Delivered()
	for _, id := range c.reportedJobs {
		c.thread.job(id).heard = true
		if n := c.thread.outcomeOf(id); n != nil {
			c.thread.deliver(n)
		}
	}
}

func (c *call) undelivered() { c.receipt.Undelivered() }

func (s *session) forgetCallLocked(c *call) {
	delete(s.calls, c.id)
	c.thread.calls = slices.DeleteFunc(c.thread.calls, func(other *call) bool { return other == c })
}

// keepDigits sends as text a structured result in which a script would round an
// integer.
func keepDigits(result protocol.CallResult) protocol.CallResult {
	if result.StructuredContent == nil {
		return result
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(result.StructuredContent), protocol.Lenient())
	for {
		token, err := d.ReadToken()
		if err != nil {
			return result
		}
		if token.Kind() == '0' && unsafeNumber(token.String()) {
			result.ContentItems = []protocol.ContentItem{protocol.TextItem(string(result.StructuredContent))}
			result.StructuredContent = nil
			return result
		}
	}
}

// unsafeNumber reports whether a number is an integer beyond JavaScript's safe
// range, or is too large for it to hold at all.
func unsafeNumber(literal string) bool {
	value, err := strconv.ParseFloat(literal, 64)
	return err != nil || math.Abs(value) >= 1<<53 && !strings.ContainsAny(literal, "eE")
}
