package mcptools

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	orderedmap "github.com/pb33f/ordered-map/v2"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// object is a JSON object that keeps the order of its members, which is that of a
// form's fields, and the digits of its numbers. The zero value is empty.
type object struct {
	// A member that was removed stays here with a nil value, so that it gets its old
	// place back if it is set again.
	members *orderedmap.OrderedMap[string, json.RawMessage]
}

// objectOf parses an object. For any other value it returns an empty one.
func objectOf(raw json.RawMessage) *object {
	o := &object{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), protocol.Lenient())
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return o
	}
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken() // If this fails, so does reading the value.
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			break
		}
		o.set(name, json.RawMessage(value.Clone()))
	}
	return o
}

// get returns nil if there is no such member.
func (o *object) get(name string) json.RawMessage {
	if o.members == nil {
		return nil
	}
	return o.members.Value(name)
}

func (o *object) has(name string) bool { return o.get(name) != nil }

// everHad is like has, but counts a member that has been removed.
func (o *object) everHad(name string) bool {
	return o.members != nil && o.members.GetPair(name) != nil
}

func (o *object) set(name string, value json.RawMessage) {
	if o.members == nil {
		o.members = orderedmap.New[string, json.RawMessage]()
	}
	o.members.Set(name, value)
}

// remove removes members, and reports whether any of them was there.
func (o *object) remove(names ...string) (found bool) {
	for _, name := range names {
		if o.has(name) {
			o.set(name, nil)
			found = true
		}
	}
	return found
}

// all yields the members in order. Those that the loop adds are not visited.
func (o *object) all(yield func(string, json.RawMessage) bool) {
	member := o.members.Oldest()
	for range o.members.Len() {
		if member.Value != nil && !yield(member.Key, member.Value) {
			return
		}
		member = member.Next()
	}
}

func (o *object) json() json.RawMessage {
	out := []byte{'{'}
	for name, value := range o.all {
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(out, encode(name)...)
		out = append(out, ':')
		out = append(out, value...)
	}
	return append(out, '}')
}

func kindOf(raw json.RawMessage) jsontext.Kind { return jsontext.Value(raw).Kind() }

// textOf returns a JSON string's text, or "" for any other value.
func textOf(raw json.RawMessage) (text string) {
	_ = decode(raw, &text)
	return text
}

// itemsOf returns an array's items, or nil for any other value.
func itemsOf(raw json.RawMessage) (items []json.RawMessage) {
	if decode(raw, &items) != nil {
		return nil
	}
	return items
}

// textsOf returns the strings of an array, each once.
func textsOf(raw json.RawMessage) []string {
	var seen object
	for _, item := range itemsOf(raw) {
		if kindOf(item) == '"' {
			seen.set(textOf(item), item)
		}
	}
	return slices.Collect(seen.members.KeysFromOldest())
}
