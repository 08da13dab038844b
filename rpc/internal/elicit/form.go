// Package elicit shows a question's schema as the form of an MCP elicitation, and
// reads the answer.
package elicit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	orderedmap "github.com/pb33f/ordered-map/v2"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/textwrap"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// Schema is an elicitation's requestedSchema.
type Schema struct {
	Type       string      `json:"type"`
	Properties *properties `json:"properties"`
	Required   []string    `json:"required,omitempty"`
}

// properties keep the order in which they were written, since a form shows them in it.
type properties = orderedmap.OrderedMap[string, jsontext.Value]

// field is a property as an elicitation takes it. Codex refuses a form with any
// other keyword, so the rest is left for the runtime to check in the answer.
type field struct {
	Type        string         `json:"type"`
	Title       string         `json:"title,omitempty"`
	Description string         `json:"description,omitempty"`
	Default     jsontext.Value `json:"default,omitzero"`
	Enum        []string       `json:"enum,omitempty"`
	EnumNames   []string       `json:"enumNames,omitempty"`
	OneOf       []titled       `json:"oneOf,omitempty"`
	Format      string         `json:"format,omitempty"`
	MinLength   *uint32        `json:"minLength,omitzero"`
	MaxLength   *uint32        `json:"maxLength,omitzero"`
	Minimum     jsontext.Value `json:"minimum,omitzero"`
	Maximum     jsontext.Value `json:"maximum,omitzero"`
	Items       *choices       `json:"items,omitzero"`
	MinItems    *uint32        `json:"minItems,omitzero"`
	MaxItems    *uint32        `json:"maxItems,omitzero"`
}

type titled struct {
	Const *string `json:"const"`
	Title string  `json:"title"`
}

type choices struct {
	Type  string   `json:"type,omitempty"`
	Enum  []string `json:"enum,omitempty"`
	AnyOf []titled `json:"anyOf,omitempty"`
}

// Form is a question's schema as an elicitation can show it.
type Form struct {
	Schema Schema
	// Labels are the words of the fields: each one's title with its description, and
	// each of its choices.
	Labels []string
	// typed names the fields that are shown as text, in which JSON is typed.
	typed []string
}

// FormOf returns nil for a schema that has no fields to show. With noLists, for
// a client that cannot display a form with a list in it, a list is typed too.
func FormOf(schema []byte, noLists bool) *Form { return formOf(schema, noLists, false) }

// OlderFormOf is [FormOf] for MCP before 2025-11-25, which has no lists, and gives
// titles to choices only by enumNames.
func OlderFormOf(schema []byte) *Form { return formOf(schema, true, true) }

func formOf(schema []byte, noLists, noOneOf bool) *Form {
	source, err := wire.Decode[struct {
		Properties *properties `json:"properties"`
		Required   []string    `json:"required"`
	}](schema)
	if err != nil || source.Properties.Len() == 0 {
		return nil
	}
	f := &Form{Schema: Schema{Type: "object", Properties: orderedmap.New[string, jsontext.Value]()}}
	for name, property := range source.Properties.FromOldest() {
		shown, ok := fieldOf(property)
		if protocol.Printable(name) != name {
			shown.Title = cmp.Or(shown.Title, protocol.Printable(name))
		}
		if !ok || noLists && shown.Type == "array" {
			description := "JSON that fits " + protocol.Printable(string(wire.Encode(property)))
			shown = field{Type: "string", Title: shown.Title, Description: description}
			f.typed = append(f.typed, name)
		}
		if noOneOf {
			for _, choice := range shown.OneOf {
				shown.Enum = append(shown.Enum, *choice.Const)
				shown.EnumNames = append(shown.EnumNames, choice.Title)
			}
			shown.OneOf = nil
		}
		f.Labels = append(f.Labels, shown.labels(name)...)
		f.Schema.Properties.Set(name, wire.Encode(shown))
		if slices.Contains(source.Required, name) {
			f.Schema.Required = append(f.Schema.Required, name)
		}
	}
	if len(f.Schema.Required) < len(source.Required) {
		return nil
	}
	return f
}

func (f field) labels(name string) []string {
	caption := strings.TrimSpace(cmp.Or(f.Title, name) + "\n" + f.Description)
	labels := slices.Concat([]string{caption}, f.Enum, f.EnumNames)
	for _, choice := range f.OneOf {
		labels = append(labels, choice.Title)
	}
	return labels
}

// fieldOf keeps what an elicitation knows of a property's type, and reports
// whether that is enough to ask for it.
func fieldOf(property jsontext.Value) (field, bool) {
	from, err := wire.Decode[field](property)
	to := field{Type: from.Type}
	to.Title = protocol.Printable(from.Title)
	to.Description = protocol.Printable(from.Description)
	switch {
	case err != nil:
		return to, false
	case from.Enum != nil && cmp.Or(from.Type, "string") == "string":
		to.Type = "string"
		to.Enum = from.Enum
		to.EnumNames = printable(from.EnumNames)
	case titledOf(from.OneOf) != nil:
		to.Type = "string"
		to.OneOf = titledOf(from.OneOf)
	case from.OneOf != nil:
		return to, false
	case from.Type == "string":
		to.MinLength, to.MaxLength = from.MinLength, from.MaxLength
		if slices.Contains([]string{"email", "uri", "date", "date-time"}, from.Format) {
			to.Format = from.Format
		}
	case from.Type == "number" || from.Type == "integer":
		to.Minimum, to.Maximum = from.Minimum, from.Maximum
	case from.Type == "boolean":
	case from.Type == "array" && from.Items != nil && from.Items.Enum != nil && allPrintable(from.Items.Enum):
		to.Items = &choices{Type: "string", Enum: from.Items.Enum}
		to.MinItems, to.MaxItems = from.MinItems, from.MaxItems
	case from.Type == "array" && from.Items != nil && titledOf(from.Items.AnyOf) != nil:
		to.Items = &choices{AnyOf: titledOf(from.Items.AnyOf)}
		to.MinItems, to.MaxItems = from.MinItems, from.MaxItems
	default:
		return to, false
	}
	// A default is shown only if it is of the field's type. The runtime fills in any other.
	kinds := map[string]string{"string": `"`, "number": "0", "integer": "0", "boolean": "tf", "array": "["}
	text, _ := wire.Decode[string](from.Default)
	if strings.ContainsRune(kinds[to.Type], rune(from.Default.Kind())) && allPrintable([]string{text}) {
		to.Default = from.Default
	}
	return to, allPrintable(to.Enum)
}

// titledOf returns nil unless each choice is a constant that can be shown.
func titledOf(from []titled) (to []titled) {
	for _, one := range from {
		if one.Const == nil || !allPrintable([]string{*one.Const}) {
			return nil
		}
		to = append(to, titled{one.Const, protocol.Printable(cmp.Or(one.Title, *one.Const))})
	}
	return to
}

func printable(texts []string) []string {
	var shown []string
	for _, text := range texts {
		shown = append(shown, protocol.Printable(text))
	}
	return shown
}

func allPrintable(texts []string) bool { return slices.Equal(texts, printable(texts)) }

// Read turns the client's response into an answer. One with no action dismisses the question.
func (f *Form) Read(raw jsontext.Value) (protocol.Answer, error) {
	result, err := wire.Decode[struct {
		Action  string                    `json:"action"`
		Content map[string]jsontext.Value `json:"content"`
	}](raw)
	switch {
	case err != nil:
		return protocol.Answer{}, errors.New(`it is not of the shape {"action": ACTION, "content": OBJECT}`)
	case result.Action == "decline":
		return protocol.Answer{Action: protocol.Deny}, nil
	case result.Action == "cancel" || result.Action == "":
		return protocol.Answer{Action: protocol.Dismiss}, nil
	case result.Action != "accept":
		return protocol.Answer{}, fmt.Errorf("the action must be accept, decline or cancel, not %q", result.Action)
	}
	for _, name := range f.typed {
		// Text that is not JSON stays a string, for the schema to judge.
		switch text, err := wire.Decode[string](result.Content[name]); {
		case err != nil:
		case strings.TrimSpace(text) == "":
			delete(result.Content, name)
		case jsontext.Value(text).IsValid():
			result.Content[name] = jsontext.Value(text)
		}
	}
	return protocol.Answer{Action: protocol.Submit, Value: []byte(wire.Encode(result.Content))}, nil
}

// TypedObject returns the answer of a person who has typed a whole form as JSON.
func TypedObject(text string) (protocol.Answer, error) {
	value := jsontext.Value(text)
	if value.Kind() != '{' || !value.IsValid() {
		return protocol.Answer{}, errors.New("it is not a JSON object")
	}
	return protocol.Answer{Action: protocol.Submit, Value: []byte(value)}, nil
}

// A message that takes more than this much of a terminal counts as long. It is what
// Codex's terminal UI has left for a form's message in a window of 80 by 24.
const (
	shortColumns = 76
	shortRows    = 13
)

// Paragraphs joins the parts that are not empty, with a blank line between them.
func Paragraphs(parts ...string) string {
	kept := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	return strings.Join(kept, "\n\n")
}

// Size says how long a text is, as in "52 lines, 2310 characters".
func Size(text string) string {
	lines := strings.Count(text, "\n") + 1
	if lines == 1 {
		return fmt.Sprintf("1 line, %d characters", utf8.RuneCountInString(text))
	}
	return fmt.Sprintf("%d lines, %d characters", lines, utf8.RuneCountInString(text))
}

// LeadWithSize puts the size of a long message before it, since a client may cut off
// its end with no mark. command shows the message in a terminal.
func LeadWithSize(message, command string) string {
	mayBeShort := len(message) <= shortRows*shortColumns*utf8.UTFMax
	if mayBeShort && len(textwrap.Wrap(message, shortColumns, "")) <= shortRows {
		return message
	}
	const lead = "This prompt is long: %s. If you cannot see all of it, read it with `%s`."
	return Paragraphs(fmt.Sprintf(lead, Size(message), command), message)
}
