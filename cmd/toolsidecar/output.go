package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func newOutput() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output ID",
		Short: "Print the whole output of a call or a job",
		Long: `Print a kept output of any agent, by its id or by its job's. The id is in the first
line of a result that was cut, and 'toolsidecar jobs' lists the jobs.

A pipe or a file gets the text as it was printed, with secrets masked. A terminal
gets it without colour codes and other control characters.`,
		Example: `  toolsidecar output out_k3v7qw2mzr5a | grep FAIL
  toolsidecar output job_k3v7qw2mzr5a --follow`,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s := addSetup(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing until the job has ended")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "" {
			return usagef("the id is empty")
		}
		what := dyntools.OutputCopy{ID: args[0], Follow: *follow, ForTerminal: console.IsTerminal(os.Stdout)}
		what.OnState = explainJobState
		return s.withAnyAgent(cmd.Context(), func(rt *dyntools.Runtime) error {
			return rt.CopyOutput(cmd.Context(), os.Stdout, what)
		})
	}
	return cmd
}

// explainJobState says why a followed job prints nothing more, unless it has run to its end.
func explainJobState(state protocol.CallState) {
	switch {
	case state == protocol.CallWaiting:
		fmt.Fprintln(os.Stderr, "[The job waits for an answer. 'toolsidecar inbox' shows its question.]")
	case state.Ended() && state != protocol.CallCompleted && state != protocol.CallFailed:
		fmt.Fprintln(os.Stderr, "[The job was stopped, or cut off, before its end.]")
	}
}
