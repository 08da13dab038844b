//go:build unix

package commands

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// machine has a folder for the config, and another that is the agent's workspace.
type machine struct {
	*testing.T
	home      string
	workspace string
	path      string // the sidecar's PATH
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := &machine{
		T: t,
		// The name tries the quoting of every path that is put in a script.
		home:      filepath.Join(root, "it's my config"),
		workspace: filepath.Join(root, "workspace"),
		path:      os.Getenv("PATH"),
	}
	m.must(os.Mkdir(m.home, 0o700))
	m.must(os.Mkdir(m.workspace, 0o700))
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// need returns the path of a real program. Without it the test skips, but in CI it fails.
func (m *machine) need(program string) string {
	m.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "true" {
		m.Skip(err)
	}
	m.must(err)
	return path
}

// write makes an executable file, with its folders.
func (m *machine) write(folder, name, content string) {
	m.Helper()
	path := filepath.Join(folder, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	// A fork while the file is open would make running it fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	m.must(os.WriteFile(path, []byte(content), 0o700))
}

// configure writes a config whose one tool, t, has that command and further keys.
func (m *machine) configure(command string, keys ...string) {
	m.Helper()
	lines := []string{"[tools.t]", `type = "command"`, `description = "A test."`, "command = " + command}
	m.write(m.home, "config.toml", strings.Join(append(lines, keys...), "\n"))
}

func (m *machine) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.Context(), sidecar.Binary(m), args...)
	cmd.Dir = m.workspace
	cmd.Env = []string{
		"PATH=" + m.path,
		"HOME=" + m.home,
		"TOOLSIDECAR_CONFIG=" + filepath.Join(m.home, "config.toml"),
		"TOOLSIDECAR_STATE=" + filepath.Join(m.home, "state", "state.db"),
	}
	return cmd
}

// expect runs toolsidecar in the workspace, checks its exit code and returns what it printed.
func (m *machine) expect(code int, args ...string) string {
	m.Helper()
	cmd := m.command(args...)
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		m.must(err)
	}
	if got := cmd.ProcessState.ExitCode(); got != code {
		m.Fatalf("toolsidecar %q exits with %d, want %d:\n%s", args, got, code, output)
	}
	return strings.TrimSpace(string(output))
}

type arguments map[string]any

func (a arguments) String() string {
	text, _ := json.Marshal(a)
	return string(text)
}

func (m *machine) succeeds(a arguments, want string) {
	m.Helper()
	if got := m.expect(0, "call", "t", a.String()); got != want {
		m.Errorf("with %s the result is %q, want %q", a, got, want)
	}
}

func (m *machine) fails(a arguments, want string) {
	m.Helper()
	m.contains(m.expect(1, "call", "t", a.String()), want)
}

func (m *machine) contains(text, want string) {
	m.Helper()
	if !strings.Contains(text, want) {
		m.Errorf("%q is missing from:\n%s", want, text)
	}
}
