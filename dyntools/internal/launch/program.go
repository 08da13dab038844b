// Package launch finds the program that a config names, and builds its
// environment, for the toolsets that start one.
package launch

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// IsPath reports whether a program is given as a path, and not as a name to look up in PATH.
func IsPath(program string) bool { return strings.ContainsAny(program, "/"+string(filepath.Separator)) }

// Within returns path as seen from dir. It is not cleaned, since ".." after a
// link leads elsewhere than the text says.
func Within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(dir, "/") + string(filepath.Separator) + strings.TrimPrefix(path, "./")
}

// Program returns the file to run: name as seen from dir, or in the PATH of env or
// else of this process. Relative folders in PATH are skipped: what a workspace
// holds must not stand in for a program.
func Program(name, dir string, env map[string]string) (string, error) {
	if strings.HasPrefix(name, "~") || strings.HasPrefix(name, "$") {
		return "", fmt.Errorf("there is no shell, so %s is not expanded in the program %q; write the path in full",
			name[:1], name)
	}
	if IsPath(name) {
		return withExtension(Within(dir, name)), nil
	}
	path, ok := env["PATH"]
	if !ok {
		path = os.Getenv("PATH")
	}
	for _, dir := range filepath.SplitList(path) {
		if filepath.IsAbs(dir) {
			if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return found, nil
			}
		}
	}
	if strings.Contains(name, " ") {
		return "", fmt.Errorf("the program %q was not found in PATH; "+
			"there is no shell, so each word must be an entry of its own in the tool's command", name)
	}
	return "", fmt.Errorf("the program %q was not found in PATH", name)
}

// withExtension returns the file that the system starts for a path. Windows tries
// the extensions in PATHEXT, so that ./build may be build.cmd.
func withExtension(path string) string {
	found, err := exec.LookPath(path)
	if err != nil {
		return path // starting it reports the cause
	}
	return found
}

// ExplainStart finds the cause of a failed start. The system gives one error for
// a missing folder, a missing program and a missing interpreter.
func ExplainStart(cmd *exec.Cmd, err error) error {
	if info, err := os.Stat(cmd.Dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the working folder %q does not exist", cmd.Dir)
	} else if err == nil && !info.IsDir() {
		return fmt.Errorf("the working folder %q is not a folder", cmd.Dir)
	}
	_, missing := os.Stat(cmd.Path)
	switch {
	case errors.Is(missing, fs.ErrNotExist):
		return fmt.Errorf("the program %q does not exist", cmd.Path)
	case errors.Is(err, fs.ErrNotExist):
		return cmp.Or(CheckScript(cmd.Path, nil), fmt.Errorf("the interpreter of %q does not exist", cmd.Path))
	case errors.Is(err, syscall.ENOEXEC):
		unknown := fmt.Errorf("%q is not a program for this system; a script must start with a #! line", cmd.Path)
		return cmp.Or(CheckScript(cmd.Path, nil), unknown)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("permission to run %q in %q was denied; the program must be an executable file",
			cmd.Path, cmd.Dir)
	case errors.Is(err, syscall.E2BIG):
		return errors.New("the arguments are too long for a command line")
	}
	return err
}

// HashFile returns the SHA-256 of a file, or nil if there is no regular file at path.
func HashFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil // running it reports the cause
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), errors.Join(err, file.Close())
}
