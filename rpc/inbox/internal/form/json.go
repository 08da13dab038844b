package form

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Member is a name and a value of a JSON object. The value has the bytes that it had there.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Members returns an object's members in their order. It reports false for anything but an object.
func Members(object []byte) (members []Member, ok bool) {
	if value := jsontext.Value(object); value.Kind() != '{' || !value.IsValid() {
		return nil, false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object))
	_, _ = decoder.ReadToken() // The text is valid, so no read fails.
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		name := token.String()
		value, _ := decoder.ReadValue()
		members = append(members, Member{name, value.Clone()})
	}
	return members, true
}

// Text returns what a JSON string says. It reports false for any other value.
func Text(value []byte) (text string, ok bool) {
	unquoted, err := jsontext.AppendUnquote(nil, value)
	return string(unquoted), err == nil
}

func objectOf(members []Member) jsontext.Value {
	object := []byte{'{'}
	for i, member := range members {
		if i > 0 {
			object = append(object, ',')
		}
		object, _ = jsontext.AppendQuote(object, member.Name) // It came from valid JSON.
		object = append(object, ':')
		object = append(object, member.Value...)
	}
	return append(object, '}')
}

func arrayOf(values [][]byte) jsontext.Value {
	return jsontext.Value("[" + string(bytes.Join(values, []byte(","))) + "]")
}

func valueOf(members []Member, name string) jsontext.Value {
	for _, member := range members {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// same compares two values. Numbers must have the same digits, since a float would lose some.
func same(a, b jsontext.Value) bool {
	x, isText := Text(a)
	y, isAlsoText := Text(b)
	return isText && isAlsoText && x == y || bytes.Equal(a, b)
}

// maxIndented bounds the JSON that is indented, since that multiplies the size of a deep value.
const maxIndented = 4 << 10

// editable returns JSON that means the same as value, and has no character that a person cannot see.
func editable(value jsontext.Value) string {
	text := value.Clone()
	_ = text.Compact() // An absent value stays empty.
	if len(text) <= maxIndented {
		_ = text.Indent(jsontext.WithIndent("  "))
	}
	return protocol.Printable(string(text))
}
