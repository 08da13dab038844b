package command

import (
	"fmt"
	"path/filepath"
	"strings"
)

// addressForbids are the characters that a host or a user may not hold. ssh puts
// both into the command lines that its own config names, such as ProxyCommand.
const addressForbids = " \t\r\n'\"`$\\;&|<>(){}"

// parser reads the words of a known program as that program would. It stops once the remaining
// words can only be data.
type parser struct {
	scope
	syntax
	program  string // as messages name it
	name     string // as programName gives it
	rest     []word
	scripted bool // the program has been given its script
	ended    bool // a "--" has ended the options
}

// identify looks up the program's syntax by its word, or else by the file that the word
// resolves to. A word that resolves to a batch file is always treated as a batch file.
func (p *parser) identify() (known bool) {
	p.syntax, known = syntaxOfProgram(p.program)
	if p.resolve == nil || p.name == "cmd" || len(p.rest) == 0 {
		return known
	}
	path := p.resolve(p.program)
	name := programName(path)
	resolved, resolvedKnown := syntaxOfProgram(path)
	// A link to busybox runs the applet of the link's name, so it is not read as a launcher.
	if !isBatchFile(path) && (known || !resolvedKnown || name == "busybox") {
		return known
	}
	resolved.usesProject = resolved.usesProject || p.usesProject
	p.syntax = resolved
	p.name = name
	p.program = fmt.Sprintf("%s (which is %s)", p.program, path)
	p.lenient = true
	return true
}

func (p *parser) read() error {
	for len(p.rest) > 0 && (!p.scripted || !p.final) {
		var err error
		switch text := p.rest[0].text; {
		case p.operand == opaque && !p.folded:
			return p.take(p.rest[0], opaque)
		case p.ended || !p.isOption(text):
			err = p.readOperand()
		case text == "--":
			p.endOptions()
		default:
			err = p.readOption()
		}
		if err != nil {
			return err
		}
	}
	if p.operand == file && !p.scripted { // the script comes from stdin
		p.addSource(word{}, project, p.name)
	}
	return nil
}

func (p *parser) next() word {
	w := p.rest[0]
	p.rest = p.rest[1:]
	return w
}

// remainder takes all the words that are left.
func (p *parser) remainder() []word {
	words := p.rest
	p.rest = nil
	return words
}

func (p *parser) endOptions() {
	p.next()
	p.ended = true
	if p.afterDashes != noValue {
		p.operand = p.afterDashes
	}
}

func (p *parser) readOption() error {
	w := p.next()
	kind, value, attached := p.option(w.prefix())
	if p.shell {
		p.operand = p.switchedRole(w.text, p.operand)
	} else {
		p.operand = p.switchedRole(strings.TrimSuffix(w.prefix(), value), p.operand)
	}
	strict := p.guard == noPlaceholders && !p.lenient
	switch {
	case w.name() != "" && kind == noValue && attached && !strict: // the value of an unknown option
		return nil
	case w.name() != "" && kind == noValue:
		return p.refuse(w, setting)
	case w.name() != "" && (kind == data || kind == folder) && !attached && strict:
		// Were the value empty, the next word would take its place.
		return fmt.Errorf("{%s} must be a word of its own after %s", w.name(), w.prefix())
	case attached || w.name() != "":
		return p.take(w.after(len(w.prefix())-len(value)), kind)
	case kind == noValue || len(p.rest) == 0:
		return nil
	case kind == inline && p.roleOf(p.rest[0].text) == inline: // node -p -e
		return nil
	}
	return p.take(p.next(), kind)
}

func (p *parser) readOperand() error {
	switch {
	case len(p.leading) > 0:
		return p.readLeading()
	case p.operand == launched && !p.scripted:
		return p.launch(p.remainder())
	case p.operand == joined:
		return p.readJoined(p.remainder())
	case p.operand == noValue || p.operand == statement: // options may follow these
		return p.take(p.next(), p.operand)
	case !p.scripted:
		err := p.take(p.next(), p.operand)
		p.remainder()
		return err
	case p.rest[0].name() != "" && !p.ended: // it may be absent, so options may still follow
		return p.checkDash(p.next())
	}
	p.remainder()
	return nil
}

func (p *parser) readLeading() error {
	w := p.next()
	kind := p.leading[0]
	p.leading = p.leading[1:]
	if kind == address {
		if err := p.checkDash(w); err != nil {
			return err
		}
	}
	return p.take(w, kind)
}

// checkDash refuses an operand that may start with "-" where options are still read.
func (p *parser) checkDash(w word) error {
	if w.dashedName() == "" || p.ended || p.guard == unguarded {
		return nil
	}
	return fmt.Errorf(`{%s} may start with "-", and %s would read it as an option that runs code; put "--" before it`,
		w.dashedName(), p.program)
}

// launch reads the command that a launcher runs.
func (p *parser) launch(words []word) error {
	inner := p.scope
	inner.lenient = p.lenient || p.guard != noPlaceholders
	if p.guard != unguarded {
		return inner.readLaunched(words)
	}
	if words[0].name() != "" {
		return inner.readUnknown(words)
	}
	// The word may name a script, as in uv run tool.py, or a package or a program.
	if strings.ContainsAny(words[0].text, "./") {
		p.addSource(words[0], loaded, p.name)
	}
	return inner.readCommand(words)
}

// readJoined reads the words that a program joins for a shell on another machine.
func (p *parser) readJoined(words []word) error {
	if err := p.checkDash(words[0]); err != nil {
		return err
	}
	return p.quoteFor(p.program, words)
}

// take checks a word that has the given role.
func (p *parser) take(w word, kind role) error {
	switch kind {
	case noValue:
		return nil
	case data, folder, address, destination:
		return p.takeData(w, kind)
	case sshSetting:
		return p.takeSSHSetting(w)
	case statement:
		return p.takeStatement(w)
	case commandLine:
		return p.takeCommandLine(w)
	case opaque:
		return p.takeOpaque(append([]word{w}, p.remainder()...))
	}
	p.scripted = p.scripted || kind == inline || kind == file || kind == module
	if w.name() != "" {
		return p.refuse(w, kind)
	}
	p.addSource(w, kind, p.name)
	return nil
}

func (p *parser) takeData(w word, kind role) error {
	if kind == folder && w.name() == "" {
		p.addSource(w, folder, p.name)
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
	case w.isSingle() || w.attached || p.guard == unguarded:
	case p.guard == noFreeText || p.lenient:
		w.requireSingle(p.program)
	default:
		return fmt.Errorf("the word %q may be dropped or repeated, which would change what %s runs; "+
			"make its arguments required strings or numbers, or give them defaults or a flag", w.text, p.program)
	}
	return nil
}

// takeSSHSetting checks the value of ssh -o, which is KEY=value or "KEY value".
func (p *parser) takeSSHSetting(w word) error {
	const commands = "proxycommand localcommand knownhostscommand"
	const otherCode = "remotecommand pkcs11provider securitykeyprovider xauthlocation include match"
	end := strings.IndexAny(w.prefix(), "= \t")
	key := strings.ToLower(strings.Trim(w.prefix()[:max(end, 0)], `"`))
	switch {
	case w.name() == "" && listed(commands, key):
		p.addSource(w.after(end+1), commandLine, p.name)
	case w.freeName() != "" && (key == "" || listed(commands, key) || listed(otherCode, key)):
		return p.refuse(w, setting)
	}
	return p.takeData(w, address)
}

// takeStatement checks a database statement. Free text may be the whole statement, since the
// tool is then meant to run any. It may not be part of one, which would allow injection.
func (p *parser) takeStatement(w word) error {
	if w.freeName() != "" && !w.isPaddedPlaceholder(" \t\r\n;") {
		return fmt.Errorf("{%s} is free text in a statement of %s, so a call could run any statement; "+
			"make it a number, a boolean or an enum, give it a pattern such as '^[A-Za-z0-9_]+$', "+
			"or pass it to a script that binds it as a parameter", w.freeName(), p.program)
	}
	if !w.isSingle() && w.freeName() == "" {
		w.requireSingle(p.program) // with no statement, a client runs its stdin
	}
	return nil
}

func (p *parser) takeCommandLine(w word) error {
	p.scripted = true
	if p.afterDashes != joined { // that shell is on another machine
		p.addSource(w, commandLine, p.name)
	}
	return p.quoteFor(p.program, []word{w})
}

// takeOpaque checks words that all become code, in a syntax that this package cannot parse.
func (p *parser) takeOpaque(words []word) error {
	p.scripted = true
	for _, w := range words {
		if err := p.refuse(w, opaque); err != nil {
			return err
		}
	}
	if p.name == "env" { // -S splits its value much as a shell does
		p.addSource(words[0], commandLine, p.name)
		return nil
	}
	p.addSource(word{}, project, p.name)
	for _, w := range words {
		isScript := isBatchFile(w.text) || strings.EqualFold(filepath.Ext(w.text), ".ps1")
		if isScript && w.name() == "" {
			p.addSource(w, loaded, p.name)
		}
	}
	return nil
}

// refuse is given a word that is code. It returns an error if the word has a placeholder that
// the program's guard does not allow there.
func (p *parser) refuse(w word, kind role) error {
	name := w.name()
	if p.lenient || p.guard == noFreeText {
		name = w.freeName()
	}
	// A database client may be told which file of statements to run, and its glued
	// options hold passwords.
	_, isDatabase := databaseSyntax(p.name)
	if name == "" || p.guard == unguarded || isDatabase && (kind == file || kind == glued) {
		return nil
	}
	fault := &codeError{name: name, example: p.example, place: "an option of " + p.program}
	switch kind {
	case inline, opaque:
		fault.place = "the inline script of " + p.program
		fault.inline = true
	case file, module:
		fault.place = "the name of the script that " + p.program + " runs"
	}
	return fault
}
