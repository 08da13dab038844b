package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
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
	// cut says that the line was too long, and only its start is here.
	cut bool
}

// keptEnds is how much of each end of an over-long line is searched for its id.
const keptEnds = 4096

// frameReader reads one side's frames. It keeps line endings and blank lines,
// so that what passes is what came.
type frameReader struct {
	in      *bufio.Reader
	limit   int
	watched func(method string) bool

	source  bytes.Buffer
	decoder jsontext.Decoder
	lastID  *regexp.Regexp
}

func newFrameReader(in io.Reader, limit int, watched func(method string) bool) *frameReader {
	return &frameReader{
		in: bufio.NewReaderSize(in, 64<<10), limit: limit, watched: watched,
		// Only a member of the outermost object can stand before the last brace.
		lastID: regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\\x00-\x1f]*")\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?}\s*$`),
	}
}

func (r *frameReader) next() (frame, error) {
	line, err := r.in.ReadSlice('\n')
	if err != nil {
		line = bytes.Clone(line)
	}
	for errors.Is(err, bufio.ErrBufferFull) && len(line)-1 <= r.limit { // the last byte may be a CR
		var more []byte
		more, err = r.in.ReadSlice('\n')
		line = append(line, more...)
	}
	switch {
	case len(line) == 0:
		return frame{}, err
	case errors.Is(err, bufio.ErrBufferFull) || len(line) > r.limit && len(trimEnding(line)) > r.limit:
		return r.skip(line, err), nil
	case err != nil:
		line = append(line, '\n')
	}
	return r.peek(frame{line: line}), nil
}

func trimEnding(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// skip drops the rest of an over-long line, and finds its id at either end.
func (r *frameReader) skip(start []byte, err error) frame {
	f := r.peek(frame{line: bytes.Clone(start[:min(len(start), keptEnds)]), cut: true})
	end := bytes.Clone(start[max(0, len(start)-keptEnds):])
	for errors.Is(err, bufio.ErrBufferFull) {
		var more []byte
		more, err = r.in.ReadSlice('\n')
		end = append(end, more...)
		end = end[:copy(end, end[max(0, len(end)-keptEnds):])]
	}
	if match := r.lastID.FindSubmatch(end); match != nil && jsontext.Value(match[1]).IsValid() {
		f.id = cmp.Or(f.id, string(match[1]))
	}
	return f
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

func resultLine(id string, result any) []byte {
	return append(encode(message{ID: jsontext.Value(id), Result: encode(result)}), '\n')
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
