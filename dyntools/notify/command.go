package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// stderrLimit is how much of a failed command's stderr goes to the log.
	stderrLimit = 1024
	// streamPatience is how long a command's children may hold its streams after it has exited.
	streamPatience = 100 * time.Millisecond
)

// CommandConfig describes a program that is told.
type CommandConfig struct {
	// Command is the program and its words, run with no shell.
	Command []string
	// Dir is the folder in which it runs, and to which a program with a slash is relative.
	Dir string
	// It gets the ordinary settings of a login, the variables of this process that PassEnv names, and Env.
	Env     map[string]string
	PassEnv []string
}

// Command returns a target that runs a program with each notification on stdin, as a line of JSON.
// The exit code 0 says that it has arrived. A fault in the config is a [*dyntools.ConfigError].
func Command(config CommandConfig) (dyntools.Target, error) {
	if err := config.check(); err != nil {
		return dyntools.Target{}, err
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return dyntools.Target{}, err
	}
	c := CommandConfig{
		Command: slices.Clone(config.Command),
		Dir:     dir,
		Env:     maps.Clone(config.Env),
		PassEnv: slices.Clone(config.PassEnv),
	}
	key := fmt.Sprintf("command %q %q %q %q", c.Dir, c.Command, c.Env, c.PassEnv)
	return dyntools.Target{Key: key, Name: filepath.Base(c.Command[0]), Send: c.send}, nil
}

func (c CommandConfig) check() error {
	switch {
	case len(c.Command) == 0 || c.Command[0] == "":
		return fault("command", "it needs a program")
	case strings.ContainsRune(strings.Join(c.Command, ""), 0):
		return fault("command", "a word holds a NUL character")
	}
	if err := launch.CheckValues(c.Env); err != nil {
		return fault("env", err.Error())
	}
	if err := launch.CheckNames(c.PassEnv); err != nil {
		return fault("pass_env", err.Error())
	}
	return nil
}

func (c CommandConfig) send(ctx context.Context, notification protocol.Notification) error {
	input, err := encode(notification)
	if err != nil {
		return err
	}
	program, err := launch.Program(c.Command[0], c.Dir, c.Env)
	if err != nil {
		return err
	}
	stderr := launch.Prefix{Limit: stderrLimit}
	err = run(ctx, &exec.Cmd{
		Path:      program,
		Args:      append([]string{program}, c.Command[1:]...),
		Dir:       c.Dir,
		Env:       launch.Variables(c.Env, c.PassEnv),
		Stdin:     bytes.NewReader(append(input, '\n')),
		Stderr:    &stderr,
		WaitDelay: streamPatience,
	})
	if said := c.describe(stderr); err != nil && said != "" {
		return fmt.Errorf("%w: %s", err, said)
	}
	return err
}

// run runs a command to its end. If ctx ends first, it kills the command with its group.
func run(ctx context.Context, cmd *exec.Cmd) error {
	keeper := procgroup.New()
	defer keeper.Close() //nolint:errcheck // the command has ended, and its exit code stands
	process, err := keeper.Start(cmd)
	if err != nil {
		return launch.ExplainStart(cmd, err)
	}
	defer context.AfterFunc(ctx, process.Kill)()
	err = process.Wait()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // The second means exit code 0, too.
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

// describe returns the start of stderr on one line. It leaves out a word that may have been cut,
// since half a secret is not masked.
func (c CommandConfig) describe(stderr launch.Prefix) string {
	words := strings.Fields(launch.MaskPassed(stderr.String(), c.PassEnv))
	if len(stderr.Kept) == stderr.Limit && len(words) > 0 {
		words[len(words)-1] = "…"
	}
	return protocol.Printable(strings.Join(words, " "))
}
