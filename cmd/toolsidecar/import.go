package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/hostconfig"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/reload"
	"github.com/toolsidecar/toolsidecar/protocol/writable"
)

// maxImportBytes bounds a host's file. Claude Code keeps much else in the one that lists its servers.
const maxImportBytes = 64 << 20

type importFlags struct {
	*setup
	from  nonEmpty
	write bool
	// codex is the program that the printed commands of Codex's name.
	codex *nonEmpty
}

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Turn another host's MCP servers into config",
		Long: `Print the TOML for the MCP servers in a file of Codex, Claude Code, Claude
Desktop, Cursor or VS Code. What could not be carried over is named on stderr.

A secret becomes a connection, and is never printed. With --write the tables are
appended to the config, and each secret is saved as its connection's key. A
server whose name the config has already is left out.`,
		Example: `  toolsidecar import ~/.codex/config.toml
  toolsidecar import .mcp.json --write
  toolsidecar import servers.json --from claude-desktop`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one FILE, such as ~/.codex/config.toml or .mcp.json")
			}
			return nil
		},
	}
	f := &importFlags{setup: addSetup(cmd), codex: new(nonEmpty("codex"))}
	cmd.Flags().BoolVar(&f.write, "write", false, "append the tables to the config, in place of printing them")
	cmd.Flags().Var(&f.from, "from", "the `HOST` whose file it is: "+strings.Join(hostconfig.Hosts(), ", ")+
		" (default by the file's path and keys)")
	completeFlag(cmd, "from", hostconfig.Hosts()...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args[0]) }
	return cmd
}

func (f *importFlags) run(ctx context.Context, path string) error {
	if f.from != "" && !slices.Contains(hostconfig.Hosts(), string(f.from)) {
		return usagef("--from must be one of %s", strings.Join(hostconfig.Hosts(), ", "))
	}
	source, err := f.readSource(path)
	if err != nil {
		return fmt.Errorf("cannot import %s: %w", path, err)
	}
	if f.write {
		return f.appendServers(ctx, source)
	}
	result, err := convertSource(source, nil)
	if err != nil {
		return err
	}
	if _, err := fmt.Print(result.TOML()); err != nil {
		return err
	}
	f.printNextSteps(result, nil)
	f.printRemovals(source, result)
	return nil
}

func (f *importFlags) readSource(path string) (hostconfig.Source, error) {
	source := hostconfig.Source{Host: string(f.from), Windows: runtime.GOOS == "windows"}
	source.Home, _ = os.UserHomeDir() // Without it, a server that names the home folder is left out.
	if target, _ := f.importTarget(); target != "" {
		source.ConfigFolder = filepath.Dir(target)
	}
	file, err := os.Open(path)
	if err != nil {
		return source, errors.Unwrap(err)
	}
	defer file.Close() //nolint:errcheck // only read
	if source.Path, err = filepath.Abs(path); err != nil {
		return source, err
	}
	source.Text, err = readText(file, maxImportBytes)
	return source, err
}

// convertSource converts a host's file for a config with that text, and prints the notes.
func convertSource(source hostconfig.Source, existing []byte) (*hostconfig.Result, error) {
	result, err := hostconfig.Convert(source, existing)
	if err != nil {
		return nil, fmt.Errorf("cannot import %s: %w", source.Path, err)
	}
	tellf("Read %s as a file of %s.", source.Path, result.Host)
	for _, note := range result.Notes {
		tellf("warning: %s", note)
	}
	if len(result.Servers) == 0 && result.Malformed {
		return nil, errors.New("no server was imported")
	}
	return result, nil
}

func (f *importFlags) appendServers(ctx context.Context, source hostconfig.Source) error {
	target, err := f.openConfigFile(ctx)
	if err != nil {
		return err
	}
	defer target.unlock()
	// The config says where keys are saved, so one that an agent may have changed is not used.
	if err := reload.CheckTrusted(f.reloadOptions()); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	result, err := convertSource(source, target.outline)
	if err != nil {
		return err
	}
	if len(result.Servers) == 0 {
		tellf("There is nothing to add to %s. `toolsidecar connect` shows which connections lack a key.", target.path)
		return nil
	}
	cfg, err := target.append(result.TOML())
	if err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	target.unlock()
	var names []string
	for _, server := range result.Servers {
		names = append(names, server.Name)
	}
	tellf("Added %s to %s.", strings.Join(names, ", "), target.path)
	f.warnIfHeldBack()
	f.printNextSteps(result, f.saveKeys(ctx, cfg, result.Servers))
	f.printRemovals(source, result)
	return nil
}

// warnIfHeldBack tells the person if the config, as it is saved, counts only after their yes.
func (f *importFlags) warnIfHeldBack() {
	if err := reload.CheckTrusted(f.reloadOptions()); err != nil {
		tellf("warning: %v", err)
	}
}

// printNextSteps says what is left for the person to do. saved has the connections that have their key.
func (f *importFlags) printNextSteps(result *hostconfig.Result, saved map[string]bool) {
	var unasked []string
	for _, server := range result.Servers {
		if server.Unasked {
			unasked = append(unasked, server.Name)
		}
		switch c := server.Connection; {
		case c == nil:
		case saved[c.Name]:
			tellf("%s: saved %s as the key of the connection %s.", server.Name, c.Holds, c.Name)
		case c.OAuth:
			tellf("%s: run `%s` to sign in.", server.Name, f.commandLine("connect", c.Name))
		case c.FromEnv != "":
			tellf("%s: set %s where toolsidecar runs, or run `%s`.",
				server.Name, c.FromEnv, f.commandLine("connect", c.Name))
		default:
			tellf("%s: run `%s`, and enter %s.", server.Name, f.commandLine("connect", c.Name), c.Holds)
		}
	}
	if unasked != nil {
		tellf("warning: %s asks before some calls by its own rules, which are not carried over; "+
			"set approval = true where you want that: %s", result.Host, strings.Join(unasked, ", "))
	}
	if len(result.Servers) > 0 {
		tellf("Then remove these servers from %s's file. While they are there, it runs them a second time, "+
			"with no approvals, guardrails or masking.", result.Host)
	}
}

// printRemovals gives the commands that take the servers out of Codex's config. They edit only the
// user's own file, so for another they would remove the wrong servers.
func (f *importFlags) printRemovals(source hostconfig.Source, result *hostconfig.Result) {
	path, _ := codexConfigPath() // Without one, there is no such file.
	if !writable.SameFile(path, source.Path) {
		return
	}
	for _, server := range result.Servers {
		words := []string{string(*f.codex), "mcp", "remove"}
		if strings.HasPrefix(server.HostName, "-") {
			words = append(words, "--")
		}
		tellf("  %s", shellLine(append(words, server.HostName)))
	}
}

// codexConfigPath returns the path of the user's config of Codex.
func codexConfigPath() (string, error) {
	if folder := os.Getenv("CODEX_HOME"); folder != "" {
		return filepath.Join(folder, "config.toml"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, ".codex", "config.toml"), nil
}

// commandLine returns a command for the person to run, with the flags that choose the same config and state.
func (f *importFlags) commandLine(args ...string) string {
	if f.config != "" {
		args = append(args, "--config", string(f.config))
	}
	if f.state != "" {
		args = append(args, "--state", string(f.state))
	}
	if f.agent != defaultAgent {
		args = append(args, "--agent", string(f.agent))
	}
	return "toolsidecar " + shellLine(args)
}

// shellLine quotes a command's words for a shell.
func shellLine(args []string) string {
	var words []string
	for _, arg := range args {
		quoted, err := syntax.Quote(arg, syntax.LangPOSIX)
		if err != nil { // A POSIX shell has no way to spell a control character.
			quoted = strconv.Quote(arg)
		}
		words = append(words, quoted)
	}
	return strings.Join(words, " ")
}

// tellf prints one line for the person, on stderr.
func tellf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, console.Line(fmt.Sprintf(format, args...)))
}
