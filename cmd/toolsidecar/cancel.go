package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type cancelFlags struct {
	*setup
	thread nonEmpty
	json   bool
}

func newCancel() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a call, whether it waits, is approved or runs",
		Long: `Stop a call, whichever process and agent has it. Its turn goes on, and the model is told.

ID is that of its question, its job or its row in 'toolsidecar log', or else its callId.
If the call has already ended in another way, the exit code is 1.`,
		Example: `  toolsidecar cancel log_12
  toolsidecar cancel call_7 --thread THREAD`,
		Args: argsBetween(1, 1),
	}
	f := &cancelFlags{setup: addSetup(cmd)}
	cmd.Flags().Var(&f.thread, "thread", "the `ID` of the thread in which to look for a callId")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the call as it then stands")
	cmd.ValidArgsFunction = firstArgument(f.completeOpenCall)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "" {
			return usagef("the id is empty")
		}
		ctx := cmd.Context()
		return f.withAnyAgent(ctx, func(rt *dyntools.Runtime) error { return f.run(ctx, rt, args[0]) })
	}
	return cmd
}

func (f *cancelFlags) run(ctx context.Context, rt *dyntools.Runtime, id string) error {
	began := time.Now().Truncate(time.Millisecond) // as exact as the journal's times
	call, err := rt.Cancel(protocol.CancelParams{ID: id, ThreadID: string(f.thread), By: userName()}).Wait(ctx)
	switch {
	case err != nil:
		return err
	case f.json:
		return printJSON(call)
	}
	subject := fmt.Sprintf("%s (%s, agent %s)", call.ID, call.Tool, call.Agent)
	done := "Cancelled " + subject + "."
	if call.EndedAt.Before(began) {
		done = fmt.Sprintf("%s was already cancelled by %s.", subject, call.CancelledBy)
	}
	if call.State != protocol.CallUnknown {
		return printLines(done + " It never ran.")
	}
	return printLines(done,
		"It had started. A process that still runs its tool stops that in a moment.",
		"What it has done until then stays done, so its outcome is unknown.")
}

func (s *setup) completeOpenCall(ctx context.Context) []string {
	return s.completeCalls(ctx, protocol.CallWaiting, protocol.CallReady, protocol.CallRunning)
}
