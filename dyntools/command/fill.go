package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// filler puts one call's arguments into the words of a command.
type filler struct {
	arguments placeholder.Arguments
	// operands says that a "--" has ended the options.
	operands bool
}

// fillWords returns the words to pass, or a refusal that names the argument.
func fillWords(words []word, arguments placeholder.Arguments) ([]string, error) {
	f := filler{arguments: arguments}
	var passed []string
	// Dropping an option's value makes the option take the next word instead. shift holds that
	// error until the next word is known: it is harmless if that word is another option.
	var shift error
	// missing is returned only if there is no shift, whose error gives more exact advice.
	var missing error
	for i, w := range words {
		texts, err := f.expand(w)
		if err != nil {
			return nil, err
		}
		switch option := optionBefore(words, i); {
		case len(texts) == 0 && option != "":
			name := f.absentName(w)
			shift = fmt.Errorf("%s: %w", name, shiftError(name, option))
		case len(texts) > 0 && shift != nil && !w.isOption():
			return nil, shift
		case len(texts) > 0:
			shift = nil
		}
		missing = cmp.Or(missing, f.checkCount(w, len(texts)))
		passed = append(passed, texts...)
		f.operands = f.operands || w.text == "--"
	}
	return passed, missing
}

// absentName returns the argument for which a word was dropped.
func (f filler) absentName(w word) string {
	return cmp.Or(w.nameWhere(f.isAbsent), w.name())
}

func (f filler) isAbsent(s *slot) bool { return f.arguments[s.name] == nil }

// checkCount refuses to drop or repeat a word if a program counts on that word's position to
// find its code. count is how many words w has become.
func (f filler) checkCount(w word, count int) error {
	if count == 1 || w.flag != "" {
		return nil
	}
	for _, s := range w.slots() {
		if s.neededBy != "" {
			return fmt.Errorf("%s: give it exactly one value, or %s would misread its words. To make it optional, "+
				"the config must give it a default, or a word of its own and a flag", f.absentName(w), s.neededBy)
		}
	}
	return nil
}

// expand returns what one word of the config becomes: nothing, a word or several.
func (f filler) expand(w word) ([]string, error) {
	if w.nameWhere(f.isAbsent) != "" {
		return nil, nil
	}
	if !w.isPlaceholder() {
		text, err := f.fill(w)
		return []string{text}, err
	}
	values := []jsontext.Value{f.arguments[w.name()]}
	if values[0].Kind() == '[' {
		if err := jsonv2.Unmarshal(f.arguments[w.name()], &values); err != nil {
			return nil, err
		}
	}
	var texts []string
	for _, value := range values {
		f.arguments = placeholder.Arguments{w.name(): value}
		more, err := f.expandValue(w, value)
		if err != nil {
			return nil, err
		}
		texts = append(texts, more...)
	}
	return texts, nil
}

// expandValue returns the words for one value of a word that is a placeholder.
func (f filler) expandValue(w word, value jsontext.Value) ([]string, error) {
	var before []string
	switch {
	case w.flag == "":
	case value.Kind() == 'n':
		return nil, nil
	case joinsValue(w.flag):
		w.parts = []part{{literal: w.flag}, w.parts[0]}
	case value.Kind() == 'f':
		return nil, nil
	case value.Kind() == 't':
		return []string{w.flag}, nil
	default:
		before = []string{w.flag}
	}
	text, err := f.fill(w)
	return append(before, text), err
}

func (f filler) fill(w word) (string, error) {
	var text strings.Builder
	for i, p := range w.parts {
		if p.slot == nil {
			text.WriteString(p.literal)
			continue
		}
		value := placeholder.Text(f.arguments[p.slot.name])
		if err := p.slot.checkCharacters(value); err != nil {
			return "", err
		}
		if p.slot.startsWord || i == 0 && !f.operands {
			if err := f.checkDash(w.parts[i:]); err != nil {
				return "", err
			}
		}
		for _, q := range slices.Backward(p.slot.quotings) {
			value = q.quote(value)
		}
		text.WriteString(value)
	}
	return text.String(), nil
}

func (s *slot) checkCharacters(value string) error {
	if strings.ContainsRune(value, 0) {
		return fmt.Errorf("%s: a NUL character cannot be passed to a command", s.name)
	}
	if s.forbidden == "" || s.Closed {
		return nil
	}
	if value == "" {
		return fmt.Errorf("%s: the value cannot be empty here", s.name)
	}
	if i := strings.IndexAny(value, s.forbidden); i >= 0 {
		return fmt.Errorf("%s: the value cannot hold %q here, since the command could run it as code", s.name, value[i])
	}
	return nil
}

// checkDash refuses a string that would start a word with "-". parts is the rest of the word,
// from a placeholder on.
func (f filler) checkDash(parts []part) error {
	for _, p := range parts {
		// If empty values leave a literal dash at the start, as in {a}-{b}, the error names the first
		// placeholder.
		starter := parts[0].slot
		text := p.literal
		if p.slot != nil {
			starter = p.slot
			text = placeholder.Text(f.arguments[starter.name])
		}
		if text == "" {
			continue
		}
		if text[0] != '-' || starter.allowDash || f.arguments[starter.name].Kind() != '"' {
			return nil
		}
		return fmt.Errorf(`%s: the value would start a word with "-", which the command could take for an option`,
			starter.name)
	}
	return nil
}
