package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/proxy"
)

type codexFlags struct {
	*proxyFlags
	codex name
}

func newCodex() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "codex [flags] [ARGS]",
		Short: "Run Codex's terminal UI with the tools",
		Long: `Run the stock Codex terminal UI with the tools, their questions and approvals.

The flags below come first. From the first argument that is not one of them, or
after --, all goes to Codex untouched. For Codex's own --config, write -c.`,
		Example: `  toolsidecar codex
  toolsidecar codex --config tools.toml resume --last
  toolsidecar codex -- --help`,
	}
	f := &codexFlags{proxyFlags: addProxyFlags(cmd), codex: "codex"}
	cmd.Flags().Var(&f.codex, "codex", "the `PATH` of the Codex binary")
	takeForeignWords(cmd, false, func(args []string) error { return f.run(cmd.Context(), args) })
	return cmd
}

func (f *codexFlags) run(ctx context.Context, args []string) error {
	cfg, err := f.load()
	if err != nil && strings.Contains(string(f.config), "=") {
		err = fmt.Errorf("%w\n--config names toolsidecar's file; pass a setting to Codex with -c", err)
	}
	if err = cmp.Or(f.check(), err); err != nil {
		return err
	}
	defer f.holdLog()()
	ctx, stop := untilSignal(ctx)
	defer stop()
	return exitAs(proxy.Terminal(ctx, proxy.TerminalOptions{
		Codex: string(f.codex), Args: args, Options: f.options(cfg),
		Open: func(ctx context.Context) (*dyntools.Runtime, error) { return f.open(ctx, cfg) },
	}))
}
