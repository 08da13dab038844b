package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// buildInfo describes this binary.
type buildInfo struct {
	protocol.Peer
	ProtocolVersion int    `json:"protocolVersion"`
	Go              string `json:"go"`
	Platform        string `json:"platform"`
}

func version() buildInfo {
	b := buildInfo{
		Peer:            protocol.Peer{Name: "toolsidecar", Version: "(devel)"},
		ProtocolVersion: protocol.Version,
		Go:              runtime.Version(),
		Platform:        runtime.GOOS + "/" + runtime.GOARCH,
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		b.Version = info.Main.Version
	}
	return b
}

func newVersion() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(*cobra.Command, []string) error {
		b := version()
		if *asJSON {
			return printJSON(b)
		}
		_, err := fmt.Printf("%s %s (protocol %d, %s, %s)\n", b.Name, b.Version, b.ProtocolVersion, b.Go, b.Platform)
		return err
	}
	return cmd
}
