package command

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// isPath tells a program's path from a name to look up in PATH.
func isPath(program string) bool { return strings.ContainsAny(program, "/"+string(filepath.Separator)) }

// within returns path as seen from dir. It is not cleaned, since ".." after a
// link leads elsewhere than the text says.
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(dir, "/") + string(filepath.Separator) + strings.TrimPrefix(path, "./")
}

// program returns the file to run. Relative folders in PATH are skipped: what a
// workspace holds must not stand in for a program.
func (c Config) program() (string, error) {
	name := c.Command[0]
	if isPath(name) {
		return within(c.Dir, name), nil
	}
	path, ok := c.Env["PATH"]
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
		return "", fmt.Errorf("the program %q was not found in PATH; there is no shell, so each word must be an entry of its own in the tool's command", name)
	}
	return "", fmt.Errorf("the program %q was not found in PATH", name)
}

// explainStart finds the cause of a failed start. The system gives one error for
// a missing folder, a missing program and a missing interpreter.
func explainStart(cmd *exec.Cmd, err error) error {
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
		return fmt.Errorf("the interpreter of %q does not exist; check its #! line, which must not end in CRLF", cmd.Path)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("%q is not a program for this system; a script must start with a #! line", cmd.Path)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("permission to run %q in %q was denied; the program must be an executable file", cmd.Path, cmd.Dir)
	case errors.Is(err, syscall.E2BIG):
		return errors.New("the arguments are too long for a command line")
	}
	return err
}

// fingerprint sums up what a call would run. It is a hash, as Env may hold secrets.
func (c *command) fingerprint(call *dyntools.Call) ([]byte, error) {
	var paths []string
	if isPath(c.Command[0]) {
		paths = append(paths, within(c.Dir, c.Command[0]))
	}
	for _, script := range c.scripts {
		paths = append(paths, within(call.Cwd, script))
	}
	files := map[string][]byte{}
	for _, path := range paths {
		sum, err := hashFile(path)
		if err != nil {
			return nil, fmt.Errorf("read what the command would run: %w", err)
		}
		files[path] = sum
	}
	hash := sha256.New()
	err := jsonv2.MarshalWrite(hash, struct {
		Command, PassEnv []string
		Env              map[string]string
		Output           string
		Files            map[string][]byte
	}{c.Command, slices.Sorted(slices.Values(c.PassEnv)), c.Env, c.Output, files}, jsonv2.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return hash.Sum(nil), err
}

// hashFile returns nothing where there is no regular file.
func hashFile(path string) ([]byte, error) {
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
