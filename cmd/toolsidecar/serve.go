package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/rpc"
)

func newServe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Speak the sidecar protocol on stdin and stdout",
		Long: `Speak the sidecar protocol on stdin and stdout, one JSON-RPC message a line.

At the end of stdin, running calls finish and are answered. On SIGTERM, SIGINT,
SIGHUP or a closed stdout they are stopped. Either way the exit code is 0.`,
		Example: `  echo '{"id": 1, "method": "tools/list"}' | toolsidecar serve
  toolsidecar serve --config tools.toml --agent reviewer`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s := addSetup(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), s) }
	return cmd
}

func serve(ctx context.Context, s *setup) error {
	hosted, stop := whileHosted(ctx)
	defer stop()
	cfg, err := s.load()
	if err != nil {
		return err
	}
	rt, err := s.open(ctx, cfg)
	if err != nil {
		return err
	}
	limits := cfg.Stream()
	return rpc.Serve(hosted, rt, os.Stdin, os.Stdout, rpc.Options{
		ServerInfo: version().Peer, Log: s.logger(),
		LineLimit: limits.Line, DepthLimit: limits.Depth, QueueLimit: limits.QueuedCalls, QueueBytes: limits.QueuedBytes,
	})
}
