// Package sidecar finds the toolsidecar binary for tests, and talks to it over
// pipes. It imports nothing of the product, so it sees what any host sees.
package sidecar

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

const mainPackage = "github.com/toolsidecar/toolsidecar/cmd/toolsidecar"

var located = sync.OnceValues(locate)

// Binary returns the absolute path of the binary that TOOLSIDECAR_BIN names, or
// else of one built once from this checkout. That one is put beside the test's
// own executable, in a folder that go test removes.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := located()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

func locate() (string, error) {
	name := os.Getenv("TOOLSIDECAR_BIN")
	if name == "" {
		return build()
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("TOOLSIDECAR_BIN: %w", err)
	}
	return filepath.Abs(path)
}

func build() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "toolsidecar")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if _, err := goCommand("build", "-buildvcs=false", "-o", path, mainPackage); err != nil {
		return "", err
	}
	return path, noteSources()
}

// noteSources opens the binary's source folders, so that go test does not reuse
// a cached result after one of them has changed.
func noteSources() error {
	const ownFolders = "{{if and .Module .Module.Main}}{{.Dir}}{{end}}"
	folders, err := goCommand("list", "-buildvcs=false", "-deps", "-f", ownFolders, mainPackage)
	if err != nil {
		return err
	}
	for folder := range strings.Lines(folders) {
		if _, err := os.ReadDir(strings.TrimSpace(folder)); err != nil {
			return err
		}
	}
	return nil
}

func goCommand(args ...string) (string, error) {
	out, err := exec.Command("go", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, exit.Stderr)
	}
	return string(out), err
}
