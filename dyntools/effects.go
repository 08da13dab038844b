package dyntools

import (
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// effects tells what a program's stored calls did, so that the model can go on
// from there. It quotes no arguments or results for a program with output
// guardrails, which have not seen them. program is nil if it has gone. Of a tool
// that runs no programs there is nothing to tell.
func effects(tx *persist.Tx, program *Tool, key persist.Digest) (string, error) {
	var lines []string
	err := tx.EachChild(key, func(r *persist.Record) {
		lines = append(lines, effect(r, program != nil && len(program.outputGuardrails) == 0))
	})
	switch {
	case len(lines) > 0:
		return "The program made these calls with effects, and no others. Do not repeat those that completed:\n" + strings.Join(lines, "\n"), err
	case program != nil && program.describe != nil:
		return "The program made no call with effects.", err
	}
	return "", err
}

// loadEffects reads the calls of the programs, among records, that were cut off
// with no result of their own.
func (rt *Runtime) loadEffects(tx *persist.Tx, records ...*persist.Record) (err error) {
	for _, r := range records {
		if err == nil && r != nil && r.State == protocol.CallUnknown && r.Result == nil {
			r.Effects, err = effects(tx, rt.shelf.now().tools[r.Tool], r.Key)
		}
	}
	return err
}

// withEffects adds a list that [effects] gave to a program's failure.
func withEffects(result persist.Result, list string) persist.Result {
	items := outcome{result: result}.items()
	if len(items) > 0 && items[0].Text != nil {
		list, items = *items[0].Text+"\n"+list, items[1:]
	}
	result.Items = append([]protocol.ContentItem{protocol.TextItem(list)}, items...)
	return result
}

// withRefusals begins the result of a program that succeeded with the calls that
// were refused as repeats. The program may not have passed that on,
// and once its result is delivered, the same calls run again.
func withRefusals(tx *persist.Tx, program *Tool, key persist.Digest, result persist.Result) (persist.Result, error) {
	lines := []string{"Note: check these calls of the program before you make them again, as they will then run:"}
	err := tx.EachChild(key, func(r *persist.Record) {
		if r != nil && r.Refused {
			lines = append(lines, effect(r, len(program.outputGuardrails) == 0))
		}
	})
	items := outcome{result: result}.items()
	if len(items) > 0 && items[0].Text != nil {
		lines = append(lines, "Its output:", *items[0].Text)
		items = items[1:]
	}
	result.Items = append([]protocol.ContentItem{protocol.TextItem(strings.Join(lines, "\n"))}, items...)
	return result, err
}

func effect(r *persist.Record, quote bool) string {
	if r == nil {
		return "- a call whose record cannot be read: it may have taken effect"
	}
	call := fmt.Sprintf("- %s: %s", r.CallID, r.Tool)
	if quote {
		call += "(" + brief(string(r.Arguments)) + ")"
	}
	switch ended := r.Result != nil && r.State != protocol.CallUnknown; {
	case r.Refused:
		return call + ": not run: it repeats an earlier call, which may have taken effect"
	case ended && quote:
		return fmt.Sprintf("%s: %s with %s", call, r.State, brief(string(outcome{result: *r.Result}.value())))
	case ended:
		return fmt.Sprintf("%s: %s", call, r.State)
	case r.Started:
		return call + ": unknown: it was cut off, and may have taken effect"
	}
	return call + ": cancelled: it never ran"
}

func brief(text string) string {
	const most = 200
	if short := fmt.Sprintf("%.*s", most, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}
