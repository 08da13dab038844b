package dyntools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// A person may approve a call with other arguments than the model's. The call keeps its identity, so a
// retry of it finds this outcome, as does a repeat with the person's arguments. Every question shows the
// model's arguments, and only the answer to the last one counts. So what runs is always either what
// that question showed, or what its answer says.

// CheckEdit is the check of whichever process takes the answer. It may know nothing of the tool.
func (answerValues) CheckEdit(q persist.Question, call *persist.Record, arguments json.RawMessage) error {
	if call.Masked && bytes.Contains(arguments, []byte(mask.Placeholder)) {
		const hidden = "the arguments have %s in place of a secret, and the tool would get just that text"
		return protocol.Errorf(protocol.InvalidInput, hidden, mask.Placeholder)
	}
	stored := q.Input
	if stored == nil { // Formats before 6 did not keep it.
		stored = json.RawMessage(`{"type":"object"}`)
	}
	input, err := schema.Compile(stored)
	if err != nil {
		return protocol.Errorf(protocol.Internal, "the tool's stored schema is malformed: %v", err)
	}
	if _, err := input.Admit(arguments); err != nil {
		return protocol.Errorf(protocol.InvalidInput, "the arguments do not fit the tool %s: %v", call.Tool, err)
	}
	return nil
}

// applyEdit gives the call a person's arguments, which pass the same checks as a model's, except that
// no rule asks again. If they fail, the call keeps the model's.
func (x *execution) applyEdit(arguments json.RawMessage) (refusal error) {
	arguments, _, err := x.admit(arguments, nil)
	if err != nil {
		return err
	}
	x.call.Arguments = arguments
	if err := runSteps(x.guardInput, x.checkNotDenied); err != nil {
		x.dropEdit()
		return err
	}
	if !(answerValues{}).Equal(arguments, x.asked) { // It may only have left out a default.
		x.edited = x.rt.options.Secrets.set().JSON(arguments)
	}
	return nil
}

// editedWork returns the work of the edited arguments, with all of their defaults and with none.
func (x *execution) editedWork() []persist.Digest {
	input := x.tool.input
	full := input.WithDefaults(x.call.Arguments)
	defaults := input.WithDefaults(json.RawMessage("{}"))
	bare := schema.Decode(x.call.Arguments)
	maps.DeleteFunc(bare, func(name string, _ any) bool {
		return answerValues{}.Equal(full.Member(name), defaults.Member(name))
	})
	return []persist.Digest{workOf(x.tool.name, full.Canonical()), workOf(x.tool.name, bare.Canonical())}
}

// checkSameArguments cuts off a call that an earlier run began with other arguments. What that run
// has done, and the answers that it was given, do not hold for these.
func (x *execution) checkSameArguments() error {
	if !x.begun.Load() || (answerValues{}).Equal(x.edited, x.stored.Edited) {
		return nil
	}
	return &engine.CutOffError{Cause: "it was approved anew with other arguments than it had begun with"}
}

// begunNote tells a person what checkSameArguments will require of their answer.
func (x *execution) begunNote() string {
	if x.stored.Edited == nil {
		return "The call has begun, so an edit would end it."
	}
	return "The call has begun with an edit, and goes on only if you make the same one: " + quoteArguments(x.stored.Edited)
}

func (x *execution) dropEdit() {
	x.call.Arguments = x.asked
	x.edited = nil
}

// refusedEdit tells a person why they are asked again.
func refusedEdit(answer *protocol.Answer, refusal error) string {
	const text = "Asked again: the edit by %s was refused. %v That edit was: %s. This asks about the model's own arguments."
	cause := strings.TrimSuffix(strings.TrimSpace(refusal.Error()), ".") + "."
	return fmt.Sprintf(text, answer.By, cause, quoteArguments(answer.Arguments))
}

// maxQuotedArguments bounds the arguments in a note. It is well below what any host cuts a result to.
const maxQuotedArguments = 4000

// quoteArguments returns arguments on one line.
func quoteArguments(arguments json.RawMessage) string {
	compact := jsontext.Value(arguments).Clone()
	_ = compact.Compact() // What was abridged stays as it is.
	if len(compact) <= maxQuotedArguments {
		return string(compact)
	}
	start := strings.ToValidUTF8(string(compact[:maxQuotedArguments]), "")
	return fmt.Sprintf("%s [and %d bytes more]", start, len(compact)-len(start))
}

// editNote tells a model what ran. It is "" for a call that ran with its own arguments.
func editNote(edited json.RawMessage) string {
	if edited == nil {
		return ""
	}
	return "Note: the person who approved this call changed its arguments. It ran with these in place of yours: " +
		quoteArguments(edited)
}

// withEditNote begins a result with that note. The line of a kept output stays first.
func withEditNote(result persist.Result, note string) persist.Result {
	if note == "" {
		return result
	}
	isCut := result.Kept != nil && strings.HasPrefix(textOf(result), result.Kept.Line())
	result.Items = slices.Insert(slices.Clone(itemsOf(result)), 0, protocol.TextItem(note))
	if isCut {
		result.Items = protocol.Lead(result.Kept.Line(), result.Items)
	}
	return result
}
