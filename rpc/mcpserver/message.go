package mcpserver

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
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
	sent := jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
	if e, ok := errors.AsType[*protocol.Error](err); ok {
		sent.Code = codeOf(e.Data.Kind)
		sent.Data = []byte(encode(e.Data))
	} else if e, ok := errors.AsType[*jsonrpc.Error](err); ok {
		sent.Code = cmp.Or(e.Code, sent.Code)
		sent.Data = e.Data
	}
	if len(sent.Data) == 0 { // It is the SDK's, and MCP prescribes no data for it.
		kinds := map[int64]protocol.Kind{
			jsonrpc.CodeMethodNotFound: protocol.UnknownMethod,
			jsonrpc.CodeInvalidParams:  protocol.InvalidInput,
		}
		sent.Data = []byte(encode(protocol.ErrorData{Kind: cmp.Or(kinds[sent.Code], protocol.InvalidRequest)}))
	}
	return wire.Message{ID: id, Error: encode(sent)}
}

// codeOf avoids the codes from -32000 to -32099, which mean other things to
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

// encode is [wire.Encode], but it spells raw strings anew, which makes them valid UTF-8.
func encode(value any) jsontext.Value { return wire.EncodeWith(value, nil) }

// read has the host's messages take effect, one after the other.
func (s *server) read() {
	for {
		f, ok := s.door.Read()
		if !ok || !s.door.Handle(func() { s.handle(f) }) {
			return
		}
	}
}

func (s *server) handle(f wire.Frame) {
	defer s.door.Wake()
	switch {
	case f.Response:
		s.elicited(f)
	case f.Fault != nil:
		s.fail(f.ID, f.Fault)
	case f.ID == wire.NullID:
		s.fail(f.ID, wire.BadID())
	case f.ID != "":
		if err := s.serve(f); err != nil {
			s.fail(f.ID, err)
		}
	case f.Method == methodCancelled: // No other notification matters.
		s.cancel(f)
	}
}

// serve starts a request, or returns the error to answer it with.
func (s *server) serve(f wire.Frame) error {
	switch f.Method {
	case methodCall:
		return s.call(f)
	case methodList:
		return s.list(f)
	case methodListen:
		return s.subscribe(f)
	}
	result, err := s.sdk.ask(f.Method, f.Params.Clone())
	if err == nil {
		s.reply(f.ID, result)
	}
	return err
}

// paramsOf reads a request's params, which may be absent, and finds out who sent
// them. shape says, for the error, what they must hold.
func paramsOf[T interface{ meta() meta }](s *server, f wire.Frame, shape string) (T, host, error) {
	params, err := wire.Decode[T](f.Params)
	if err != nil {
		return params, host{}, protocol.Errorf(protocol.InvalidInput, "params must be an object in which %s", shape)
	}
	h, err := s.sdk.identify(params.meta())
	return params, h, err
}
