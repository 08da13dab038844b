package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/shim"
	"github.com/toolsidecar/toolsidecar/protocol/writable"
	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
)

// standInCommand is what a shim runs. Shims that have been written depend on its name and flags.
const standInCommand = "as-codex"

func newShim() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shim [flags] DIR",
		Short: "Write a codex that has the tools, for the SDK, the IDE extension and scripts",
		Long: `Write an executable named codex into DIR, which stands in for the real one.

It runs the terminal UI, app-server and exec with the tools, and passes every other
command on. It keeps the flags that are given here. Run this again to change them.`,
		Example: `  toolsidecar shim ~/.local/share/toolsidecar/bin
  toolsidecar shim --config tools.toml --codex node_modules/.bin/codex bin`,
		Args: argsBetween(1, 1),
	}
	f := addCodexFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.writeShim(cmd, args[0]) }
	return cmd
}

func (f *codexFlags) writeShim(cmd *cobra.Command, folder string) error {
	if folder == "" {
		return usagef("DIR must not be empty")
	}
	if f.config != "" {
		if _, err := os.Stat(string(f.config)); err != nil {
			return usagef("--config: %w", err)
		}
	}
	_, missing := shim.FindCodex(string(*f.codex))
	if missing != nil && cmd.Flags().Changed("codex") {
		return usagef("--codex: %w", missing)
	}
	command, err := standInWords(cmd.Flags())
	if err != nil {
		return err
	}
	path, err := shim.Write(folder, command)
	if err != nil {
		return fmt.Errorf("write the shim: %w", err)
	}
	printShimAdvice(path)
	if missing != nil {
		tellf("It will not work yet, since %v.", missing)
	}
	return nil
}

// standInWords returns the command that a shim runs. It has the flags that were given, and works in any folder.
func standInWords(flags *pflag.FlagSet) ([]string, error) {
	self, err := installedPath()
	words := []string{self, standInCommand}
	flags.Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		namesFile := flag.Name == "config" || flag.Name == "state"
		if flag.Name == "codex" { // A bare name is looked for on PATH.
			namesFile = filepath.Base(value) != value
		}
		if namesFile && err == nil {
			value, err = filepath.Abs(value)
		}
		if flag.Name == "log-level" && value == "disabled" { // That is the log's own word for it.
			value = "off"
		}
		words = append(words, "--"+flag.Name+"="+value)
	})
	return append(words, "--"), err
}

// installedPath returns the path by which this program was run. If that is a link, it outlasts an update.
func installedPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program's path: %w", err)
	}
	called, _ := exec.LookPath(os.Args[0]) // If this fails, so does the comparison.
	if writable.SameFile(called, self) {
		return filepath.Abs(called)
	}
	return self, nil
}

func printShimAdvice(path string) {
	fmt.Printf("Wrote %s. To use it:\n", console.Line(path))
	fmt.Printf("  the SDK:            new Codex({ codexPathOverride: %s })\n", strconv.Quote(path))
	fmt.Printf("  the IDE extension:  \"chatgpt.cliExecutable\": %s\n", strconv.Quote(path))
	if filepath.Ext(path) == ".cmd" {
		fmt.Printf("  shells and scripts: put %s first on PATH\n", console.Line(filepath.Dir(path)))
	} else {
		fmt.Printf("  shells and scripts: export PATH=%s:\"$PATH\"\n", shellWord(filepath.Dir(path)))
	}
}

func newStandIn() *cobra.Command {
	cmd := &cobra.Command{
		Use:    standInCommand + " [flags] -- [ARGS]",
		Short:  "Stand in for Codex, as the script that 'toolsidecar shim' writes does",
		Hidden: true,
	}
	f := addCodexFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := f.standIn(cmd.Context(), args)
		if usage, ok := errors.AsType[usageError](err); ok { // This command's help would say nothing of Codex's flags.
			return exitError{code: exitUsage, cause: usage.error}
		}
		return err
	}
	return cmd
}

func (f *codexFlags) standIn(ctx context.Context, args []string) error {
	codex, err := f.findCodex()
	if err != nil {
		return err
	}
	line := codexargs.Read(args)
	switch {
	case passesOn(ctx, codex, line):
		if line.Kind() == codexargs.AppServer {
			tellf("This shim adds no tools, since %s says that toolsidecar has started it.", shim.DepthVariable)
		}
		return exitAs(shim.HandOver(codex, args, shim.Mark(os.Environ())))
	case line.Kind() != codexargs.AppServer:
		return f.run(ctx, args)
	}
	if err := checkStdio(args); err != nil {
		return usageError{err}
	}
	return f.proxyFlags.run(ctx, append([]string{codex}, args...))
}

// passesOn reports whether a shim leaves a command line to the real Codex.
func passesOn(ctx context.Context, codex string, line codexargs.Line) bool {
	if line.Kind() == codexargs.Other || line.Has("--remote", "--cloud") { // These flags name another server.
		return true
	}
	if line.Kind() == codexargs.AppServer {
		return shim.Nested()
	}
	return line.Command == "" && len(line.Operands) > 0 && shim.IsCommand(ctx, codex, line.Operands[0])
}
