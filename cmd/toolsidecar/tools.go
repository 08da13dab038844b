package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func newTools() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List the tools",
		Long: `List the tools and their arguments. An argument with a ? may be left out.
If any tool has rules, a column says which tools have rules or need approval.

COST is how much a tool adds to each request of a Codex thread. A second table
sums that up by toolset, with the sidecar's own tools and the instructions. It
says which toolsets are deferred, and which are left to find_tools because the
tools are over declared_tools_limit.`,
		Example: `  toolsidecar tools --config tools.toml
  toolsidecar tools --json | jq '.tools[].inputSchema'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s := addSetup(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the result of tools/list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*asJSON {
			return showTools(cmd.Context(), s)
		}
		_, list, err := listTools(cmd.Context(), s)
		if err != nil {
			return err
		}
		if err := s.addInitStatus(cmd.Context(), list.Tools); err != nil {
			return err
		}
		return printJSON(list)
	}
	return cmd
}

// showTools prints the table of the tools, and that of their toolsets.
func showTools(ctx context.Context, s *setup) error {
	var list protocol.ToolList
	var costs protocol.Costs
	_, err := withTools(ctx, s, func(rt *dyntools.Runtime) (err error) {
		if list, err = rt.Tools().Wait(ctx); err == nil {
			costs, err = rt.Costs().Wait(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	if list.Total == 0 {
		fmt.Fprintln(os.Stderr, "The config has no tools.")
		return nil
	}
	heading := "NAME\tTYPE\tARGUMENTS\tCOST\tDESCRIPTION"
	cells := toolCells
	if slices.ContainsFunc(list.Tools, func(t protocol.Tool) bool { return t.Rules > 0 }) {
		heading = "NAME\tTYPE\tAPPROVAL\tARGUMENTS\tCOST\tDESCRIPTION"
		cells = toolCellsWithApproval
	}
	withCost := func(t protocol.Tool) []string {
		row := cells(t)
		return slices.Insert(row, len(row)-1, costCell(costs, t.Name))
	}
	if err := printTable(heading, list.Tools, withCost); err != nil {
		return err
	}
	return printToolsetCosts(costs)
}

// withTools opens the tools as a door would, without touching the state file, and closes them after use.
func withTools(ctx context.Context, s *setup, use func(*dyntools.Runtime) error) (*config.Config, error) {
	cfg, err := s.load()
	if err != nil {
		return nil, err
	}
	rt, err := s.openOn(ctx, cfg, "")
	if err != nil {
		return nil, err
	}
	err = use(rt)
	return cfg, errors.Join(err, rt.Close())
}

// listTools lists the tools, without touching the state file.
func listTools(ctx context.Context, s *setup) (cfg *config.Config, list protocol.ToolList, err error) {
	cfg, err = withTools(ctx, s, func(rt *dyntools.Runtime) (err error) {
		list, err = rt.Tools().Wait(ctx)
		return err
	})
	return cfg, list, err
}

// listToolsAndFaults is like listTools, but returns the MCP servers' faults instead of logging them.
func listToolsAndFaults(
	ctx context.Context,
	s *setup,
) (cfg *config.Config, list protocol.ToolList, faults []config.ServerFault, err error) {
	var mu sync.Mutex
	s.warn = func(fault config.ServerFault) {
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, fault)
	}
	cfg, list, err = listTools(ctx, s)
	return cfg, list, faults, err
}

func toolNames(list protocol.ToolList) (names []string) {
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func toolCells(tool protocol.Tool) []string {
	var arguments []string
	for _, field := range console.Fields(tool.InputSchema) {
		if field.Optional {
			field.Name += "?"
		}
		arguments = append(arguments, field.Name)
	}
	summary, _, _ := strings.Cut(strings.TrimSpace(tool.Description), "\n")
	return []string{tool.Name, tool.Type, strings.Join(arguments, ", "), clip(strings.TrimSpace(summary), 100)}
}

func toolCellsWithApproval(tool protocol.Tool) []string {
	approval := "no"
	if tool.Approval {
		approval = "yes"
	}
	switch {
	case tool.Rules == 1:
		approval = "1 rule, else " + approval
	case tool.Rules > 1:
		approval = fmt.Sprintf("%d rules, else %s", tool.Rules, approval)
	}
	return slices.Insert(toolCells(tool), 2, approval)
}

// addInitStatus reads each tool's init status from the state file, which listTools does not open.
func (s *setup) addInitStatus(ctx context.Context, tools []protocol.Tool) error {
	if !slices.ContainsFunc(tools, func(t protocol.Tool) bool { return t.SupportsInit }) {
		return nil
	}
	err := s.withState(ctx, func(rt *dyntools.Runtime) error {
		jobs, err := rt.InitJobs().Wait(ctx)
		protocol.SetInitStatus(tools, jobs)
		return err
	})
	if errors.Is(err, errNoState) {
		return nil
	}
	return err
}
