package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/reload"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol/writable"
)

type trustFlags struct {
	*setup
	yes, revoke bool
	prompter    *console.Prompter
}

func newTrust() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust [DIR]",
		Short: "See a project's tools, or a change to the config, and say yes",
		Long: `Show a config that an agent or a clone may have written, and ask whether to use it.

It asks about the ` + config.ProjectFile + ` that a thread in DIR would get, and about a
change to your own config if that lies under DIR. Without DIR it asks about the
working folder, and about your config too if a sandboxed agent could write that,
or if you have named it and there is no project.

Trust is kept beside the state file, so give it the --state and --config of your
sidecar. One that is running follows at once.`,
		Example: `  toolsidecar trust
  toolsidecar trust --yes ~/src/shop
  toolsidecar trust --revoke`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
	}
	f := &trustFlags{setup: addSetup(cmd), prompter: console.NewPrompter(os.Stdin, os.Stderr, "leave it")}
	cmd.Flags().BoolVar(&f.yes, "yes", false, "trust without asking, for scripts")
	cmd.Flags().BoolVar(&f.revoke, "revoke", false, "take back the trust in the project's file")
	cmd.MarkFlagsMutuallyExclusive("yes", "revoke")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), cmp.Or(args...)) }
	return cmd
}

func (f *trustFlags) run(ctx context.Context, named string) error {
	if _, err := f.statePath(); err != nil {
		return err
	}
	folder, err := folderOf(cmp.Or(named, "."))
	if err != nil {
		return err
	}
	options := f.reloadOptions()
	project := trust.FindProject(folder)
	isUsersConfig := project != "" && trust.LeadsTo(options.Path, project)
	switch {
	case f.revoke && isUsersConfig: // Without its record, whatever an agent has saved would be in force.
		return fmt.Errorf("%s is your config, and --revoke is for a project's file", project)
	case f.revoke:
		return revokeTrust(options.Store, cmp.Or(project, filepath.Join(folder, config.ProjectFile)))
	case writable.SameFile(project, options.Path):
		project = ""
	}
	isHere := isUsersConfig || options.Path != "" && writable.RootOf([]string{folder}, options.Path) != ""
	isAllThatIsNamed := named == "" && project == "" && options.Named != "" && options.Path != ""
	asked := false
	if isHere || named == "" {
		if asked, err = f.trustConfig(ctx, options, isHere || isAllThatIsNamed); err != nil {
			return err
		}
	}
	switch {
	case project != "":
		return f.trustProject(ctx, options, project)
	case asked:
		return nil
	}
	return f.nothingToTrust(folder, options.Path)
}

func (f *trustFlags) nothingToTrust(folder, configPath string) error {
	message := fmt.Sprintf("there is no %s in %s, or above it in its repository", config.ProjectFile, folder)
	if _, err := os.Stat(configPath); err == nil {
		message += fmt.Sprintf(". If a running sidecar holds back a change to your config, run `%s`",
			f.trustCommand(filepath.Dir(configPath)))
	}
	return errors.New(message)
}

// folderOf returns the real path of a folder, or of the folder of a file.
func folderOf(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", usageError{err}
	}
	if !info.IsDir() {
		path = filepath.Dir(path)
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// trustConfig asks about the user's config if it is guarded. It also does if the person seems to mean
// it, since a running sidecar may hold it back.
func (f *trustFlags) trustConfig(ctx context.Context, options reload.Options, isMeant bool) (asked bool, err error) {
	record, unreadable := options.Store.Get(options.Path)
	binding := unreadable != nil || record != nil && record.Binding
	if !binding && !isMeant {
		return false, nil
	}
	saved, err := reload.LoadSaved(options)
	if err != nil || !binding && saved.Path == "" {
		return false, err
	}
	if !binding { // It was a yes to one change, which may be older than what is in force.
		record = nil
	}
	return true, f.ask(ctx, options.Store, trust.QuestionAbout(options.Path, saved, false), record, binding)
}

func (f *trustFlags) trustProject(ctx context.Context, options reload.Options, path string) error {
	options.Tell = func(dyntools.ConfigNotice) {} // The person has just been asked, or has named another folder.
	user, err := reload.Load(options)
	if err != nil {
		return err
	}
	project, err := config.Read(config.Source{Path: path, User: user.Config()})
	if err != nil {
		return err
	}
	record, _ := options.Store.Get(path) // One that cannot be read is replaced.
	return f.ask(ctx, options.Store, trust.QuestionAbout(path, project, true), record, true)
}

// ask shows a question, and records a yes. record may be nil.
func (f *trustFlags) ask(
	ctx context.Context, store trust.Store, question trust.Question, record *trust.Record, binding bool,
) error {
	path := console.Line(question.Path)
	if record != nil && record.Same(question.Content) {
		_, err := fmt.Printf("%s is trusted already.\n", path)
		return err
	}
	if record != nil {
		question.Before = record.Content
	}
	fmt.Fprintln(os.Stderr, console.Line(question.Title()))
	body := console.Quote(question.Body(), os.Stderr)
	fmt.Fprint(os.Stderr, body)
	if lines, scrolls := console.Scrolls(body, os.Stderr); scrolls {
		tellf("That was %d lines, more than this window shows. Scroll up to see them all.", lines)
	}
	if !f.yes {
		if err := f.confirm(ctx); err != nil {
			return fmt.Errorf("%s is not trusted: %w", path, err)
		}
	}
	if err := store.Put(question.Path, trust.Record{Content: question.Content, Binding: binding}); err != nil {
		return err
	}
	_, err := fmt.Printf("Trusted %s.\n", path)
	return err
}

func (f *trustFlags) confirm(ctx context.Context) error {
	if !console.IsTerminal(os.Stdin) {
		return errors.New("there is no terminal to ask at; a script may pass --yes")
	}
	yes, err := f.prompter.Confirm(ctx, "Trust it?")
	if err == nil && !yes {
		return errors.New("the answer was not yes")
	}
	return err
}

func revokeTrust(store trust.Store, path string) error {
	removed, err := store.Remove(path)
	if err != nil {
		return err
	}
	outcome := "Revoked the trust in %s.\n"
	if !removed {
		outcome = "%s was not trusted.\n"
	}
	_, err = fmt.Printf(outcome, console.Line(path))
	return err
}

// trustCommand returns the command that trusts a folder's files for this config and state.
func (s *setup) trustCommand(folder string) string {
	command := "toolsidecar trust"
	for _, flag := range [][2]string{{"--config", s.namedConfig()}, {"--state", s.namedState()}} {
		if path, err := filepath.Abs(flag[1]); flag[1] != "" && err == nil {
			command += " " + flag[0] + " " + shellWord(path)
		}
	}
	return command + " " + shellWord(folder)
}
