package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/shim"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/proxy"
)

// proxyFlags are the flags of the doors that run Codex.
type proxyFlags struct {
	*setup
	ask      *askTarget
	progress bool
	guard    proxy.StateGuard
}

func addProxyFlags(cmd *cobra.Command) *proxyFlags {
	f := &proxyFlags{setup: addSetup(cmd), ask: addAsk(cmd)}
	f.reloading.Watch = true
	cmd.Flags().BoolVar(&f.reloading.AllowWritableStore, "allow-writable-state", false,
		"serve tools with an approval or a connection even where the agent can write the state file")
	cmd.Flags().BoolVar(&f.progress, "progress", false,
		"show progress to a client that is not the terminal UI, as hook notifications")
	f.adjust = f.protect
	return f
}

func (f *proxyFlags) protect(options dyntools.Options) dyntools.Options {
	options.Guarded = nil // The proxy knows the sandbox, so a config that lies in it needs trust, and no warning.
	if f.reloading.AllowWritableStore {
		return options
	}
	return f.guard.Protect(options)
}

func (f *proxyFlags) options(cfg *config.Config) proxy.Options {
	return proxy.Options{
		Inbox:       f.ask.inbox(),
		Env:         shim.Mark(cfg.CodexEnv(os.Environ())),
		Stderr:      os.Stderr,
		Log:         f.logger(),
		AnswerFlags: f.answerFlags(),
		Limits:      cfg.Limits(),
		StateGuard:  &f.guard,
		MaxWakes:    cfg.MaxWakes(),
		Progress:    f.progress,
	}
}

func newProxy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy [flags] -- codex app-server",
		Short: "Add the tools to any app-server client, unchanged",
		Long: `Run Codex's app-server and stand between it and a client on stdin and stdout.

Start this where the client would start 'codex app-server'. The tools are added to
each thread, their calls are answered, and all else passes unchanged. The exit code
is Codex's.`,
		Example: `  toolsidecar proxy --config tools.toml -- codex app-server
  toolsidecar proxy --ask inbox -- codex app-server`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the command to run, as in: toolsidecar proxy -- codex app-server")
			}
			return checkStdio(args)
		},
	}
	f := addProxyFlags(cmd)
	cmd.Flags().SetInterspersed(false)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args) }
	return cmd
}

func (f *proxyFlags) run(ctx context.Context, command []string) error {
	return f.onStdio(ctx, func(ctx context.Context, cfg *config.Config, rt *dyntools.Runtime) error {
		options := f.options(cfg)
		options.Command = command
		code, err := proxy.Run(ctx, rt, newHostInput(rt.Status), os.Stdout, options)
		return exitAs(code, errors.Join(err, rt.Close()))
	})
}

// exitAs passes on Codex's exit code, along with any error of the sidecar's own.
func exitAs(code int, err error) error {
	if code <= 0 {
		return err
	}
	return exitError{code: code, cause: err}
}
