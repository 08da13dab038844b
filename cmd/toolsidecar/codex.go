package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/shim"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
	"github.com/toolsidecar/toolsidecar/rpc/proxy"
)

type codexFlags struct {
	*proxyFlags
	codex *nonEmpty
}

func addCodexFlags(cmd *cobra.Command) *codexFlags {
	return &codexFlags{proxyFlags: addProxyFlags(cmd), codex: addCodexFlag(cmd)}
}

func newCodex() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "codex [flags] [ARGS]",
		Short: "Run Codex's terminal UI, or its exec, with the tools",
		Long: `Run the stock Codex terminal UI with the tools, their questions and approvals.
With exec there is no UI, and questions go to the inbox.

The flags below come first. From the first argument that is not one of them, or
after --, all goes to Codex untouched. For Codex's own --config, write -c.`,
		Example: `  toolsidecar codex
  toolsidecar codex --config tools.toml resume --last
  toolsidecar codex exec --sandbox workspace-write "Fix the build"
  toolsidecar codex -- --help`,
	}
	f := addCodexFlags(cmd)
	runWithOtherWords(cmd, false, func(args []string) error {
		err := f.run(cmd.Context(), args)
		if flag := misplacedFlag(cmd.Flags(), args); err != nil && flag != "" {
			fmt.Fprintf(os.Stderr, "toolsidecar: %s went to Codex; "+
				"if it is meant for toolsidecar, put it right after 'toolsidecar codex'\n", flag)
		}
		return err
	})
	return cmd
}

// misplacedFlag returns the first toolsidecar flag among the words that went to
// Codex, or "". Codex has a --config too, which is told apart by its KEY=VALUE.
func misplacedFlag(flags *pflag.FlagSet, args []string) string {
	for i := range args {
		words := args[i : i+flagLength(flags, args[i:])]
		flag, value, _ := strings.Cut(strings.Join(words, "="), "=")
		if value != "" && (flag != "--config" || !strings.Contains(value, "=")) {
			return flag
		}
	}
	return ""
}

func (f *codexFlags) run(ctx context.Context, args []string) error {
	line := codexargs.Read(args)
	if _, err := line.Job(); err != nil && line.Kind() == codexargs.Exec {
		return usageError{err}
	}
	cfg, err := f.load()
	if err != nil && strings.Contains(string(f.config), "=") {
		err = fmt.Errorf("%w\n--config names toolsidecar's file; pass a setting to Codex with -c", err)
	}
	if err := cmp.Or(f.check(), err); err != nil {
		return err
	}
	codex, err := f.findCodex()
	if err != nil {
		return err
	}
	options := proxy.TerminalOptions{
		Codex:   codex,
		Args:    args,
		Options: f.options(cfg),
		Open:    func(ctx context.Context) (*dyntools.Runtime, error) { return f.open(ctx, cfg) },
	}
	switch line.Kind() {
	case codexargs.ExecWithoutTools: // Its agent too is kept from the connections' secrets.
		return exitAs(shim.HandOver(codex, args, options.Env))
	case codexargs.Exec:
		return runExec(ctx, options)
	}
	releaseLog := f.holdLog()
	defer releaseLog()
	ctx, stop := untilSignal(ctx)
	defer stop()
	return exitAs(proxy.Terminal(ctx, options))
}

func (f *codexFlags) findCodex() (string, error) {
	codex, err := shim.FindCodex(string(*f.codex))
	if err != nil {
		return "", fmt.Errorf("start Codex: %w", err)
	}
	return codex, nil
}

// runExec leaves SIGINT to Codex, which interrupts the turn and so cancels its questions.
func runExec(ctx context.Context, options proxy.TerminalOptions) error {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	options.Signals = interrupts
	ctx, stop := untilTerminated(ctx)
	defer stop()
	return exitAs(proxy.Terminal(ctx, options))
}
