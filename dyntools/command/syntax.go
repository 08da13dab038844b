package command

import (
	"path"
	"slices"
	"strings"
)

// role says what a program does with an option's value, or with an operand. In the comments
// below, the program is the subject and "it" is the value.
type role int

const (
	noValue     role = iota
	inline           // runs it as code
	file             // runs the file that it names
	module           // runs the module that it names
	setting          // may load code by it
	loaded           // as setting, and it names a file, a folder or a package
	glued            // as setting, but it is the rest of the option's word, if any
	opaque           // makes code of all the words that follow
	data             // only reads it
	folder           // works in the folder that it names
	address          // connects to it, and may put it in a helper's command line
	destination      // writes to it, or pipes to it if it starts with "|"
	sshSetting       // reads it as a line of ssh_config
	statement        // sends it to a database
	commandLine      // has a shell run it
	joined           // joins all the words that follow, and has a shell run them
	launched         // runs the words that follow as a command
	possible         // is unknown, so it may run the file that it names
	project          // finds code by its working folder; no word has this role
)

// options lists a program's options of each role, with spaces between them. Any
// other option is taken to have no value.
type options map[role]string

// guard says which placeholders a program's code may not hold.
type guard int

const (
	// noPlaceholders allows no placeholder in code.
	noPlaceholders guard = iota
	// noFreeText allows placeholders whose values are limited, such as numbers and enums.
	noFreeText
	// unguarded programs are known only well enough to find their scripts.
	unguarded
)

// syntax is how a program reads its words.
type syntax struct {
	options options
	guard   guard
	// subcommands lists the words of which one must come first, such as run.
	subcommands string
	// leading are the roles of the first operands, and operand is the role of the
	// next, unless an option has given a script.
	leading []role
	operand role
	// switches are options with no value that give the operand another role.
	switches map[string]role
	// afterDashes is the role of the operands that follow "--", if it is another.
	afterDashes role
	// final says that no option is read after one that gave a script.
	final bool
	// shell says that options may start with "+", and never have a value attached.
	shell bool
	// folded says that options are whole words in any case, and may be cut short.
	folded bool
	// wholeWords says that options form no clusters, and start with one dash or two.
	wholeWords bool
	// usesProject says that it takes code or settings from its working folder.
	usesProject bool
	// example shows how to hand it an argument as data.
	example string
}

// programName reduces /usr/bin/python3.12, Python.exe and python@3 alike to python.
func programName(program string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(program, `\`, "/")))
	if isBatchFile(name) {
		return "cmd"
	}
	name = strings.TrimSuffix(name, ".exe")
	name, _, _ = strings.Cut(name, "@")
	if i := strings.IndexAny(name, "0123456789"); i > 0 && strings.Trim(name[i:], "0123456789.t") == "" {
		return strings.TrimSuffix(name[:i], "-")
	}
	return name
}

// isBatchFile reports whether Windows would hand the program's words to cmd as
// code. Windows ignores dots and spaces at the end of a name.
func isBatchFile(program string) bool {
	extension := path.Ext(strings.ToLower(strings.TrimRight(program, ". ")))
	return extension == ".bat" || extension == ".cmd"
}

// listed reports whether a list with spaces between its entries has that one.
func listed(list, entry string) bool {
	return strings.Contains(list, entry) && slices.Contains(strings.Fields(list), entry)
}

func (s syntax) isOption(text string) bool {
	if text == "-" {
		return s.shell || s.operand == launched
	}
	return strings.HasPrefix(text, "-") || s.shell && len(text) > 1 && text[0] == '+'
}

func (s syntax) roleOf(option string) role {
	for r, list := range s.options {
		if listed(list, option) {
			return r
		}
	}
	return noValue
}

// option returns the role of the value of an option's word, and the value if it
// is attached.
func (s syntax) option(text string) (r role, value string, attached bool) {
	name, value, attached := strings.Cut(text, "=")
	switch {
	case s.folded:
		return s.roleOfShortened("-"+strings.ToLower(strings.TrimLeft(text, "-")), opaque, file, setting), "", false
	case s.wholeWords:
		return s.roleOf("-" + strings.TrimLeft(name, "-")), value, attached
	case strings.HasPrefix(text, "--") && len(name) > len("--"):
		r = s.roleOfShortened(strings.ReplaceAll(name, "_", "-"), statement)
		return r, value, attached
	case s.roleOf(text) != noValue:
		r = s.roleOf(text)
		return r, "", r == glued
	}
	for i := 1; i < len(text); i++ { // a cluster, such as -lne
		r = s.roleOf("-" + text[i:i+1])
		if r != noValue {
			// A shell takes the value from the next word even in mid-cluster.
			return r, text[i+1:], !s.shell && (r == glued || i+1 < len(text))
		}
	}
	return noValue, "", false
}

// switchedRole returns the role that an option's word gives the operand.
func (s syntax) switchedRole(text string, current role) role {
	for option, r := range s.switches {
		inCluster := len(option) == 2 && !strings.HasPrefix(text, "--") && strings.Contains(text, option[1:])
		if text == option || inCluster {
			return r
		}
	}
	return current
}

// roleOfShortened is like roleOf, but the options of those roles may be cut short.
func (s syntax) roleOfShortened(option string, roles ...role) role {
	exact := s.roleOf(option)
	if exact != noValue {
		return exact
	}
	for _, r := range roles {
		if strings.Contains(" "+s.options[r], " "+option) {
			return r
		}
	}
	return noValue
}
