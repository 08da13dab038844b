package protocol

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MarkEarlier adds the note in [CallResult.Earlier] to a result's JSON value, as the
// member "_earlier". It is for a reader that gets only the value and no text. A value
// that is not an object is first wrapped in one, as the member "result". If note is
// empty, the value is returned unchanged.
func MarkEarlier(value json.RawMessage, note string) json.RawMessage {
	return mark(value, "_earlier", note)
}

// MarkEdited is [MarkEarlier] for the note in [CallResult.Edited], which becomes the member "_edited".
func MarkEdited(value json.RawMessage, note string) json.RawMessage {
	return mark(value, "_edited", note)
}

func mark(value json.RawMessage, name, note string) json.RawMessage {
	if note == "" {
		return value
	}
	var members map[string]jsontext.Value
	if jsonv2.Unmarshal(value, &members) != nil || members == nil {
		members = map[string]jsontext.Value{"result": jsontext.Value(value)}
	}
	members[name], _ = jsontext.AppendQuote(nil, note)
	marked, _ := jsonv2.Marshal(members, jsonv2.Deterministic(true)) // The members are valid JSON.
	return marked
}
