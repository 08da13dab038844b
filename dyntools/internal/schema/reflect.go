package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
)

// Of returns the schema of a Go type. A field is required unless it has
// omitempty, omitzero or a default, and a required pointer may be null.
func Of(t reflect.Type) (raw json.RawMessage, err error) {
	defer func() {
		if cause := recover(); cause != nil { // how the reflector refuses a channel or a function
			err = fmt.Errorf("%v has no schema: %v", t, cause)
		}
	}()
	// Models follow a schema best when it is spelled out in place.
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: !recursive(t, nil)}
	s := reflector.ReflectFromType(t)
	loosen(t, s, s.Definitions, map[*jsonschema.Schema]bool{})
	root := *resolve(s, s.Definitions)
	root.Version = ""
	root.Definitions = s.Definitions
	return json.Marshal(&root)
}

// recursive reports whether t refers to itself, or to one of the types that it is within.
func recursive(t reflect.Type, within []reflect.Type) bool {
	if slices.Contains(within, t) {
		return true
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return recursive(t.Elem(), within)
	case reflect.Struct:
		for field := range t.Fields() {
			if (field.IsExported() || field.Anonymous) && recursive(field.Type, within) {
				return true
			}
		}
	}
	return false
}

func resolve(s *jsonschema.Schema, definitions jsonschema.Definitions) *jsonschema.Schema {
	return cmp.Or(definitions[strings.TrimPrefix(s.Ref, "#/$defs/")], s)
}

// loosen changes s so that it accepts all that encoding/json writes for a value of type t.
func loosen(
	t reflect.Type, s *jsonschema.Schema, definitions jsonschema.Definitions, seen map[*jsonschema.Schema]bool,
) {
	if s == nil {
		return
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s = resolve(s, definitions)
	if seen[s] {
		return
	}
	seen[s] = true
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		loosen(t.Elem(), s.Items, definitions, seen)
	case reflect.Map:
		loosen(t.Elem(), s.AdditionalProperties, definitions, seen)
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name := cmp.Or(tag, field.Name); s.Properties != nil && s.Properties.Value(name) != nil {
				loosen(field.Type, s.Properties.Value(name), definitions, seen)
				loosenField(field, name, s)
			}
		}
	}
}

// loosenField makes a required field optional if it has a default, or nullable if it is a
// pointer.
func loosenField(field reflect.StructField, name string, object *jsonschema.Schema) {
	property := object.Properties.Value(name)
	i := slices.Index(object.Required, name)
	switch {
	case i < 0:
	case property.Default != nil:
		object.Required = slices.Delete(object.Required, i, i+1)
	case field.Type.Kind() == reflect.Pointer && property.OneOf == nil:
		object.Properties.Set(name, &jsonschema.Schema{AnyOf: []*jsonschema.Schema{property, {Type: "null"}}})
	}
}
