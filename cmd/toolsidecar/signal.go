package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilSignal returns a context that ends on SIGTERM, SIGINT or SIGHUP. From
// then on a write to a closed pipe fails instead of ending the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return untilTerminated(ctx, os.Interrupt)
}

// untilTerminated is like untilSignal, but ends only on SIGTERM, SIGHUP and the given signals.
func untilTerminated(ctx context.Context, others ...os.Signal) (context.Context, context.CancelFunc) {
	// SIGPIPE is caught rather than ignored, because child processes would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ending := append([]os.Signal{syscall.SIGTERM}, others...)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it.
		ending = append(ending, syscall.SIGHUP)
	}
	return signal.NotifyContext(ctx, ending...)
}
