package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch"
)

func newPDFReader() *cobra.Command {
	return &cobra.Command{
		Use:    config.PDFCommand,
		Short:  "Read one PDF, as the child process of a search tool's init job",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return docsearch.ServePDF(os.Stdin, os.Stdout) },
	}
}
