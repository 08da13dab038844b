//go:build unix

package codex

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// patience bounds every wait. It is reached only when a test fails.
const patience = 30 * time.Second

// mode is how a model calls tools. Its value is a model that calls them so.
type mode string

const (
	plain mode = "mock-model"
	code  mode = "gpt-6.2-sol"
)

// codexConfig keeps Codex from reaching anything but the scripted model.
const codexConfig = `model = %q
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "read-only"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.remote_plugin = false
features.apps = false
features.shell_snapshot = false
features.daemon_auto_start = false
features.daemon_updates = false
%s
[model_providers.mock]
name = "mock"
base_url = %q
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[projects.%q]
trust_level = "trusted"
`

// rig is one user's machine: a home, a workspace, the tools of
// testdata/tools.toml, and a model that the test plays.
type rig struct {
	t     *testing.T
	mode  mode
	codex release
	model *model
	root  string
	// work is the threads' folder, where the tools leave their traces.
	work   string
	stderr transcript
	// terminals counts the tmux servers, each of which has its own socket.
	terminals int
}

func eachMode(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for name, m := range map[string]mode{"plain": plain, "code": code} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, m)) })
	}
}

// newRig also makes the test parallel.
func newRig(t *testing.T, m mode) *rig {
	t.Parallel()
	need(t, "node")
	need(t, "ps")
	// Not t.TempDir, whose long name leaves no room for a socket's path.
	root := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "codex"))))
	r := &rig{t: t, mode: m, root: root, work: filepath.Join(root, "work")}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("stderr:\n%s", r.stderr.String())
		}
		r.check(os.RemoveAll(root))
	})
	r.model = newModel(t)
	for _, folder := range []string{"bin", "home", "codex", "tmp", "work"} {
		r.check(os.Mkdir(r.path(folder), 0o700))
	}
	r.check(os.Symlink(sidecar.Binary(t), r.path("bin/toolsidecar")))
	r.write("tools.toml", string(must(os.ReadFile("testdata/tools.toml"))))
	return r.useCodex(pinned)
}

// need finds a real peer.
func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("a real peer is missing: %v", err)
	} else if err != nil {
		t.Skipf("a real peer is missing (`npm ci` in conformance/peers installs Codex): %v", err)
	}
	return path
}

// configureCodex adds top-level settings to Codex's config.
func (r *rig) configureCodex(settings string) {
	model := string(r.mode)
	if r.mode == code {
		model = r.codex.codeModel
		settings = r.codex.codeSettings + settings
	}
	r.write("codex/config.toml", fmt.Sprintf(codexConfig, model, settings, r.model.url, r.work))
}

// editTools replaces a passage of the tools' config.
func (r *rig) editTools(old, replacement string) {
	r.t.Helper()
	tools := r.read("tools.toml")
	contains(r.t, "the config", tools, old)
	r.write("tools.toml", strings.ReplaceAll(tools, old, replacement))
}

func (r *rig) path(name string) string { return filepath.Join(r.root, name) }

func (r *rig) write(name, content string) {
	r.t.Helper()
	r.check(os.WriteFile(r.path(name), []byte(content), 0o600))
}

// read returns "" for a file that is not there.
func (r *rig) read(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(r.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		r.check(err)
	}
	return string(content)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// wantEffects checks all that the tools with effects have done.
func (r *rig) wantEffects(want ...string) {
	r.t.Helper()
	if got := strings.Fields(r.read("work/effects")); strings.Join(got, " ") != strings.Join(want, " ") {
		r.t.Fatalf("the effects are %q, want %q", got, want)
	}
}

// command runs in the rig's root, with nothing of the real user's but PATH.
func (r *rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if program == "toolsidecar" || program == "codex" {
		program = r.path("bin/" + program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = r.root, &r.stderr, time.Second
	cmd.Env = []string{
		"PATH=" + r.path("bin") + ":" + os.Getenv("PATH"), "LANG=C.UTF-8", "TERM=xterm-256color",
		"HOME=" + r.path("home"), "CODEX_HOME=" + r.path("codex"), "TMPDIR=" + r.path("tmp"),
		"TOOLSIDECAR_CONFIG=" + r.path("tools.toml"), "TOOLSIDECAR_STATE=" + r.path("state.db"),
	}
	return cmd
}

// run returns the stdout of a command that must succeed.
func (r *rig) run(program string, args ...string) string {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := r.command(ctx, program, args...).Output()
	if err != nil {
		r.t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

type interaction struct {
	ID, Tool, Kind string
	Detached       bool
}

// inbox waits until exactly n questions are open.
func (r *rig) inbox(n int) (open []interaction) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("%d open questions", n), func() bool {
		open = decode[[]interaction](r.t, []byte(r.run("toolsidecar", "inbox", "--json")))
		return len(open) == n
	})
	return open
}

// eventually polls for what sends no event: a file, a process, a screen.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(40 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func contains(t *testing.T, what, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("%s lacks %q:\n%.6000s", what, want, text)
		}
	}
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %.2000s", err, data)
	}
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// transcript is output that may be read while processes write it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
