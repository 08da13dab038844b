package protocol

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MarkEarlier puts the note of an earlier call's outcome into its JSON value, as
// the member "_earlier", for a reader that gets no text beside it. A value that is
// no object becomes the member "result". With no note the value stays as it is.
func MarkEarlier(value json.RawMessage, note string) json.RawMessage {
	if note == "" {
		return value
	}
	var members map[string]jsontext.Value
	if jsonv2.Unmarshal(value, &members) != nil || members == nil {
		members = map[string]jsontext.Value{"result": jsontext.Value(value)}
	}
	members["_earlier"], _ = jsontext.AppendQuote(nil, note)
	marked, _ := jsonv2.Marshal(members, jsonv2.Deterministic(true)) // the members are valid JSON
	return marked
}
