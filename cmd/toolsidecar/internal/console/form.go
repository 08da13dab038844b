package console

import (
	"cmp"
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
	EnumNames   []string         `json:"enumNames"`
	Const       jsontext.Value   `json:"const"`
	OneOf       []fieldSchema    `json:"oneOf"`
	AnyOf       []fieldSchema    `json:"anyOf"`
	Items       *fieldSchema     `json:"items"`
}

// choices returns the constants that a schema allows. It returns nil if the schema
// allows other values too.
func (s *fieldSchema) choices() []fieldSchema {
	if s == nil {
		return nil
	}
	all := slices.Concat(s.OneOf, s.AnyOf)
	for i, value := range s.Enum {
		choice := fieldSchema{Const: value}
		if i < len(s.EnumNames) {
			choice.Title = s.EnumNames[i]
		}
		all = append(all, choice)
	}
	if slices.ContainsFunc(all, func(choice fieldSchema) bool { return choice.Const == nil }) {
		return nil
	}
	return all
}

func formatChoices(choices []fieldSchema, between string) string {
	var words []string
	for _, choice := range choices {
		words = append(words, strings.TrimSuffix(string(choice.Const)+" for "+choice.Title, " for "))
	}
	return strings.Join(words, between)
}

// pick returns the choice that was typed, with or without its quotes, or else by its title.
func pick(choices []fieldSchema, word string) jsontext.Value {
	for _, fits := range []func(fieldSchema) bool{
		func(c fieldSchema) bool { return string(c.Const) == string(quote(word)) },
		func(c fieldSchema) bool { return string(c.Const) == word },
		func(c fieldSchema) bool { return c.Title != "" && strings.EqualFold(c.Title, word) },
	} {
		if i := slices.IndexFunc(choices, fits); i >= 0 {
			return choices[i].Const
		}
	}
	return nil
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
		_ = jsonv2.Unmarshal(property, &field.schema) // The schema true fails here, and has nothing to show.
		field.Optional = field.schema.Default != nil || !slices.Contains(object.Required, name)
		fields = append(fields, field)
	}
	return fields
}

// takes reports whether the field's type, or one of its types, has that name.
func (f Field) takes(name string) bool { return strings.Contains(string(f.schema.Type), `"`+name+`"`) }

func (f Field) describe() string {
	var notes []string
	one := f.schema.choices()
	several := f.schema.Items.choices()
	switch {
	case len(one) > 0:
		notes = []string{formatChoices(one, " or ")}
	case len(several) > 0:
		notes = []string{"any of " + formatChoices(several, ", "), "with commas between"}
	case f.schema.Type != nil:
		// The type is JSON text, such as "string" or ["string","null"].
		types := strings.FieldsFunc(string(f.schema.Type), func(r rune) bool { return r < 'a' })
		notes = []string{strings.Join(types, " or ")}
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
	case f.takes("boolean") && isOneOf(line, "y", "yes", "true"):
		return jsontext.Value("true")
	case f.takes("boolean") && isOneOf(line, "n", "no", "false"):
		return jsontext.Value("false")
	}
	if chosen := pick(f.schema.choices(), line); chosen != nil {
		return chosen
	}
	if several := f.schema.Items.choices(); len(several) > 0 && !strings.HasPrefix(line, "[") {
		var items []string
		for word := range strings.SplitSeq(line, ",") {
			word = strings.TrimSpace(word)
			items = append(items, cmp.Or(string(pick(several, word)), string(quote(word))))
		}
		return jsontext.Value("[" + strings.Join(items, ",") + "]")
	}
	if !f.takes("string") && jsontext.Value(line).IsValid() {
		return jsontext.Value(line)
	}
	return quote(line)
}

func quote(line string) []byte {
	text, _ := jsontext.AppendQuote(nil, line) // Invalid UTF-8 becomes U+FFFD.
	return text
}

func isOneOf(word string, words ...string) bool { return slices.Contains(words, strings.ToLower(word)) }
