package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/dyntools"
)

// onStdio runs a door that speaks to a host on stdin and stdout. The door's
// context ends on a signal, or when the host closes stdout.
func (s *setup) onStdio(
	ctx context.Context,
	door func(context.Context, *config.Config, *dyntools.Runtime) error,
) error {
	hosted, stop := untilSignal(ctx)
	defer stop()
	hosted, cancel := context.WithCancel(hosted)
	defer cancel()
	stopWatching := watchStdout(cancel)
	defer stopWatching()
	s.reloading.Watch = true
	cfg, err := s.load()
	if err != nil {
		return err
	}
	rt, err := s.open(ctx, cfg)
	if err != nil {
		return err
	}
	return door(hosted, cfg, rt)
}

// askTarget is the value of --ask, which says where questions go.
type askTarget string

func addAsk(cmd *cobra.Command) *askTarget {
	ask := askTarget("client")
	cmd.Flags().Var(&ask, "ask", "`WHERE` questions go: client, or inbox if no person is behind the client")
	completeFlag(cmd, "ask", "client", "inbox")
	return &ask
}

func (a *askTarget) inbox() bool    { return *a == "inbox" }
func (a *askTarget) String() string { return string(*a) }
func (*askTarget) Type() string     { return "string" }

func (a *askTarget) Set(value string) error {
	*a = askTarget(value)
	if value != "client" && value != "inbox" {
		return errors.New("it must be client or inbox")
	}
	return nil
}
