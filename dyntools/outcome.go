package dyntools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// failure returns the outcome of a call that its tool did not end.
func (s shaper) failure(err error) engine.Outcome {
	if result, ok := s.secrets.authResult(err); ok {
		return s.shape(result)
	}
	o := s.shape(Failure("%v", err))
	if f, ok := errors.AsType[*failure](err); ok {
		o.State = f.state
	} else if engine.ForHost(err) {
		o.Err = err
	}
	return o
}

// recorded returns how a stored call ended. Its items may refer to blobs.
func (s shaper) recorded(r *persist.Record) engine.Outcome {
	if r.Result != nil {
		return engine.Outcome{State: r.State, Result: *r.Result, Refused: r.Refused}
	}
	tool := toolOrGone(s.tools.Now(), r.Tool) // A project's tool gets the words that fit any tool.
	cause := r.Reason.Explain()
	switch {
	case r.State != protocol.CallUnknown:
		return s.failure(&failure{state: r.State, text: "The call was cancelled before it ran: " + cause + "."})
	case len(r.Children) > 0 || tool.runsPrograms():
		o := s.failure(programCutOff(cause))
		o.Result = withEffects(o.Result, tool, r.Children)
		return o
	case r.ReadOnly():
		return s.failure(unknownf("The call was stopped while it ran: %s.", cause))
	}
	return s.failure(tool.cutOff(cause))
}

// withBlobs returns how a stored call ended. With read, its blobs are read back into it.
// Otherwise it only says where they are, since a list of outcomes may not fit in memory.
func (s shaper) withBlobs(r *persist.Record, read bool) engine.Outcome {
	o := s.recorded(r)
	o.Edited = r.Edited
	o.Result.Items = slices.Clone(o.Result.Items)
	for i := range o.Result.Items {
		item := &o.Result.Items[i]
		mediaType, sum, ok := persist.BlobOf(*item)
		if !ok {
			continue
		}
		if !read {
			*item = protocol.TextItem(fmt.Sprintf("[%s in %s]", mediaType, s.blobs.LocateBlob(sum)))
		} else if data, err := s.blobs.ReadBlob(sum); err == nil {
			*item = item.WithURL(protocol.DataURL(mediaType, data))
		} else {
			*item = protocol.TextItem(fmt.Sprintf("[The result's %s content can no longer be read: %v]", mediaType, err))
		}
	}
	return o
}

func (s shaper) cited(r *persist.Record) engine.Outcome { return s.withBlobs(r, false) }

// itemsOf returns a result's items, or else its JSON as one.
func itemsOf(result persist.Result) []protocol.ContentItem {
	switch {
	case len(result.Items) > 0:
		return result.Items
	case result.Structured != nil:
		return []protocol.ContentItem{protocol.TextItem(string(result.Structured))}
	}
	return []protocol.ContentItem{}
}

// textOf returns a result's text, or else its JSON.
func textOf(result persist.Result) string {
	return protocol.CallResult{ContentItems: itemsOf(result)}.Text()
}

// wireResult returns an outcome in the form that a request asked for.
func wireResult(o engine.Outcome, caller *protocol.Caller, format string) protocol.CallResult {
	if o.Err != nil {
		return protocol.CallResult{}
	}
	result := o.Result
	wire := protocol.CallResult{Success: result.Success, Caller: caller, Structured: result.Structured}
	wire.Earlier = o.Earlier
	wire.Edited = editNote(o.Edited)
	wire.MCP = o.MCP
	wire.Kept = result.Kept
	if caller.IsProgram() {
		result.Items, _ = result.Margins.Trim(result.Items)
	} else {
		wire.Margins = result.Margins
	}
	result = withEditNote(result, wire.Edited)
	if o.Handle != nil {
		wire.Handle = o.Handle.Job
	}
	wire.EndedJobs = o.EndedJobs
	structured := format == protocol.StructuredFormat
	needsJSON := caller.IsProgram() && (!result.Success || result.Structured != nil)
	hasMedia := slices.ContainsFunc(result.Items, func(item protocol.ContentItem) bool { return item.Text == nil })
	switch {
	case needsJSON && structured:
		wire.StructuredContent = programValue(o)
	case needsJSON:
		wire.ContentItems = []protocol.ContentItem{protocol.TextItem(string(programValue(o)))}
	case structured && result.Success && len(result.Items) == 0 && result.Structured != nil:
		wire.StructuredContent = result.Structured
	case structured && !result.Success && !hasMedia:
		wire.ErrorMessage = textOf(result)
	default:
		wire.ContentItems = itemsOf(result)
	}
	return wire
}

// asOneValue returns a wrapped server's result in the form in which a script of Codex's can
// read its structured content. Codex takes no content beside that, so whatever the value
// lacks of the content goes into it, as the member "_content".
func asOneValue(result persist.Result) persist.Result {
	value := result.Structured
	if !result.Success || jsontext.Value(value).Kind() != '{' || bytes.Contains(value, []byte(`"_content"`)) {
		return result
	}
	var lacking []string
	for _, item := range result.Items {
		if item.Text == nil {
			return result // Codex would give the script a large image twice.
		}
		if !repeats(*item.Text, value) {
			lacking = append(lacking, *item.Text)
		}
	}
	if len(lacking) > 0 {
		marked, _ := jsontext.AppendQuote([]byte(`{"_content":`), strings.Join(lacking, "\n")) // It is valid UTF-8.
		if len(value) > len("{}") {
			marked = append(marked, ',')
		}
		result.Structured = slices.Concat(marked, value[1:])
	}
	result.Items = nil
	return result
}

// repeats reports whether a text is the JSON of a value, or one of its strings.
func repeats(text string, value json.RawMessage) bool {
	quoted, _ := jsontext.AppendQuote(nil, text) // It is valid UTF-8.
	return text == string(value) || bytes.Contains(value, quoted)
}

// programValue returns an outcome as a program gets it, which is always JSON.
func programValue(o engine.Outcome) json.RawMessage {
	if o.Result.Structured != nil && (o.Result.Success || o.Result.Own) {
		return protocol.MarkEdited(protocol.MarkEarlier(o.Result.Structured, o.Earlier), editNote(o.Edited))
	}
	var parts []string
	items, _ := o.Result.Margins.Trim(itemsOf(o.Result))
	for _, item := range items {
		if item.Text != nil {
			parts = append(parts, *item.Text)
		} else if o.Result.Success {
			parts = append(parts, item.URL())
		}
	}
	if !o.Result.Success {
		return protocol.MarkEdited(rejection(strings.Join(parts, "\n")), editNote(o.Edited))
	}
	if o.Earlier != "" && o.Edited != nil { // The program's result lists only the edits of its own calls.
		parts = slices.Insert(parts, 0, editNote(o.Edited))
	}
	text, _ := jsontext.AppendQuote(nil, strings.Join(parts, "\n")) // shape has seen to the UTF-8.
	return text
}

func rejection(text string) json.RawMessage {
	value, _ := jsonv2.Marshal(protocol.Rejection{Error: text}, jsontext.AllowInvalidUTF8(true)) // It cannot fail.
	return value
}

// refusal is the outcome of a repeat that must not run, by the rule in persist/repeat.go.
// The advice leads, since a host may cut the end of a long text.
func (s shaper) refusal(repeat *persist.RepeatError, fromProgram bool) engine.Outcome {
	why := "whose outcome did not reach you. Other calls with effects have begun since, " +
		"so that outcome may no longer hold."
	switch {
	case slices.ContainsFunc(repeat.Earlier, (*persist.Record).Open):
		why = "which an earlier program made and which has not ended. That program goes on: " +
			"to wait for its outcome, send it again unchanged."
	case repeat.Earlier[0].State == protocol.CallUnknown:
		why = "whose outcome is unknown. Check whether that one took effect."
	}
	next := "If it is still wanted, calling again will run it."
	if fromProgram {
		next = "If it is still wanted, calling again will run it, but not from this program."
	}
	lines := []string{"This call did not run: it repeats an earlier call with the same arguments, " + why + " " + next}
	for _, r := range repeat.Earlier {
		text := "it has no outcome yet."
		if !r.Open() {
			text = wireResult(s.cited(r), nil, "").Text()
		}
		made := r.CreatedAt.Format(time.RFC3339)
		lines = append(lines, fmt.Sprintf("The call made at %s is recorded as %s: %s", made, r.State, text))
	}
	if repeat.More > 0 {
		lines = append(lines, fmt.Sprintf("There were %d more such calls.", repeat.More))
	}
	text := strings.Join(lines, "\n")
	o := s.shape(Failure("%s", text))
	o.Refused = true
	o.Result.Kept = firstKept(repeat.Earlier)
	if kept := o.Result.Kept; kept != nil && (len(text) > s.limit || strings.Contains(text, kept.Line())) {
		o.Result.Items = protocol.Lead(kept.Line(), o.Result.Items)
	}
	return o
}

// firstKept returns nil if none of the calls has a kept output.
func firstKept(records []*persist.Record) *protocol.KeptOutput {
	for _, r := range records {
		if r.Result != nil && r.Result.Kept != nil {
			return r.Result.Kept
		}
	}
	return nil
}

// earlierNote marks the outcome of an earlier call that a repeat gets as its own.
func earlierNote(earlier *persist.Record) string {
	const note = "Note: this is the outcome of an earlier call with the same arguments, made at %s. " +
		"It was not run again."
	return fmt.Sprintf(note, earlier.CreatedAt.Format(time.RFC3339))
}

// Recall hands [Events.Completed] the calls of a thread that may have had an
// effect of which the model has not heard, such as one that an interrupt cut off.
// The reply follows those events. It is for a host that can add to a thread's
// history, to call before the thread's next turn.
func (rt *Runtime) Recall(threadID string) *Pending[protocol.Empty] {
	take := &persist.TakeThread{ThreadID: threadID, Unheard: true}
	return query(rt, protocol.CheckID("threadId", threadID), take, func() protocol.Empty {
		for _, r := range take.Records {
			rt.listeners.Completed(r, rt.withOutputSoFar(rt.shaper.cited(r), r), rt.engine.NoticeReceipt(r))
		}
		return protocol.Empty{}
	})
}
