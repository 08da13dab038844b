package command

import (
	"slices"
	"strings"
	"unicode"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// word is one word of a command before its placeholders are filled in. It can also be the tail
// of such a word, as the value in --name=value is.
type word struct {
	text  string
	parts []part
	// index is the word's place in its command, and offset is where text starts in
	// that word. An option's attached value has an offset.
	index  int
	offset int
	// flag is the option that comes with the value, if the word is one placeholder.
	flag string
	// attached says that the word is a value that comes and goes with its option.
	attached bool
	// expands says that a shell will replace some of the word, such as a variable.
	expands bool
}

// part is a run of literal text, or else a placeholder.
type part struct {
	literal string
	slot    *slot
}

// slot is one placeholder in a command.
type slot struct {
	placeholder.Traits
	name      string
	allowDash bool
	// alone says that the config gives the argument the empty flag.
	alone bool

	// The rest is learned by reading the command.

	// neededBy names the program that would misread its words if this one were
	// dropped or repeated.
	neededBy string
	// forbidden are the characters that would make code of the value.
	forbidden string
	// quotings has an entry for each shell that will read the value, in their order.
	quotings []quoting
	// startsWord says that such a shell makes the value the start of a word, at a
	// place where the program still reads options.
	startsWord bool
}

func literalWord(text string, index int) word {
	return word{text: text, index: index, parts: []part{{literal: text}}}
}

func (w word) slots() []*slot {
	var slots []*slot
	for _, p := range w.parts {
		if p.slot != nil {
			slots = append(slots, p.slot)
		}
	}
	return slots
}

func slotsOf(words []word) []*slot {
	var slots []*slot
	for _, w := range words {
		slots = append(slots, w.slots()...)
	}
	return slots
}

// nameWhere returns the name of the first placeholder that passes the test, or "".
func (w word) nameWhere(test func(*slot) bool) string {
	for _, s := range w.slots() {
		if test(s) {
			return s.name
		}
	}
	return ""
}

// name returns the first placeholder's name, or "" if the word is all literal.
func (w word) name() string { return w.nameWhere(func(*slot) bool { return true }) }

// freeName returns the name of the first placeholder that takes free text, or "".
func (w word) freeName() string { return w.nameWhere(func(s *slot) bool { return !s.Closed }) }

// dashedName returns the name of a placeholder that may start the word with "-", or "".
func (w word) dashedName() string {
	return w.nameWhere(func(s *slot) bool { return s.allowDash && w.prefix() == "" })
}

// isPlaceholder reports whether the word is one placeholder and nothing else.
func (w word) isPlaceholder() bool { return len(w.parts) == 1 && w.parts[0].slot != nil }

// isPaddedPlaceholder reports whether the word is one placeholder, with no other text than the
// characters in padding.
func (w word) isPaddedPlaceholder(padding string) bool {
	hasText := slices.ContainsFunc(w.parts, func(p part) bool { return strings.Trim(p.literal, padding) != "" })
	return len(w.slots()) == 1 && !hasText
}

// isSingle reports whether the word makes exactly one word in every call.
func (w word) isSingle() bool {
	return w.nameWhere(func(s *slot) bool { return !s.Single }) == ""
}

// isOption reports whether the word has the look of an option, whatever the program.
func (w word) isOption() bool {
	return w.flag != "" || len(w.text) > 1 && w.text[0] == '-' && !strings.ContainsFunc(w.optionName(), unicode.IsSpace)
}

func (w word) optionName() string {
	name, _, _ := strings.Cut(w.text, "=")
	return name
}

// prefix returns the literal text before the first placeholder.
func (w word) prefix() string {
	if len(w.parts) == 0 {
		return ""
	}
	return w.parts[0].literal
}

// after returns what follows the first n bytes of the prefix, as an attached value.
func (w word) after(n int) word {
	w.text = w.text[n:]
	w.offset += n
	w.attached = true
	if n > 0 {
		w.parts = slices.Clone(w.parts)
		w.parts[0].literal = w.parts[0].literal[n:]
	}
	return w
}

// requireSingle makes a call fail if the word would be dropped or repeated. The error names
// program as the one that would misread its words.
func (w word) requireSingle(program string) {
	for _, s := range w.slots() {
		s.neededBy = program
	}
}
