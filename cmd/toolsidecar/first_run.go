package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/codexinfo"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/hostconfig"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/reload"
)

// starterConfig is the config that the setup command writes.
//
//go:embed starter.toml
var starterConfig string

type firstRunFlags struct {
	importFlags
	yes bool
}

func newFirstRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Write a first config, and import Codex's MCP servers",
		Long: `Write a commented config, offer to import the MCP servers that Codex has, and
print what to run next.

A config that exists is kept; imported servers are appended to it. Without a
terminal nothing is asked, and servers are imported only with --yes. Codex's own
config is never changed. It is safe to run setup again.`,
		Example: `  toolsidecar setup
  toolsidecar setup --yes --config tools.toml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &firstRunFlags{importFlags: importFlags{setup: addSetup(cmd), from: "codex", codex: addCodexFlag(cmd)}}
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "import Codex's MCP servers without asking")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) }
	return cmd
}

// addCodexFlag adds the flag that names the Codex to report on.
func addCodexFlag(cmd *cobra.Command) *nonEmpty {
	codex := nonEmpty("codex")
	cmd.Flags().Var(&codex, "codex", "the `PATH` of the Codex binary")
	return &codex
}

func (f *firstRunFlags) run(ctx context.Context) error {
	file, err := f.writeStarter(ctx)
	if err != nil {
		return err
	}
	f.warnIfHeldBack()
	if err := f.offerImport(ctx, file); err != nil {
		return err
	}
	codex := codexinfo.Inspect(ctx, string(*f.codex))
	return printLines(append(codex.Lines(), f.nextSteps(file.path)...)...)
}

// writeStarter writes the config unless there is one. It returns the file as it then is, unlocked.
func (f *firstRunFlags) writeStarter(ctx context.Context) (*configFile, error) {
	file, err := f.openConfigFile(ctx)
	if err != nil {
		return nil, err
	}
	defer file.unlock()
	if _, err := os.Lstat(file.target); err == nil {
		return file, printLines("Kept the config at " + file.path + ", which exists already.")
	}
	file.data = nil // The starter names the built-in tools itself.
	starter, err := file.append(starterConfig)
	if err == nil {
		err = reload.TrustFirst(f.reloadOptions(), starter)
	}
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", file.path, err)
	}
	file.outline = []byte(starterConfig)
	return file, printLines("Wrote a config to " + file.path + ".")
}

// offerImport appends those of Codex's MCP servers that the config lacks, if the person agrees.
func (f *firstRunFlags) offerImport(ctx context.Context, file *configFile) error {
	source, found, err := f.codexServers(file)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, hostconfig.ErrNoServers):
		return printLines("Codex has no MCP servers to import.")
	case err != nil && f.yes:
		return err
	case err != nil:
		tellf("warning: %v", err)
		return nil
	case len(found.Servers) == 0:
		return printLines("Codex has no further MCP server that can be imported. `" +
			f.commandLine("import", source.Path, "--from", "codex") + "` shows what it has.")
	}
	var names []string
	for _, server := range found.Servers {
		names = append(names, server.Name)
	}
	offer := fmt.Sprintf("Codex has MCP servers in %s: %s", source.Path, strings.Join(names, ", "))
	if err := printLines(offer); err != nil {
		return err
	}
	agreed, err := f.agreesToImport(ctx)
	if err != nil {
		return err
	}
	if !agreed {
		return printLines("They were not imported. `" + f.commandLine("setup", "--yes") + "` imports them.")
	}
	return f.appendServers(ctx, source)
}

// codexServers reads Codex's config, and returns the servers that importing it would add.
func (f *firstRunFlags) codexServers(file *configFile) (hostconfig.Source, *hostconfig.Result, error) {
	path, err := codexConfigPath()
	if err != nil {
		return hostconfig.Source{}, nil, fs.ErrNotExist
	}
	var found *hostconfig.Result
	source, err := f.readSource(path)
	if err == nil {
		found, err = hostconfig.Convert(source, file.outline)
	}
	if err != nil {
		return source, nil, fmt.Errorf("cannot import %s: %w", path, err)
	}
	return source, found, nil
}

func (f *firstRunFlags) agreesToImport(ctx context.Context) (bool, error) {
	if f.yes || !console.IsTerminal(os.Stdin) || !console.IsTerminal(os.Stdout) {
		return f.yes, nil
	}
	return console.NewPrompter(os.Stdin, os.Stdout, "skip").Confirm(ctx, "Import them?")
}

func (f *firstRunFlags) nextSteps(configPath string) []string {
	withCodex := func(command string) string {
		if *f.codex == "codex" {
			return f.commandLine(command)
		}
		return f.commandLine(command, "--codex", string(*f.codex))
	}
	return []string{
		"",
		"Next, add your tools to " + configPath + ". Check it, and list them:",
		"  " + withCodex("check"),
		"  " + f.commandLine("tools"),
		"Then run Codex's terminal UI with them:",
		"  " + withCodex("codex"),
		"Start a new thread there: one that began without toolsidecar cannot get the tools.",
		"For Codex's SDK, its IDE extension and scripts, see `toolsidecar shim --help`.",
	}
}
