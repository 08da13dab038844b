package mcpserver

import (
	"cmp"
	"errors"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

type wireError struct {
	Code    int64          `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (s *server) notify(method string, params any) {
	s.door.Out.Send(wire.Message{Method: method, Params: encode(params)})
}

func (s *server) reply(id string, result any) {
	s.door.Out.Send(wire.Message{ID: id, Result: encode(result)})
}

func (s *server) fail(id string, err error) { s.door.Out.Send(failure(id, err)) }

// failure returns the response for an error of the SDK's or of the runtime's.
func failure(id string, err error) wire.Message {
	if id == wire.NullID {
		id = "" // MCP has no null id.
	}
	sent := wireError{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
	if e, ok := errors.AsType[*protocol.Error](err); ok {
		sent.Code = codeOf(e.Data.Kind)
		sent.Data = encode(e.Data)
	} else if e, ok := errors.AsType[*jsonrpc.Error](err); ok {
		sent.Code = cmp.Or(e.Code, sent.Code)
		sent.Data = jsontext.Value(e.Data)
	}
	if len(sent.Data) == 0 { // It is the SDK's, and MCP prescribes no data for it.
		kinds := map[int64]protocol.Kind{
			jsonrpc.CodeMethodNotFound: protocol.UnknownMethod,
			jsonrpc.CodeInvalidParams:  protocol.InvalidInput,
		}
		sent.Data = encode(protocol.ErrorData{Kind: cmp.Or(kinds[sent.Code], protocol.InvalidRequest)})
	}
	return wire.Message{ID: id, Error: encode(sent)}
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
