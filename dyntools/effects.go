package dyntools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// withEffects adds to a program's failure what its stored calls did, so that the model
// can go on from there.
func withEffects(result persist.Result, program *Tool, children []*persist.Record) persist.Result {
	lines := []string{"The program made these calls with effects, and no others. Do not repeat those that completed:"}
	if len(children) == 0 {
		lines[0] = "The program made no call with effects."
	}
	for _, child := range children {
		lines = append(lines, effect(program, child))
	}
	first, rest := splitFirstText(result)
	result.Items = slices.Concat(textOf(slices.Concat(first, lines)), rest)
	return result
}

// withRefusals begins the result of a program that succeeded with the calls that
// were refused as repeats. The program may not have passed that on,
// and once its result is delivered, the same calls run again.
func withRefusals(result persist.Result, program *Tool, children []*persist.Record) persist.Result {
	lines := []string{"Note: check these calls of the program before you make them again, as they will then run:"}
	for _, child := range children {
		if child != nil && child.Refused {
			lines = append(lines, effect(program, child))
		}
	}
	first, rest := splitFirstText(result)
	if first != nil {
		lines = append(lines, "Its output:", first[0])
	}
	result.Items = slices.Concat(textOf(lines), rest)
	return result
}

// splitFirstText returns the text with which a result begins, if it does, and its other items.
func splitFirstText(result persist.Result) (first []string, rest []protocol.ContentItem) {
	items := itemsOf(result)
	if len(items) > 0 && items[0].Text != nil {
		return []string{*items[0].Text}, items[1:]
	}
	return nil, items
}

func textOf(lines []string) []protocol.ContentItem {
	return []protocol.ContentItem{protocol.TextItem(strings.Join(lines, "\n"))}
}

// effect is the line for one of a program's calls. It quotes no arguments or results for a
// program that has output guardrails, or may have had them, since they have not seen those.
func effect(program *Tool, r *persist.Record) string {
	if r == nil {
		return "- a call whose record cannot be read: it may have taken effect"
	}
	quote := !program.gone && len(program.outputGuardrails) == 0
	call := fmt.Sprintf("- %s: %s", r.CallID, r.Tool)
	if quote {
		call += "(" + brief(r.Arguments) + ")"
	}
	ended := r.Result != nil && r.State != protocol.CallUnknown
	switch {
	case r.Refused:
		return call + ": not run: it repeats an earlier call, which may have taken effect"
	case ended && quote:
		return fmt.Sprintf("%s: %s with %s", call, r.State, brief(programValue(engine.Outcome{Result: *r.Result})))
	case ended:
		return fmt.Sprintf("%s: %s", call, r.State)
	case r.Started:
		return call + ": unknown: it was cut off, and may have taken effect"
	}
	return call + ": cancelled: it never ran"
}

func brief(text []byte) string {
	const most = 200
	short := fmt.Sprintf("%.*s", most, text)
	if len(short) < len(text) {
		return short + "..."
	}
	return short
}
