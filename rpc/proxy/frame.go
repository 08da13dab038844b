package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

// frame is a line, and as much as was needed to route it.
type frame struct {
	// line ends in a newline, and is valid until the next frame is read.
	line []byte
	// id is the JSON as it was sent, or empty. It is looked for only in responses,
	// in frames of a watched method, and in those that are cut.
	id       string
	method   string
	response bool
	// cut says that the line was too long, and only its outline is here.
	cut bool
}

// key is the id in one spelling, since a response need not escape a string as
// its request did.
func (f frame) key() string {
	id := jsontext.Value(f.id)
	if id.Kind() != '"' || id.Canonicalize() != nil {
		return f.id
	}
	return string(id)
}

// frameReader reads one side's frames. It keeps line endings and blank lines,
// so that what passes is what came.
type frameReader struct {
	lines   *lines.Reader
	watched func(method string) bool

	source  bytes.Buffer
	decoder jsontext.Decoder
}

func newFrameReader(in io.Reader, limit int, watched func(method string) bool) *frameReader {
	return &frameReader{lines: lines.NewReader(in, limit), watched: watched}
}

func (r *frameReader) next() (frame, error) {
	line, err := r.lines.Borrow()
	cut := errors.Is(err, lines.ErrTooLong)
	if err != nil && !cut {
		return frame{}, err
	}
	if !bytes.HasSuffix(line, []byte("\n")) {
		line = append(slices.Clip(line), '\n')
	}
	return r.peek(frame{line: line, cut: cut}), nil
}

// peek reads no further into a frame than it takes to route it, so a foreign
// frame costs the same whatever it carries.
func (r *frameReader) peek(f frame) frame {
	r.source = *bytes.NewBuffer(f.line)
	d := &r.decoder
	d.Reset(&r.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if token, err := d.ReadToken(); err != nil || token.Kind() != '{' {
		return f
	}
	for d.PeekKind() == '"' && !r.routable(f) {
		token, err := d.ReadToken()
		if err != nil {
			break
		}
		name := token.String()
		if (name == "result" || name == "error") && f.method == "" {
			if f.response = true; f.id != "" {
				break
			}
		}
		value, err := d.ReadValue()
		if err != nil {
			break
		}
		switch kind := value.Kind(); {
		case name == "id" && (kind == '"' || kind == '0'):
			f.id = string(value)
		case name == "method" && kind == '"':
			method, _ := jsontext.AppendUnquote(nil, value) // invalid UTF-8 names no method of ours
			f.method, f.response = string(method), false
		}
	}
	return f
}

func (r *frameReader) routable(f frame) bool {
	return f.method != "" && (f.id != "" || !f.cut && !r.watched(f.method))
}

// message is a frame in full.
type message struct {
	ID     jsontext.Value `json:"id,omitzero"`
	Method string         `json:"method,omitempty"`
	Params jsontext.Value `json:"params,omitzero"`
	Result jsontext.Value `json:"result,omitzero"`
	Error  jsontext.Value `json:"error,omitzero"`
}

// paramsOf reads the params of a request or a notification.
func paramsOf[T any](f frame) (T, error) {
	m, err := lenient.Decode[struct {
		Params T `json:"params"`
	}](f.line)
	return m.Params, err
}

// resultOf reads the result of a response, or gives its error.
func resultOf[T any](f frame) (T, error) {
	m, err := lenient.Decode[struct {
		Result T `json:"result"`
		Error  *struct {
			Message string `json:"message"`
		} `json:"error"`
	}](f.line)
	if m.Error != nil {
		err = errors.New(cmp.Or(protocol.Printable(m.Error.Message), "an error with no message"))
	}
	return m.Result, err
}

func requestLine(id, method string, params any) []byte {
	m := message{Method: method, Params: lenient.Encode(params)}
	if id != "" {
		m.ID = jsontext.Value(id)
	}
	return append(lenient.Encode(m), '\n')
}

func resultLine(id string, result protocol.CallResult) []byte {
	media := 0
	for _, item := range result.ContentItems {
		media += len(item.ImageURL) + len(item.AudioURL)
	}
	if media == 0 {
		return append(lenient.Encode(message{ID: jsontext.Value(id), Result: lenient.Encode(result)}), '\n')
	}
	line, _ := lines.Encode(struct { // content items are strings throughout
		ID     jsontext.Value      `json:"id"`
		Result protocol.CallResult `json:"result"`
	}{jsontext.Value(id), result}, media, jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
	return append(line, '\n')
}

func errorLine(id string, err error) []byte {
	return append(lenient.Encode(message{ID: jsontext.Value(id), Error: lenient.Encode(protocol.AsError(err))}), '\n')
}
