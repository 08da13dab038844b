package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// AddForms gives a settings form to each toolset that has no config schema of its own.
// The form has the keys of the toolset's table in the file, except those that all tools take.
func AddForms(toolsets []dyntools.Toolset) {
	for i, set := range toolsets {
		if set.About == nil {
			continue
		}
		toolsets[i].About = func(language string) protocol.Toolset {
			about := set.About(language)
			if keys := toolTypes()[about.Type]; keys != nil && about.ConfigSchema == nil {
				about.ConfigSchema, about.UIHints = form(keys, keysOf(reflect.TypeFor[commonKeys]()))
			} else if about.Type == "" && set.Name == "connections" {
				about.ConfigSchema, about.UIHints = form(connectionKeys{}, nil)
			}
			return about
		}
	}
}

func form(keys any, omitted []string) (json.RawMessage, []protocol.FieldHint) {
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: true, Mapper: valueSchema}
	schema := reflector.Reflect(keys)
	schema.Version = ""
	schema.AdditionalProperties = nil
	schema.Required = slices.DeleteFunc(schema.Required, func(key string) bool { return slices.Contains(omitted, key) })
	for _, key := range omitted {
		schema.Properties.Delete(key)
	}
	var hints []protocol.FieldHint
	for key, property := range schema.Properties.FromOldest() {
		property.Title = strings.ToUpper(key[:1]) + strings.ReplaceAll(key[1:], "_", " ")
		property.Default = statedDefault(property)
		hints = append(hints, protocol.FieldHint{Key: key, Widget: widget(property)})
	}
	raw, _ := json.Marshal(schema) // Nothing in a schema can fail to marshal.
	return raw, hints
}

// statedDefault returns the one word after "Default: " in a description, or nil.
func statedDefault(property *jsonschema.Schema) any {
	_, word, _ := strings.Cut(strings.TrimSuffix(property.Description, "."), "Default: ")
	switch number, err := strconv.Atoi(word); {
	case word == "" || strings.Contains(word, " ") || property.Type == "array":
		return nil
	case err == nil:
		return number
	}
	return word
}

func widget(property *jsonschema.Schema) string {
	switch {
	case property.Enum != nil:
		return "select"
	case property.Type == "boolean":
		return "switch"
	case property.Type == "integer":
		return "number"
	case property.Type == "string":
		return "text"
	}
	return "json"
}
