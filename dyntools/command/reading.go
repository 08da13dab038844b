package command

import (
	"fmt"
	"path/filepath"
	"strings"
)

// addressForbids are the characters that a host or a user may not hold. ssh puts
// both into the command lines that its own config names, such as ProxyCommand.
const addressForbids = " \t\r\n'\"`$\\;&|<>(){}"

// reading follows a known program through its words, as far as they can be code.
type reading struct {
	scope
	syntax
	program string // as messages name it
	name    string // as programName gives it
	rest    []word
	// scripted says that the script has been given, and ended that "--" has.
	scripted bool
	ended    bool
}

// identify finds the program's syntax, by its word or else by the file that the
// word leads to. A batch file is one whatever its word says.
func (r *reading) identify() (known bool) {
	r.syntax, known = syntaxOfProgram(r.program)
	if r.resolve == nil || r.name == "cmd" || len(r.rest) == 0 {
		return known
	}
	path := r.resolve(r.program)
	name := programName(path)
	resolved, resolvedKnown := syntaxOfProgram(path)
	// A link to busybox is one of its applets, and no launcher.
	if !isBatchFile(path) && (known || !resolvedKnown || name == "busybox") {
		return known
	}
	resolved.usesProject = resolved.usesProject || r.usesProject
	r.syntax = resolved
	r.name = name
	r.program = fmt.Sprintf("%s (which is %s)", r.program, path)
	r.lenient = true
	return true
}

func (r *reading) read() error {
	for len(r.rest) > 0 && (!r.scripted || !r.final) {
		var err error
		switch text := r.rest[0].text; {
		case r.operand == opaque && !r.folded:
			return r.take(r.rest[0], opaque)
		case r.ended || !r.isOption(text):
			err = r.readOperand()
		case text == "--":
			r.endOptions()
		default:
			err = r.readOption()
		}
		if err != nil {
			return err
		}
	}
	if r.operand == file && !r.scripted { // the script comes from stdin
		r.addSource(word{}, project, r.name)
	}
	return nil
}

func (r *reading) next() word {
	w := r.rest[0]
	r.rest = r.rest[1:]
	return w
}

// remainder takes all the words that are left.
func (r *reading) remainder() []word {
	words := r.rest
	r.rest = nil
	return words
}

func (r *reading) endOptions() {
	r.next()
	r.ended = true
	if r.afterDashes != noValue {
		r.operand = r.afterDashes
	}
}

func (r *reading) readOption() error {
	w := r.next()
	kind, value, attached := r.option(w.prefix())
	if r.shell {
		r.operand = r.switchedRole(w.text, r.operand)
	} else {
		r.operand = r.switchedRole(strings.TrimSuffix(w.prefix(), value), r.operand)
	}
	strict := r.guard == noPlaceholders && !r.lenient
	switch {
	case w.name() != "" && kind == noValue && attached && !strict: // the value of an unknown option
		return nil
	case w.name() != "" && kind == noValue:
		return r.refuse(w, setting)
	case w.name() != "" && (kind == data || kind == folder) && !attached && strict:
		// Were the value empty, the next word would take its place.
		return fmt.Errorf("{%s} must be a word of its own after %s", w.name(), w.prefix())
	case attached || w.name() != "":
		return r.take(w.after(len(w.prefix())-len(value)), kind)
	case kind == noValue || len(r.rest) == 0:
		return nil
	case kind == inline && r.roleOf(r.rest[0].text) == inline: // node -p -e
		return nil
	}
	return r.take(r.next(), kind)
}

func (r *reading) readOperand() error {
	switch {
	case len(r.leading) > 0:
		return r.readLeading()
	case r.operand == launched && !r.scripted:
		return r.launch(r.remainder())
	case r.operand == joined:
		return r.readJoined(r.remainder())
	case r.operand == noValue || r.operand == statement: // options may follow these
		return r.take(r.next(), r.operand)
	case !r.scripted:
		err := r.take(r.next(), r.operand)
		r.remainder()
		return err
	case r.rest[0].name() != "" && !r.ended: // it may be absent, so options may still follow
		return r.checkDash(r.next())
	}
	r.remainder()
	return nil
}

func (r *reading) readLeading() error {
	w := r.next()
	kind := r.leading[0]
	r.leading = r.leading[1:]
	if kind == address {
		if err := r.checkDash(w); err != nil {
			return err
		}
	}
	return r.take(w, kind)
}

// checkDash refuses an operand that may start with "-" where options are still read.
func (r *reading) checkDash(w word) error {
	if w.dashedName() == "" || r.ended || r.guard == unguarded {
		return nil
	}
	return fmt.Errorf(`{%s} may start with "-", and %s would read it as an option that runs code; put "--" before it`,
		w.dashedName(), r.program)
}

// launch reads the command that a launcher runs.
func (r *reading) launch(words []word) error {
	inner := r.scope
	inner.lenient = r.lenient || r.guard != noPlaceholders
	if r.guard != unguarded {
		return inner.readLaunched(words)
	}
	if words[0].name() != "" {
		return inner.readUnknown(words)
	}
	// The word may name a script, as in uv run tool.py, or a package or a program.
	if strings.ContainsAny(words[0].text, "./") {
		r.addSource(words[0], loaded, r.name)
	}
	return inner.readCommand(words)
}

// readJoined reads the words that a program joins for a shell on another machine.
func (r *reading) readJoined(words []word) error {
	if err := r.checkDash(words[0]); err != nil {
		return err
	}
	return r.quoteFor(r.program, words)
}

// take checks a word that has the given role.
func (r *reading) take(w word, kind role) error {
	switch kind {
	case noValue:
		return nil
	case data, folder, address, destination:
		return r.takeData(w, kind)
	case sshSetting:
		return r.takeSSHSetting(w)
	case statement:
		return r.takeStatement(w)
	case commandLine:
		return r.takeCommandLine(w)
	case opaque:
		return r.takeOpaque(append([]word{w}, r.remainder()...))
	}
	r.scripted = r.scripted || kind == inline || kind == file || kind == module
	if w.name() != "" {
		return r.refuse(w, kind)
	}
	r.addSource(w, kind, r.name)
	return nil
}

func (r *reading) takeData(w word, kind role) error {
	if kind == folder && w.name() == "" {
		r.addSource(w, folder, r.name)
	}
	for _, s := range w.slots() {
		switch kind {
		case address:
			s.forbidden = addressForbids
		case destination:
			s.forbidden = "|"
		}
	}
	switch {
	case w.isSingle() || w.attached || r.guard == unguarded:
	case r.guard == noFreeText || r.lenient:
		w.need(r.program)
	default:
		return fmt.Errorf("the word %q may be dropped or repeated, which would change what %s runs; "+
			"make its arguments required strings or numbers, or give them defaults or a flag", w.text, r.program)
	}
	return nil
}

// takeSSHSetting checks the value of ssh -o, which is KEY=value or "KEY value".
func (r *reading) takeSSHSetting(w word) error {
	const commands = "proxycommand localcommand knownhostscommand"
	const otherCode = "remotecommand pkcs11provider securitykeyprovider xauthlocation include match"
	end := strings.IndexAny(w.prefix(), "= \t")
	key := strings.ToLower(strings.Trim(w.prefix()[:max(end, 0)], `"`))
	switch {
	case w.name() == "" && listed(commands, key):
		r.addSource(w.after(end+1), commandLine, r.name)
	case w.freeName() != "" && (key == "" || listed(commands, key) || listed(otherCode, key)):
		return r.refuse(w, setting)
	}
	return r.takeData(w, address)
}

// takeStatement lets free text be a whole statement, which is meant as code, but no part of one.
func (r *reading) takeStatement(w word) error {
	if w.freeName() != "" && !w.isPlaceholderBut(" \t\r\n;") {
		return fmt.Errorf("{%s} is free text in a statement of %s, so a call could run any statement; "+
			"make it a number, a boolean or an enum, give it a pattern such as '^[A-Za-z0-9_]+$', "+
			"or pass it to a script that binds it as a parameter", w.freeName(), r.program)
	}
	if !w.isSingle() && w.freeName() == "" {
		w.need(r.program) // with no statement, a client runs its stdin
	}
	return nil
}

func (r *reading) takeCommandLine(w word) error {
	r.scripted = true
	if r.afterDashes != joined { // that shell is on another machine
		r.addSource(w, commandLine, r.name)
	}
	return r.quoteFor(r.program, []word{w})
}

func (r *reading) takeOpaque(words []word) error {
	r.scripted = true
	for _, w := range words {
		if err := r.refuse(w, opaque); err != nil {
			return err
		}
	}
	if r.name == "env" { // -S splits its value much as a shell does
		r.addSource(words[0], commandLine, r.name)
		return nil
	}
	r.addSource(word{}, project, r.name)
	for _, w := range words {
		isScript := isBatchFile(w.text) || strings.EqualFold(filepath.Ext(w.text), ".ps1")
		if isScript && w.name() == "" {
			r.addSource(w, loaded, r.name)
		}
	}
	return nil
}

// refuse returns the fault of a word that is code, if it has a placeholder that may not be.
func (r *reading) refuse(w word, kind role) error {
	name := w.name()
	if r.lenient || r.guard == noFreeText {
		name = w.freeName()
	}
	// A database client may be told which file of statements to run, and its glued
	// options hold passwords.
	_, isDatabase := databaseSyntax(r.name)
	if name == "" || r.guard == unguarded || isDatabase && (kind == file || kind == glued) {
		return nil
	}
	fault := &codeError{name: name, example: r.example, place: "an option of " + r.program}
	switch kind {
	case inline, opaque:
		fault.place = "the inline script of " + r.program
		fault.inline = true
	case file, module:
		fault.place = "the name of the script that " + r.program + " runs"
	}
	return fault
}
