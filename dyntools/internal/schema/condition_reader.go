package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The keywords that a condition may have. A validator skips any other, and skips these for a value
// of another type, so either mistake would make a condition that every value fits.
const (
	noteKeywords    = "title description $comment examples"
	generalKeywords = "type enum const not allOf anyOf oneOf if then else"
	numberKeywords  = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"
	stringKeywords  = "minLength maxLength pattern format"
	arrayKeywords   = "items prefixItems contains minContains maxContains minItems maxItems uniqueItems"
	objectKeywords  = "properties required patternProperties additionalProperties propertyNames " +
		"minProperties maxProperties dependentRequired"
)

func isAmong(keywords, word string) bool { return slices.Contains(strings.Fields(keywords), word) }

// typeTested returns the one type of value that a keyword tests, or "".
func typeTested(keyword string) string {
	switch {
	case isAmong(numberKeywords, keyword):
		return "number"
	case isAmong(stringKeywords, keyword):
		return "string"
	case isAmong(arrayKeywords, keyword):
		return "array"
	case isAmong(objectKeywords, keyword):
		return "object"
	}
	return ""
}

// conditionReader checks a condition's schema against its argument's, and returns the schema to test with.
//
// Its methods take narrow, which says that a value in doubt must not fit. A part of the schema then
// fits only the types that its keywords test, and only objects that have the members which it names.
type conditionReader struct {
	// members are the names of members that the condition has, at any depth.
	members []string
}

func (r *conditionReader) readWhole(written any, of shape, narrow bool) (any, error) {
	tests := func(keyword string) bool { return !isAmong(noteKeywords, keyword) }
	keywords := slices.Collect(maps.Keys(asObject(written)))
	if len(keywords) > 0 && !slices.ContainsFunc(keywords, tests) {
		return nil, errors.New("it tests nothing; for any value, write {}")
	}
	return r.read(written, of, narrow)
}

func (r *conditionReader) read(written any, of shape, narrow bool) (any, error) {
	node, isObject := written.(map[string]any)
	if _, isBool := written.(bool); isBool {
		return written, nil
	} else if !isObject {
		return nil, fmt.Errorf("%.80s is not a schema; a value is written as { const = %.80[1]s }", encode(written))
	}
	read := map[string]any{}
	for _, keyword := range slices.Sorted(maps.Keys(node)) {
		if err := checkKeyword(keyword, node, of); err != nil {
			return nil, err
		}
		var err error
		if read[keyword], err = r.readKeyword(keyword, node[keyword], of, narrow); err != nil {
			return nil, fmt.Errorf("%s: %w", keyword, err)
		}
	}
	if narrow {
		return narrowed(read), nil
	}
	return read, nil
}

// narrowed returns a schema that has no fit merely because a keyword does not apply.
func narrowed(node map[string]any) map[string]any {
	var types, required []any
	for keyword := range node {
		if tested := typeTested(keyword); tested != "" && !slices.Contains(types, any(tested)) {
			types = append(types, tested)
		}
	}
	if types == nil {
		return node
	}
	for name, member := range asObject(node["properties"]) {
		if member != false {
			required = append(required, name)
		}
	}
	return map[string]any{"type": types, "required": required, "allOf": []any{node}}
}

func checkKeyword(keyword string, node map[string]any, of shape) error {
	tested := typeTested(keyword)
	switch {
	case tested == "" && !isAmong(generalKeywords, keyword) && !isAmong(noteKeywords, keyword):
		return unknownKeyword(keyword, of)
	case tested != "" && !slices.Contains(of.types(), tested):
		return fmt.Errorf("%s tests only the type %s, and %s", keyword, tested, describeTypes(of))
	case isAmong("then else", keyword) && !hasAny(node, "if"):
		return fmt.Errorf("%s does nothing without if", keyword)
	case keyword == "if" && !hasAny(node, "then", "else"):
		return errors.New("if does nothing without then or else")
	case isAmong("minContains maxContains", keyword) && !hasAny(node, "contains"):
		return fmt.Errorf("%s does nothing without contains", keyword)
	}
	return nil
}

func describeTypes(of shape) string {
	return "the argument's is " + strings.Join(of.types(), " or ")
}

func unknownKeyword(keyword string, of shape) error {
	const unknown = "%q is not a JSON Schema keyword that a condition can have"
	all := []string{generalKeywords, numberKeywords, stringKeywords, arrayKeywords, objectKeywords}
	near := closest(keyword, strings.Fields(strings.Join(all, " ")))
	switch {
	case slices.Contains(of.memberNames(), keyword):
		return fmt.Errorf(unknown+"; to test that member, write { properties.%[1]s.const = VALUE, required = [%[1]q] }",
			keyword)
	case keyword == "min", keyword == "max":
		return fmt.Errorf(unknown+"; did you mean %q?", keyword, keyword+"imum")
	case near != "":
		return fmt.Errorf(unknown+"; did you mean %q?", keyword, near)
	}
	return fmt.Errorf(unknown, keyword)
}

// readKeyword leaves a value of the wrong form as it is, for the compiler to refuse.
func (r *conditionReader) readKeyword(keyword string, value any, of shape, narrow bool) (any, error) {
	switch keyword {
	case "const":
		return r.readValue(value, of)
	case "enum":
		return r.readEnum(asArray(value), of)
	case "type":
		return value, checkTypes(value, of)
	case "format":
		return value, checkFormat(value)
	case "required":
		return value, r.readRequired(asArray(value), of)
	case "not":
		return r.read(value, of, !narrow)
	case "if":
		return r.read(value, of, true)
	case "then", "else":
		return r.read(value, of, narrow)
	case "allOf", "anyOf", "oneOf":
		return r.readEach(value, of, narrow || keyword == "oneOf")
	case "items", "contains":
		return r.read(value, of.items(), narrow)
	case "prefixItems":
		return r.readEach(value, of.items(), narrow)
	case "additionalProperties", "propertyNames":
		return r.read(value, nil, narrow)
	case "properties":
		return r.readMembers(value, narrow, func(name string) (shape, error) { return r.readName(name, of) })
	case "patternProperties":
		return r.readMembers(value, narrow, func(string) (shape, error) { return nil, nil })
	}
	return value, nil
}

func (r *conditionReader) readEach(written any, of shape, narrow bool) (any, error) {
	var all []any
	for _, one := range asArray(written) {
		read, err := r.read(one, of, narrow)
		if err != nil {
			return nil, err
		}
		all = append(all, read)
	}
	if all == nil {
		return nil, errors.New("it needs a list of schemas")
	}
	return all, nil
}

func (r *conditionReader) readMembers(written any, narrow bool, shapeOf func(string) (shape, error)) (any, error) {
	members := asObject(written)
	if len(members) == 0 {
		return nil, errors.New("it needs a table of schemas")
	}
	all := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		of, err := shapeOf(name)
		if err != nil {
			return nil, err
		}
		if all[name], err = r.read(members[name], of, narrow); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
}

// readName returns the shape of a member. It refuses a name of which the argument's schema says
// nothing, if that names others.
func (r *conditionReader) readName(name string, of shape) (shape, error) {
	r.members = append(r.members, name)
	member := of.member(name)
	if known := of.memberNames(); len(member) == 0 && len(known) > 0 {
		return nil, fmt.Errorf("the argument has no member %q; %s", name, suggest(name, known))
	}
	return member, nil
}

func (r *conditionReader) readRequired(names []any, of shape) error {
	for _, name := range names {
		if _, err := r.readName(fmt.Sprint(name), of); err != nil {
			return err
		}
	}
	return nil
}

func (r *conditionReader) readEnum(values []any, of shape) (read []any, _ error) {
	if len(values) == 0 {
		return nil, errors.New("it needs a list of at least one value")
	}
	for _, value := range values {
		value, err := r.readValue(value, of)
		if err != nil {
			return nil, err
		}
		read = append(read, value)
	}
	return read, nil
}

func (r *conditionReader) readValue(written any, of shape) (any, error) {
	value, err := of.admit(written)
	if err != nil {
		return nil, fmt.Errorf("the argument's schema refuses %.80s: %w", encode(written), err)
	}
	r.noteMembers(value)
	return value, nil
}

func (r *conditionReader) noteMembers(value any) {
	for name, member := range asObject(value) {
		r.members = append(r.members, name)
		r.noteMembers(member)
	}
	for _, item := range asArray(value) {
		r.noteMembers(item)
	}
}

// checkTypes refuses a "type" that no value of the argument has.
func checkTypes(written any, of shape) error {
	names, isList := written.([]any)
	if !isList {
		names = []any{written}
	}
	for _, name := range of.types() {
		if slices.Contains(names, any(name)) || name == "number" && slices.Contains(names, any("integer")) {
			return nil
		}
	}
	return fmt.Errorf("%.80s can never fit, since %s", encode(written), describeTypes(of))
}

// checkFormat refuses a format that the validator does not know, and so would not check.
func checkFormat(name any) error {
	v, err := newValidator(map[string]any{"format": name})
	if err == nil && v.root.Format == nil {
		return fmt.Errorf("%.80s is not a format that can be checked", encode(name))
	}
	return err
}
