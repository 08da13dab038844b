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
	for i, w := range t {
		switch {
		case slices.Contains([]string{"ssh", "cmd", "pwsh", "powershell"}, programName(w.text)):
			return nil // a shell reads the rest
		case i > 0 && shellSyntax.MatchString(w.text) && !slices.Contains([]string{"-d", "-F", "-c"}, t[i-1].text): // but for a delimiter or a script
			return fmt.Errorf(`there is no shell, so %q is passed as it stands; for a shell's syntax, use ["sh", "-c", 'SCRIPT']`, w.text)
		}
		if err := cmp.Or(w.checkBraces(), t[i:].checkZeroth()); err != nil {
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

// checkZeroth finds an argument that a shell's inline script would get as $0.
func (t template) checkZeroth() error {
	s, _ := syntaxOf(t[0].text)
	r := &reading{syntax: s, rest: t[1:]}
	if !s.shell || strings.HasSuffix(programName(t[0].text), "csh") || r.read() != nil || r.operand != inline || len(r.rest) < 2 {
		return nil //nolint:nilerr // Check reports what cannot be read
	}
	if script, zeroth := r.rest[0].text, r.rest[1]; zeroth.name != "" && !strings.Contains(script, "$0") && !strings.Contains(script, "${0") {
		return fmt.Errorf(`the word after the script is its $0, so {%s} is not $1; put "sh" before it`, zeroth.name)
	}
	return nil
}
