package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func newArtifacts() *cobra.Command {
	cmd := newArtifactsList()
	cmd.Use = "artifacts"
	cmd.Aliases = nil
	cmd.Short = "List, export and remove the files that tools have kept"
	cmd.Example = `  toolsidecar artifacts
  toolsidecar artifacts export ID picture.png
  toolsidecar artifacts rm ID`
	cmd.AddCommand(newArtifactsList(), newArtifactsExport(), newArtifactsRemove())
	return cmd
}

func newArtifactsList() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the artifacts, oldest first",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var thread nonEmpty
	s := addSetup(cmd)
	cmd.Flags().Var(&thread, "thread", "show only the thread with this `ID`")
	asJSON := cmd.Flags().Bool("json", false, "print an array of artifacts")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		list, err := s.artifacts(cmd.Context(), string(thread))
		switch {
		case errors.Is(err, errNoState):
			return printNothing(*asJSON, "No artifacts: "+err.Error())
		case err != nil:
			return err
		case len(list) == 0:
			return printNothing(*asJSON, "No artifacts")
		case *asJSON:
			return printJSON(list)
		}
		return printTable("ID\tCREATED\tFILE\tSIZE\tMODEL\tPROMPT", list, artifactCells)
	}
	return cmd
}

func artifactCells(a protocol.Artifact) []string {
	return []string{
		a.ID,
		humanize.Time(a.CreatedAt),
		a.Filename,
		humanize.Bytes(uint64(a.Size)),
		a.Metadata["model"],
		clip(a.Metadata["prompt"], 60),
	}
}

func (s *setup) artifacts(ctx context.Context, thread string) (list []protocol.Artifact, err error) {
	err = s.withState(ctx, func(rt *dyntools.Runtime) error {
		list, err = rt.Artifacts(thread)
		return err
	})
	return list, err
}

func (s *setup) completeArtifact(ctx context.Context) (ids []string) {
	list, _ := s.artifacts(ctx, "")
	for _, a := range list {
		ids = append(ids, cobra.CompletionWithDesc(a.ID, console.Line(a.Filename)))
	}
	return ids
}

func newArtifactsExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export ID [FILE]",
		Short: "Write an artifact to a file",
		Long: `Write an artifact to FILE, or with - to stdout. With a folder or no FILE it keeps its own name.
The bytes are not converted, whatever FILE's extension.`,
		Args: argsBetween(1, 2),
	}
	s := addSetup(cmd)
	force := cmd.Flags().Bool("force", false, "replace a file that exists")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return s.completeArtifact(cmd.Context()), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.withState(cmd.Context(), func(rt *dyntools.Runtime) error {
			artifact, data, err := rt.ReadArtifact(args[0])
			if err != nil {
				return err
			}
			path := "."
			if len(args) > 1 {
				path = args[1]
			}
			return export(artifact, data, path, *force)
		})
	}
	return cmd
}

func export(artifact protocol.Artifact, data []byte, path string, force bool) error {
	if path == "-" {
		if console.IsTerminal(os.Stdout) {
			return usagef("stdout is a terminal; name a file, or redirect it")
		}
		_, err := os.Stdout.Write(data)
		return err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		// A tool chose the file name, so it must not lead out of the folder.
		path = filepath.Join(path, filepath.Base(cmp.Or(artifact.Filename, artifact.ID)))
	} else if _, name := filepath.Split(path); name == "" {
		return fmt.Errorf("there is no folder %q", path)
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if force {
		flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; name another file, or pass --force", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	_, err = fmt.Println(console.Line(path))
	return err
}

func newArtifactsRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm ID...",
		Aliases: []string{"remove"},
		Short:   "Remove artifacts",
		Long: `Remove artifacts: all of them or, if one is unknown, none.

An image stays on disk until the journal forgets the call that returned it.`,
		Args: argsBetween(1, math.MaxInt),
	}
	s := addSetup(cmd)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return s.completeArtifact(cmd.Context()), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		err := s.withState(cmd.Context(), func(rt *dyntools.Runtime) error {
			return rt.RemoveArtifacts(cmd.Context(), ids...)
		})
		if errors.Is(err, protocol.NotFound) && len(ids) > 1 {
			return fmt.Errorf("%w; none was removed", err)
		}
		return err
	}
	return cmd
}
