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
If any tool has rules, a column says which tools have rules or need approval.`,
		Example: `  toolsidecar tools --config tools.toml
  toolsidecar tools --json | jq '.tools[].inputSchema'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s := addSetup(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the result of tools/list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, list, err := listTools(cmd.Context(), s)
		if err == nil && *asJSON {
			err = s.addInitStatus(cmd.Context(), list.Tools)
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(list)
		case list.Total == 0:
			fmt.Fprintln(os.Stderr, "The config has no tools.")
			return nil
		case slices.ContainsFunc(list.Tools, func(t protocol.Tool) bool { return t.Rules > 0 }):
			return printTable("NAME\tTYPE\tAPPROVAL\tARGUMENTS\tDESCRIPTION", list.Tools, toolCellsWithApproval)
		}
		return printTable("NAME\tTYPE\tARGUMENTS\tDESCRIPTION", list.Tools, toolCells)
	}
	return cmd
}

// listTools opens the tools as a door would and lists them, without touching the state file.
func listTools(ctx context.Context, s *setup) (*config.Config, protocol.ToolList, error) {
	cfg, err := s.load()
	if err != nil {
		return nil, protocol.ToolList{}, err
	}
	rt, err := s.openOn(ctx, cfg, "")
	if err != nil {
		return nil, protocol.ToolList{}, err
	}
	list, err := rt.Tools().Wait(ctx)
	return cfg, list, errors.Join(err, rt.Close())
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
