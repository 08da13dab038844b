package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// codeError says that an argument would be run, or would choose what is run.
type codeError struct {
	name    string // the argument
	place   string
	example string // how that interpreter's scripts read an argument
	inline  bool
}

func (e *codeError) Error() string {
	text := fmt.Sprintf(`{%[1]s} is in %[2]s, so a call could run any code; pass it as a word of its own after the script, as in ["sh", "-c", 'echo "$1"', "sh", "{%[1]s}"]`, e.name, e.place)
	if e.example != "" {
		text += "; here the script reads it as " + e.example
	}
	return text
}

// scripts refuses a placeholder that would be run as code. It returns the files
// that the command tells an interpreter or a launcher to run.
func (t template) scripts() ([]string, error) {
	if t[0].name != "" {
		return nil, &codeError{name: t[0].name, place: "the program's word"}
	}
	s, known := syntaxOf(t[0].text)
	if !known {
		return nil, t.checkNested()
	}
	r := &reading{syntax: s, program: t[0].text, rest: t[1:]}
	err := r.read()
	return r.files, err
}

// checkNested finds inline scripts behind programs whose words we cannot read,
// as in docker exec box sh -c.
func (t template) checkNested() error {
	for i := 1; i+1 < len(t); i++ {
		// Without an option after it, the word may well be a mere name.
		if s, known := syntaxOf(t[i].text); known && t[i].name == "" && !s.launcher && s.operand == file && s.isOption(t[i+1].text) {
			_, err := t[i:].scripts()
			if fault, ok := errors.AsType[*codeError](err); ok && fault.inline {
				return err
			}
		}
	}
	return nil
}

// reading follows a known program through its words, as far as they can be code.
type reading struct {
	syntax
	program  string
	rest     template
	scripted bool // the script has been given
	files    []string
}

func (r *reading) read() error {
	for len(r.rest) > 0 && (!r.scripted || !r.final) {
		w := r.rest[0]
		var err error
		switch {
		case w.text == "--":
			r.rest = r.rest[1:]
			return r.operands()
		case r.operand == opaque && !r.folded:
			return r.operands()
		case r.isOption(w.text):
			err = r.readOption()
		case r.scripted && w.name != "":
			// It may be absent, so options may still follow.
			if r.rest = r.rest[1:]; len(w.dashed) > 0 && w.prefix() == "" {
				err = fmt.Errorf(`{%s} may start with "-", and %s would read it as an option that runs code; put "--" before it`, w.dashed[0], r.program)
			}
		default:
			return r.operands()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) readOption() error {
	w := r.rest[0]
	r.rest = r.rest[1:]
	if r.shell && !strings.HasPrefix(w.text, "--") && strings.Contains(w.text, "c") {
		r.operand = inline
	}
	kind, value, attached := r.option(w.prefix())
	switch {
	case w.name != "" && kind == noValue:
		return r.refuse(w, setting)
	case w.name != "" && kind == data && !attached: // were it empty, the next word would be the value
		return fmt.Errorf("{%s} must be a word of its own after %s", w.name, w.prefix())
	case attached || w.name != "":
		return r.take(word{text: value, name: w.name, single: true}, kind)
	case kind == noValue || len(r.rest) == 0:
		return nil
	case kind == inline && r.roleOf(r.rest[0].text) == inline: // node -p -e
		return nil
	}
	w, r.rest = r.rest[0], r.rest[1:]
	return r.take(w, kind)
}

// take checks a word that has the given role.
func (r *reading) take(w word, kind role) error {
	switch {
	case kind == data && !w.single:
		return fmt.Errorf("the word %q may be dropped or repeated, which would change what %s runs; make its arguments required strings or numbers, or give them defaults", w.text, r.program)
	case kind == data:
		return nil
	case w.name != "":
		return r.refuse(w, kind)
	case kind == file:
		r.files = append(r.files, w.text)
	case kind == opaque:
		for _, w := range r.rest {
			if w.name != "" {
				return r.refuse(w, kind)
			}
		}
		r.rest = nil
	}
	r.scripted = r.scripted || kind == inline || kind == file || kind == module
	return nil
}

func (r *reading) operands() error {
	switch {
	case r.launcher:
		return r.launch()
	case r.scripted || len(r.rest) == 0:
		return nil
	}
	return r.take(r.rest[0], r.operand)
}

// launch reads the command that a launcher runs.
func (r *reading) launch() error {
	for ; len(r.rest) > 0 && r.skip > 0; r.rest, r.skip = r.rest[1:], r.skip-1 {
		if err := r.take(r.rest[0], data); err != nil {
			return err
		}
	}
	for len(r.rest) > 0 && strings.Contains(r.rest[0].prefix(), "=") { // NAME=value
		r.rest = r.rest[1:]
	}
	if len(r.rest) == 0 {
		return nil
	}
	files, err := r.rest.scripts()
	if r.files = files; launch.IsPath(r.rest[0].text) {
		r.files = append(r.files, r.rest[0].text)
	}
	return err
}

func (r *reading) refuse(w word, kind role) error {
	fault := &codeError{name: w.name, example: r.example, place: "an option of " + r.program}
	switch kind {
	case inline, opaque:
		fault.place, fault.inline = "the inline script of "+r.program, true
	case file, module:
		fault.place = "the name of the script that " + r.program + " runs"
	}
	return fault
}
