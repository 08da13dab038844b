//go:build unix

package web

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// machine is a folder with a state, on which the page and sidecars run.
type machine struct {
	*testing.T
	home string
}

func newMachine(t *testing.T) machine {
	return machine{t, t.TempDir()}
}

func (m machine) command(args ...string) *exec.Cmd {
	tools := must(filepath.Abs("testdata"))
	cmd := exec.Command(sidecar.Binary(m), args...)
	cmd.Dir = m.home
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + m.home,
		"TOOLS=" + tools,
		"TOOLSIDECAR_CONFIG=" + filepath.Join(tools, "tools.toml"),
		"TOOLSIDECAR_STATE=" + filepath.Join(m.home, "state.db"),
	}
	return cmd
}

// server is a running `toolsidecar web`.
type server struct {
	machine
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
}

func (m machine) web(flags ...string) *server {
	s := &server{machine: m, cmd: m.command(append([]string{"web"}, flags...)...)}
	s.cmd.Stderr = &s.stderr
	s.stdin = must(s.cmd.StdinPipe())
	stdout := must(s.cmd.StdoutPipe())
	s.stdout = bufio.NewReader(stdout)
	m.ok(s.cmd.Start())
	m.ok(stdout.(*os.File).SetReadDeadline(time.Now().Add(4 * sidecar.Patience)))
	m.Cleanup(s.stop)
	return s
}

// link returns the next link that the server prints.
func (s *server) link() string {
	s.Helper()
	line, err := s.stdout.ReadString('\n')
	s.ok(err)
	_, link, _ := strings.Cut(line, ": ")
	return strings.TrimSpace(link)
}

func (s *server) linkFor(name string) string {
	s.Helper()
	must(io.WriteString(s.stdin, name+"\n"))
	return s.link()
}

func (s *server) stop() {
	if s.cmd.ProcessState != nil {
		return
	}
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	if err := s.cmd.Wait(); err != nil {
		s.Errorf("toolsidecar web: %v\n%s", err, &s.stderr)
	}
}

// agent is a live sidecar.
type agent struct {
	machine
	process *sidecar.Process
	lastID  int
}

func (m machine) agent(name string) *agent {
	a := &agent{machine: m, process: must(sidecar.Start(m.command("serve", "--agent", name)))}
	m.Cleanup(a.process.Close)
	m.ok(a.process.Send(0, "initialize", json.RawMessage(`{"clientInfo":{"name":"test"}}`)))
	a.result()
	return a
}

func (a *agent) call(tool, arguments string) {
	a.lastID++
	a.ok(a.process.Send(a.lastID, "item/tool/call", map[string]any{
		"threadId":  "thread",
		"turnId":    "turn",
		"callId":    strconv.Itoa(a.lastID),
		"tool":      tool,
		"arguments": json.RawMessage(arguments),
	}))
}

// result returns the texts of the next reply.
func (a *agent) result() (text string) {
	a.Helper()
	for {
		message, err := a.process.Next()
		a.ok(err)
		if message.Method != "" {
			continue
		}
		var result struct{ ContentItems []struct{ Text string } }
		a.ok(json.Unmarshal(message.Result, &result))
		for _, item := range result.ContentItems {
			text += item.Text + "\n"
		}
		return text
	}
}

func (m machine) ok(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) has(text string, passages ...string) {
	m.Helper()
	for _, passage := range passages {
		if !strings.Contains(text, passage) {
			m.Fatalf("%q is missing from %.3000s", passage, text)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
