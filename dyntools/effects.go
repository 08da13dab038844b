package dyntools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// withEffects adds to a program's failure what its stored calls did, so that
// the model can go on from there.
func withEffects(tx *persist.Tx, program *Tool, key persist.Digest, result persist.Result) (persist.Result, error) {
	children, err := tx.Children(key)
	if err != nil {
		return result, err
	}
	return listEffects(program, result, children), nil
}

// loadEffects reads the calls of the programs, among records, that were cut off
// with no result of their own.
func (rt *Runtime) loadEffects(tx *persist.Tx, records ...*persist.Record) error {
	for _, r := range records {
		if r == nil || r.State != protocol.CallUnknown || r.Result != nil {
			continue
		}
		children, err := tx.Children(r.Key)
		if err != nil {
			return err
		}
		if t := rt.shelf.now().tools[r.Tool]; len(children) > 0 || t != nil && t.describe != nil {
			r.Children = append([]*persist.Record{}, children...)
		}
	}
	return nil
}

// listEffects quotes no arguments or results for a program with output
// guardrails, which have not seen them. program is nil if it has gone.
func listEffects(program *Tool, result persist.Result, children []*persist.Record) persist.Result {
	lines := []string{"The program made no call with effects."}
	if len(children) > 0 {
		lines[0] = "The program made these calls with effects, and no others. Do not repeat those that completed:"
	}
	children = slices.SortedFunc(slices.Values(children), func(a, b *persist.Record) int { // PARENT/N, by N
		return cmp.Or(len(a.CallID)-len(b.CallID), strings.Compare(a.CallID, b.CallID))
	})
	for _, r := range children {
		lines = append(lines, effect(r, program != nil && len(program.outputGuardrails) == 0))
	}
	list, items := strings.Join(lines, "\n"), outcome{result: result}.items()
	if len(items) > 0 && items[0].Text != nil {
		list, items = *items[0].Text+"\n"+list, items[1:]
	}
	result.Items = append([]protocol.ContentItem{protocol.TextItem(list)}, items...)
	return result
}

func effect(r *persist.Record, quote bool) string {
	call := fmt.Sprintf("- %s: %s", r.CallID, r.Tool)
	if quote {
		call += "(" + brief(string(r.Arguments)) + ")"
	}
	switch ended := r.Result != nil && r.State != protocol.CallUnknown; {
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
