package dyntools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
)

// Func returns a tool whose schemas come from its types, through the json and
// jsonschema field tags of github.com/invopop/jsonschema. A field is required
// unless it has omitempty, omitzero or a default.
//
// A is a struct. If R is string it is sent as text, and if it is [Result] as it
// is. Any other R is sent as JSON, and a struct gives the output schema.
func Func[A, R any](
	name, description string, run func(ctx context.Context, call *Call, arguments A) (R, error), options ...Option,
) *Tool {
	input, err := schema.Of(reflect.TypeFor[A]())
	t := NewTool(name, description, input, func(ctx context.Context, call *Call) (Result, error) {
		arguments, err := decodeValue[A](call.Arguments)
		if err != nil {
			return Result{}, invalidArguments(err)
		}
		value, err := run(ctx, call, arguments)
		if err != nil {
			return Result{}, err
		}
		return resultOf(value)
	}, append([]Option{outputOf(reflect.TypeFor[R]())}, options...)...)
	t.err = cmp.Or(err, t.err)
	return t
}

func outputOf(result reflect.Type) Option {
	if result.Kind() == reflect.Pointer {
		result = result.Elem()
	}
	return func(t *Tool) {
		// A type that writes its own JSON is not described by its fields.
		if result.Kind() != reflect.Struct || result == reflect.TypeFor[Result]() ||
			reflect.PointerTo(result).Implements(reflect.TypeFor[json.Marshaler]()) {
			return
		}
		raw, err := schema.Of(result)
		t.refuse(err)
		OutputSchema(raw)(t)
	}
}

func resultOf(value any) (Result, error) {
	switch value := value.(type) {
	case string:
		return Text(value), nil
	case Result:
		return value, nil
	case *Result:
		return *cmp.Or(value, &Result{}), nil
	}
	raw, err := encodeValue(value)
	return JSON(raw), err
}

// encodeValue writes a user's value as encoding/json does, but a nil slice or
// map is empty, so that it fits its schema.
func encodeValue(value any) (json.RawMessage, error) {
	raw, err := jsonv2.Marshal(value, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false),
		jsonv2.FormatNilSliceAsNull(false), jsonv2.FormatNilMapAsNull(false),
		jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(n json.Number) ([]byte, error) { return json.Marshal(n) })))
	if err != nil {
		return nil, fmt.Errorf("the tool's output cannot be written as JSON: %w", err)
	}
	return raw, nil
}

// decodeValue reads JSON into a user's type. Numbers in an interface are
// [json.Number], so they keep every digit.
func decodeValue[T any](raw json.RawMessage) (T, error) {
	var value T
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err
}

// foldsCase reports whether T takes a value from a name that is spelled in
// another case than its field's, as encoding/json does and most readers do not.
func foldsCase[T any](raw json.RawMessage) bool {
	var exact, folded T
	_ = jsonv2.Unmarshal(raw, &exact, jsonv1.DefaultOptionsV1(), jsonv2.MatchCaseInsensitiveNames(false))
	_ = jsonv2.Unmarshal(raw, &folded, jsonv1.DefaultOptionsV1())
	return !reflect.DeepEqual(exact, folded)
}
