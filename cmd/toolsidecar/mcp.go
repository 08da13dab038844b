package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/mcpserver"
)

type mcpFlags struct {
	*setup
	ask    *askTarget
	thread nonEmpty
	http   *mcpHTTP
}

func newMCP() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the tools to any MCP host, on stdio or HTTP",
		Long: `Serve the tools to any MCP host, on stdin and stdout or over HTTP.

Questions and approvals go to the host as elicitations. If it shows none, they wait
for 'toolsidecar answer'. Under its approval policy 'never', Codex declines them by
itself: use --ask inbox there. It ends as 'toolsidecar serve' does.

With --http it serves many hosts at /mcp instead, and runs until a signal. Each
request needs the bearer token in $TOOLSIDECAR_TOKEN.`,
		Example: `  toolsidecar mcp --config tools.toml
  toolsidecar mcp --ask inbox --thread nightly
  TOOLSIDECAR_TOKEN=$(cat token) toolsidecar mcp --http 127.0.0.1:8080`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &mcpFlags{setup: addSetup(cmd), ask: addAsk(cmd), http: addMCPHTTP(cmd)}
	cmd.Flags().Var(&f.thread, "thread",
		"the thread's `ID`, if the host names none (default: one for each host and folder)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) }
	return cmd
}

func (f *mcpFlags) run(ctx context.Context) error {
	if err := protocol.CheckID("--thread", string(f.thread)); err != nil && f.thread != "" {
		return usageError{err}
	}
	if err := f.http.check(); err != nil {
		return err
	}
	if f.http.address != "" {
		return f.serveHTTP(ctx)
	}
	return f.onStdio(ctx, func(ctx context.Context, cfg *config.Config, rt *dyntools.Runtime) error {
		return mcpserver.Serve(ctx, rt, newHostInput(rt.Status), os.Stdout, f.options(cfg))
	})
}

func (f *mcpFlags) options(cfg *config.Config) mcpserver.Options {
	return mcpserver.Options{
		ServerInfo:  version().Peer,
		Thread:      string(f.thread),
		Inbox:       f.ask.inbox(),
		Log:         f.logger(),
		AnswerFlags: f.answerFlags(),
		Limits:      cfg.Limits(),
		Reloads:     true,
	}
}
