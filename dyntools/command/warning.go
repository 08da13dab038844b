package command

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// CheckWords finds a word that is allowed, but will not do what it seems to, or
// will make calls fail. Unlike [Config.Check], it looks at the disk.
func (c Config) CheckWords() error {
	t, err := newTemplate(c)
	if err != nil {
		return err
	}
	prepared, err := t.prepare(t.locate())
	if err != nil {
		return fmt.Errorf("every call will fail: %w", err)
	}
	if err := findShift(prepared); err != nil {
		return fmt.Errorf("some calls will fail: %w", err)
	}
	words := t.split(c.Command)
	return cmp.Or(findOptionMistake(words), findShellSyntax(words))
}

// findOptionMistake finds an option that is parted from its value, or a flag that lacks its
// dashes.
func findOptionMistake(words []word) error {
	for i, w := range words {
		if w.flag != "" && !strings.ContainsAny(w.flag[:1], "-+/") && !joinsValue(w.flag) {
			return fmt.Errorf(`the flag of {%s} is passed with no dashes; did you mean "--%s"?`, w.name(), w.flag)
		}
		valueFollows := i+1 < len(words) && words[i+1].isPlaceholder() && words[i+1].flag == ""
		if w.isOption() && joinsValue(w.text) && valueFollows {
			return fmt.Errorf("%q and its value are two words; write one word, %q", w.text, w.text+words[i+1].text)
		}
	}
	return nil
}

// findShellSyntax finds a word that was probably written for a shell.
func findShellSyntax(words []word) error {
	shellSyntax := regexp.MustCompile(`^(\|\|?|&&?|<|[12&]?>>?(&[12]|/dev/null)?|~/.*|\$(HOME|PWD|USER|TMPDIR)(/.*)?)$`)
	script := -1 // the place of a shell's inline script
	for i, w := range words {
		s, _ := syntaxOf(programName(w.text))
		if s.operand == joined && s.subcommands == "" {
			return findSplitScript(w.text, words[i+1:])
		}
		if s.operand == joined || s.afterDashes != noValue || s.operand == opaque || s.folded {
			return nil // a shell reads the rest
		}
		isCodeOrDelimiter := i == 0 || i == script || listed("-d -F", words[i-1].text)
		if !isCodeOrDelimiter && shellSyntax.MatchString(w.text) {
			return fmt.Errorf(`there is no shell, so %q is passed as it stands; `+
				`for a shell's syntax, use ["sh", "-c", 'SCRIPT']`, w.text)
		}
		rest := fromScript(words[i:])
		if len(rest) > 0 {
			script = len(words) - len(rest)
		}
		if err := cmp.Or(w.checkBraces(), w.checkZeroth(rest)); err != nil {
			return err
		}
	}
	return nil
}

// findSplitScript finds an inline script that falls apart when program joins its
// words, as in ssh box sh -c "ls -l".
func findSplitScript(program string, words []word) error {
	for i := range words {
		rest := fromScript(words[i:])
		if len(rest) == 0 {
			continue
		}
		script := rest[0].text
		if strings.Contains(script, " ") && !strings.ContainsAny(script[:1], `'"`) {
			return fmt.Errorf("%s joins its words for a shell, which splits the script %q again; "+
				"put a second pair of quotes around it", program, script)
		}
	}
	return nil
}

// checkBraces finds a placeholder that is written as in a shell or a template language.
func (w word) checkBraces() error {
	for _, s := range w.slots() {
		for _, form := range []string{"${" + s.name + "}", "{{" + s.name + "}}"} {
			if strings.Contains(w.text, form) {
				return fmt.Errorf("of %s, only {%s} is replaced, and the rest is passed as it stands", form, s.name)
			}
		}
	}
	return nil
}

// fromScript returns the words from a shell's inline script on, or nil if the
// command has none or cannot be read, which Check reports.
func fromScript(words []word) []word {
	if !isShell(programName(words[0].text)) {
		return nil
	}
	script := -1
	s := scope{report: func(found source) {
		if found.role == inline {
			script = found.word.index
		}
	}}
	err := s.readCommand(words)
	i := slices.IndexFunc(words, func(w word) bool { return w.index == script })
	if err != nil || i < 0 {
		return nil
	}
	return words[i:]
}

// checkZeroth finds an argument that would become $0, and not $1, of an inline script. w is
// the shell, and rest is the words from the script on. In fish and the C shells, no argument
// becomes $0.
func (w word) checkZeroth(rest []word) error {
	name := programName(w.text)
	if len(rest) < 2 || name == "fish" || strings.HasSuffix(name, "csh") {
		return nil
	}
	script := rest[0].text
	zeroth := rest[1].name()
	if zeroth != "" && !strings.Contains(script, "$0") && !strings.Contains(script, "${0") {
		return fmt.Errorf(`the word after the script is its $0, so {%s} is not $1; put "sh" before it`, zeroth)
	}
	return nil
}
