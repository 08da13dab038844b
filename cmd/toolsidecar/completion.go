package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// addCompletion adds cobra's completion command, and makes an unknown shell an error.
// Cobra would print its help and exit with 0, and a person would save that as the script.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"}) // This cannot fail, as it was just added.
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(*cobra.Command, []string) error {
		return usagef("name a shell: bash, zsh, fish or powershell")
	}
}

func completeFlag(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// firstArgument completes a command's first argument, and offers nothing after.
func firstArgument(list func(context.Context) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return list(cmd.Context()), cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *setup) completeTool(context.Context) []string {
	cfg, err := s.load()
	if err != nil {
		return nil
	}
	return cfg.Names()
}

// completion offers an id with a description, which names any agent but the default one.
func completion(id, agent, about string) string {
	if agent != defaultAgent {
		about += " (agent " + agent + ")"
	}
	return cobra.CompletionWithDesc(id, console.Line(about))
}

func (s *setup) completeInteraction(ctx context.Context) []string {
	var ids []string
	_ = s.withAllAgents(ctx, func(rt *dyntools.Runtime) error {
		page, err := rt.Interactions(protocol.ListParams{}).Wait(ctx)
		for _, question := range page.Interactions {
			ids = append(ids, completion(question.ID, question.Agent, question.Tool+": "+clip(question.Title, 60)))
		}
		return err
	})
	return ids
}

// completeCalls offers the latest calls in each of some states. The state "" stands for any.
func (s *setup) completeCalls(ctx context.Context, states ...protocol.CallState) []string {
	var ids []string
	_ = s.withAnyAgent(ctx, func(rt *dyntools.Runtime) error {
		for _, state := range states {
			page, _ := rt.Calls(protocol.CallListParams{State: state, NewestFirst: true}).Wait(ctx)
			for _, call := range page.Calls {
				about := fmt.Sprintf("%s %s %s", call.Tool, call.State, clip(compactJSON(call.Arguments), 60))
				ids = append(ids, completion(call.ID, call.Agent, about))
			}
		}
		return nil
	})
	return ids
}

// activities returns nothing if the state cannot be read.
func (s *setup) activities(ctx context.Context) (agents []protocol.AgentActivity) {
	_ = s.withAllAgents(ctx, func(rt *dyntools.Runtime) (err error) {
		agents, err = rt.Agents().Wait(ctx)
		return err
	})
	return agents
}

func (s *setup) completeAgent(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, agent := range s.activities(cmd.Context()) {
		names = append(names, console.Line(agent.Agent))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeCalledTool offers the config's tools and the journal's, since other agents have other configs.
func (s *setup) completeCalledTool(ctx context.Context) []string {
	names := s.completeTool(ctx)
	for _, agent := range s.activities(ctx) {
		names = append(names, agent.Tools...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *setup) completeConnection(context.Context) []string {
	cfg, err := s.load()
	if err != nil {
		return nil
	}
	set, _ := s.connections(cfg)
	if set == nil {
		return nil
	}
	return set.Names()
}
