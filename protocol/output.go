package protocol

import (
	"fmt"
	"slices"
	"strings"
)

// KeptOutput names the whole text of a result, which the sidecar keeps.
type KeptOutput struct {
	// ID is empty if none of the text could be kept.
	ID string `json:"id"`
	// Size is that of the whole text, in bytes.
	Size int64 `json:"size"`
	// Lost, unless it is empty, says why some or all of the text is not kept.
	Lost string `json:"lost,omitempty"`
}

// Line returns the line with which a result begins if its text is cut. It ends with a newline.
func (k KeptOutput) Line() string {
	const use = "Search it or page through it with " + ToolReadOutput
	switch {
	case k.ID == "":
		return fmt.Sprintf("[This output of %d bytes is cut, and the rest was not kept: %s.]\n", k.Size, k.Lost)
	case k.Lost != "":
		const format = "[This output of %d bytes is cut. It is kept as %s, but not all of it: %s. %s.]\n"
		return fmt.Sprintf(format, k.Size, k.ID, k.Lost, use)
	}
	return fmt.Sprintf("[This output of %d bytes is cut. All of it is kept as %s. %s.]\n", k.Size, k.ID, use)
}

// NoteCut returns the result as it is sent to a host that will cut it. It begins with the
// line that gives the size and the id of its kept output, if it has one. JSON becomes text.
func (r CallResult) NoteCut() CallResult {
	if r.Kept == nil {
		return r
	}
	line := r.Kept.Line()
	switch {
	case r.ErrorMessage != "":
		r.ErrorMessage = line + strings.TrimPrefix(r.ErrorMessage, line)
	case r.StructuredContent != nil:
		r.ContentItems = []ContentItem{TextItem(line + string(r.StructuredContent))}
		r.StructuredContent = nil
	default:
		r.ContentItems = Lead(line, r.ContentItems)
	}
	return r
}

// Lead returns items that begin with a line. The line is part of the first text, since a
// host that cuts the middle out of a text keeps its start.
func Lead(line string, items []ContentItem) []ContentItem {
	if len(items) == 0 || items[0].Text == nil {
		return slices.Concat([]ContentItem{TextItem(line)}, items)
	}
	first := TextItem(line + strings.TrimPrefix(*items[0].Text, line))
	return slices.Concat([]ContentItem{first}, items[1:])
}

// Margins say what the sidecar has written for the model around a tool's own text, which is
// the last item of a result. Each counts bytes.
type Margins struct {
	// Before is the line of a kept output, if only stderr was cut.
	Before int `json:"before,omitzero"`
	// After is the note on an empty success, and the labelled end of stderr.
	After int `json:"after,omitzero"`
	// Stderr is the part of After that the command wrote.
	Stderr int `json:"stderr,omitzero"`
}

// Trim returns items without the margins, and the stderr that those hold.
func (m Margins) Trim(items []ContentItem) (bare []ContentItem, stderr string) {
	last := len(items) - 1
	if m == (Margins{}) || last < 0 || items[last].Text == nil {
		return items, ""
	}
	text := *items[last].Text
	if min(m.Before, m.Stderr) < 0 || m.Stderr > m.After || m.After > len(text)-m.Before { // The record is damaged.
		return items, ""
	}
	own := TextItem(text[m.Before : len(text)-m.After])
	return append(slices.Clone(items[:last]), own), text[len(text)-m.Stderr:]
}

// Bare returns the result of a command that succeeded with its stdout alone, and the end of
// its stderr apart from that. Any other result stays as it is.
func (r CallResult) Bare() (bare CallResult, stderr string) {
	r.ContentItems, stderr = r.Margins.Trim(r.ContentItems)
	r.Margins = Margins{}
	return r, stderr
}
