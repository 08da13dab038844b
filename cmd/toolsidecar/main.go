// Command toolsidecar serves tools to Codex, and lets a person try them, answer
// their questions and look back at what ran. docs/cli.md is its manual.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitError asks for a particular exit code. Its cause is nil if nothing more needs printing.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", e.code) }

func main() {
	root := newRoot()
	// An error from before the command has started is cobra's, about the command line.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	if !isCompletionRequest(os.Args[1:]) {
		refuseRepeats(root)
	}
	cmd, err := root.ExecuteC()
	if err != nil && !started {
		err = usageError{err}
	}
	os.Exit(report(cmd, err))
}

// report prints how a command failed, and returns the exit code.
func report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		report(cmd, exit.cause)
		return exit.code
	}
	fmt.Fprintln(os.Stderr, "toolsidecar:", protocol.Printable(protocol.Sentence("%v", err)))
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, ok := errors.AsType[*config.Error](err); ok {
		return exitUsage
	}
	return exitFailure
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "toolsidecar",
		Short: "Serve tools to Codex, with questions and approvals that survive a crash",
		Example: `  toolsidecar setup
  toolsidecar call echo '{"text": "hello"}'
  toolsidecar check --config tools.toml
  toolsidecar codex --config tools.toml`,
		Version:       version().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Get started", newFirstRun())
	group("Serve tools", newServe(), newProxy(), newCodex(), newShim(), newMCP())
	group("Try tools", newTools(), newCall(), newCheck(), newInit(), newConnect(), newImport(), newTrust())
	group("Answer", newInbox(), newAnswer(), newCancel(), newApprovals(), newWeb())
	group("Look back", newLog(), newJobs(), newOutput(), newArtifacts())
	group("Inside a tool's script", newAsk(), newProgress())
	root.AddCommand(newSchema(), newVersion(), newProgramEngine(), newPDFReader(), newWorker(), newStandIn())
	root.Flags().Bool("version", false, "print the version") // Cobra's own flag would also take -v.
	addCompletion(root)
	return root
}
