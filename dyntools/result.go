package dyntools

import (
	"encoding/json"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/kept"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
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
	// MCP is nil unless this is a wrapped MCP server's reply. It returns that reply for a
	// host that speaks MCP.
	MCP func(Checked) protocol.MCPReply

	unknown bool // it may have taken effect
	own     bool // a program gets Structured although the call failed
	// vetted are JSON texts that have been masked field by field. While the result
	// still has one as it is, that is not masked again.
	vetted []string
	// ifEmpty is what the model is told if the result is a success with no text.
	ifEmpty string
}

// Content is a piece of a [Result]: text, a link, or data of a media type.
type Content struct {
	Text string
	// URI names the resource that the piece is or, alone, links to it.
	URI string
	// MediaType says what Data is. Codex carries images, audio and text; any
	// other type is kept as an artifact, which the result names.
	MediaType string
	Data      []byte

	omitted int64 // bytes that a Capture dropped from the middle of Text
	keepEnd int   // if not 0, only this many of the last bytes are sent
	role    role
}

// role says what a piece of a command's result is there for.
type role int

const (
	asOutput role = iota
	asLabel       // The sidecar wrote it. It is not kept, and does not count against the output limit.
	asStderr      // It ends a success. The model gets it, but it is no part of a program's value.
)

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

// Capture collects a stream of any length in bounded memory. It keeps twice as
// much of the start and the end as a result can hold, so that the runtime makes
// the only cut that a model sees. It is not safe for concurrent use.
type Capture struct {
	limit      int
	head, tail []byte
	omitted    int64

	// execution, unless it is nil, is asked for its log before the first byte is dropped.
	execution *execution
	// overflow then takes the whole stream.
	overflow *overflow
}

// NewCapture returns a Capture that suits the runtime's output limit. For a
// tool with output guardrails it keeps up to 32 MiB, since they must see it all.
// Otherwise the first of a call's captures that overflows becomes its kept output.
func (c *Call) NewCapture() *Capture {
	capture := c.newCapture()
	if !c.guarding {
		capture.execution = c.execution
	}
	return capture
}

func (c *Call) newCapture() *Capture {
	if c.execution == nil {
		return &Capture{limit: maxGuarded}
	}
	limit := c.execution.rt.options.OutputLimit
	if len(c.execution.tool.outputGuardrails) > 0 {
		limit = max(limit, maxGuarded)
	}
	return &Capture{limit: limit}
}

// Write never fails.
func (c *Capture) Write(p []byte) (int, error) {
	if c.execution != nil && c.Len()+int64(len(p)) > 2*int64(c.limit) {
		c.overflow = c.execution.newOverflow()
		c.execution = nil
		c.overflow.add(c.head)
		c.overflow.add(c.tail)
	}
	c.overflow.add(p)
	c.add(p)
	return len(p), nil
}

func (c *Capture) add(p []byte) {
	n := min(len(p), c.limit-len(c.head))
	c.head = append(c.head, p[:n]...)
	c.tail = append(c.tail, p[n:]...)
	if len(c.tail) > 2*c.limit {
		c.trim()
	}
}

func (c *Capture) trim() {
	if extra := len(c.tail) - c.limit; extra > 0 {
		c.omitted += int64(extra)
		c.tail = c.tail[:copy(c.tail, c.tail[extra:])]
	}
}

// Len returns how many bytes were written.
func (c *Capture) Len() int64 { return int64(len(c.head)+len(c.tail)) + c.omitted }

// Text returns the stream as text. Past the output limit, its start and its end
// are sent, with a note of what was cut.
func (c *Capture) Text() Content {
	c.trim()
	c.overflow.end()
	return Content{Text: string(c.head) + string(c.tail), omitted: c.omitted}
}

// End returns the stream as text of which only the last n bytes are sent.
func (c *Capture) End(n int) Content {
	content := c.Text()
	content.keepEnd = n
	return content
}

// overflow takes a stream that is too long for its [Capture] to the call's log. It may be nil.
type overflow struct {
	masks  *mask.Stream
	source *kept.Source
}

func (x *execution) newOverflow() *overflow {
	log := x.startLog()
	if log == nil {
		return nil
	}
	return &overflow{masks: mask.NewStream(x.rt.options.Secrets.set()), source: log.NewSource()}
}

func (o *overflow) add(text []byte) {
	if o != nil {
		o.source.Add(o.masks.Next(text))
	}
}

func (o *overflow) end() {
	if o != nil {
		o.source.Add(o.masks.End())
	}
}
