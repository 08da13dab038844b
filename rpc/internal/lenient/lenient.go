// Package lenient reads and writes a peer's JSON in spite of repeated names and bad
// UTF-8. Such faults may lie in a tool's arguments, and the model must hear of
// those from the runtime.
package lenient

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Options let those faults through.
func Options() jsonv2.Options {
	return jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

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
