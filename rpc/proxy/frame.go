package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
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

// decode reads what the proxy needs of a peer's JSON. The result does not
// share memory with raw.
func decode[T any](raw []byte) (T, error) {
	var value T
	err := jsonv2.Unmarshal(raw, &value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return value, err
}

// paramsOf reads the params of a request or a notification.
func paramsOf[T any](f frame) (T, error) {
	m, err := decode[struct {
		Params T `json:"params"`
	}](f.line)
	return m.Params, err
}

// resultOf reads the result of a response, or gives its error.
func resultOf[T any](f frame) (T, error) {
	m, err := decode[struct {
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

// encode writes the proxy's own types, whose raw parts have all been parsed.
func encode(value any) jsontext.Value {
	raw, err := jsonv2.Marshal(value, jsonv2.Deterministic(true), jsontext.PreserveRawStrings(true),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil // nested too deeply for any peer; the member is left out
	}
	return raw
}

func requestLine(id, method string, params any) []byte {
	m := message{Method: method, Params: encode(params)}
	if id != "" {
		m.ID = jsontext.Value(id)
	}
	return append(encode(m), '\n')
}

func resultLine(id string, result protocol.CallResult) []byte {
	media := 0
	for _, item := range result.ContentItems {
		media += len(item.ImageURL) + len(item.AudioURL)
	}
	if media == 0 {
		return append(encode(message{ID: jsontext.Value(id), Result: encode(result)}), '\n')
	}
	line, _ := lines.Encode(struct { // content items are strings throughout
		ID     jsontext.Value      `json:"id"`
		Result protocol.CallResult `json:"result"`
	}{jsontext.Value(id), result}, media, jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
	return append(line, '\n')
}

func errorLine(id string, err error) []byte {
	return append(encode(message{ID: jsontext.Value(id), Error: encode(protocol.AsError(err))}), '\n')
}

// object is a JSON object that is edited. The members that are not touched keep
// their bytes.
type object map[string]jsontext.Value

// objectOf reads an object. Null, or nothing, is an empty one.
func objectOf(raw jsontext.Value) (object, bool) {
	if absent(raw) {
		return object{}, true
	}
	o, err := decode[object](raw)
	return o, err == nil
}

func absent(raw jsontext.Value) bool { return len(raw) == 0 || raw.Kind() == 'n' }

// edit changes the object under a name. It leaves a value of another kind for
// Codex to refuse, and reports whether anything changed.
func (o object) edit(name string, change func(object) bool) bool {
	inner, ok := objectOf(o[name])
	if !ok || !change(inner) {
		return false
	}
	o[name] = encode(inner)
	return true
}

// editParams returns the frame's line with its params changed, or as it came if
// change reports false.
func editParams(f frame, change func(params object) bool) []byte {
	o, ok := objectOf(f.line)
	if !ok || !o.edit("params", change) {
		return f.line
	}
	return append(encode(o), '\n')
}
