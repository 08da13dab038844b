// Package lenient reads and writes a peer's JSON in spite of repeated names and bad
// UTF-8. Such faults may lie in a tool's arguments, and the model must hear of
// those from the runtime.
package lenient

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient is joined once, since joining allocates. It is never changed.
var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Options let those faults through.
func Options() jsonv2.Options { return lenient }

// Decode returns a value that shares no memory with raw.
func Decode[T any](raw []byte) (T, error) {
	var value T
	err := jsonv2.Unmarshal(raw, &value, Options())
	return value, err
}

// Encode is for values whose raw parts were read as JSON, and keeps the spelling
// of their strings. It returns nil for one that nests too deeply for any peer.
func Encode(value any) jsontext.Value {
	raw, err := jsonv2.Marshal(value, Options(), jsonv2.Deterministic(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		return nil
	}
	return raw
}

// EncodeMedia returns the JSON of a value that holds the given number of bytes of
// images and sounds. It makes room for them at once, since a buffer that grows to
// hold them leaves several times their size behind as garbage.
func EncodeMedia(value any, media int, options ...jsonv2.Options) jsontext.Value {
	all := jsonv2.JoinOptions(Options(), jsonv2.Deterministic(true), jsonv2.JoinOptions(options...))
	raw := make(appender, 0, media)
	if jsonv2.MarshalWrite(&raw, value, all) != nil {
		return nil
	}
	return jsontext.Value(raw)
}

// appender is used in place of a bytes.Buffer, which the encoder grows ahead of need.
type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}
