package rpc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

// nullID answers a line whose id is not known.
const nullID = "null"

// frame is a line, parsed once.
type frame struct {
	id       string // its JSON text; "" if there is none
	method   string
	params   jsontext.Value // part of the line
	call     *callParams    // in place of params, if they were decoded with the line
	response bool           // it has a result or an error
	// err, if set, is the line's reply.
	err error
}

// parser reads frames. Its zero value needs only a depth limit.
type parser struct {
	depthLimit int
	decoder    jsontext.Decoder
	buffer     bytes.Buffer
	call       callParams
}

// release lets go of a long line, which would otherwise stay for as long as the
// host is silent.
func (p *parser) release() {
	if p.buffer.Cap() > lines.MaxLent {
		*p = parser{depthLimit: p.depthLimit}
	}
}

// parse reports false for a line that needs no handling.
func (p *parser) parse(line []byte) (frame, bool) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if len(line) == 0 {
		return frame{}, false
	}
	if bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")) > p.depthLimit {
		if outline, depth := lines.Outline(line); depth > p.depthLimit {
			return p.parseDeep(line, outline), true
		}
	}
	f, err := p.decode(line)
	switch {
	case err != nil:
		return frame{id: nullID, err: protocol.Errorf(protocol.Parse, "the line is not JSON: %v", err)}, true
	case f.method == "" && f.response:
		return frame{}, false
	case f.method == "" && f.err == nil:
		f.err = protocol.Errorf(protocol.InvalidRequest, "method must be a string that is not empty")
	}
	if f.err != nil {
		f.id = cmp.Or(f.id, nullID)
	}
	return f, true
}

// parseDeep refuses a line that nests too deeply. A notification that raises a
// fence is acted on all the same, as Codex's may quote a call's arguments.
func (p *parser) parseDeep(line, outline []byte) frame {
	if f, err := p.decode(line); err == nil && f.err == nil && f.id == "" && raisesFence(f.method) {
		return f
	}
	return p.refuse(outline, fmt.Sprintf("the line nests deeper than %d levels", p.depthLimit))
}

func raisesFence(method string) bool {
	return method == protocol.MethodItemCompleted || method == protocol.MethodTurnCompleted
}

// refuse answers a line that is over a limit, by its id if its outline has one.
func (p *parser) refuse(outline []byte, cause string) frame {
	f, _ := p.decode(outline) // what came before a fault is enough
	if f.id == "" || f.response {
		f.id = nullID
	}
	return frame{id: f.id, err: protocol.Errorf(protocol.TooLarge, "%s", cause)}
}

// decode returns an error for bad syntax, and sets the frame's for a bad shape.
func (p *parser) decode(line []byte) (frame, error) {
	f, err := p.read(line, true)
	if f.call != nil && (err != nil || f.method != protocol.MethodToolCall || f.params != nil) {
		return p.read(line, false) // to tell bad params from bad syntax
	}
	return f, err
}

// read decodes a call's params in the same pass, if eager and the method came first.
func (p *parser) read(line []byte, eager bool) (f frame, err error) {
	p.buffer = *bytes.NewBuffer(line) // the decoder reads a Buffer in place
	p.decoder.Reset(&p.buffer, lenient.Options())
	if p.decoder.PeekKind() == '{' {
		err = p.decodeObject(&f, eager)
	} else if err = p.decoder.SkipValue(); err == nil {
		f.err = protocol.Errorf(protocol.InvalidRequest, "a line must be one JSON object; batches are not supported")
	}
	if err != nil {
		return f, err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return f, errors.New("more follows the first value")
	}
	return f, nil
}

func (p *parser) decodeObject(f *frame, eager bool) error {
	if _, err := p.decoder.ReadToken(); err != nil {
		return err
	}
	for {
		token, err := p.decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		name := token.String()
		if eager && name == "params" && f.method == protocol.MethodToolCall && f.call == nil {
			p.call, f.call = callParams{}, &p.call
			if err := jsonv2.UnmarshalDecode(&p.decoder, f.call); err != nil {
				return err
			}
			continue
		}
		value, err := p.decoder.ReadValue()
		if err != nil {
			return err
		}
		f.set(name, value)
	}
}

func (f *frame) set(name string, value jsontext.Value) {
	switch kind := value.Kind(); name {
	case "id":
		if f.id = string(value); kind != '"' && kind != '0' && kind != 'n' || !utf8.Valid(value) {
			f.id, f.err = nullID, protocol.Errorf(protocol.InvalidRequest, "id must be a string or a number")
		}
	case "method":
		method, _ := jsontext.AppendUnquote(nil, value) // empty unless it is a string
		f.method = string(method)
	case "params":
		f.params = value
	case "result", "error":
		f.response = true
	}
}
