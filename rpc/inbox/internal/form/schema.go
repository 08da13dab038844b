package form

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// schema has the keywords of a JSON Schema that decide how a field looks. The runtime does the checking.
type schema struct {
	Ref         string           `json:"$ref"`
	Type        jsontext.Value   `json:"type"`
	Title       string           `json:"title"`
	Description string           `json:"description"`
	Default     jsontext.Value   `json:"default"`
	Const       jsontext.Value   `json:"const"`
	Enum        []jsontext.Value `json:"enum"`
	EnumNames   []string         `json:"enumNames"`
	OneOf       []jsontext.Value `json:"oneOf"`
	AnyOf       []jsontext.Value `json:"anyOf"`
	Items       jsontext.Value   `json:"items"`
	Properties  jsontext.Value   `json:"properties"`
	Required    []string         `json:"required"`
	Minimum     jsontext.Value   `json:"minimum"`
	Maximum     jsontext.Value   `json:"maximum"`
	MaxLength   float64          `json:"maxLength"`
}

// document is a whole schema, in which references are looked up.
type document []byte

// newDocument returns an empty one, in which nothing is found, if references could make a huge form.
func newDocument(raw []byte) document {
	const maxExpanded = 4 << 20
	if len(raw)*bytes.Count(raw, []byte(`"#`)) > maxExpanded {
		return nil
	}
	return raw
}

// maxHops bounds how many references are followed for one field. They may form a circle.
const maxHops = 4

// read returns a schema, or the one that it stands for. What cannot be read is the empty schema.
func (d document) read(raw []byte) schema {
	s := decode(raw)
	for range maxHops {
		inner := d.behind(s)
		if inner == nil {
			break
		}
		outer := s
		s = decode(inner)
		s.Title = cmp.Or(outer.Title, s.Title)
		s.Description = cmp.Or(outer.Description, s.Description)
		if outer.Default != nil {
			s.Default = outer.Default
		}
	}
	return s
}

func decode(raw []byte) (s schema) {
	if jsonv2.Unmarshal(raw, &s) != nil {
		return schema{}
	}
	return s
}

// behind returns what a schema refers to, or its only alternative to null, or else nil.
func (d document) behind(s schema) jsontext.Value {
	if path, isLocal := strings.CutPrefix(s.Ref, "#"); isLocal && s.Properties == nil {
		found := jsontext.Value(d)
		for name := range jsontext.Pointer(path).Tokens() {
			members, _ := Members(found)
			found = valueOf(members, name)
		}
		return found
	}
	if others := s.alternatives(); len(others) == 1 && s.Type == nil {
		return others[0]
	}
	return nil
}

func (s schema) alternatives() []jsontext.Value {
	isNull := func(raw jsontext.Value) bool { return string(decode(raw).Type) == `"null"` }
	return slices.DeleteFunc(slices.Concat(s.OneOf, s.AnyOf), isNull)
}

// kind returns the schema's only type besides null, or "".
func (s schema) kind() string {
	if name, ok := Text(s.Type); ok {
		return name
	}
	var names []string
	_ = jsonv2.Unmarshal(s.Type, &names) // Without a list there is no only type.
	names = slices.DeleteFunc(names, func(name string) bool { return name == "null" })
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

// maxOptions bounds the values that a person picks from. With more, they type one.
const maxOptions = 500

// options returns the values that the schema allows, if it lists them.
func (s schema) options() (options []Option) {
	if len(s.Enum)+len(s.OneOf)+len(s.AnyOf) > maxOptions {
		return nil
	}
	for i, value := range s.Enum {
		title := ""
		if i < len(s.EnumNames) {
			title = s.EnumNames[i]
		}
		options = append(options, newOption(i, title, value))
	}
	if options != nil {
		return options
	}
	for i, raw := range s.alternatives() {
		alternative := decode(raw)
		if alternative.Const == nil {
			return nil
		}
		options = append(options, newOption(i, alternative.Title, alternative.Const))
	}
	return options
}

// bounds says in words which numbers fit.
func (s schema) bounds() string {
	switch {
	case s.Minimum != nil && s.Maximum != nil:
		return "From " + string(s.Minimum) + " to " + string(s.Maximum) + "."
	case s.Minimum != nil:
		return "At least " + string(s.Minimum) + "."
	case s.Maximum != nil:
		return "At most " + string(s.Maximum) + "."
	}
	return ""
}
