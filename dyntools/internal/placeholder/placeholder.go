// Package placeholder puts a call's arguments in place of {name} in a text.
package placeholder

import (
	"encoding/json"
	"regexp"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// NoArguments is the schema of a tool that was given none.
const NoArguments = `{"type":"object","properties":{},"additionalProperties":false}`

// Part is a run of literal text, or else the placeholder of the argument Name.
type Part struct{ Literal, Name string }

// Split cuts text at its placeholders. Braces around anything but a declared
// name are literal. No part is empty.
func (d Declared) Split(text string) []Part {
	var parts []Part
	start := 0 // where the text that is not yet in parts begins
	open := -1 // the offset of the last "{" that has not been closed
	for i := range len(text) {
		switch {
		case text[i] == '{':
			open = i
		case text[i] == '}' && open >= 0:
			name := text[open+1 : i]
			if _, ok := d[name]; ok && name != "" {
				parts = append(appendLiteral(parts, text[start:open]), Part{Name: name})
				start = i + 1
			}
			open = -1
		}
	}
	return appendLiteral(parts, text[start:])
}

func appendLiteral(parts []Part, text string) []Part {
	if text == "" {
		return parts
	}
	return append(parts, Part{Literal: text})
}

// Arguments are a call's values by name. One that is null is absent.
type Arguments map[string]jsontext.Value

// Parse reads a call's arguments.
func Parse(raw json.RawMessage) (Arguments, error) {
	var arguments Arguments
	err := jsonv2.Unmarshal(raw, &arguments)
	for name, value := range arguments {
		if value.Kind() == 'n' {
			delete(arguments, name)
		}
	}
	return arguments, err
}

// Fill joins parts, with the [Text] of each placeholder's value. That text is
// never searched for further placeholders.
func (a Arguments) Fill(parts []Part) string {
	var out strings.Builder
	for _, part := range parts {
		if part.Name == "" {
			out.WriteString(part.Literal)
		} else {
			out.WriteString(Text(a[part.Name]))
		}
	}
	return out.String()
}

// Text returns a string as it is, an absent value as nothing, and any other as
// compact JSON with every digit. The value must be valid, as [Parse] leaves it.
func Text(value jsontext.Value) string {
	if value.Kind() == '"' {
		text, _ := jsontext.AppendUnquote(nil, value)
		return string(text)
	}
	text, _ := jsontext.AppendFormat(nil, value)
	return string(text)
}

// Names returns the names of all that looks like a placeholder in a text, whether declared or not.
func Names(text string) (names []string) {
	for _, match := range regexp.MustCompile(`\{([\pL_][\pL\pN_.-]*)\}`).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}
