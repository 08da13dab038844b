package main

import (
	"context"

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

func (s *setup) completeInteraction(ctx context.Context) []string {
	var ids []string
	_ = s.withState(ctx, func(rt *dyntools.Runtime) error {
		page, err := rt.Interactions(protocol.ListParams{}).Wait(ctx)
		for _, question := range page.Interactions {
			description := console.Line(question.Tool + ": " + clip(question.Title, 60))
			ids = append(ids, cobra.CompletionWithDesc(question.ID, description))
		}
		return err
	})
	return ids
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
