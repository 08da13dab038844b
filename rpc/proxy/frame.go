package proxy

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// members is a JSON object that the proxy only writes.
type members = map[string]any

// paramsOf reads the params of a request or a notification.
func paramsOf[T any](f wire.Frame) (T, error) {
	m, err := wire.Decode[struct {
		Params T `json:"params"`
	}](f.Line)
	return m.Params, err
}

// resultOf reads the result of a response, or gives its error.
func resultOf[T any](f wire.Frame) (T, error) {
	m, err := wire.Decode[struct {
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

// valueAt reads what lies at a path of names. It is zero if there is no such value.
func valueAt[T any](raw jsontext.Value, path ...string) T {
	for _, name := range path {
		o, _ := objectOf(raw)
		raw = o[name]
	}
	value, _ := wire.Decode[T](raw)
	return value
}

// request returns a request of the proxy's own, or with no id a notification.
func request(id, method string, params any) wire.Message {
	return wire.Message{ID: id, Method: method, Params: wire.Encode(params)}
}

func callResponse(id string, result protocol.CallResult) wire.Message {
	encoded := wire.EncodeWith(result, result.ContentItems, jsontext.PreserveRawStrings(true))
	return wire.Message{ID: id, Result: encoded}
}

// errorResponse returns a response that the proxy gives in place of a peer.
func errorResponse(id string, err error) wire.Frame {
	line := fmt.Appendf(nil, `{"id":%s,"error":%s}`+"\n", id, wire.Encode(protocol.AsError(err)))
	return wire.Frame{Message: wire.Message{ID: id}, Line: line, Response: true}
}

func accepted(response wire.Frame) bool {
	_, err := resultOf[jsontext.Value](response)
	return err == nil
}

// object is a JSON object that is edited. The members that are not touched keep
// their bytes.
type object map[string]jsontext.Value

// objectOf reads an object. Null, or nothing, is an empty one.
func objectOf(raw jsontext.Value) (object, bool) {
	if absent(raw) {
		return object{}, true
	}
	o, err := wire.Decode[object](raw)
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
	o[name] = wire.Encode(inner)
	return true
}

// editParams returns the frame's line with its params changed, or as it came if
// change reports false.
func editParams(f wire.Frame, change func(params object) bool) []byte {
	o, ok := objectOf(f.Line)
	if !ok || !o.edit("params", change) {
		return f.Line
	}
	return append(wire.Encode(o), '\n')
}
