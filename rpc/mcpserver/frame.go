package mcpserver

import (
	"bytes"
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

const (
	methodCall         = "tools/call"
	methodList         = "tools/list"
	methodListen       = "subscriptions/listen"
	methodElicit       = "elicitation/create"
	methodCancelled    = "notifications/cancelled"
	methodProgress     = "notifications/progress"
	methodAcknowledged = "notifications/subscriptions/acknowledged"
	methodToolsChanged = "notifications/tools/list_changed"
)

// frame is a line from the host. That of a blank line is zero.
type frame struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`
	// fault says why the line cannot be acted on.
	fault error
}

func (f frame) isResponse() bool { return f.Method == "" && (f.Result != nil || f.Error != nil) }

func parse(line []byte, depthLimit int) frame {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if len(line) == 0 {
		return frame{}
	}
	if bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")) > depthLimit {
		if outline, depth := lines.Outline(line); depth > depthLimit {
			return oversized(outline, protocol.Errorf(protocol.TooLarge, "the line nests deeper than %d levels", depthLimit))
		}
	}
	f, err := decode[frame](line)
	switch {
	case err != nil && !jsontext.Value(line).IsValid(lenient()):
		return frame{fault: protocol.Errorf(protocol.Parse, "the line is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))}
	case line[0] != '{':
		f.fault = protocol.Errorf(protocol.InvalidRequest, "a line must be one JSON object; batches are not supported")
	case f.isResponse():
	case f.ID != nil && !isID(f.ID):
		f.fault = protocol.Errorf(protocol.InvalidRequest, "id must be a string or a number")
	case err != nil || f.Method == "":
		f.fault = protocol.Errorf(protocol.InvalidRequest, "method must be a string that is not empty")
	}
	return f
}

// oversized returns the frame of a line that is over a limit, from its outline.
func oversized(outline []byte, fault error) frame {
	f, _ := decode[frame](outline) // what came before a fault is enough
	f.fault = fault
	return f
}

func isID(id jsontext.Value) bool { return (id.Kind() == '"' || id.Kind() == '0') && utf8.Valid(id) }

// keyOf gives an id one spelling.
func keyOf(id jsontext.Value) string {
	id = id.Clone()
	_ = id.Format() // what is not valid stays as it is
	return string(id)
}

// message is a line for the host.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitempty"`
	Params  any            `json:"params,omitzero"`
	Result  any            `json:"result,omitzero"`
	Error   *wireError     `json:"error,omitzero"`
}

type wireError struct {
	Code    int64          `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (m message) line() []byte {
	media := 0
	if r, ok := m.Result.(result); ok {
		for _, piece := range r.Content {
			media += len(piece.Data)
		}
	}
	line, _ := lines.Encode(m, media, lenient(), jsonv2.Deterministic(true)) // as in encode
	return line
}

func notification(method string, params any) message {
	return message{Version: "2.0", Method: method, Params: params}
}

func success(id jsontext.Value, result any) message {
	return message{Version: "2.0", ID: id, Result: result}
}

// failure takes an error of the SDK's or of the runtime's.
func failure(id jsontext.Value, err error) message {
	if !isID(id) {
		id = nil // MCP has no null id
	}
	wire := &wireError{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
	if e, ok := errors.AsType[*protocol.Error](err); ok {
		wire.Code, wire.Data = codeOf(e.Data.Kind), encode(e.Data)
	} else if e, ok := errors.AsType[*jsonrpc.Error](err); ok {
		wire.Code, wire.Data = cmp.Or(e.Code, wire.Code), jsontext.Value(e.Data)
	}
	if len(wire.Data) == 0 { // the SDK's own, where MCP prescribes no data
		kinds := map[int64]protocol.Kind{jsonrpc.CodeMethodNotFound: protocol.UnknownMethod, jsonrpc.CodeInvalidParams: protocol.InvalidInput}
		wire.Data = encode(protocol.ErrorData{Kind: cmp.Or(kinds[wire.Code], protocol.InvalidRequest)})
	}
	return message{Version: "2.0", ID: id, Error: wire}
}

// codeOf keeps out of the codes from -32000 to -32099, which mean other things to
// MCP clients: to some, that the connection has closed.
func codeOf(kind protocol.Kind) int64 {
	switch code := kind.Code(); {
	case kind == protocol.TooLarge:
		return jsonrpc.CodeInvalidRequest
	case code <= -32000 && code >= -32099:
		return jsonrpc.CodeInternalError
	default:
		return int64(code)
	}
}

// paramsOf reads a request's params, which may be absent. shape words what they
// must hold.
func paramsOf[T any](f frame, shape string) (params T, err error) {
	if f.Params == nil {
		return params, nil
	}
	if params, err = decode[T](f.Params); err != nil {
		return params, protocol.Errorf(protocol.InvalidInput, "params must be an object in which %s", shape)
	}
	return params, nil
}

// lenient lets a line through whose faults are in a tool's arguments, since the
// model must hear of those from the runtime.
func lenient() jsonv2.Options {
	return jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func decode[T any](raw []byte) (T, error) {
	var value T
	err := jsonv2.Unmarshal(raw, &value, lenient())
	return value, err
}

// encode is for values whose raw parts were read as JSON, and so cannot fail.
func encode(value any) jsontext.Value {
	raw, _ := jsonv2.Marshal(value, lenient(), jsonv2.Deterministic(true))
	return raw
}
