package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// This file says what a tool's schema declares of its arguments, one by one.

// arguments returns the schemas of the members that the root names.
func (v *validator) arguments() map[string]*jsonschema.Schema {
	arguments := map[string]*jsonschema.Schema{}
	for _, part := range slices.Backward(withSureParts(nil, v.root)) {
		maps.Copy(arguments, part.Properties)
	}
	return arguments
}

// Arguments returns the names of the arguments, sorted.
func (s *Schema) Arguments() []string {
	v := s.take()
	defer s.release(v, new(error))
	return slices.Sorted(maps.Keys(v.arguments()))
}

// Choices returns, sorted, the arguments that have an enum, a const or a boolean anywhere in them.
func (s *Schema) Choices() (names []string) {
	v := s.take()
	defer s.release(v, new(error))
	for _, part := range withParts(nil, v.root) {
		for name, argument := range part.Properties {
			if slices.ContainsFunc(reachable(argument), isChoice) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isChoice(s *jsonschema.Schema) bool {
	return s.Enum != nil || s.Const != nil || s.Types != nil && slices.Contains(s.Types.ToStrings(), "boolean")
}

// CheckArgument returns an error, with advice, unless the schema declares an argument of that name.
func (s *Schema) CheckArgument(name string) error { return CheckArgumentOfAny(name, s) }

// CheckArgumentOfAny is [Schema.CheckArgument] for a name that one of several schemas must declare.
func CheckArgumentOfAny(name string, schemas ...*Schema) error {
	var names []string
	for _, s := range schemas {
		names = append(names, s.Arguments()...)
	}
	if slices.Contains(names, name) {
		return nil
	}
	slices.Sort(names)
	return fmt.Errorf("there is no argument %q; %s", name, suggest(name, slices.Compact(names)))
}

// suggest says which of the known words was probably meant, or lists them.
func suggest(word string, known []string) string {
	if near := closest(word, known); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(known) == 0 {
		return "the schema declares none"
	}
	return fmt.Sprintf("choose from %.400s", strings.Join(known, ", "))
}

// closest returns the known word that word is probably a misspelling of, or "".
func closest(word string, known []string) (near string) {
	least := min(len(word)/2, 2) + 1
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		if distance < least {
			near = candidate
			least = distance
		}
	}
	return near
}

// WithDefaults decodes arguments that have been checked, and fills in their defaults.
func (s *Schema) WithDefaults(raw json.RawMessage) Object {
	v := s.take()
	defer s.release(v, new(error))
	filled, _ := v.fill(map[string]any(Decode(raw)))
	object, _ := filled.(map[string]any)
	return object
}

// JSON returns the object's text.
func (o Object) JSON() json.RawMessage { return encode(map[string]any(o)) }

// Canonical is like the function [Canonical].
func (o Object) Canonical() []byte { return appendValue(nil, map[string]any(o), normalNumber) }

// Member returns the text of a member, or nil if it is absent.
func (o Object) Member(name string) json.RawMessage {
	value, present := o[name]
	if !present {
		return nil
	}
	return encode(value)
}
