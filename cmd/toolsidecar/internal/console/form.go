package console

import (
	"encoding/json"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	orderedmap "github.com/pb33f/ordered-map/v2"
)

// Field is a property of an object's schema.
type Field struct {
	Name string
	// Optional is true if the field may be left out.
	Optional bool

	schema fieldSchema
}

type fieldSchema struct {
	Type        jsontext.Value   `json:"type"`
	Title       string           `json:"title"`
	Description string           `json:"description"`
	Enum        []jsontext.Value `json:"enum"`
	Default     jsontext.Value   `json:"default"`
}

// Fields returns the properties that a schema names, in its order.
func Fields(schema json.RawMessage) []Field {
	var object struct {
		Properties orderedmap.OrderedMap[string, json.RawMessage] `json:"properties"`
		Required   []string                                       `json:"required"`
	}
	if jsonv2.Unmarshal(schema, &object) != nil {
		return nil
	}
	var fields []Field
	for name, property := range object.Properties.FromOldest() {
		field := Field{Name: name}
		_ = jsonv2.Unmarshal(property, &field.schema) // the schema true says nothing
		field.Optional = field.schema.Default != nil || !slices.Contains(object.Required, name)
		fields = append(fields, field)
	}
	return fields
}

// takes reports whether the field's type, or one of its types, has that name.
func (f Field) takes(name string) bool { return strings.Contains(string(f.schema.Type), `"`+name+`"`) }

func (f Field) describe() string {
	var notes []string
	for _, choice := range f.schema.Enum {
		notes = append(notes, string(choice))
	}
	switch {
	case notes != nil:
		notes = []string{strings.Join(notes, " or ")}
	case f.schema.Type != nil:
		notes = []string{strings.Join(strings.FieldsFunc(string(f.schema.Type), func(r rune) bool { return r < 'a' }), " or ")}
	}
	switch {
	case f.schema.Default != nil:
		notes = append(notes, "default "+string(f.schema.Default))
	case f.Optional:
		notes = append(notes, "optional")
	}
	text := f.Name
	if notes != nil {
		text += " (" + strings.Join(notes, "; ") + ")"
	}
	if about := strings.TrimSpace(f.schema.Title + " " + f.schema.Description); about != "" {
		text += ": " + about
	}
	return Line(text)
}

// value turns a typed line into the field's JSON. What does not fit is sent as a
// string, so that the schema's own message says what is wrong.
func (f Field) value(line string) jsontext.Value {
	switch {
	case f.takes("boolean") && among(line, "y", "yes", "true"):
		return jsontext.Value("true")
	case f.takes("boolean") && among(line, "n", "no", "false"):
		return jsontext.Value("false")
	}
	text := quote(line)
	listed := slices.ContainsFunc(f.schema.Enum, func(choice jsontext.Value) bool { return string(choice) == string(text) })
	if !f.takes("string") && !listed && jsontext.Value(line).IsValid() {
		return jsontext.Value(line)
	}
	return text
}

func quote(line string) []byte {
	text, _ := jsontext.AppendQuote(nil, line) // what is not UTF-8 becomes U+FFFD
	return text
}

func among(word string, words ...string) bool { return slices.Contains(words, strings.ToLower(word)) }
