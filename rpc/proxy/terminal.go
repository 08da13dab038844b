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
	"syscall"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
	"github.com/toolsidecar/toolsidecar/rpc/internal/codexremote"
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
	// Signals, if set, are passed on to the UI. `codex exec` interrupts its turn on SIGINT.
	Signals <-chan os.Signal
	// Options are those of each connection's [Run]. With no Command, the
	// app-server is Codex's, with the config overrides of Args. Stderr gets the
	// last of the app-server's only after the UI has ended, and only if something
	// failed. It then gets a line about the jobs that go on. Warnings are shown in the UI.
	Options

	// plan applies what the client does not pass on to a remote app-server.
	plan *codexremote.Plan
}

// Terminal runs Codex's terminal UI on this process's terminal, with [Run]
// between it and its app-server. It returns the UI's exit code once the UI has
// ended and nothing of it is left. When ctx ends, so does the UI.
//
// If Args are those of `codex exec`, it runs that in place of the UI, and questions go to the inbox.
func Terminal(ctx context.Context, options TerminalOptions) (exitCode int, err error) {
	options.Options = options.withDefaults()
	options.Codex = cmp.Or(options.Codex, "codex")
	line := codexargs.Read(options.Args)
	if kind := line.Kind(); kind == codexargs.Exec || kind == codexargs.ExecWithoutTools {
		return runExec(ctx, line, options)
	}
	job, err := line.TerminalJob()
	if err != nil {
		return 1, err
	}
	if options.plan, err = codexremote.PrepareTerminal(job); err != nil {
		return 1, err
	}
	if options.Command == nil {
		options.Command = append([]string{options.Codex, "app-server"}, options.plan.ServerFlags()...)
	}
	r, err := listen(ctx, options)
	if err != nil {
		return 1, err
	}
	defer func() { err = errors.Join(err, r.close(exitCode != 0)) }()
	if state, err := term.GetState(int(os.Stdin.Fd())); err == nil {
		// A UI that is killed leaves the terminal in raw mode.
		defer term.Restore(int(os.Stdin.Fd()), state) //nolint:errcheck // The terminal may be gone.
	}
	exitCode, err = r.runClient(slices.Concat([]string{"--remote", r.address()}, folderFlags(line), line.RemoteArgs()))
	switch {
	case !term.IsTerminal(int(os.Stdout.Fd())):
	case exitCode > 128:
		fmt.Fprint(os.Stdout, resetModes)
	case exitCode == 0 && r.connected.Load() && options.Stderr != nil:
		// As it ends, the UI suggests a --remote command for a socket that is about to go.
		fmt.Fprintln(options.Stderr, "The relay has closed. To go on with the tools, run: toolsidecar codex resume")
	}
	return exitCode, err
}

func (r *relay) address() string { return "unix://" + r.socket }

// runClient runs the Codex that connects to the relay, on this process's streams.
func (r *relay) runClient(args []string) (exitCode int, err error) {
	ui := exec.CommandContext(r.ctx, r.options.Codex, args...)
	ui.Cancel = func() error { return r.endUI(ui.Process) }
	ui.WaitDelay = r.options.grace
	ui.Env = r.options.Env
	ui.Stdin, ui.Stdout, ui.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := ui.Start(); err != nil {
		return 1, fmt.Errorf("start Codex: %w", err)
	}
	r.sweeper.watch(ui.Process)
	defer r.sweeper.watch(nil)
	ended := make(chan error)
	go func() { ended <- ui.Wait() }()
	for {
		select {
		case err := <-ended:
			return exitCodeOf(err), nil
		case signal := <-r.options.Signals:
			_ = ui.Process.Signal(signal) // It may have ended. On Windows the console has told it.
		}
	}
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

// folderFlags returns the flags that make a remote UI act as a local one. It takes a
// remote app-server to be on another machine, so unless it is given a folder,
// `resume --last` and the picker go through the sessions of all folders.
func folderFlags(line codexargs.Line) []string {
	reopens := line.Command == "resume" || line.Command == "fork"
	picks := reopens && (len(line.Operands) == 0 || line.Has("--last"))
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd) // Codex records the folder without links.
	}
	if !picks || line.Has("--all", "--cd") || err != nil {
		return nil
	}
	return []string{"--cd", cwd}
}
