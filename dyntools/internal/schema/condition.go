package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Condition is what a rule asks of one argument. Some values leave in doubt whether they meet it, so
// it has two tests. Each is the schema of an object whose member "value" is the argument.
type Condition struct {
	name string
	// narrow is the test that such values fail, and wide the one that they pass.
	narrow, wide *Schema
	// declared are the tool's arguments, and members are the names that the condition has within its own.
	declared, members []string
	hasPattern        bool
}

// Condition compiles a value, a list of values or a JSON Schema, for an argument that s declares. It
// refuses what would not test what it seems to.
func (s *Schema) Condition(name string, raw json.RawMessage) (*Condition, error) {
	if err := s.CheckArgument(name); err != nil {
		return nil, err
	}
	v := s.take()
	defer s.release(v, new(error))
	return newCondition(name, raw, shape{v.arguments()[name]}, s.Arguments())
}

// LooseCondition is [Schema.Condition] for an argument of which nothing is known.
func LooseCondition(name string, raw json.RawMessage) (*Condition, error) {
	return newCondition(name, raw, nil, nil)
}

func newCondition(name string, raw json.RawMessage, of shape, declared []string) (*Condition, error) {
	written, err := parseBounded(raw)
	if err != nil {
		return nil, err
	}
	var reader conditionReader
	wide, err := reader.compile(written, of, false)
	if err != nil {
		return nil, err
	}
	narrow, err := reader.compile(written, of, true)
	if err != nil {
		return nil, err
	}
	c := &Condition{name: name, narrow: narrow, wide: wide, declared: declared, members: reader.members}
	c.hasPattern = bytes.Contains(encode(written), []byte(`"pattern":`))
	return c, nil
}

// compile returns one of a condition's two tests.
func (r *conditionReader) compile(written any, of shape, narrow bool) (*Schema, error) {
	read := r.readValues
	if _, isSchema := written.(map[string]any); isSchema {
		read = r.readWhole
	}
	test, err := read(written, of, narrow)
	if err != nil {
		return nil, err
	}
	compiled, err := Compile(encode(map[string]any{"type": "object", "properties": map[string]any{"value": test}}))
	if err != nil {
		inside := strings.NewReplacer("properties.value.", "", "/properties/value", "")
		return nil, errors.New(inside.Replace(err.Error()))
	}
	return compiled, nil
}

// readValues returns the schema for a value or a list of values.
func (r *conditionReader) readValues(written any, of shape, narrow bool) (any, error) {
	values, isList := written.([]any)
	if !isList {
		values = []any{written}
	}
	if slices.Contains(values, nil) {
		return nil, errors.New("a null argument fits nothing, so null cannot be a condition")
	}
	choices, err := r.readEnum(values, of)
	takesLists := slices.Contains(of.types(), "array")
	switch {
	case err != nil && takesLists && isList && len(values) > 0:
		return r.readList(values, of, narrow)
	case err != nil && takesLists:
		const advice = "%w; for an argument that is a list, write { contains = { enum = [...] } }, " +
			"{ items = { enum = [...] } } or { const = [...] }"
		return nil, fmt.Errorf(advice, err)
	case narrow:
		return map[string]any{"enum": choices}, err
	}
	// Where an argument is a value or a list, a tool mostly takes ["x"] as it takes "x".
	return map[string]any{"anyOf": []any{map[string]any{"enum": choices}, listWithAny(choices)}}, err
}

// readList returns the schema for a list that is itself the argument's value. Its author may have
// meant any of its items, so a list that has one of them is in doubt.
func (r *conditionReader) readList(written []any, of shape, narrow bool) (any, error) {
	list, err := r.readValue(written, of)
	if narrow {
		return map[string]any{"const": list}, err
	}
	return listWithAny(asArray(list)), err
}

func listWithAny(items []any) map[string]any {
	return map[string]any{"type": "array", "contains": map[string]any{"enum": items}}
}

// Fits reports whether arguments, which have their defaults, meet the condition beyond doubt.
func (c *Condition) Fits(arguments Object) bool {
	fit, known := c.try(c.narrow, arguments)
	return fit && known
}

// MayFit is like [Condition.Fits], and is also true where there is doubt.
func (c *Condition) MayFit(arguments Object) bool {
	fit, known := c.try(c.wide, arguments)
	return fit || !known
}

// try applies one of the two tests. known is false if its result says nothing.
func (c *Condition) try(test *Schema, arguments Object) (fit, known bool) {
	if c.isInDoubt(arguments) {
		return false, false
	}
	value := arguments[c.name]
	if value == nil {
		return false, true
	}
	v := test.take()
	fit = fits(v.root, map[string]any{"value": value})
	known = !c.hasPattern || fit == fits(v.root, map[string]any{"value": withPlainPaths(value)})
	var gaveUp error
	test.release(v, &gaveUp)
	return fit, known && gaveUp == nil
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
