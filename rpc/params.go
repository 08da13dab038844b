package rpc

import (
	"errors"
	"reflect"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
)

// callParams leaves the arguments in the line. The runtime copies them, and a second
// copy could be as large as the line limit.
type callParams struct {
	protocol.CallParams
	Arguments borrowed `json:"arguments"`
}

type borrowed []byte

func (b *borrowed) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	*b = borrowed(value)
	return err
}

// decodeCall reads the params of an item/tool/call. They are valid until the handler returns.
func decodeCall(request *jsonrpc2.Request) (protocol.CallParams, error) {
	var params callParams
	err := decodeParams(request, &params)
	params.CallParams.Arguments = []byte(params.Arguments)
	return params.CallParams, err
}

// decodeParams reads a request's params. Absent ones are empty.
func decodeParams(request *jsonrpc2.Request, into any) error {
	if *request.Params == nil {
		return nil
	}
	err := jsonv2.Unmarshal(*request.Params, into, lenient.Options())
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*jsonv2.SemanticError](err); ok && e.GoType != nil {
		field := "params" + strings.ReplaceAll(string(e.JSONPointer), "/", ".")
		field = strings.TrimPrefix(field, "params.")
		return protocol.Errorf(protocol.InvalidInput, "%s must be %s", field, describe(e.GoType))
	}
	return protocol.Errorf(protocol.InvalidInput, "params: %v", err)
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "an integer"
	case reflect.Slice:
		return "an array"
	}
	if t == reflect.TypeFor[time.Time]() {
		return "a time such as 2026-01-31T12:00:00Z"
	}
	return "an object"
}
