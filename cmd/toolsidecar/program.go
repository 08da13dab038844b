package main

import (
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/dyntools/program/engine"
)

func newProgramEngine() *cobra.Command {
	return &cobra.Command{
		Use:    config.EngineCommand,
		Short:  "Run one program, as the child process of a tool of type program",
		Hidden: true,
		Args:   cobra.NoArgs,
		Run:    func(*cobra.Command, []string) { engine.Main() },
	}
}
