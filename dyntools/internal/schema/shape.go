package schema

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// shape is what a tool's schema allows at one place in its arguments: whatever fits one of
// these schemas. The empty shape allows anything.
type shape []*jsonschema.Schema

// jsonTypes returns the types of JSON values but null. An integer counts as a number.
func jsonTypes() []string { return []string{"array", "boolean", "number", "object", "string"} }

func typeOfValue(value any) string {
	switch value.(type) {
	case []any:
		return "array"
	case bool:
		return "boolean"
	case json.Number:
		return "number"
	case map[string]any:
		return "object"
	case string:
		return "string"
	}
	return "null"
}

// types returns those of the jsonTypes that a value may have.
func (s shape) types() []string {
	return slices.DeleteFunc(jsonTypes(), func(name string) bool { return !anyAllows(s, name, nil) })
}

// anyAllows reports whether a union lets a value have a type. outer are the schemas that have led to it.
func anyAllows(union []*jsonschema.Schema, name string, outer []*jsonschema.Schema) bool {
	return len(union) == 0 || slices.ContainsFunc(union, func(branch *jsonschema.Schema) bool {
		all := withSureParts(slices.Clip(outer), branch)
		return !slices.ContainsFunc(all[len(outer):], func(part *jsonschema.Schema) bool {
			return refusesType(part, name) || !anyAllows(part.AnyOf, name, all) || !anyAllows(part.OneOf, name, all)
		})
	})
}

// refusesType goes by the schema's own keywords alone.
func refusesType(s *jsonschema.Schema, name string) bool {
	isNamed := func(other string) bool { return other == name || other == "integer" && name == "number" }
	hasIt := func(value any) bool { return typeOfValue(value) == name }
	return s.Types != nil && !slices.ContainsFunc(s.Types.ToStrings(), isNamed) ||
		s.Enum != nil && !slices.ContainsFunc(s.Enum.Values, hasIt) ||
		s.Const != nil && !hasIt(*s.Const)
}

// admit returns a value as a call would have it, with its defaults, or says why no call can have it.
func (s shape) admit(value any) (_ any, err error) {
	for _, schema := range s {
		filled, _ := filler{inUnions: true}.fill(schema, value)
		if err = explain(schema.Validate(filled)); err == nil {
			return filled, nil
		}
	}
	return value, err
}

// items returns the shape of an array's items.
func (s shape) items() (found shape) {
	for _, part := range withParts(nil, s...) {
		positions, rest := itemsOf(part)
		found = append(append(found, positions...), rest)
	}
	return found.withoutNils()
}

// member returns the shape of an object's member.
func (s shape) member(name string) shape {
	return shape(memberSchemas(withParts(nil, s...), name)).withoutNils()
}

// memberNames returns the members that an object declares, sorted.
func (s shape) memberNames() (names []string) {
	for _, part := range withParts(nil, s...) {
		names = slices.AppendSeq(names, maps.Keys(part.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s shape) withoutNils() shape {
	return slices.DeleteFunc(s, func(schema *jsonschema.Schema) bool { return schema == nil })
}
