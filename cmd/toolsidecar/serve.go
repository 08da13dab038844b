package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc"
)

func newServe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Speak the sidecar protocol on stdin and stdout",
		Long: `Speak the sidecar protocol on stdin and stdout, one JSON-RPC message a line.

At the end of stdin, running calls and init jobs finish. On SIGTERM, SIGINT,
SIGHUP or a closed stdout they are stopped. Either way the exit code is 0,
or 1 if a change, such as a cancellation, could not be written to the state.

With --http it also serves init jobs over HTTP, which off loopback needs a token in
$TOOLSIDECAR_HTTP_TOKEN. If stdin is the null device, it then runs until a signal.`,
		Example: `  echo '{"id": 1, "method": "tools/list"}' | toolsidecar serve
  toolsidecar serve --config tools.toml --agent reviewer`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s := addSetup(cmd)
	door := addHTTP(cmd, s)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return errors.Join(serve(cmd.Context(), s, door), door.close())
	}
	return cmd
}

func serve(ctx context.Context, s *setup, door *httpDoor) error {
	if err := door.listen(); err != nil {
		return err
	}
	return s.onStdio(ctx, func(ctx context.Context, cfg *config.Config, rt *dyntools.Runtime) error {
		options := rpc.Options{ServerInfo: version().Peer, Log: s.logger(), Limits: cfg.Limits()}
		return rpc.Serve(ctx, rt, door.start(ctx, rt), os.Stdout, options)
	})
}
