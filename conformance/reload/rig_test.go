//go:build unix

package reload

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

type object = map[string]any

const (
	userConfig  = "home/config.toml"
	projectFile = "repo/.toolsidecar.toml"
)

// says defines a tool that prints a text.
func says(name, text string) string {
	return fmt.Sprintf("[tools.%s]\ntype = 'command'\ndescription = 'Say %s.'\ncommand = ['printf', '%[2]s']\n", name, text)
}

// runs defines a tool that runs a script.
func runs(name, script string) string {
	return fmt.Sprintf("[tools.%s]\ntype = 'command'\ndescription = 'Run it.'\ncommand = ['sh', '%s']\n", name, script)
}

// machine has a user's config, a repository, and an empty folder in which processes start.
type machine struct {
	t    testing.TB
	root string
}

// newMachine also makes a test parallel.
func newMachine(t testing.TB, config string) *machine {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	root, err := filepath.EvalSymlinks(t.TempDir())
	m := &machine{t, root}
	m.check(err)
	for _, folder := range []string{"home", "repo/.git", "repo/src", "elsewhere"} {
		m.check(os.MkdirAll(m.path(folder), 0o700))
	}
	m.write("repo/.git/HEAD", "ref: refs/heads/main\n")
	m.write(userConfig, config)
	return m
}

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) write(name, text string) {
	m.t.Helper()
	m.check(os.WriteFile(m.path(name), []byte(text), 0o600))
}

func (m *machine) want(text string, passages ...string) {
	m.t.Helper()
	for _, passage := range passages {
		if !strings.Contains(text, passage) {
			m.t.Fatalf("%q is not in:\n%s", passage, text)
		}
	}
}

func (m *machine) command(folder string, args ...string) *exec.Cmd {
	cmd := exec.Command(sidecar.Binary(m.t), args...)
	cmd.Dir = m.path(folder)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.path("home"), "SHOP_KEY=a-test-key",
		"TOOLSIDECAR_CONFIG=" + m.path(userConfig), "TOOLSIDECAR_STATE=" + m.path("state/state.db"),
	}
	return cmd
}

// run returns all that a command prints.
func (m *machine) run(exitCode int, folder string, args ...string) string {
	m.t.Helper()
	cmd := m.command(folder, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exitCode {
		m.t.Fatalf("%q: %v, want exit code %d:\n%s", args, err, exitCode, out)
	}
	return string(out)
}

func (m *machine) trust(folder string) string {
	m.t.Helper()
	return m.run(0, "elsewhere", "trust", "--yes", m.path(folder))
}

// door is a running `serve` or `mcp`.
type door struct {
	*machine
	process *sidecar.Process
	lastID  int
	unread  []sidecar.Message
}

func (m *machine) open(folder string, args ...string) *door {
	process, err := sidecar.Start(m.command(folder, args...))
	m.check(err)
	m.t.Cleanup(func() {
		process.Close()
		if m.t.Failed() {
			m.t.Logf("stderr:\n%s", process.Stderr())
		}
	})
	return &door{machine: m, process: process}
}

// serve starts `serve` with the thread "repo" in the repository, and the thread "other" outside it.
func (m *machine) serve() *door {
	d := m.open("elsewhere", "serve")
	d.request("thread/declare", object{"threadId": "repo", "cwd": m.path("repo/src"), "acceptChanges": true})
	d.request("thread/declare", object{"threadId": "other", "cwd": m.path("elsewhere"), "acceptChanges": true})
	return d
}

func (d *door) take(what string, fits func(sidecar.Message) bool) sidecar.Message {
	d.t.Helper()
	for {
		if i := slices.IndexFunc(d.unread, fits); i >= 0 {
			found := d.unread[i]
			d.unread = slices.Delete(d.unread, i, i+1)
			return found
		}
		message, err := d.process.Next()
		if err != nil {
			for _, unread := range d.unread {
				d.t.Log(unread.Line)
			}
			d.t.Fatalf("waiting for %s: %v", what, err)
		}
		d.unread = append(d.unread, message)
	}
}

// await returns the params of a notification that holds the passages.
func (d *door) await(method string, passages ...string) string {
	d.t.Helper()
	return string(d.take(fmt.Sprint(method, passages), func(m sidecar.Message) bool {
		lacks := func(passage string) bool { return !strings.Contains(m.Line, passage) }
		return m.Method == method && !slices.ContainsFunc(passages, lacks)
	}).Params)
}

// send returns what waits for the reply.
func (d *door) send(method string, params object) (reply func() string) {
	d.t.Helper()
	d.lastID++
	id := fmt.Sprint(d.lastID)
	line, err := json.Marshal(object{"jsonrpc": "2.0", "id": d.lastID, "method": method, "params": params})
	d.check(err)
	_, err = d.process.Write(append(line, '\n'))
	d.check(err)
	return func() string {
		d.t.Helper()
		return d.take("the reply to "+method, func(m sidecar.Message) bool { return string(m.ID) == id }).Line
	}
}

func (d *door) request(method string, params object) string {
	d.t.Helper()
	return d.send(method, params)()
}

func (d *door) begin(thread, tool string) (reply func() string) {
	d.t.Helper()
	id := fmt.Sprint(d.process.Pid(), "-", d.lastID)
	return d.send("item/tool/call", object{"threadId": thread, "turnId": id, "callId": id, "tool": tool, "arguments": object{}})
}

func (d *door) wantCall(thread, tool string, passages ...string) {
	d.t.Helper()
	d.want(d.begin(thread, tool)(), passages...)
}
