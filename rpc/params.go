package rpc

import (
	"errors"
	"reflect"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
)

// callParams leaves the arguments in the line, as the runtime copies them.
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

// callParams returns the params of an item/tool/call, valid for as long as the line.
func (f frame) callParams() (params protocol.CallParams, err error) {
	if f.call == nil {
		err = decodeParams(f.params, &params)
		return params, err
	}
	params = f.call.CallParams
	params.Arguments = []byte(f.call.Arguments)
	return params, nil
}

// decodeParams reads params. Absent ones are empty.
func decodeParams(raw jsontext.Value, into any) error {
	if raw == nil {
		return nil
	}
	err := jsonv2.Unmarshal(raw, into, lenient.Options())
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*jsonv2.SemanticError](err); ok && e.GoType != nil {
		field := "params" + strings.ReplaceAll(string(e.JSONPointer), "/", ".")
		return protocol.Errorf(protocol.InvalidInput, "%s must be %s", strings.TrimPrefix(field, "params."), describe(e.GoType))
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
