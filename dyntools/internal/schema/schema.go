// Package schema checks JSON against JSON Schemas, fills in their defaults,
// and derives them from Go types. Numbers keep every digit throughout.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	address = "toolsidecar:///schema"
	// maxFaults is how many faults an error lists at most.
	maxFaults = 10
	// maxFaultRunes is the length to which each of them is cut.
	maxFaultRunes = 400
	// maxNesting ends walks through schemas that refer to themselves.
	maxNesting = 256
)

// Schema is a compiled schema of an object.
type Schema struct {
	// JSON is the schema as it was given.
	JSON     json.RawMessage
	root     map[string]any
	compiled *jsonschema.Schema
}

// Compile checks a schema that must describe an object. It follows no $ref to a
// file or a URL.
func Compile(raw json.RawMessage) (*Schema, error) {
	value, err := parse(raw)
	if err != nil {
		return nil, err
	}
	root, _ := value.(map[string]any)
	if root["type"] != "object" {
		return nil, errors.New(`its root must have "type": "object"`)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.AssertFormat()
	if err := compiler.AddResource(address, root); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(address)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err)
	}
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), address, ""))
	}
	return &Schema{JSON: raw, root: root, compiled: compiled}, checkDefaults(compiled)
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may point only into the schema itself")
}

// checkDefaults refuses a default that would fail every call that relies on it.
func checkDefaults(s *jsonschema.Schema) error {
	for name, property := range s.Properties {
		if property.Default != nil {
			value, _ := fill(property, *property.Default, 0)
			if err := property.Validate(value); err != nil {
				return fmt.Errorf("the default of %q does not fit: %w", name, explain(err))
			}
		}
	}
	return nil
}

// Has reports whether the schema's root has a keyword.
func (s *Schema) Has(keyword string) bool {
	_, ok := s.root[keyword]
	return ok
}

// Strict reports whether the root refuses properties that it does not name.
func (s *Schema) Strict() bool { return s.root["additionalProperties"] == false }

// Check returns an error that names the fields of raw that do not fit.
func (s *Schema) Check(raw json.RawMessage) error {
	value, err := parseBounded(raw)
	if err != nil {
		return err
	}
	return explain(s.compiled.Validate(value))
}

// Admit is [Schema.Check] for a reader that fills in defaults by itself. So raw may
// lack a required value that has a default.
func (s *Schema) Admit(raw json.RawMessage) error {
	value, err := parseBounded(raw)
	if err != nil {
		return err
	}
	if s.compiled.Validate(value) == nil {
		return nil
	}
	filled, _ := fill(s.compiled, value, 0)
	return explain(s.compiled.Validate(filled))
}

// Fill is [Schema.Check] with the defaults filled in first, and with integers in
// plain digits. It returns raw itself if neither was needed.
func (s *Schema) Fill(raw json.RawMessage) (json.RawMessage, error) {
	raw, _, err := s.Read(raw)
	return raw, err
}

// Read is [Schema.Fill] that also returns the object as it was decoded.
func (s *Schema) Read(raw json.RawMessage) (json.RawMessage, Object, error) {
	value, err := parseBounded(raw)
	if err != nil {
		return nil, nil, err
	}
	value, filled := fill(s.compiled, value, 0)
	if err := s.compiled.Validate(value); err != nil {
		return nil, nil, explain(err)
	}
	var integers integerRewriter
	if hasNonPlainNumber(value) {
		value = integers.rewrite([]*jsonschema.Schema{s.compiled}, value)
		if integers.err != nil {
			return nil, nil, integers.err
		}
	}
	if filled || integers.changed {
		raw = encode(value)
	}
	object, _ := value.(map[string]any) // it is one, unless an old draft's $ref hides the root's type
	return raw, object, nil
}

// fill returns value with its defaults, and whether it lacked any. It copies
// what it changes, since a value may be part of the schema.
func fill(s *jsonschema.Schema, value any, depth int) (any, bool) {
	if s == nil || depth > maxNesting {
		return value, false
	}
	value, filled := fill(s.Ref, value, depth+1)
	for _, part := range s.AllOf {
		var more bool
		value, more = fill(part, value, depth+1)
		filled = filled || more
	}
	switch value := value.(type) {
	case map[string]any:
		object, more := fillObject(s, value, depth+1)
		return object, filled || more
	case []any:
		array, more := fillArray(s, value, depth+1)
		return array, filled || more
	}
	return value, filled
}

func fillObject(s *jsonschema.Schema, object map[string]any, depth int) (map[string]any, bool) {
	filled := false
	for name, property := range s.Properties {
		value, present := object[name]
		if !present {
			if property.Default == nil || *property.Default == nil {
				continue
			}
			value = *property.Default
		}
		if value, more := fill(property, value, depth); more || !present {
			if !filled {
				object = maps.Clone(object)
				filled = true
			}
			object[name] = value
		}
	}
	return object, filled
}

func fillArray(s *jsonschema.Schema, array []any, depth int) ([]any, bool) {
	filled := false
	items := s.Items2020
	if older, ok := s.Items.(*jsonschema.Schema); ok {
		items = older
	}
	for i := len(s.PrefixItems); i < len(array); i++ {
		if value, more := fill(items, array[i], depth); more {
			if !filled {
				array = slices.Clone(array)
				filled = true
			}
			array[i] = value
		}
	}
	return array, filled
}
