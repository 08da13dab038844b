package dyntools

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/kept"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// callOutput is what one call keeps of its text. Its zero value costs nothing.
type callOutput struct {
	hostLimit int // It is as in [protocol.CallParams].
	// private says that it is a call of a program with output guardrails. The model must not
	// read its text past those, so none is kept.
	private     bool
	hasProcess  atomic.Bool // The tool has made a [Transcript].
	ownProgress atomic.Bool // The tool has reported progress, so its last line is not wanted.

	mu     sync.Mutex
	shared bool
	log    *kept.Log // It is nil unless the tool's text is collected as it comes.
	// failureLog, unless it is nil, has text that joins log only if the call fails.
	failureLog *kept.Log
}

// shareOutput lets every process read the call's output, however short, from now on and as
// it grows. It is called, on any goroutine and perhaps more than once, in the process that
// runs the tool: before a background tool runs, and when another tool's call becomes a job.
// It waits neither for the engine nor for the queue.
func (w *work) shareOutput() {
	o := &w.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.shared && o.log != nil {
		o.log.Share()
	}
	o.shared = true
}

// startLog returns the call's log, or nil if something else writes to it already or if
// guardrails must see the text first.
func (x *execution) startLog() *kept.Log {
	o := &x.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.log != nil || o.private || len(x.tool.outputGuardrails) > 0 {
		return nil
	}
	o.log = x.newLog(x.tag.outputID(), o.shared)
	if o.shared {
		o.log.Share()
	}
	return o.log
}

// startFailureLog returns a second log, whose id nobody is told. It is for a call that has a log.
func (x *execution) startFailureLog() *kept.Log {
	o := &x.output
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failureLog = x.newLog(new(callTag).outputID(), false)
	return o.failureLog
}

func (x *execution) newLog(id string, shared bool) *kept.Log {
	rt := x.rt
	place := kept.Place{
		Store: rt.store,
		Queue: rt.queue,
		Limit: rt.options.KeptOutputLimit,
		Total: rt.options.KeptOutputTotal,
	}
	record := persist.Output{ID: id, ThreadID: x.call.ThreadID, Tool: x.tool.name, Shared: shared}
	return kept.NewLog(place, record)
}

// keep ends the call's output, and returns nil if that is not kept. result is masked and past the
// guardrails, and cut says that the model will not get all of it.
func (x *execution) keep(result Result, cut bool) *protocol.KeptOutput {
	x.output.mu.Lock()
	log := x.output.log
	failureLog := x.output.failureLog
	shared := x.output.shared
	x.output.mu.Unlock()
	wanted := cut || result.textSize() > x.keepsPast()
	var rest []byte
	switch {
	case x.output.private, log == nil && (!wanted && !shared || x.saysNothing(result)):
		return nil
	case log == nil:
		log = x.newLog(x.tag.outputID(), shared)
		rest = result.wholeText()
	}
	x.live.ToolReturned() // The wait for the store is not the tool's time.
	if failureLog != nil {
		if result.Failed && !x.live.Unwanted() {
			log.Append(failureLog)
		}
		failureLog.Abandon()
	}
	var output *protocol.KeptOutput
	if !x.live.Unwanted() {
		output = log.Finish(wanted, rest)
	}
	if x.live.Unwanted() { // Nothing of a stopped call may pass for its thread's latest output.
		log.Abandon()
	}
	return output
}

// keepsPast returns the size past which the text of a result is kept, though it is not cut.
func (x *execution) keepsPast() int {
	switch {
	case x.tool.own: // It only quotes what is kept already.
		return math.MaxInt
	case x.hostCuts, x.tool.wrapped != nil, x.output.hasProcess.Load():
		return x.shortText()
	}
	return math.MaxInt
}

// shortText returns how long a text may be for the call's host to take all of it.
func (w *work) shortText() int { return min(cmp.Or(w.output.hostLimit, kept.Long), kept.Long) }

// saysNothing reports whether no model will read a result: it is a relay's, or it only
// says that the tool's context has ended.
func (x *execution) saysNothing(result Result) bool {
	showsSoFar := x.tool.keepsOutput && len(x.tool.outputGuardrails) == 0
	return x.tool.relay || result.Failed && x.ctx.Err() != nil && !showsSoFar
}

// textSize returns how many bytes of text a result has for the model.
func (r Result) textSize() (size int) {
	if len(r.Content) == 0 {
		return len(r.Structured)
	}
	for _, piece := range r.Content {
		piece.toText()
		size += len(piece.Text) + len("\n")
	}
	if r.hasStderr() {
		size += len(stderrLabel)
	}
	return size - len("\n")
}

// wholeText returns all that the tool has said, with each piece on a line of its own.
func (r Result) wholeText() (text []byte) {
	if len(r.Content) == 0 {
		return r.Structured
	}
	for _, piece := range r.Content {
		piece.toText()
		if piece.role == asLabel || piece.Text == "" {
			continue
		}
		if len(text) > 0 && text[len(text)-1] != '\n' {
			text = append(text, '\n')
		}
		text = piece.appendWhole(text)
	}
	return text
}

// appendWhole appends a piece's text, with a mark where a [Capture] has dropped its middle.
func (c Content) appendWhole(text []byte) []byte {
	if c.omitted == 0 {
		return append(text, c.Text...)
	}
	half := len(c.Text) / 2
	return fmt.Appendf(text, "%s\n[... %d bytes were not kept ...]\n%s", c.Text[:half], c.omitted, c.Text[half:])
}

// outputEnd returns at most the last size bytes of a kept output, which may still be growing in
// another process, as the model may see them. It returns "" and nil if there is none. It waits
// neither for the engine nor for the queue, and does not ask whose the output is.
func (rt *Runtime) outputEnd(id string, size int) (end string, output *protocol.KeptOutput) {
	id = protocol.OutputID(id)
	text, err := kept.Open(rt.store, id)
	if err == nil {
		defer text.Close()
		end, err = text.End(size, rt.options.Secrets.Mask)
	}
	if err != nil {
		rt.options.Log.Warn().Err(err).Str("output", id).Msg("a kept output cannot be read")
	}
	if err != nil || text.Size() == 0 {
		return "", nil
	}
	output = &protocol.KeptOutput{ID: id, Size: text.Size()}
	if text.Stored() < text.Size() {
		output.Lost = kept.MiddleLost
	}
	return end, output
}
