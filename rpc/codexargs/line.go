// Package codexargs reads the command line of Codex, as Codex's own parser does.
package codexargs

import (
	"fmt"
	"slices"
	"strings"
)

// Line is a command line of Codex, without the program's name.
type Line struct {
	// Command is such as "exec". It is empty for the terminal UI with no more than a prompt.
	Command string
	// Subcommand is that of exec or app-server, such as "resume".
	Subcommand string
	// Operands are the words after the last command that are no flags, such as a prompt.
	Operands []string

	args []string
	// earlier holds the operands that came before the last command.
	earlier []string
	flags   []flag
}

// flag is one use of a flag.
type flag struct {
	// name is the long name, if the flag is known.
	name   string
	values []string
	// words are the flag and its values, as they were written.
	words []string
	// at is the index of its first word.
	at int
	// depth is how many commands came before it.
	depth int
	fault error
}

// Read takes any words. Only [Line.Job] finds fault with them, since Codex checks the rest.
func Read(args []string) Line {
	l := Line{args: args}
	depth := 0
	for len(args) > 0 {
		word := args[0]
		length := 1
		switch {
		case word == "--":
			l.Operands = append(l.Operands, args[1:]...)
			return l
		case isFlag(word):
			f := l.readFlag(args)
			f.at = len(l.args) - len(args)
			f.depth = depth
			l.flags = append(l.flags, f)
			length = len(f.words)
		case l.enter(word):
			depth++
			l.earlier = append(l.earlier, l.Operands...)
			l.Operands = nil
		default:
			l.Operands = append(l.Operands, word)
		}
		args = args[length:]
	}
	return l
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

// enter takes a word as the next command, if it is one.
func (l *Line) enter(word string) bool {
	switch {
	case l.Subcommand != "" || !slices.Contains(commandsOf(l.Command), word):
		return false
	case l.Command != "":
		l.Subcommand = word
	case word == "e":
		l.Command = "exec"
	default:
		l.Command = word
	}
	return true
}

// readFlag reads the flag that args start with, and its values.
func (l Line) readFlag(args []string) flag {
	written, value, joined := splitFlag(args[0])
	f := flag{name: longName(written), words: args[:1]}
	most := mostValues(f.name, l.Subcommand)
	switch {
	case joined && most == 0:
		f.fault = fmt.Errorf("%s takes no value", written)
	case joined:
		f.values = []string{value}
	case most > 0:
		end := 1
		for end < len(args) && end <= most && !isFlag(args[end]) {
			end++
		}
		f.words = args[:end]
		f.values = args[1:end]
		if end == 1 {
			f.fault = fmt.Errorf("%s needs a value", written)
		}
	}
	return f
}

// splitFlag parts a flag from a value in the same word, as in --model=x, -m=x and -mx.
func splitFlag(word string) (name, value string, joined bool) {
	if strings.HasPrefix(word, "--") {
		return strings.Cut(word, "=")
	}
	return word[:2], strings.TrimPrefix(word[2:], "="), len(word) > 2
}

// Has reports whether any of the flags is given. Each is named by its long name.
func (l Line) Has(names ...string) bool {
	return slices.ContainsFunc(l.flags, func(f flag) bool { return slices.Contains(names, f.name) })
}

// values returns those of every use of a flag.
func (l Line) values(name string) []string {
	var all []string
	for _, f := range l.flags {
		if f.name == name {
			all = append(all, f.values...)
		}
	}
	return all
}

// value returns a flag's last value, or "".
func (l Line) value(name string) string {
	all := l.values(name)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

// Overrides returns the flags that set Codex's config, in the form that an app-server takes.
func (l Line) Overrides() []string {
	var words []string
	for _, f := range l.flags {
		if slices.Contains([]string{"--config", "--enable", "--disable"}, f.name) {
			words = append(words, f.words...)
		}
	}
	if l.Has("--strict-config") {
		words = append(words, "--strict-config")
	}
	return words
}

// Kind says what a command line has Codex do.
type Kind int

const (
	// Other is all that starts no turn, such as login and --help.
	Other Kind = iota
	// Terminal is the terminal UI.
	Terminal
	// AppServer is an app-server that serves a client.
	AppServer
	// Exec is one turn with no UI.
	Exec
	// ExecWithoutTools is an exec in which no tool of a client can be called. Codex
	// gives its reviewer none, and a fork with no prompt has no turn.
	ExecWithoutTools
)

// Kind takes a command that it does not know for the terminal UI's prompt.
func (l Line) Kind() Kind {
	if l.Has("--help", "--version") {
		return Other
	}
	switch strings.TrimSpace(l.Command + " " + l.Subcommand) {
	case "", "resume", "fork":
		return Terminal
	case "exec", "exec resume":
		return Exec
	case "exec fork":
		if len(l.earlier)+len(l.Operands) > 1 {
			return Exec
		}
		return ExecWithoutTools
	case "review", "exec review":
		return ExecWithoutTools
	case "app-server":
		if !l.Has("--print-startup-config", "--startup-oauth") {
			return AppServer
		}
	}
	return Other
}
