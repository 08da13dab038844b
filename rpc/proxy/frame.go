package proxy

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// paramsOf reads the params of a request or a notification.
func paramsOf[T any](f wire.Frame) (T, error) {
	m, err := lenient.Decode[struct {
		Params T `json:"params"`
	}](f.Line)
	return m.Params, err
}

// resultOf reads the result of a response, or gives its error.
func resultOf[T any](f wire.Frame) (T, error) {
	m, err := lenient.Decode[struct {
		Result T `json:"result"`
		Error  *struct {
			Message string `json:"message"`
		} `json:"error"`
	}](f.Line)
	if m.Error != nil {
		err = errors.New(cmp.Or(protocol.Printable(m.Error.Message), "an error with no message"))
	}
	return m.Result, err
}

func notification(method string, params any) wire.Message {
	return wire.Message{Method: method, Params: lenient.Encode(params)}
}

func request(id, method string, params any) wire.Message {
	return wire.Message{ID: id, Method: method, Params: lenient.Encode(params)}
}

func callResponse(id string, result protocol.CallResult) wire.Message {
	media := wire.MediaSize(result)
	return wire.Message{ID: id, Result: lenient.EncodeMedia(result, media, jsontext.PreserveRawStrings(true))}
}

// errorResponse returns a response that the proxy gives in place of a peer.
func errorResponse(id string, err error) wire.Frame {
	line := fmt.Appendf(nil, `{"id":%s,"error":%s}`+"\n", id, lenient.Encode(protocol.AsError(err)))
	return wire.Frame{Message: wire.Message{ID: id}, Line: line, Response: true}
}
