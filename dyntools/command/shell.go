package command

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// CheckWords finds a word that is allowed, but was probably written with a shell's
// habits and will not do what it seems to.
func (c Config) CheckWords() error {
	t, err := newTemplate(c.Command, placeholder.DeclaredBy(c.InputSchema), c.AllowDash)
	if err != nil {
		return err
	}
	shellSyntax := regexp.MustCompile(`^(\|\|?|&&?|<|[12&]?>>?(&[12]|/dev/null)?|~/.*|\$(HOME|PWD|USER|TMPDIR)(/.*)?)$`)
	script := -1 // the place of a shell's inline script
	for i, w := range t {
		switch {
		case slices.Contains([]string{"ssh", "cmd", "pwsh", "powershell"}, programName(w.text)):
			return nil // a shell reads the rest
		case i > 0 && i != script && shellSyntax.MatchString(w.text) && t[i-1].text != "-d" && t[i-1].text != "-F": // but for a delimiter
			return fmt.Errorf(`there is no shell, so %q is passed as it stands; for a shell's syntax, use ["sh", "-c", 'SCRIPT']`, w.text)
		}
		rest := t[i:].fromScript()
		if len(rest) > 0 {
			script = len(t) - len(rest)
		}
		if err := cmp.Or(w.checkBraces(), w.checkZeroth(rest)); err != nil {
			return err
		}
	}
	return nil
}

// checkBraces finds a placeholder in the spelling of a shell or a template language.
func (w word) checkBraces() error {
	for _, part := range w.parts {
		for _, spelling := range []string{"${" + part.Name + "}", "{{" + part.Name + "}}"} {
			if part.Name != "" && strings.Contains(w.text, spelling) {
				return fmt.Errorf("of %s, only {%s} is replaced, and the rest is passed as it stands", spelling, part.Name)
			}
		}
	}
	return nil
}

// fromScript returns the words from a shell's inline script on, or nil if the
// command has none or cannot be read, which Check reports.
func (t template) fromScript() template {
	s, _ := syntaxOf(t[0].text)
	if programName(t[0].text) == "fish" { // its script is an option's value
		if i := slices.IndexFunc(t, func(w word) bool { return s.roleOf(w.text) == inline }); i > 0 {
			return t[i+1:]
		}
	}
	r := &reading{syntax: s, rest: t[1:]}
	if !s.shell || r.read() != nil || r.operand != inline {
		return nil
	}
	return r.rest
}

// checkZeroth finds an argument that the shell w would give as $0 to the script
// that rest begins with. In fish and the C shells, none becomes $0.
func (w word) checkZeroth(rest template) error {
	if name := programName(w.text); len(rest) < 2 || name == "fish" || strings.HasSuffix(name, "csh") {
		return nil
	}
	if script, zeroth := rest[0].text, rest[1]; zeroth.name != "" && !strings.Contains(script, "$0") && !strings.Contains(script, "${0") {
		return fmt.Errorf(`the word after the script is its $0, so {%s} is not $1; put "sh" before it`, zeroth.name)
	}
	return nil
}
