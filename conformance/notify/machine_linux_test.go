package notify

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

type object = map[string]any

// hold runs until the file "go" appears, or its folder is gone.
const hold = `["sh", "-c", "echo $PPID > started; until [ -e go ] || [ ! -e started ]; do sleep 0.05; done"]`

const tools = `
builtins = ["echo"]
tools.deploy = { type = "command", description = "Deploy.", command = ["true"], approval = true }
tools.hold = { type = "command", description = "Hold.", command = ` + hold + ` }
tools.job.type = "command"
tools.job.description = "Job."
tools.job.command = ` + hold + `
tools.job.background = true
tools.job.background_after = "0s"
tools.env = { type = "command", description = "Env.", command = ["env"] }
tools.ask.type = "command"
tools.ask.description = "Ask."
tools.ask.asks = true
tools.ask.command = ["sh", "-c", 'exec "$TOOLSIDECAR" ask "$1"', "sh", "{text}"]
tools.ask.args.text = { type = "string" }
`

// machine is a folder with a config and a state, and an endpoint.
type machine struct {
	*testing.T
	*endpoint
	dir string
	env []string
}

// newMachine takes [[notify]] tables, in which URL stands for the endpoint's address.
func newMachine(t *testing.T, tables string) *machine {
	t.Helper()
	t.Parallel()
	m := &machine{T: t, dir: t.TempDir(), endpoint: newEndpoint(t), env: []string{"SIGNING=" + secret}}
	m.write("config.toml", tools+strings.ReplaceAll(tables, `"URL`, `"`+m.url))
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) write(name, text string) {
	m.Helper()
	m.must(os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600))
}

func (m *machine) await(what string, done func() bool) {
	m.Helper()
	for deadline := time.Now().Add(sidecar.Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.Fatalf("waited in vain for %s", what)
		}
	}
}

// awaitLine returns a file's text once that ends a line.
func (m *machine) awaitLine(name string) string {
	m.Helper()
	var text []byte
	m.await(name, func() bool {
		text, _ = os.ReadFile(filepath.Join(m.dir, name)) // A file that is missing is empty.
		return strings.HasSuffix(string(text), "\n")
	})
	return strings.TrimSpace(string(text))
}

func (m *machine) awaitExit(pid string) {
	m.Helper()
	m.await("the end of process "+pid, func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func (m *machine) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.Context(), sidecar.Binary(m), args...)
	cmd.Dir = m.dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + m.dir,
		"TOOLSIDECAR_CONFIG=" + filepath.Join(m.dir, "config.toml"),
		"TOOLSIDECAR_STATE=" + filepath.Join(m.dir, "state.db"),
	}, m.env...)
	return cmd
}

// run runs toolsidecar, which must succeed, and returns all that it printed.
func (m *machine) run(args ...string) string {
	m.Helper()
	printed, err := m.command(args...).CombinedOutput()
	if err != nil {
		m.Fatalf("toolsidecar %q: %v\n%s", args, err, printed)
	}
	return string(printed)
}

func (m *machine) equal(got, want any) {
	m.Helper()
	if got != want {
		m.Fatalf("got %v, want %v", got, want)
	}
}

func (m *machine) contains(text, part string) {
	m.Helper()
	if !strings.Contains(text, part) {
		m.Fatalf("%q is missing from:\n%.3000s", part, text)
	}
}

func (m *machine) lacks(text string, parts ...string) {
	m.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			m.Fatalf("%q is in:\n%.3000q", part, text)
		}
	}
}

// host talks to one process of the sidecar.
type host struct {
	*machine
	process *sidecar.Process
}

func (m *machine) start(args ...string) *host {
	m.Helper()
	process, err := sidecar.Start(m.command(args...))
	m.must(err)
	m.Cleanup(func() {
		process.Close()
		if m.Failed() {
			m.Logf("the log of %q:\n%.3000s", args, process.Stderr())
		}
	})
	return &host{machine: m, process: process}
}

// serve returns once the sidecar has opened the state.
func (m *machine) serve(flags ...string) *host {
	m.Helper()
	h := m.start(append([]string{"serve"}, flags...)...)
	h.request("job/list", nil)
	return h
}

// submit sends a call in a thread of its own. id is that of the request, the thread and the call.
func (h *host) submit(id, tool string, arguments object) {
	h.Helper()
	params := object{"threadId": id, "turnId": "1", "callId": id, "tool": tool, "arguments": arguments}
	h.must(h.process.Send(id, "item/tool/call", params))
}

func (h *host) reply(id string) string {
	h.Helper()
	for {
		message, err := h.process.Next()
		h.must(err)
		if string(message.ID) != fmt.Sprintf("%q", id) {
			continue
		}
		if message.Error != nil {
			h.Fatal(message.Line)
		}
		return string(message.Result)
	}
}

func (h *host) call(id, tool string, arguments object) string {
	h.Helper()
	h.submit(id, tool, arguments)
	return h.reply(id)
}

func (h *host) request(method string, params object) string {
	h.Helper()
	h.must(h.process.Send(method, method, params))
	return h.reply(method)
}

func (h *host) awaitLog(part string) {
	h.Helper()
	h.await(part+" in the log", func() bool { return strings.Contains(h.process.Stderr(), part) })
}

func (h *host) signal(signal syscall.Signal) {
	h.Helper()
	h.must(h.process.Signal(signal))
	_, err := h.process.Wait()
	h.must(err)
}

// quit returns once the sidecar has sent all that is due, and has exited.
func (h *host) quit() {
	h.Helper()
	h.must(h.process.CloseInput())
	code, err := h.process.Wait()
	h.must(err)
	h.equal(code, 0)
}

type notification struct {
	ID, Type string
	Data     struct {
		Agent, CallID, Tool, State, Job string
		Question                        struct{ ID, Kind, Title string }
	}
	// Text is all that a chat's message has.
	Text string
}

func (m *machine) decode(text string) (n notification) {
	m.Helper()
	m.must(json.Unmarshal([]byte(text), &n))
	return n
}
