// Package shim writes the script that stands in for Codex, and finds the real Codex behind it.
package shim

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// mark is near the start of every shim. A shim is known by it, and not by its path,
// so that a copy or a link is known too.
const mark = "toolsidecar shim: this file stands in for Codex"

// markWithin is how far into a file the mark may be.
const markWithin = 256

// FindCodex returns the absolute path of the real Codex. name is a path, or a name to
// look for on PATH, such as "codex". Shims are passed over: if the path is that of a
// shim, the search goes on along PATH. If there is no Codex, the error is an [exec.ErrNotFound].
func FindCodex(name string) (string, error) {
	if filepath.Base(name) != name {
		path, err := exec.LookPath(name)
		if err != nil {
			return "", err
		}
		if !isShim(path) {
			return filepath.Abs(path)
		}
		name = "codex"
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(folder) { // It would run a file of whichever project is the current folder.
			continue
		}
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && !isShim(path) {
			return path, nil
		}
	}
	return "", notFoundError{name}
}

type notFoundError struct{ name string }

func (e notFoundError) Error() string {
	return fmt.Sprintf("the real %q is not found on PATH: install Codex, or name it with --codex", e.name)
}

func (notFoundError) Unwrap() error { return exec.ErrNotFound }

func isShim(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	start, err := io.ReadAll(io.LimitReader(file, markWithin))
	return errors.Join(err, file.Close()) == nil && bytes.Contains(start, []byte(mark))
}
