package mcptools

import (
	"bytes"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON object that keeps the order of its members, which is that of a
// form's fields, and the digits of its numbers. The zero value is empty.
type object struct {
	names  []string
	values map[string]json.RawMessage
}

// objectOf returns an empty object for any other value.
func objectOf(raw json.RawMessage) *object {
	o := &object{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return o
	}
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken() // after a fault the value fails too
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			break
		}
		o.set(name, json.RawMessage(value.Clone()))
	}
	return o
}

func (o *object) get(name string) json.RawMessage { return o.values[name] }

func (o *object) has(name string) bool { return o.values[name] != nil }

func (o *object) set(name string, value json.RawMessage) {
	if _, known := o.values[name]; !known {
		o.names = append(o.names, name)
	}
	if o.values == nil {
		o.values = map[string]json.RawMessage{}
	}
	o.values[name] = value
}

// remove reports whether any of the names was there.
func (o *object) remove(names ...string) (found bool) {
	for _, name := range names {
		if o.has(name) {
			o.values[name], found = nil, true
		}
	}
	return found
}

// all yields the members. Those that are added meanwhile are not visited.
func (o *object) all(yield func(string, json.RawMessage) bool) {
	for _, name := range o.names {
		if o.has(name) && !yield(name, o.get(name)) {
			return
		}
	}
}

func (o *object) json() json.RawMessage {
	out := []byte{'{'}
	for name, value := range o.all {
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(append(out, encode(name)...), ':'), value...)
	}
	return append(out, '}')
}

func kindOf(raw json.RawMessage) jsontext.Kind { return jsontext.Value(raw).Kind() }

// textOf returns nothing for a value that is not a string.
func textOf(raw json.RawMessage) (text string) {
	_ = decode(raw, &text)
	return text
}

// itemsOf returns nothing for a value that is not an array.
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
	return seen.names
}
