package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func newCancel() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a call, whether it waits, is approved or runs",
		Long: `Stop a call, whichever process has it. Its turn goes on, and the model is told.

ID is that of its question, its job or its row in 'toolsidecar log', or else its callId.
If the call has already ended in another way, the exit code is 1.`,
		Example: `  toolsidecar cancel log_12`,
		Args:    argsBetween(1, 1),
	}
	s := addSetup(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.withState(cmd.Context(), func(rt *dyntools.Runtime) error {
			call, err := rt.Cancel(protocol.CancelParams{ID: args[0], By: userName()}).Wait(cmd.Context())
			if err != nil {
				return err
			}
			consequence := "It never ran."
			if call.State == protocol.CallUnknown {
				consequence = "It had started, so its outcome is unknown."
			}
			_, err = fmt.Println(console.Line(fmt.Sprintf("Cancelled %s (%s). %s", call.ID, call.Tool, consequence)))
			return err
		})
	}
	return cmd
}
