package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// arguments is what matters to the relay in the terminal UI's command line.
type arguments struct {
	// overrides are the flags that set Codex's config. The UI applies them to
	// itself, but passes only a few of their keys on to a remote app-server.
	overrides []string
	flags     map[string]bool
	words     []string // the command and its operands, or a prompt
}

func readArguments(args []string) (arguments, error) {
	a := arguments{flags: map[string]bool{}}
	for len(args) > 0 && args[0] != "--" {
		name, length := flagOf(args)
		switch name {
		case "":
			a.words = append(a.words, args[0])
		case "--remote", "--cloud":
			return a, fmt.Errorf("%s cannot be used: the tools are served to an app-server that is started here", name)
		case "-c", "--config", "--enable", "--disable", "--strict-config":
			a.overrides = append(a.overrides, args[:length]...)
		}
		a.flags[name], args = true, args[length:]
	}
	if len(args) > 0 {
		a.words = append(a.words, args[1:]...)
	}
	return a, nil
}

// flagOf names the flag that args start with, if any, and counts its words.
func flagOf(args []string) (name string, length int) {
	word := args[0]
	switch {
	case strings.HasPrefix(word, "--"):
		name, _, _ = strings.Cut(word, "=")
	case strings.HasPrefix(word, "-") && len(word) > 1:
		name = word[:2]
	}
	valued := strings.Fields("-c --config --enable --disable -i --image -m --model --local-provider -p --profile " +
		"-s --sandbox -C --cd --add-dir -a --ask-for-approval --remote-auth-token-env")
	if name == word && len(args) > 1 && slices.Contains(valued, name) {
		return name, 2
	}
	return name, 1
}

// added returns the flags that make a remote UI act as a local one. It takes a
// remote app-server to be on another machine, so unless it is given a folder,
// `resume --last` and the picker go through the sessions of all folders.
func (a arguments) added() []string {
	picks := len(a.words) > 0 && (a.words[0] == "resume" || a.words[0] == "fork") && (len(a.words) == 1 || a.flags["--last"])
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd) // as Codex records it
	}
	if !picks || a.flags["--all"] || a.flags["-C"] || a.flags["--cd"] || err != nil {
		return nil
	}
	return []string{"--cd", cwd}
}
