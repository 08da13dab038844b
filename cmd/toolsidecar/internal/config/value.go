package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/xhit/go-str2duration/v2"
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
		secret = secret || at.key == "env" || at.key == "headers" || at.key == "connections" || at.key == "guardrails"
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

// count is a whole number above 0.
type count int

func (count) wanted() string { return "a whole number above 0" }

func (c *count) UnmarshalJSON(raw []byte) error {
	number, err := strconv.Atoi(string(raw))
	*c = count(number)
	return positive(number, err)
}

// duration is a string such as "90s" or "7d".
type duration time.Duration

func (duration) wanted() string { return `a duration above 0 such as "30s", "5m", "12h" or "7d"` }

func (d *duration) UnmarshalJSON(raw []byte) error {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return err
	}
	span, err := ParseDuration(text)
	*d = duration(span)
	return err
}

// ParseDuration reads a duration above 0, with Go's units and d for days.
func ParseDuration(text string) (time.Duration, error) {
	span, err := str2duration.ParseDuration(text)
	return span, positive(span, err)
}

// size is a number of bytes, or a string such as "64MiB".
type size int

// sizePattern keeps out commas, which humanize would drop: "1,5MB" is not 15 MB.
const sizePattern = `^[0-9]+(\.[0-9]+)? ?[A-Za-z]*$`

func (size) wanted() string { return `a number of bytes above 0, or a size such as "64MiB"` }

func (s *size) UnmarshalJSON(raw []byte) error {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return (*count)(s).UnmarshalJSON(raw)
	}
	number, err := humanize.ParseBytes(text)
	if plain, _ := regexp.MatchString(sizePattern, text); !plain || number > math.MaxInt {
		return fmt.Errorf("%q is not a size", text)
	}
	*s = size(number)
	return positive(*s, err)
}

func positive[N ~int | ~int64](number N, err error) error {
	if err == nil && number <= 0 {
		return errors.New("it must be above 0")
	}
	return err
}
