package main

import (
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func newApprovals() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "Show the approvals that are remembered",
		Args:  cobra.NoArgs,
	}
	s := addSetup(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.withState(cmd.Context(), func(rt *dyntools.Runtime) error {
			list, err := rt.Approvals(protocol.ApprovalListParams{}).Wait(cmd.Context())
			if err != nil {
				return err
			}
			return printTable("ID\tTHREAD\tBY\tCOVERS", list.Approvals, func(a protocol.RememberedApproval) []string {
				return []string{a.ID, a.ThreadID, a.ApprovedBy, a.Covers}
			})
		})
	}
	return cmd
}
