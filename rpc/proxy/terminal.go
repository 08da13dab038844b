package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// resetModes undoes what the UI sets and leaves set when a signal ends it:
// keyboard, mouse and focus reports, bracketed paste, the alternate screen and
// the hidden cursor.
const resetModes = "\x1b[<u\x1b[>4;0m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?1049l\x1b[?25h"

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
	// failed. Warnings are shown in the UI.
	Options
}

// Terminal runs Codex's terminal UI on this process's terminal, with [Run]
// between it and its app-server. It returns the UI's exit code once the UI has
// ended and nothing of it is left. When ctx ends, so does the UI.
func Terminal(ctx context.Context, options TerminalOptions) (exitCode int, err error) {
	options.Options, options.Codex = options.withDefaults(), cmp.Or(options.Codex, "codex")
	args, err := readArguments(options.Args)
	if err != nil {
		return 1, err
	}
	if options.Command == nil {
		options.Command = append([]string{options.Codex, "app-server"}, args.overrides...)
	}
	r, err := listen(ctx, options)
	if err != nil {
		return 1, err
	}
	defer func() { err = errors.Join(err, r.close(exitCode != 0)) }()
	ui := exec.Command(options.Codex, slices.Concat([]string{"--remote", "unix://" + r.socket}, args.added(), options.Args)...)
	ui.Env, ui.Stdin, ui.Stdout, ui.Stderr = options.Env, os.Stdin, os.Stdout, os.Stderr
	if state, err := term.GetState(int(os.Stdin.Fd())); err == nil {
		defer term.Restore(int(os.Stdin.Fd()), state) //nolint:errcheck // for a UI that was killed; the terminal may be gone
	}
	if err := ui.Start(); err != nil {
		return 1, fmt.Errorf("start Codex: %w", err)
	}
	r.sweeper.watch(ui.Process)
	defer r.sweeper.watch(nil)
	exitCode = r.await(ui)
	switch {
	case !term.IsTerminal(int(os.Stdout.Fd())):
	case exitCode > 128:
		fmt.Fprint(os.Stdout, resetModes)
	case exitCode == 0 && r.connected.Load() && options.Stderr != nil:
		// The UI's last words offer a --remote command for a socket that is going.
		fmt.Fprintln(options.Stderr, "The relay has closed. To go on with the tools, run: toolsidecar codex resume")
	}
	return exitCode, nil
}

// await waits for the UI, and ends it if the relay cannot go on.
func (r *relay) await(ui *exec.Cmd) int {
	var waited error
	ended := make(chan struct{})
	go func() { waited = ui.Wait(); close(ended) }()
	select {
	case <-ended:
	case <-r.ctx.Done():
		// The runtimes go first, so that nothing the UI says as it ends can cancel a
		// question.
		r.stop()
		if terminate(ui.Process) != nil || !within(r.options.grace, ended) {
			_ = ui.Process.Kill() // it may have ended just now
		}
		<-ended
	}
	return exitCodeOf(waited)
}
