package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/codexinfo"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
)

// checkResult is what check reports about a config that has no error.
type checkResult struct {
	Config   string           `json:"config"`
	Tools    []string         `json:"tools"`
	Warnings []string         `json:"warnings"`
	Codex    codexinfo.Report `json:"codex"`
}

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the config, and Codex's version",
		Long: `Check the config, without running a tool or touching the state file.

A fault is printed with its file and line, and the exit code is 2. A program
that is missing or not executable gets a warning, and the exit code stays 0.
MCP servers are started and listed, and one that is down gets a warning too.
An approval, a rule or a guardrail that names none of a server's tools is a
fault, and so is a rule that does not suit the tool's arguments.

The working folder's .toolsidecar.toml is checked too. A file that waits for trust
is read for faults and gets a warning, but nothing of it is started.

It also prints Codex's version, and what will not work with it. A Codex that is
missing or gives no version gets a note, and never changes the exit code.`,
		Example:           `  toolsidecar check --config tools.toml`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("check takes no arguments; name the file with --config %s", args[0])
			}
			return nil
		},
	}
	s := addSetup(cmd)
	codex := addCodexFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s.tell = func(dyntools.ConfigNotice) {} // They are reported below.
		cfg, list, faults, err := listToolsAndFaults(cmd.Context(), s)
		if err != nil {
			return err
		}
		if err := s.follower.Faults(); err != nil {
			return err
		}
		found := checkResult{Config: cfg.Path, Tools: toolNames(list)}
		for _, notice := range s.follower.Notices(".") {
			found.Warnings = append(found.Warnings, notice.Message)
		}
		for _, warning := range cfg.Warnings() {
			found.Warnings = append(found.Warnings, warning.Error())
		}
		for _, fault := range faults {
			found.Warnings = append(found.Warnings, fault.Error())
			if fault.Unguarded {
				err = errors.Join(err, fault)
			}
		}
		if err != nil {
			return err
		}
		found.Codex = codexinfo.Inspect(cmd.Context(), string(*codex))
		if *asJSON {
			return printJSON(found)
		}
		return found.print()
	}
	return cmd
}

func (v checkResult) print() error {
	for _, warning := range v.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", console.Line(warning))
	}
	noun := "tools"
	if len(v.Tools) == 1 {
		noun = "tool"
	}
	path := cmp.Or(v.Config, "built in; there is no config file")
	verdict := fmt.Sprintf("ok: %d %s (%s)", len(v.Tools), noun, path)
	return printLines(append([]string{verdict}, v.Codex.Lines()...)...)
}
