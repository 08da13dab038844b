package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// captures are the values that a pattern's "?NAME" strings stood for.
type captures map[string]string

// match compares JSON with a pattern, as README.md describes.
func match(pattern, text string) (captures, error) {
	want, err := decode(pattern)
	if err != nil {
		return nil, fmt.Errorf("the pattern is not JSON: %w", err)
	}
	got, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("%.200q is not JSON: %w", text, err)
	}
	c := captures{}
	return c, c.match("$", want, got)
}

// decode keeps numbers as they are written.
func decode(text string) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return value, decoder.Decode(&value)
}

func (c captures) match(path string, want, got any) error {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return c.matchObject(path, want, got)
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			return c.matchArray(path, want, got)
		}
	case string:
		if got, ok := got.(string); ok && c.matchString(want, got) {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return fmt.Errorf("%s is %.300s, want %.300s", path, encode(got), encode(want))
}

func (c captures) matchObject(path string, want, got map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		value, present := got[name]
		switch absent := want[name] == "<absent>"; {
		case absent && present:
			return fmt.Errorf("%s.%s is %.300s, want it absent", path, name, encode(value))
		case absent:
		case !present:
			return fmt.Errorf("%s.%s is absent", path, name)
		default:
			if err := c.match(path+"."+name, want[name], value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c captures) matchArray(path string, want, got []any) error {
	for i := range want {
		if err := c.match(fmt.Sprintf("%s[%d]", path, i), want[i], got[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c captures) matchString(want, got string) bool {
	if name, ok := strings.CutPrefix(want, "?"); ok {
		c[name] = got
		return true
	}
	if expression, ok := strings.CutPrefix(want, "~"); ok {
		return regexp.MustCompile(expression).MatchString(got)
	}
	return want == got
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Every script rests on match, so it must be able to fail.
func TestPattern(t *testing.T) {
	const text = `{"n":9007199254740993,"s":"abc","list":[1,{"a":null}]}`
	for pattern, want := range map[string]bool{
		`{}`: true, `{"n":9007199254740993}`: true, `{"s":"~^a"}`: true, `{"x":"<absent>"}`: true, `{"list":[1,{}]}`: true,
		`[]`: false, `{"n":9007199254740992}`: false, `{"s":"~^b"}`: false, `{"s":"<absent>"}`: false, `{"list":[1]}`: false,
		`{"s":"ab"}`: false, `{"x":null}`: false, `{"n":"?N"}`: false, `{"list":[1,{"a":false}]}`: false, `{"list":1}`: false, `{`: false,
	} {
		if _, err := match(pattern, text); (err == nil) != want {
			t.Errorf("%s: got %v, want a match: %v", pattern, err, want)
		}
	}
	if c, err := match(`{"s":"?S"}`, text); err != nil || c["S"] != "abc" {
		t.Errorf("captured %v, %v", c, err)
	}
}
