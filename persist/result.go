package persist

import (
	"encoding/json"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Result is an outcome, in a form from which each wire form can be made.
type Result struct {
	// Items may refer to blobs in place of data URLs.
	Items []protocol.ContentItem `json:"items,omitempty"`
	// Structured stands in for Items where there are none.
	Structured json.RawMessage `json:"structured,omitzero"`
	Success    bool            `json:"success"`
	// Own marks a failure whose Structured is the tool's own account of it.
	Own bool `json:"own,omitzero"`
	// Kept is set if the whole of its text is kept, or should have been.
	Kept *protocol.KeptOutput `json:"kept,omitzero"`
	// Margins say which of its text is only for the model, and no part of a program's value.
	Margins protocol.Margins `json:"margins,omitzero"`
}

// Size returns about how many bytes the result has. It may be nil.
func (r *Result) Size() int {
	if r == nil {
		return 0
	}
	size := len(r.Structured)
	for _, item := range r.Items {
		size += len(item.URL())
		if item.Text != nil {
			size += len(*item.Text)
		}
	}
	return size
}
