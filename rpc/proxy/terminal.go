package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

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
	overrides, err := overridesOf(options.Args)
	if err != nil {
		return 1, err
	}
	if options.Command == nil {
		options.Command = append([]string{options.Codex, "app-server"}, overrides...)
	}
	r, err := listen(ctx, options)
	if err != nil {
		return 1, err
	}
	defer func() { err = errors.Join(err, r.close(exitCode != 0)) }()
	ui := exec.Command(options.Codex, append([]string{"--remote", "unix://" + r.socket}, options.Args...)...)
	ui.Stdin, ui.Stdout, ui.Stderr = os.Stdin, os.Stdout, os.Stderr
	if state, err := term.GetState(int(os.Stdin.Fd())); err == nil {
		defer term.Restore(int(os.Stdin.Fd()), state) //nolint:errcheck // for a UI that was killed; the terminal may be gone
	}
	if err := ui.Start(); err != nil {
		return 1, fmt.Errorf("start Codex: %w", err)
	}
	r.sweeper.watch(ui.Process)
	defer r.sweeper.watch(nil)
	return r.await(ui), nil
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

// overridesOf picks the flags that set Codex's config. The UI applies them to
// itself, but passes only a few of their keys on to a remote app-server.
func overridesOf(args []string) ([]string, error) {
	var overrides []string
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, joined := strings.Cut(args[i], "=")
		switch valued := slices.Contains([]string{"-c", "--config", "--enable", "--disable"}, name); {
		case name == "--remote" || name == "--cloud":
			return nil, fmt.Errorf("%s cannot be used: the tools are served to an app-server that is started here", name)
		case valued && !joined && i+1 < len(args):
			overrides = append(overrides, args[i], args[i+1])
			i++
		case valued && joined, name == "--strict-config", joined && strings.HasPrefix(name, "-c"):
			overrides = append(overrides, args[i])
		}
	}
	return overrides, nil
}
