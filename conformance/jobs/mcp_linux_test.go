package jobs

import (
	"bufio"
	"context"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const token = "5b2d4f607f3a9c1e"

// mcpHost is the official Go client, which answers each question with "eu".
type mcpHost struct {
	*machine
	session *mcp.ClientSession
	server  *exec.Cmd
}

type withToken struct{}

func (withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+token)
	return http.DefaultTransport.RoundTrip(r)
}

// listen starts a server on HTTP, and returns the transport to it.
func (h *mcpHost) listen() mcp.Transport {
	h.server = h.command("mcp", "--http", "127.0.0.1:0")
	h.server.Env = append(h.server.Env, "TOOLSIDECAR_TOKEN="+token)
	stderr, err := h.server.StderrPipe()
	h.must(err)
	h.must(h.server.Start())
	h.Cleanup(func() {
		_ = h.server.Process.Kill()
		_ = h.server.Wait()
	})
	line, err := bufio.NewReader(stderr).ReadString('\n')
	h.must(err)
	return &mcp.StreamableClientTransport{
		Endpoint:   regexp.MustCompile(`http://[\d.:]+/mcp`).FindString(line),
		HTTPClient: &http.Client{Transport: withToken{}},
		MaxRetries: -1,
	}
}

func (m *machine) connect(transport, revision string) *mcpHost {
	m.Helper()
	h := &mcpHost{machine: m, server: m.command("mcp")}
	var to mcp.Transport = &mcp.CommandTransport{Command: h.server}
	if transport == "http" {
		to = h.listen()
	}
	answer := func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "accept", Content: object{"answer": "eu"}}, nil
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "go", Version: "1"}, &mcp.ClientOptions{ElicitationHandler: answer})
	var err error
	h.session, err = client.Connect(m.Context(), to, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	m.must(err)
	m.Cleanup(func() { _ = h.session.Close() }) // It fails if the server has been killed.
	return h
}

// call returns the text of a call that succeeds.
func (h *mcpHost) call(tool string, arguments object) string {
	h.Helper()
	got, err := h.session.CallTool(h.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	h.must(err)
	var text string
	for _, content := range got.Content {
		text += content.(*mcp.TextContent).Text
	}
	if got.IsError {
		h.Fatalf("%s failed: %s", tool, text)
	}
	return text
}

func (h *mcpHost) begin(tool string, arguments object) string {
	h.Helper()
	got := decode[handle](h.machine, []byte(h.call(tool, arguments)))
	h.contains(got.Note, "job_status")
	return got.Job
}

func TestMCPHostFindsItsJobsAfterARestart(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		for _, revision := range []string{"2025-06-18", "2026-07-28"} {
			t.Run(transport+"/"+revision, func(t *testing.T) {
				m := newMachine(t, holdTool("hold", "asks = true"))
				h := m.connect(transport, revision)
				asking := h.begin("hold", object{"name": "a", "question": "Which region?"})
				m.held("a")
				unwanted := h.begin("hold", object{"name": "b"})
				m.held("b")
				_ = h.session.Close() // It ends stdin, or the session.
				_ = h.server.Process.Signal(syscall.SIGKILL)

				h = m.connect(transport, revision)
				m.contains(h.call("job_status", object{"job": asking}), "running")
				m.contains(h.call("read_output", object{"id": asking}), "started a")
				h.call("job_stop", object{"job": unwanted})
				m.gone("b")
				m.release("a")
				m.awaitState(asking, "waiting")
				m.contains(h.call("job_status", object{"job": asking, "wait_seconds": 25}), "answered eu", "done a")
				m.equal(m.read("effects"), "a\n")
			})
		}
	}
}

func TestMCPHostGetsAHandleForAWrappedTool(t *testing.T) {
	m := newMachine(t, serverTable+"tools.slow.background = true")
	m.needNode()
	h := m.connect("stdio", "2025-06-18")
	list, err := h.session.ListTools(t.Context(), nil)
	m.must(err)
	hasSchema := func(name string) bool {
		return slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == name && tool.OutputSchema != nil })
	}
	m.equal(hasSchema("s_slow"), false)
	m.equal(hasSchema("s_other"), true)
	job := h.begin("s_slow", object{"file": filepath.Join(m.workspace, "a.go")})
	m.release("a")
	m.contains(h.call("job_status", object{"job": job, "wait_seconds": 25}), "completed", "found")
}
