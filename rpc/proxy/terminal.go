package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// resetModes undoes what the UI sets and leaves set when a signal ends it:
// keyboard, mouse and focus reports, bracketed paste, the alternate screen and
// the hidden cursor.
const resetModes = "\x1b[<u\x1b[>4;0m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l" +
	"\x1b[?1004l\x1b[?2004l\x1b[?1049l\x1b[?25h"

// TerminalOptions configure [Terminal].
type TerminalOptions struct {
	// Codex is the program. The default is "codex".
	Codex string
	// Args are the terminal UI's, such as {"resume", "--last"}.
	Args []string
	// Open gives a runtime for each connection that the UI makes. Terminal closes
	// it. Its log must not go to the terminal while the UI has it.
	Open func(ctx context.Context) (*dyntools.Runtime, error)
	// Options are those of each connection's [Run]. With no Command, the
	// app-server is Codex's, with the config overrides of Args. Stderr gets the
	// last of the app-server's only after the UI has ended, and only if something
	// failed. It then gets a line about the jobs that go on. Warnings are shown in the UI.
	Options
}

// Terminal runs Codex's terminal UI on this process's terminal, with [Run]
// between it and its app-server. It returns the UI's exit code once the UI has
// ended and nothing of it is left. When ctx ends, so does the UI.
func Terminal(ctx context.Context, options TerminalOptions) (exitCode int, err error) {
	options.Options = options.withDefaults()
	options.Codex = cmp.Or(options.Codex, "codex")
	args, err := readArguments(options.Args)
	if err != nil {
		return 1, err
	}
	if options.Command == nil {
		options.Command = append([]string{options.Codex, "app-server"}, args.overrides...)
	}
	options.oneTurn = args.runsOneTurn()
	r, err := listen(ctx, options)
	if err != nil {
		return 1, err
	}
	defer func() { err = errors.Join(err, r.close(exitCode != 0)) }()
	remote := []string{"--remote", "unix://" + r.socket}
	ui := exec.CommandContext(r.ctx, options.Codex, slices.Concat(remote, args.added(), options.Args)...)
	ui.Cancel = func() error { return r.endUI(ui.Process) }
	ui.WaitDelay = options.grace
	ui.Env = options.Env
	ui.Stdin, ui.Stdout, ui.Stderr = os.Stdin, os.Stdout, os.Stderr
	if state, err := term.GetState(int(os.Stdin.Fd())); err == nil {
		// A UI that is killed leaves the terminal in raw mode.
		defer term.Restore(int(os.Stdin.Fd()), state) //nolint:errcheck // The terminal may be gone.
	}
	if err := ui.Start(); err != nil {
		return 1, fmt.Errorf("start Codex: %w", err)
	}
	r.sweeper.watch(ui.Process)
	defer r.sweeper.watch(nil)
	exitCode = exitCodeOf(ui.Wait())
	switch {
	case !term.IsTerminal(int(os.Stdout.Fd())):
	case exitCode > 128:
		fmt.Fprint(os.Stdout, resetModes)
	case exitCode == 0 && r.connected.Load() && options.Stderr != nil:
		// As it ends, the UI suggests a --remote command for a socket that is about to go.
		fmt.Fprintln(options.Stderr, "The relay has closed. To go on with the tools, run: toolsidecar codex resume")
	}
	return exitCode, nil
}

// endUI is for a relay that cannot go on. The runtimes go first, so that nothing the UI
// says as it ends can cancel a question. Windows has no SIGTERM, so there it is killed.
func (r *relay) endUI(ui *os.Process) error {
	r.stop()
	if ui.Signal(syscall.SIGTERM) != nil {
		_ = ui.Kill() // It may have ended just now.
	}
	return os.ErrProcessDone // With this, Wait reports the UI's own exit and not the context's end.
}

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
		a.flags[name] = true
		args = args[length:]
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

// runsOneTurn reports whether the command is one that has no UI, and ends with its turn.
func (a arguments) runsOneTurn() bool {
	return len(a.words) > 0 && slices.Contains([]string{"exec", "e", "review"}, a.words[0])
}

// added returns the flags that make a remote UI act as a local one. It takes a
// remote app-server to be on another machine, so unless it is given a folder,
// `resume --last` and the picker go through the sessions of all folders.
func (a arguments) added() []string {
	reopens := len(a.words) > 0 && (a.words[0] == "resume" || a.words[0] == "fork")
	picks := reopens && (len(a.words) == 1 || a.flags["--last"])
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd) // Codex records the folder without links.
	}
	if !picks || a.flags["--all"] || a.flags["-C"] || a.flags["--cd"] || err != nil {
		return nil
	}
	return []string{"--cd", cwd}
}
