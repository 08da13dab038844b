package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/reload"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/connections"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const defaultAgent = "default"

// errNoState says that no state file has been made yet.
var errNoState = errors.New("there is no state file")

// setup holds the flags that the commands share, and opens what they name.
type setup struct {
	config, state, agent nonEmpty
	level                logLevel
	secrets              dyntools.Secrets // masked in the log, and by the runtime

	// namesAgent reports whether --agent was given.
	namesAgent func() bool

	// held, if set, collects the log in place of the terminal.
	held *heldLog
	// warn, if set, receives the MCP servers' warnings in place of the log.
	warn func(config.ServerFault)
	// tell, if set, receives the notices about configs in place of the log.
	tell func(dyntools.ConfigNotice)
	// reloading has the options that a door sets: see [setup.reloadOptions].
	reloading reload.Options
	// follower holds the config that was last loaded.
	follower *reload.Follower
	// adjust, if set, changes the runtime's options just before it is opened.
	adjust func(dyntools.Options) dyntools.Options
	// ballast is never touched, and so takes no memory. It has the collector wait until that
	// much more is in use, which makes a call of a wrapped server a twentieth faster.
	ballast []byte
}

// ballastSize is small beside any MCP server's own process.
const ballastSize = 8 << 20

// addSetup gives a command the shared flags.
func addSetup(cmd *cobra.Command) *setup {
	s := &setup{agent: defaultAgent, level: logLevel(zerolog.WarnLevel)}
	flags := cmd.Flags()
	flags.Var(&s.config, "config", "the config `FILE` (default $TOOLSIDECAR_CONFIG, else the user's)")
	flags.Var(&s.state, "state", "the state `FILE` (default $TOOLSIDECAR_STATE, else the user's)")
	flags.Var(&s.agent, "agent", "the `NAME` of the state's partition")
	flags.Var(&s.level, "log-level", "the `LEVEL` of the log on stderr: debug, info, warn, error or off")
	s.namesAgent = func() bool { return flags.Changed("agent") }
	_ = cmd.RegisterFlagCompletionFunc("agent", s.completeAgent)
	_ = cmd.MarkFlagFilename("config", "toml")
	completeFlag(cmd, "log-level", "debug", "info", "warn", "error", "off")
	cmd.PreRunE = func(*cobra.Command, []string) error { return s.check() }
	return s
}

func (s *setup) check() error {
	if err := protocol.CheckID("--agent", string(s.agent)); err != nil {
		return usageError{err}
	}
	return nil
}

// namedState returns the state file that --state or TOOLSIDECAR_STATE names, or "".
func (s *setup) namedState() string { return cmp.Or(string(s.state), os.Getenv("TOOLSIDECAR_STATE")) }

func (s *setup) statePath() (string, error) {
	if path := s.namedState(); path != "" {
		return path, nil
	}
	return config.DefaultState()
}

// wiring returns what a config needs of this process, for a runtime on the given state file.
func (s *setup) wiring(state string) (config.Wiring, error) {
	self, err := executable()
	if err != nil {
		return config.Wiring{}, fmt.Errorf("find this program's path: %w", err)
	}
	usual, _ := s.statePath() // Without one, no tool list is cached and no stored credential is found.
	return config.Wiring{
		Self:       self,
		Path:       runningProgram(self),
		State:      state,
		UsualState: usual,
		Agent:      string(s.agent),
		Secrets:    &s.secrets,
		Log:        s.logger(),
		Warn:       s.warn,
		Adjust:     s.adjust,
	}, nil
}

// withState calls use with a runtime that has the state file but no tools, so it works
// even if the config is broken. It returns errNoState rather than create the file.
func (s *setup) withState(ctx context.Context, use func(*dyntools.Runtime) error) error {
	return s.withRuntime(ctx, dyntools.Options{}, use)
}

// withAllAgents is like withState, with a runtime that sees every agent.
func (s *setup) withAllAgents(ctx context.Context, use func(*dyntools.Runtime) error) error {
	return s.withRuntime(ctx, dyntools.Options{AllAgents: true}, use)
}

// withAnyAgent is for finding something by its id: under the agent that --agent names, and otherwise under any.
func (s *setup) withAnyAgent(ctx context.Context, use func(*dyntools.Runtime) error) error {
	return s.withRuntime(ctx, dyntools.Options{AllAgents: !s.namesAgent()}, use)
}

func (s *setup) withRuntime(ctx context.Context, options dyntools.Options, use func(*dyntools.Runtime) error) error {
	state, err := s.statePath()
	if err != nil {
		return err
	}
	if _, err := os.Stat(state); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w at %s", errNoState, state)
	}
	options.State = state
	options.Agent = string(s.agent)
	options.Log = s.logger()
	rt, err := dyntools.Open(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(use(rt), rt.Close())
}

// connections returns the config's connections, or nil if it has none, and the options
// that store their credentials beside the state file. If there is no path for a state
// file, no stored credential is found.
func (s *setup) connections(cfg *config.Config) (*connections.Set, connections.Options) {
	state, _ := s.statePath()
	return cfg.Connections(dyntools.Options{State: state, Agent: string(s.agent), Secrets: &s.secrets, Log: s.logger()})
}
