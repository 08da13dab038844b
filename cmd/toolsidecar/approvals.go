package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const noApprovals = "No remembered approvals"

type approvalsFlags struct {
	*listFlags
	tool nonEmpty
	all  bool
}

func addApprovalsFlags(cmd *cobra.Command, jsonUsage string) *approvalsFlags {
	f := &approvalsFlags{listFlags: addListFlags(cmd, jsonUsage)}
	cmd.Flags().Var(&f.tool, "tool", "cover only the tool with this `NAME`")
	_ = cmd.RegisterFlagCompletionFunc("tool", firstArgument(f.completeCalledTool))
	return f
}

func newApprovals() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "Show the approvals that are remembered, or revoke them",
		Long: `Show the remembered approvals, oldest first. Each lets the calls that it covers run
in its thread with nobody asked.`,
		Example: `  toolsidecar approvals --all-agents
  toolsidecar approvals revoke ok_k3v7qw2mzr5a`,
		Args:              listsOnly("to end an approval use 'approvals revoke ID'"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := addApprovalsFlags(cmd, "print an array of approvals")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		return f.list(ctx, noApprovals, func(rt *dyntools.Runtime) error { return f.show(ctx, rt) })
	}
	cmd.AddCommand(newApprovalsRevoke())
	return cmd
}

func (f *approvalsFlags) show(ctx context.Context, rt *dyntools.Runtime) error {
	own, others, err := f.read(ctx, rt)
	switch {
	case err != nil:
		return err
	case len(own) == 0:
		err = f.printEmpty(ctx, rt, noApprovals)
	case f.json:
		err = printJSON(own)
	default:
		err = printColumns(f.columns(), own)
	}
	f.noteTallies(others, "remembered approval", "approvals")
	return err
}

// read returns the approvals that the flags pick, and counts those that only their agent keeps off the list.
func (f *approvalsFlags) read(
	ctx context.Context, rt *dyntools.Runtime,
) (own []protocol.RememberedApproval, others []tally, err error) {
	params := protocol.ApprovalListParams{Tool: string(f.tool)}
	params.ThreadID = string(f.thread)
	params.Limit = protocol.MaxPage
	for {
		page, err := rt.Approvals(params).Wait(ctx)
		for _, approval := range page.Approvals {
			if f.covers(approval.Agent) {
				own = append(own, approval)
			} else {
				others = countOne(others, approval.Agent)
			}
		}
		if err != nil || page.NextCursor == nil {
			return own, others, err
		}
		params.Cursor = *page.NextCursor
	}
}

func countOne(tallies []tally, agent string) []tally {
	i := slices.IndexFunc(tallies, func(t tally) bool { return t.agent == agent })
	if i < 0 {
		return append(tallies, tally{agent, 1})
	}
	tallies[i].count++
	return tallies
}

func (f *approvalsFlags) columns() []console.Column[protocol.RememberedApproval] {
	type approval = protocol.RememberedApproval
	when := timeFormat()
	return []console.Column[approval]{
		{Heading: "ID", Cell: func(a approval) string { return a.ID }},
		{Heading: "APPROVED", Cell: func(a approval) string { return when(a.ApprovedAt) }},
		agentColumn(f.listFlags, func(a approval) string { return a.Agent }),
		{Heading: "THREAD", Cell: func(a approval) string { return clip(a.ThreadID, 40) }, Yield: 2, Label: "in thread "},
		{Heading: "TOOL", Cell: func(a approval) string { return a.Tool }},
		{Heading: "BY", Cell: func(a approval) string { return clip(a.ApprovedBy, 40) }},
		{Heading: "COVERS", Cell: func(a approval) string { return a.Covers }, Yield: 1, Label: "covers ", Whole: true},
	}
}

func newApprovalsRevoke() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke [ID|TOOL]...",
		Aliases: []string{"rm", "remove"},
		Short:   "End remembered approvals",
		Long: `End remembered approvals, so that a person is asked again. It holds at once, in every
process. A call that has started goes on; 'toolsidecar cancel' stops one.

An ID is found under any agent. With no ID it ends those that 'toolsidecar approvals'
lists with the same flags, and a TOOL narrows that. If an ID or a TOOL matches nothing,
the exit code is 1.`,
		Example: `  toolsidecar approvals revoke ok_k3v7qw2mzr5a
  toolsidecar approvals revoke deploy
  toolsidecar approvals revoke --all-agents`,
	}
	f := addApprovalsFlags(cmd, "print an array of the approvals that were ended")
	cmd.Flags().BoolVar(&f.all, "all", false, "end all of the agent's approvals, as with no ID")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return f.completeApproval(cmd.Context()), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := f.checkRevoke(names); err != nil {
			return err
		}
		ctx := cmd.Context()
		return f.withAllAgents(ctx, func(rt *dyntools.Runtime) error { return f.revoke(ctx, rt, names) })
	}
	return cmd
}

func (f *approvalsFlags) checkRevoke(names []string) error {
	switch {
	case slices.Contains(names, ""): // An empty filter would pick all.
		return usagef("an id is empty")
	case len(names) > 0 && (f.all || f.tool != ""):
		return usagef("give ids or tools' names, or else --tool or --all, not both")
	}
	return nil
}

// revoke ends all that it can, also if a name matches nothing.
func (f *approvalsFlags) revoke(ctx context.Context, rt *dyntools.Runtime, names []string) error {
	var ended []protocol.RememberedApproval
	var faults []error
	for _, name := range namesToRevoke(names) {
		found, err := rt.RevokeApprovals(f.filterFor(name)).Wait(ctx)
		if err == nil && len(found) == 0 && name != "" {
			err = fmt.Errorf("no remembered approval has the id or the tool %.80q; `toolsidecar approvals` lists them", name)
		}
		ended = append(ended, found...)
		faults = append(faults, err)
	}
	fault := errors.Join(faults...)
	if len(ended) > 0 || fault == nil {
		fault = errors.Join(fault, f.printRevoked(ctx, rt, ended))
	}
	_, others, err := f.read(ctx, rt)
	if len(names) == 0 || !strings.HasPrefix(names[0], protocol.ApprovalPrefix) {
		f.noteTallies(others, "remembered approval", "approvals")
	}
	return cmp.Or(fault, err)
}

// namesToRevoke returns each name once. The one name "" stands for what the flags pick.
func namesToRevoke(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (f *approvalsFlags) filterFor(name string) protocol.ApprovalFilter {
	filter := protocol.ApprovalFilter{Agent: f.listedAgent(), ThreadID: string(f.thread)}
	if !strings.HasPrefix(name, protocol.ApprovalPrefix) {
		filter.Tool = cmp.Or(name, string(f.tool))
		return filter
	}
	filter.ID = name
	if !f.namesAgent() {
		filter.Agent = ""
	}
	return filter
}

func (f *approvalsFlags) printRevoked(
	ctx context.Context, rt *dyntools.Runtime, ended []protocol.RememberedApproval,
) error {
	switch {
	case len(ended) == 0:
		return f.printEmpty(ctx, rt, "Nothing to revoke")
	case f.json:
		return printJSON(ended)
	}
	var lines []string
	for _, a := range ended {
		lines = append(lines, fmt.Sprintf("Revoked %s (agent %s, thread %s): %s", a.ID, a.Agent, a.ThreadID, a.Covers))
	}
	return printLines(lines...)
}

func (s *setup) completeApproval(ctx context.Context) (ids []string) {
	_ = s.withAnyAgent(ctx, func(rt *dyntools.Runtime) error { // Without a state there is nothing to offer.
		page, err := rt.Approvals(protocol.ApprovalListParams{}).Wait(ctx)
		for _, approval := range page.Approvals {
			ids = append(ids, completion(approval.ID, approval.Agent, approval.Covers))
		}
		return err
	})
	return ids
}
