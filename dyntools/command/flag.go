package command

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// joinsValue reports whether a flag makes one word with its value, as --name= does.
func joinsValue(flag string) bool { return strings.HasSuffix(flag, "=") }

func (t *template) checkFlags() error {
	words := t.split(t.config.Command)
	for _, name := range slices.Sorted(maps.Keys(t.config.Flags)) {
		if err := t.checkFlag(name, words); err != nil {
			return &dyntools.ConfigError{Key: "args." + name + ".flag", Err: err}
		}
	}
	return nil
}

func (t *template) checkFlag(name string, words []word) error {
	flag := t.config.Flags[name]
	_, declared := t.declared[name]
	switch {
	case !declared:
		return fmt.Errorf("%q is not a declared argument", name)
	case flag == "":
		return nil
	case strings.ContainsFunc(flag, unicode.IsSpace) || strings.ContainsAny(flag, "\x00{}"):
		return errors.New(`it must be one word with no placeholder, such as "--name"; the value is added to it`)
	}
	used := false
	for i, w := range words {
		if w.flag == "" || w.name() != name {
			continue
		}
		if i > 0 && words[i-1].text == flag {
			return fmt.Errorf("%q would be passed twice; take it out of command", flag)
		}
		used = true
	}
	if !used {
		return fmt.Errorf("the flag goes where command has {%s} as a word of its own, and it has no such word", name)
	}
	return nil
}

// expandFlags returns the words as the program sees them when every flag is passed.
func expandFlags(words []word) []word {
	var expanded []word
	for _, w := range words {
		if w.flag == "" {
			expanded = append(expanded, w)
			continue
		}
		flag := literalWord(w.flag, w.index)
		w.flag = ""
		w.attached = true
		switch {
		case joinsValue(flag.text):
			w.text = flag.text + w.text
			w.parts = append(flag.parts, w.parts...)
			expanded = append(expanded, w)
		case w.parts[0].slot.Boolean:
			expanded = append(expanded, flag)
		default:
			expanded = append(expanded, flag, w)
		}
	}
	return expanded
}

// optionBefore returns the option that may be taking words[i] as its value, or "".
func optionBefore(words []word, i int) string {
	w := words[i]
	if i == 0 || w.isOption() || w.nameWhere(func(s *slot) bool { return s.alone }) != "" {
		return ""
	}
	previous := words[i-1]
	fields := strings.Fields(previous.text)
	if len(fields) > 1 && w.nameWhere(func(s *slot) bool { return len(s.quotings) > 0 }) != "" {
		previous = literalWord(fields[len(fields)-1], previous.index) // a shell splits that word
	}
	// An option such as -n{count} or --color=never has its value already.
	hasPlaceholder := previous.name() != "" && strings.Trim(previous.prefix(), "-") != ""
	hasValue := hasPlaceholder || strings.Contains(previous.text, "=")
	if previous.flag != "" || !previous.isOption() || previous.text == "--" || hasValue {
		return ""
	}
	return previous.text
}

// shiftError says that an option would take the word after a dropped one.
func shiftError(name, option string) error {
	return fmt.Errorf(`without {%[1]s}, %[2]s could take the next word as its value. In the config, `+
		`take %[2]q out of command and set args.%[1]s.flag = %[2]q; `+
		`or, if %[2]s takes no value, set args.%[1]s.flag = ""`, name, option)
}

// findShift returns the shiftError that a call would get by leaving out an optional argument,
// or nil if no call can get one.
func findShift(words []word) error {
	isOptional := func(s *slot) bool { return s.Optional }
	for i, w := range words {
		name := w.nameWhere(isOptional)
		option := optionBefore(words, i)
		if name == "" || option == "" {
			continue
		}
		for _, later := range words[i+1:] {
			if !later.isOption() {
				return shiftError(name, option)
			}
			mayGo := later.nameWhere(isOptional) != "" || later.flag != "" && later.parts[0].slot.Boolean
			if !mayGo {
				break
			}
		}
	}
	return nil
}
