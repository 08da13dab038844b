package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/dyntools"
)

func newWorker() *cobra.Command {
	return &cobra.Command{
		Use:    config.WorkerCommand,
		Short:  "Run one call of a background command, in a process that outlives its sidecar",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return work(cmd.Context()) },
	}
}

// workerHeadroom is how far, in percent, a worker's heap may grow between collections. Many
// workers may run for hours, and each collection of so small a heap is quick.
const workerHeadroom = 20

func work(ctx context.Context) error {
	debug.SetGCPercent(workerHeadroom)
	running, stop := untilSignal(ctx)
	defer stop()
	restoreName()
	open := func(order dyntools.WorkOrder) (*dyntools.Runtime, error) { return openForWorker(ctx, order) }
	return dyntools.Work(running, os.Stdin, os.Stdout, open)
}

func openForWorker(ctx context.Context, order dyntools.WorkOrder) (*dyntools.Runtime, error) {
	cfg, err := config.ForWorker(order.Setup, order.Tool)
	if err != nil {
		return nil, err
	}
	s := &setup{state: nonEmpty(order.State), agent: nonEmpty(order.Agent), level: logLevel(zerolog.WarnLevel)}
	wiring, err := s.wiring(order.State)
	if err != nil {
		return nil, err
	}
	options := cfg.Options(wiring)
	options.Worker = nil
	return dyntools.Open(ctx, options)
}
