package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Condition is what a rule asks of one argument.
type Condition struct {
	name string
	// test is the schema of an object whose member "value" is the argument.
	test *Schema
	// permits says that a fit lets a call through. What is in doubt then does not fit. Otherwise it does.
	permits bool
	// declared are the tool's arguments, and members are the names that the condition has within its own.
	declared, members []string
}

// Condition compiles a value, a list of values or a JSON Schema, for an argument that s declares. It
// refuses what would not test what it seems to. permits says that a fit lets a call through.
func (s *Schema) Condition(name string, raw json.RawMessage, permits bool) (*Condition, error) {
	if err := s.CheckArgument(name); err != nil {
		return nil, err
	}
	v := s.take()
	defer s.release(v, new(error))
	return newCondition(name, raw, permits, shape{v.arguments()[name]}, s.Arguments())
}

// LooseCondition is [Schema.Condition] for an argument of which nothing is known.
func LooseCondition(name string, raw json.RawMessage, permits bool) (*Condition, error) {
	return newCondition(name, raw, permits, nil, nil)
}

func newCondition(name string, raw json.RawMessage, permits bool, of shape, declared []string) (*Condition, error) {
	written, err := parseBounded(raw)
	if err != nil {
		return nil, err
	}
	var reader conditionReader
	var test any
	if _, isSchema := written.(map[string]any); isSchema {
		test, err = reader.readWhole(written, of, permits)
	} else {
		test, err = reader.readValues(written, of, permits)
	}
	if err != nil {
		return nil, err
	}
	compiled, err := Compile(encode(map[string]any{"type": "object", "properties": map[string]any{"value": test}}))
	if err != nil {
		inside := strings.NewReplacer("properties.value.", "", "/properties/value", "")
		return nil, errors.New(inside.Replace(err.Error()))
	}
	return &Condition{name: name, test: compiled, permits: permits, declared: declared, members: reader.members}, nil
}

// readValues returns the schema for a value or a list of values.
func (r *conditionReader) readValues(written any, of shape, permits bool) (any, error) {
	values, isList := written.([]any)
	if !isList {
		values = []any{written}
	}
	if slices.Contains(values, nil) {
		return nil, errors.New("a null argument fits nothing, so null cannot be a condition")
	}
	values, err := r.readEnum(values, of)
	if err != nil && slices.Contains(of.types(), "array") {
		const advice = "%w; for an argument that is a list, write { contains = { enum = [...] } }, " +
			"{ items = { enum = [...] } } or { const = [...] }"
		return nil, fmt.Errorf(advice, err)
	}
	oneOf := map[string]any{"enum": values}
	if permits {
		return oneOf, err
	}
	// Where an argument is a value or a list, a tool mostly takes ["x"] as it takes "x".
	return map[string]any{"anyOf": []any{oneOf, map[string]any{"type": "array", "contains": oneOf}}}, err
}

// Fits reports whether arguments, which have their defaults, meet the condition.
func (c *Condition) Fits(arguments Object) bool {
	value := arguments[c.name]
	if c.isInDoubt(arguments) {
		return !c.permits
	}
	if value == nil {
		return false
	}
	v := c.test.take()
	fit := fits(v.root, map[string]any{"value": value})
	var gaveUp error
	c.test.release(v, &gaveUp)
	if gaveUp != nil {
		return !c.permits
	}
	return fit
}

// isInDoubt reports whether a name that the condition reads is also there in another case. Some
// tools, such as those that use encoding/json, take the one for the other.
func (c *Condition) isInDoubt(arguments Object) bool {
	for name := range arguments {
		if name != c.name && strings.EqualFold(name, c.name) && !slices.Contains(c.declared, name) {
			return true
		}
	}
	return len(c.members) > 0 && c.hasRespeltMember(arguments[c.name])
}

func (c *Condition) hasRespeltMember(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, c.hasRespeltMember)
	case map[string]any:
		for name, member := range value {
			folds := func(known string) bool { return strings.EqualFold(name, known) }
			respelt := slices.ContainsFunc(c.members, folds) && !slices.Contains(c.members, name)
			if respelt || c.hasRespeltMember(member) {
				return true
			}
		}
	}
	return false
}
