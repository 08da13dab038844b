//go:build unix

package connections

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const marker = "sk-marker-7d2b91c4e6"

// machine is a home folder with a config and a state. Its processes get none of
// the user's variables, and so reach neither their bus nor their keyring. When the
// test ends, nothing that they wrote may hold a secret.
type machine struct {
	*testing.T
	ctx     context.Context
	home    string
	env     []string
	secrets []string
	written bytes.Buffer
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	sidecar.Binary(t)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	home := must(os.MkdirTemp("", "home")) // short enough for a socket's path
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	m := &machine{T: t, ctx: ctx, home: home, secrets: []string{marker[:12], marker[8:]}, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "XDG_RUNTIME_DIR=" + home,
		"DBUS_SESSION_BUS_ADDRESS=unix:path=" + home + "/bus", "DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + home + "/no-bus",
		"TOOLSIDECAR_CONFIG=" + home + "/config.toml", "TOOLSIDECAR_STATE=" + home + "/state.db",
	}}
	t.Cleanup(m.audit)
	return m
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (m *machine) ok(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) has(got string, wants ...string) {
	m.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			m.Fatalf("no %q in: %s", want, got)
		}
	}
}

func (m *machine) configure(text string) {
	m.ok(os.WriteFile(filepath.Join(m.home, "config.toml"), []byte(text), 0o600))
}

// audit searches all stdout and stderr, and the state file with its write-ahead log.
func (m *machine) audit() {
	places := map[string][]byte{"the output": m.written.Bytes()}
	for _, path := range must(filepath.Glob(m.home + "/state.db*")) {
		places[path], _ = os.ReadFile(path) // a folder of locks has no text
	}
	for place, text := range places {
		for _, secret := range m.secrets {
			if at := bytes.Index(text, []byte(secret)); at >= 0 {
				m.Errorf("%s holds a secret: %q", place, text[max(at-200, 0):at+len(secret)])
			}
		}
	}
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = m.home, m.env, time.Second
	return cmd
}

// run runs toolsidecar to its end, and returns all that it wrote.
func (m *machine) run(code int, stdin string, args ...string) string {
	m.Helper()
	cmd := m.command(sidecar.Binary(m), args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if m.written.Write(out); cmd.ProcessState.ExitCode() != code {
		m.Fatalf("%q: %v, want exit code %d\n%s", args, err, code, out)
	}
	return string(out)
}

// host drives one `toolsidecar serve`.
type host struct {
	*machine
	process *sidecar.Process
	sent    int
	unread  []sidecar.Message
}

func (m *machine) serve() *host {
	h := &host{machine: m, process: must(sidecar.Start(m.command(sidecar.Binary(m), "serve", "--log-level", "debug")))}
	m.Cleanup(func() {
		defer h.process.Close()
		_ = h.process.CloseInput()
		for err := error(nil); err == nil; {
			if err = h.read(); err != nil && !errors.Is(err, io.EOF) {
				m.Error(err)
			}
		}
		if code, err := h.process.Wait(); code != 0 || err != nil || m.Failed() {
			m.Errorf("serve ended with %d (%v):\n%s", code, err, h.process.Stderr())
		}
		m.written.WriteString(h.process.Stderr())
	})
	return h
}

func (h *host) read() error {
	message, err := h.process.Next()
	h.written.WriteString(message.Line + "\n")
	h.unread = append(h.unread, message)
	return err
}

func (h *host) await(wanted func(sidecar.Message) bool) sidecar.Message {
	h.Helper()
	for {
		if i := slices.IndexFunc(h.unread, wanted); i >= 0 {
			message := h.unread[i]
			h.unread = slices.Delete(h.unread, i, i+1)
			return message
		}
		h.ok(h.read())
	}
}

func (h *host) notice(method string) string {
	h.Helper()
	return string(h.await(func(m sidecar.Message) bool { return m.Method == method }).Params)
}

func (h *host) send(method, params string) (id int) {
	h.sent++
	h.ok(h.process.Send(h.sent, method, json.RawMessage(params)))
	return h.sent
}

func (h *host) reply(id int) string {
	h.Helper()
	message := h.await(func(m sidecar.Message) bool { return string(m.ID) == fmt.Sprint(id) })
	if message.Error != nil {
		h.Fatal(message.Line)
	}
	return string(message.Result)
}

func (h *host) request(method, params string) string {
	h.Helper()
	return h.reply(h.send(method, params))
}

func (h *host) start(tool, arguments string) (id int) {
	return h.send("item/tool/call", fmt.Sprintf(`{"threadId":"t%d","turnId":"u","callId":"c%d","tool":%q,"arguments":%s}`, h.process.Pid(), h.sent, tool, arguments))
}

// text returns the text of a call's result.
func (h *host) text(id int, success bool) (text string) {
	h.Helper()
	reply := h.reply(id)
	result := decode[struct {
		ContentItems []struct{ Text string }
		Success      bool
	}](reply)
	if result.Success != success {
		h.Fatalf("want success %t: %s", success, reply)
	}
	for _, item := range result.ContentItems {
		text += item.Text
	}
	return text
}

func (h *host) call(tool, arguments string) string {
	h.Helper()
	return h.text(h.start(tool, arguments), true)
}

func decode[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("%v: %s", err, text))
	}
	return value
}

// failure is an auth failure, as a model reads it.
type failure struct {
	Code, Message string
	Retryable     *bool
	Details       struct {
		Category, Connection string
		Recovery             map[string]string
	}
}

// refused calls a tool that must fail with a code, and checks the failure's
// shape: its recovery has just the fields named, and each tool in it is declared.
func (h *host) refused(tool, code string, fields ...string) failure {
	h.Helper()
	text := h.text(h.start(tool, "{}"), false)
	h.has(text, `{"error":{"code":"`+code+`"`)
	f := decode[struct{ Error failure }](text).Error
	fields = append(fields, "listConnectionsTool")
	if f.Message == "" || f.Retryable == nil || *f.Retryable || f.Details.Category != "authentication" || len(f.Details.Recovery) != len(fields) {
		h.Fatalf("want a recovery with %q: %s", fields, text)
	}
	declared := h.request("thread/declare", "{}")
	for _, field := range fields {
		if h.has(text, `"`+field+`":"`); strings.HasSuffix(field, "Tool") {
			h.has(declared, `"name":"`+f.Details.Recovery[field]+`"`)
		}
	}
	return f
}

// link follows a failure's hint.
func (h *host) link(f failure) string {
	h.Helper()
	arguments := fmt.Sprintf(`{"connection":%q}`, f.Details.Connection)
	if tool := f.Details.Recovery["startOAuthTool"]; tool != "" {
		return decode[map[string]string](h.call(tool, arguments))["authorizationUrl"]
	}
	return decode[map[string]string](h.call(f.Details.Recovery["createConnectionTool"], arguments))["url"]
}
