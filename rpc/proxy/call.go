package proxy

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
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
	step   int // of its thread, when it came

	// replied says that Codex has been sent the result that receipt stands for.
	replied bool
	receipt dyntools.Receipt
	// dropped says that Codex gave the call up before it had a reply.
	dropped bool
	// leftBehind says that its turn ended before it had a reply, so it is being stopped.
	leftBehind bool
	// succeeded says that the reply was a success.
	succeeded bool
}

// callLocked takes a call that is ours, and passes on any other.
func (s *session) callLocked(f wire.Frame) {
	params, err := paramsOf[protocol.CallParams](f)
	switch {
	case s.calls[f.ID] != nil: // a resume sends pending calls again
		return
	case err != nil || !s.mayOwnLocked(params):
		s.toClient.Put(f.Line)
		return
	case s.door.Stopped():
		return
	case len(wire.Trim(f.Line)) > s.options.Limits.Line:
		cause := s.tooLarge(f, "Codex").Message
		s.toCodex.Send(callResponse(f.ID, failure("", "The call was not run: "+cause+".")))
		return
	}
	t := s.threadLocked(params.ThreadID)
	c := &call{id: f.ID, thread: t, item: item{params.TurnID, params.CallID}, format: params.SupportedResultFormat}
	c.step = t.steps
	s.calls[c.id], t.calls[c.item] = c, append(t.calls[c.item], c)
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
		if s.forgetCallLocked(c); !c.dropped { // or it would follow the report of its end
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
	t := s.threads[params.ThreadID]
	if t == nil || !t.placed {
		t = &thread{tools: s.rt.Known(params.ThreadID)}
	}
	switch {
	case t.tools != nil:
		return slices.Contains(t.tools, params.Tool)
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
		s.replyLocked(c, protocol.CallResult{}, dyntools.Receipt{}, protocol.Errorf(protocol.Busy, "too many calls are waiting; try again later"))
		return
	}
	s.rt.Submit(params, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		result = keepDigits(result)
		s.locked(func() { s.replyLocked(c, result, receipt, err) })
		s.toCodex.AwaitRoom()
	})
}

func (s *session) replyLocked(c *call, result protocol.CallResult, receipt dyntools.Receipt, err error) {
	switch {
	case c.dropped:
		s.unheardLocked(c, receipt)
	case s.door.Stopped():
		// With any reply Codex would go on with the turn. With none the model sees
		// "aborted", as after a crash, and its retry joins the call.
		receipt.Undelivered()
	case errors.Is(err, protocol.Fenced) || errors.Is(err, protocol.Detached):
		s.unheardLocked(c, receipt)
		if t := c.thread; t.interrupts > 0 {
			// If it overtook the interrupt, the model would be asked once more. It is
			// still owed, since Codex may refuse the interrupt.
			t.stopped = append(t.stopped, errorResponse(c.id, err).Line)
		} else {
			s.toCodex.Put(errorResponse(c.id, err).Line)
		}
	default:
		if err != nil {
			result = failure(c.format, explain(err))
		}
		c.replied = true
		c.receipt = receipt
		c.succeeded = result.Success
		c.leftBehind = false
		s.changed.Broadcast()
		s.toCodex.Send(callResponse(c.id, result))
		if c.thread.unsubscribed {
			s.confirmLocked(c)
		}
	}
}

// explain words an error for the model, from which Codex hides JSON-RPC errors.
func explain(err error) string {
	if errors.Is(err, protocol.UnknownTool) {
		return "This tool is no longer available, so do not call it again: " + err.Error()
	}
	return "The call failed: " + err.Error()
}

func failure(format, text string) protocol.CallResult {
	if format == protocol.StructuredFormat {
		return protocol.CallResult{ErrorMessage: text}
	}
	return protocol.CallResult{ContentItems: []protocol.ContentItem{protocol.TextItem(text)}}
}

// unheardLocked ends a call whose outcome the model did not get as its result. If the
// call may have had an effect, a notice follows.
func (s *session) unheardLocked(c *call, receipt dyntools.Receipt) {
	receipt.Undelivered()
	s.forgetCallLocked(c)
	recall := s.expectNoticesLocked(c.thread.id)
	recall()
}

// itemCompletedLocked follows Codex's report that a call has ended. A failed item
// has our failure or was given up, perhaps as our reply was on its way. What Codex
// gives up only because it is ending stays as it is.
func (s *session) itemCompletedLocked(t *thread, key item, succeeded bool) {
	calls := t.calls[key]
	if len(calls) == 0 || s.door.Stopped() && !succeeded {
		return
	}
	replied := slices.IndexFunc(calls, func(c *call) bool { return c.replied })
	waiting := slices.IndexFunc(calls, func(c *call) bool { return !c.dropped })
	switch {
	case replied >= 0 && !succeeded && (calls[replied].succeeded || t.turn.stopping):
		s.unheardLocked(calls[replied], calls[replied].receipt)
	case replied >= 0:
		s.takenLocked(calls[replied])
	case waiting >= 0:
		calls[waiting].dropped = true
	}
}

// confirmRepliedLocked is for a thread on whose items Codex will not report.
func (s *session) confirmRepliedLocked(t *thread) {
	for _, calls := range t.calls {
		for _, c := range slices.Clone(calls) {
			if c.replied {
				s.confirmLocked(c)
			}
		}
	}
}

func (s *session) confirmLocked(c *call) {
	c.receipt.Delivered()
	s.forgetCallLocked(c)
}

func (s *session) forgetCallLocked(c *call) {
	defer s.changed.Broadcast()
	delete(s.calls, c.id)
	calls := c.thread.calls
	if calls[c.item] = slices.DeleteFunc(calls[c.item], func(other *call) bool { return other == c }); len(calls[c.item]) == 0 {
		delete(calls, c.item)
	}
}

// keepDigits sends as text a structured result in which a script would round an
// integer.
func keepDigits(result protocol.CallResult) protocol.CallResult {
	if result.StructuredContent == nil {
		return result
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(result.StructuredContent), lenient.Options())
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
	return err != nil || math.Abs(value) >= 1<<53 && !bytes.ContainsAny([]byte(literal), "eE")
}
