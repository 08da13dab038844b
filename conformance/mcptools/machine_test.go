//go:build unix

package mcptools

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

type object = map[string]any

// machine is a folder with a config and a state file.
type machine struct {
	t      *testing.T
	ctx    context.Context
	folder string
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	sidecar.Binary(t)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	return &machine{t, ctx, must(filepath.EvalSymlinks(t.TempDir()))}
}

func (m *machine) path(name string) string { return filepath.Join(m.folder, name) }

func (m *machine) write(name, format string, args ...any) {
	must(0, os.WriteFile(m.path(name), fmt.Appendf(nil, format, args...), 0o600))
}

func (m *machine) read(name string) string {
	text, _ := os.ReadFile(m.path(name))
	return string(text)
}

// peer returns the script of a real server.
func (m *machine) peer(name string) string {
	m.need("node")
	return m.need(must(filepath.Abs("../peers/node_modules/.bin/mcp-" + name)))
}

func (m *machine) need(program string) string {
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		m.t.Fatalf("a real peer is missing: %v", err)
	} else if err != nil {
		m.t.Skipf("a real peer is missing (`npm ci` in conformance/peers installs the servers): %v", err)
	}
	return path
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = m.folder, time.Second
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.folder, "UNSHARED=marker",
		"TOOLSIDECAR_CONFIG=tools.toml", "TOOLSIDECAR_STATE=" + m.path("state.db"),
	}
	return cmd
}

// run returns all that toolsidecar prints.
func (m *machine) run(exit int, args ...string) string {
	m.t.Helper()
	cmd := m.command(sidecar.Binary(m.t), args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit {
		m.t.Fatalf("%q: %v, want the exit code %d\n%s", args, err, exit, out)
	}
	return string(out)
}

// listen starts server-everything on HTTP. The port "0" is any free one.
func (m *machine) listen(port string) (got string, kill func()) {
	cmd := m.command("node", "--import", must(filepath.Abs("testdata/loopback.mjs")), m.peer("server-everything"), "streamableHttp")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "PORT=" + port}
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	var reader sync.WaitGroup
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		reader.Wait()
		_ = cmd.Wait()
	})
	m.t.Cleanup(kill)
	for lines.Scan() {
		if got, found := strings.CutPrefix(lines.Text(), "port "); found {
			reader.Go(func() {
				for more := true; more; {
					more = lines.Scan()
				}
			})
			return got, kill
		}
	}
	m.t.Fatal("the server did not listen")
	return "", nil
}

// host drives `toolsidecar serve`, one request at a time.
type host struct {
	warning string // the one line that the log must have, if any
	*sidecar.Process
	t        *testing.T
	sent     int
	progress []string
	called   []string
	// answer is what each question gets, and asked are their params.
	answer object
	asked  []string
}

func (m *machine) serve() *host {
	h := &host{Process: must(sidecar.Start(m.command(sidecar.Binary(m.t), "serve"))), t: m.t}
	m.t.Cleanup(h.Close)
	return h
}

func (h *host) request(method string, params object) json.RawMessage {
	h.t.Helper()
	h.sent++
	must(0, h.Send(h.sent, method, params))
	for {
		switch m := must(h.Next()); {
		case m.Error != nil:
			h.t.Fatalf("%s: %s\n%s", method, m.Line, h.Stderr())
		case string(m.ID) == fmt.Sprint(h.sent):
			return m.Result
		case m.Method == "item/tool/progress":
			h.progress = append(h.progress, decode[struct{ Message string }](m.Params).Message)
		case m.Method == "interaction/requested":
			h.asked = append(h.asked, string(m.Params))
			id := decode[struct{ ID string }](m.Params).ID
			must(0, h.Send(id, "interaction/resolve", object{"id": id, "action": "submit", "value": h.answer}))
		}
	}
}

// call returns the texts and the data URLs of a result.
func (h *host) call(success bool, tool, arguments string, parts ...string) string {
	h.t.Helper()
	h.called = append(h.called, tool)
	raw := h.request("item/tool/call", object{
		"threadId": "t", "turnId": "1", "callId": fmt.Sprint(h.Pid(), "-", h.sent), "tool": "s_" + tool, "arguments": json.RawMessage(arguments),
	})
	result := decode[struct {
		Success      bool
		ContentItems []struct{ Text, ImageURL string }
	}](raw)
	var text string
	for _, item := range result.ContentItems {
		text += item.Text + item.ImageURL + "\n"
	}
	if result.Success != success {
		h.t.Fatalf("%s: %.2000s", tool, raw)
	}
	contains(h.t, text, parts...)
	return text
}

func (h *host) works(tool, arguments string, parts ...string) string {
	h.t.Helper()
	return h.call(true, tool, arguments, parts...)
}

func (h *host) fails(tool, arguments string, parts ...string) {
	h.t.Helper()
	h.call(false, tool, arguments, parts...)
}

// finish checks that every tool was called, and that none was left out.
func (h *host) finish() {
	h.t.Helper()
	for _, tool := range decode[struct{ Tools []struct{ Name string } }](h.request("tools/list", object{})).Tools {
		if !slices.Contains(h.called, strings.TrimPrefix(tool.Name, "s_")) {
			h.t.Errorf("%s was not called", tool.Name)
		}
	}
	h.request("shutdown", object{})
	if exit := must(h.Wait()); exit != 0 || !strings.Contains(h.Stderr(), h.warning) || strings.Count(h.Stderr(), "\n") > min(len(h.warning), 1) {
		h.t.Fatalf("exit %d: %s", exit, h.Stderr())
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%.3000q lacks %q", text, part)
		}
	}
}

func decode[T any](raw json.RawMessage) (value T) {
	must(0, json.Unmarshal(raw, &value))
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
