package dyntools

import (
	"encoding/json"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Result is what a tool gives the model.
type Result struct {
	Content []Content
	// Structured is a JSON value. It is what an output schema checks, and is
	// sent where there is no Content.
	Structured json.RawMessage
	// Failed marks the tool's own failure, which Content explains.
	Failed bool

	unknown bool // it may have taken effect
	own     bool // a program gets Structured although the call failed
	// vetted are JSON texts that have been masked field by field. While the result
	// still has one as it is, that is not masked again.
	vetted []string
}

// Content is a piece of a [Result]: text, a link, or data of a media type.
type Content struct {
	Text string
	// URI names the resource that the piece is or, alone, links to it.
	URI string
	// MediaType says what Data is. Codex carries images, audio and text; any
	// other type fails the call.
	MediaType string
	Data      []byte

	omitted int64 // bytes that a Capture dropped from the middle of Text
	keepEnd int   // if not 0, only this many of the last bytes are sent
}

// Text returns a result that is one text.
func Text(text string) Result { return Result{Content: []Content{{Text: text}}} }

// JSON returns a result that is one JSON value.
func JSON(value json.RawMessage) Result { return Result{Structured: value} }

// Media returns a result that is one image or sound, such as "image/png".
func Media(mediaType string, data []byte) Result {
	return Result{Content: []Content{{MediaType: mediaType, Data: data}}}
}

// Failure returns a failed result with a sentence for the model. It differs
// from returning an error only in that content can be added to it.
func Failure(format string, args ...any) Result {
	return Result{Content: []Content{{Text: protocol.Sentence(format, args...)}}, Failed: true}
}
