package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/dyntools/command"
)

func newProgress() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "progress TEXT",
		Short:             "Report progress, from the script of a tool",
		Long:              "Report progress, from the script of a tool. Several words are joined by spaces.",
		Example:           `  "$TOOLSIDECAR" progress "3 of 10 hosts done"`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	runWithOtherWords(cmd, false, func(words []string) error {
		if len(words) == 0 {
			return usagef("the text is missing: %s", cmd.UseLine())
		}
		return command.Progress(cmd.Context(), strings.Join(words, " "))
	})
	return cmd
}
