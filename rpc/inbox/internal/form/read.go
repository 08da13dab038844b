package form

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Read returns the value that a submitted form stands for. Its error names the field at fault.
func (f Form) Read(sent url.Values) ([]byte, error) {
	members := slices.Clone(f.members)
	for _, field := range f.Fields {
		value, err := field.read(sent, f.asks)
		if f.IsWhole() && value == nil {
			err = cmp.Or(err, errors.New("it is empty"))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field.Label, err)
		}
		if f.IsWhole() {
			return value, nil
		}
		members = withMember(members, Member{field.member.Name, value})
	}
	return objectOf(members), nil
}

// withMember sets a member in its place, or removes it if its value is nil.
func withMember(members []Member, member Member) []Member {
	at := slices.IndexFunc(members, func(m Member) bool { return m.Name == member.Name })
	switch {
	case at >= 0 && member.Value == nil:
		return slices.Delete(members, at, at+1)
	case at >= 0:
		members[at] = member
	case member.Value != nil:
		return append(members, member)
	}
	return members
}

// read returns nil for a member that is to be absent.
func (f Field) read(sent url.Values, asks bool) (jsontext.Value, error) {
	text := strings.ReplaceAll(sent.Get(f.Name), "\r\n", "\n")
	switch {
	case f.Removable && slices.Contains(sent[omitName], f.Name):
		return nil, nil
	case f.Control == Checkbox && (asks || sent.Has(f.Name) != f.Checked):
		return strconv.AppendBool(nil, sent.Has(f.Name)), nil
	case f.Control == Checkboxes:
		return f.readCheckboxes(sent[f.Name])
	case f.Control == Checkbox, !sent.Has(f.Name), text == f.Text:
		return f.member.Value, nil
	case f.Control == Line, f.Control == Paragraph:
		return f.readText(text)
	case strings.TrimSpace(text) == "":
		return nil, nil
	case f.Control == Select:
		return f.readOption(text)
	case f.Control == JSON:
		return readJSON(text)
	}
	return readNumber(text)
}

func (f Field) readText(text string) (jsontext.Value, error) {
	if f.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return jsontext.AppendQuote(nil, text)
}

func (f Field) readOption(key string) (jsontext.Value, error) {
	for _, option := range f.Options {
		if option.Key == key {
			return option.value, nil
		}
	}
	return nil, fmt.Errorf("%.80q is not one of the choices", key)
}

// readCheckboxes keeps the order of the values that stay, and puts the new ones after them.
func (f Field) readCheckboxes(keys []string) (jsontext.Value, error) {
	var before []jsontext.Value
	_ = jsonv2.Unmarshal(f.member.Value, &before) // An absent list has none.
	var picked []jsontext.Value
	for _, key := range keys {
		value, err := f.readOption(key)
		if err != nil {
			return nil, err
		}
		picked = append(picked, value)
	}
	var after [][]byte
	for _, value := range before {
		if at := slices.IndexFunc(picked, func(v jsontext.Value) bool { return same(v, value) }); at >= 0 {
			picked = slices.Delete(picked, at, at+1)
			after = append(after, value)
		}
	}
	untouched := len(after) == len(before) && len(picked) == 0
	if untouched && (f.member.Value != nil || !f.Required) {
		return f.member.Value, nil
	}
	for _, value := range picked {
		after = append(after, value)
	}
	return arrayOf(after), nil
}

func readJSON(text string) (jsontext.Value, error) {
	var value jsontext.Value
	if err := jsonv2.Unmarshal([]byte(text), &value); err != nil {
		return nil, fmt.Errorf("this is not JSON: %w", err)
	}
	err := value.Compact()
	return value, err
}

// readNumber keeps every digit. It also takes "+1", "007" and ".5", which JSON does not.
func readNumber(text string) (jsontext.Value, error) {
	digits, negative := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(text), "+"), "-")
	for len(digits) > 1 && digits[0] == '0' && '0' <= digits[1] && digits[1] <= '9' {
		digits = digits[1:]
	}
	if strings.HasPrefix(digits, ".") {
		digits = "0" + digits
	}
	if negative {
		digits = "-" + digits
	}
	value := jsontext.Value(digits)
	if value.Kind() != '0' || !value.IsValid() {
		return nil, fmt.Errorf("%.80q is not a number", text)
	}
	return value, nil
}
