package dyntools

import (
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// withEffects adds to a program's failure what its stored calls did, so that
// the model can go on from there.
func withEffects(tx *persist.Tx, key persist.Digest, result persist.Result) (persist.Result, error) {
	children, err := tx.Children(key)
	if err != nil {
		return result, err
	}
	return listEffects(result, children), nil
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

func listEffects(result persist.Result, children []*persist.Record) persist.Result {
	lines := []string{"The program made no call with effects."}
	if len(children) > 0 {
		lines[0] = "The program made these calls with effects, and no others. Do not repeat those that completed:"
	}
	for _, r := range children {
		lines = append(lines, fmt.Sprintf("- %s: %s(%s): %s", r.CallID, r.Tool, brief(string(r.Arguments)), fate(r)))
	}
	list, items := strings.Join(lines, "\n"), outcome{result: result}.items()
	if len(items) > 0 && items[0].Text != nil {
		list, items = *items[0].Text+"\n"+list, items[1:]
	}
	result.Items = append([]protocol.ContentItem{protocol.TextItem(list)}, items...)
	return result
}

func fate(r *persist.Record) string {
	switch {
	case r.Result != nil && r.State != protocol.CallUnknown:
		return fmt.Sprintf("%s with %s", r.State, brief(string(outcome{result: *r.Result}.value())))
	case r.Started:
		return "unknown: it was cut off, and may have taken effect"
	}
	return "cancelled: it never ran"
}

func brief(text string) string {
	const most = 200
	if short := fmt.Sprintf("%.*s", most, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}
