package command

import (
	"errors"
	"fmt"
	"slices"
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
	text := fmt.Sprintf(`{%[1]s} is in %[2]s, so a call could run any code; pass it as a word of its own `+
		`after the script, as in ["sh", "-c", 'echo "$1"', "sh", "{%[1]s}"]`, e.name, e.place)
	if e.example != "" {
		text += "; here the script reads it as " + e.example
	}
	return text
}

// source is a word that says where a program's code comes from.
type source struct {
	word    word
	role    role
	program string // as programName gives it
}

// scope is the context in which a command is read: at the top level, as the arguments of
// another program, or in a shell's command line.
//
// Reading a command does three things. It refuses placeholders that would be run as code,
// records in the slots of the others how they must be passed, and reports each source.
type scope struct {
	// resolve returns the file that a program's word leads to. If it is nil, a
	// program is judged by its word alone.
	resolve func(program string) string
	// report is told of each source, unless it is nil.
	report func(source)
	// lenient allows a placeholder in code, as long as it does not take free text.
	lenient bool
	// guessed says that the command was found among the words of an unknown program.
	guessed bool
}

// elsewhere returns the scope of a command that sees other files than this process.
func (s scope) elsewhere() scope {
	s.resolve = nil
	s.report = nil
	return s
}

func (s scope) addSource(w word, r role, program string) {
	// If the program was only guessed, a word counts as its script only if it looks like a path.
	doubtful := s.guessed && r == file && !strings.ContainsAny(w.text, "./")
	if s.report != nil && !doubtful {
		s.report(source{word: w, role: r, program: program})
	}
}

// readCommand reads a program and its words, of which there is at least one.
func (s scope) readCommand(words []word) error {
	program := words[0]
	switch {
	case program.freeName() != "", program.name() != "" && !s.lenient:
		return &codeError{name: program.name(), place: "the program's word"}
	case program.name() != "":
		program.requireSingle("the command")
		return s.readUnknown(words)
	}
	p := &parser{scope: s, program: program.text, name: programName(program.text), rest: words[1:]}
	if !p.identify() {
		return s.readUnknown(words)
	}
	if p.usesProject {
		s.addSource(word{}, project, p.name)
	}
	if p.subcommands != "" {
		i := slices.IndexFunc(p.rest, func(w word) bool { return listed(p.subcommands, w.text) })
		if i < 0 && !listed("bun deno yarn pnpm", p.name) { // which can do without one
			return s.readUnknown(words)
		}
		p.rest = p.rest[i+1:]
	}
	if p.guard != noPlaceholders {
		// The program may have ways to start an interpreter that are not known here.
		if err := s.checkInlineScripts(words); err != nil {
			return err
		}
	}
	return p.read()
}

// readLaunched reads a command that another program starts. It may begin with NAME=value
// words.
func (s scope) readLaunched(words []word) error {
	for len(words) > 0 && strings.Contains(words[0].prefix(), "=") {
		if searchesFolder(words[0].text) {
			s.addSource(words[0], project, "")
		}
		words = words[1:]
	}
	if len(words) == 0 {
		return nil
	}
	if launch.IsPath(words[0].text) || words[0].expands {
		s.addSource(words[0], file, "")
	}
	return s.readCommand(words)
}

// searchesFolder reports whether an assignment, such as PATH=bin, has code looked
// for in the working folder.
func searchesFolder(assignment string) bool {
	name, value, _ := strings.Cut(assignment, "=")
	if !strings.HasSuffix(name, "PATH") && !strings.HasSuffix(name, "LIB") {
		return false
	}
	return slices.ContainsFunc(strings.Split(value, ":"), func(entry string) bool {
		return !isRooted(entry) && entry != "${"+name+"}"
	})
}

// readUnknown looks for a known program among the words of one that is not, as in
// docker exec box psql.
func (s scope) readUnknown(words []word) error {
	if err := s.checkInlineScripts(words); err != nil {
		return err
	}
	name := programName(words[0].text)
	if listed(textPrograms, name) {
		return nil
	}
	if listed(containerPrograms, name) {
		s = s.elsewhere()
	}
	s.resolve = nil
	s.guessed = true
	for i := 1; i < len(words); i++ {
		if words[i].name() != "" {
			continue
		}
		if !isDistinctive(words[i].text) || isOptionValue(words, i) {
			s.addSource(words[i], possible, name)
			continue
		}
		err := s.readCommand(words[i:])
		// An interpreter's name may be a mere name, as in docker run node {x}, so
		// its refusal does not count and the search goes on.
		_, isInterpreter := interpreterSyntax(programName(words[i].text))
		if !isInterpreter {
			return err
		}
	}
	return nil
}

// isOptionValue reports whether words[i] follows an option that takes a name, as in
// --engine sqlite, or stands between long options, as in --via ssh --force.
func isOptionValue(words []word, i int) bool {
	if listed(namingOptions, words[i-1].text) {
		return true
	}
	isLong := func(w word) bool { return strings.HasPrefix(w.text, "--") && w.text != "--" }
	return i+1 < len(words) && isLong(words[i-1]) && !strings.Contains(words[i-1].text, "=") && isLong(words[i+1])
}

// checkInlineScripts refuses a placeholder in the inline script of an interpreter
// that is named anywhere after the program.
func (s scope) checkInlineScripts(words []word) error {
	for i := 1; i+1 < len(words); i++ {
		interpreter, known := interpreterSyntax(programName(words[i].text))
		// Without an option after it, the word may well be a mere name.
		if !known || words[i].name() != "" || interpreter.operand != file || !interpreter.isOption(words[i+1].text) {
			continue
		}
		err := s.elsewhere().readCommand(words[i:])
		if fault, ok := errors.AsType[*codeError](err); ok && fault.inline {
			return err
		}
	}
	return nil
}
