package mcpserver

import (
	"cmp"
	"errors"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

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
	line, _ := lines.Encode(m, media, lenient.Options(), jsonv2.Deterministic(true)) // as in encode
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

// encode is for values whose raw parts were read as JSON, and so cannot fail.
func encode(value any) jsontext.Value {
	raw, _ := jsonv2.Marshal(value, lenient.Options(), jsonv2.Deterministic(true))
	return raw
}
