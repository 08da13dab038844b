package shim

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/moby/sys/atomicwriter"
)

// Write puts a shim into a folder, which it makes if need be, and returns its absolute path.
// The shim runs the command, with its own arguments added. Only another shim is replaced.
func Write(folder string, command []string) (path string, err error) {
	folder, err = filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	name, script, err := scriptFor(runtime.GOOS, command)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	path = filepath.Join(folder, name)
	if err := makeRoom(path); err != nil {
		return "", err
	}
	return path, atomicwriter.WriteFile(path, []byte(script), 0o755)
}

// makeRoom fails if the folder has a Codex that is no shim. It removes a link to a shim, whose target stays as it is.
func makeRoom(path string) error {
	rivals := []string{path}
	if stem, onWindows := strings.CutSuffix(path, ".cmd"); onWindows { // These would be found first.
		rivals = append(rivals, stem+".com", stem+".exe", stem+".bat")
	}
	for _, rival := range rivals {
		info, err := os.Lstat(rival)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !isShim(rival):
			return fmt.Errorf("%s is there already, and is not a shim: choose another folder", rival)
		case info.Mode()&fs.ModeSymlink != 0:
			return os.Remove(rival)
		}
	}
	return nil
}

func scriptFor(system string, command []string) (name, script string, err error) {
	var words strings.Builder
	if system != "windows" {
		for _, word := range command {
			words.WriteString("'" + strings.ReplaceAll(word, "'", `'\''`) + "' ")
		}
		return "codex", "#!/bin/sh\n# " + mark + "\nexec " + words.String() + "\"$@\"\n", nil
	}
	for _, word := range command {
		if strings.ContainsAny(word, "\"\r\n") {
			return "", "", fmt.Errorf("a batch file cannot hold %q, which has a quote or a line break", word)
		}
		// A backslash before the closing quote would escape it.
		last := word[len(strings.TrimRight(word, `\`)):]
		words.WriteString(`"` + strings.ReplaceAll(word, "%", "%%") + last + `" `)
	}
	lines := []string{"@echo off", "rem " + mark, "setlocal DisableDelayedExpansion", words.String() + "%*", ""}
	return "codex.cmd", strings.Join(lines, "\r\n"), nil
}
