package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
)

// decode stores n in a Go value, and refuses keys for which that has no field.
func (n *node) decode(target any) error {
	err := jsonv2.Unmarshal(n.json(), target, jsonv2.RejectUnknownMembers(true))
	wrong, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok {
		return err
	}
	at := n.nearest(slices.Collect(wrong.JSONPointer.Tokens())...)
	if errors.Is(err, jsonv2.ErrUnknownName) {
		return unknownKey(at, keysOf(wrong.GoType))
	}
	want := wanted(wrong.GoType)
	if want == "a table" && at.kind == '[' {
		return at.faultf("must be a table, not a list; a table's header has single brackets, as in [tools.NAME]")
	}
	return at.faultf("must be %s, not %s", want, at.describe())
}

func unknownKey(at *node, known []string) error {
	if advice := adviceFor(at.key, known); advice != "" {
		return at.faultf("unknown key; %s", advice)
	}
	if slices.Contains(keysOf(reflect.TypeFor[settings]()), at.key) {
		return at.faultf("unknown key here; it belongs at the top of the file, before any [table]")
	}
	return at.faultf("unknown key; %s", suggest(at.key, known))
}

func keysOf(table reflect.Type) []string {
	var keys []string
	for _, field := range reflect.VisibleFields(table) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// wanted says what a field of that type takes.
func wanted(field reflect.Type) string {
	if value, ok := reflect.New(field).Interface().(interface{ wanted() string }); ok {
		return value.wanted()
	}
	switch field.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Pointer:
		return wanted(field.Elem())
	case reflect.String:
		return "a string"
	case reflect.Slice:
		if field.Elem().Kind() == reflect.Int {
			return "a list of whole numbers such as [0, 1]"
		}
		return `a list of strings such as ["a", "b"]`
	default:
		return "a table"
	}
}

// describe names a value in a message. What is under env, headers, connections or
// guardrails may be a secret, and is not quoted.
func (n *node) describe() string {
	secret := false
	for at := n; at != nil; at = at.parent {
		secret = secret || hasWord("env headers connections guardrails", at.key)
	}
	switch {
	case n.kind == '{':
		return "a table"
	case n.kind == '[':
		return "a list"
	case n.kind == '"' && (secret || len(n.literal) > 60):
		return "a string"
	case n.kind == '"':
		return "the string " + string(n.literal)
	case n.kind == '0' && secret:
		return "a number"
	}
	return string(n.literal)
}
