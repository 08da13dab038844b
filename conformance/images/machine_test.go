//go:build unix

package images

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const (
	secret                   = "sk-marker-"
	configuredKey, threadKey = secret + "configured", secret + "thread"
	generate, edit           = "generate_image", "edit_image"
	cat                      = `{"prompt":"a cat"}`
)

type object = map[string]any

// machine is a home with a config, a state, a thread's folder and a stand-in. Its
// processes get none of the user's variables, and their proxy to every host but
// loopback is a trap. When the test ends, nothing written may hold a key.
type machine struct {
	testing.TB
	api        *standin.Server
	home, work string
	env        []string
	written    bytes.Buffer
}

func newMachine(tb testing.TB, settings string) *machine {
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	trap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tb.Errorf("a request was meant for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	tb.Cleanup(trap.Close)
	m := &machine{TB: tb, api: standin.New(tb, configuredKey), home: tb.TempDir()}
	m.work = m.home + "/work"
	m.ok(os.Mkdir(m.work, 0o700))
	m.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.home, "HTTPS_PROXY=" + trap.URL, "HTTP_PROXY=" + trap.URL,
		"TOOLSIDECAR_CONFIG=" + m.home + "/config.toml", "TOOLSIDECAR_STATE=" + m.home + "/state.db",
		"OPENAI_BASE_URL=" + m.api.URL, "OPENAI_API_KEY=" + configuredKey,
	}
	m.write("config.toml", []byte("secret_store = 'file'\n[tools.images]\ntype = 'image'\n"+strings.ReplaceAll(settings, "$URL", m.api.URL)))
	tb.Cleanup(m.audit)
	return m
}

func (m *machine) audit() {
	places := map[string][]byte{"the output": m.written.Bytes()}
	for _, path := range must(filepath.Glob(m.home + "/state.db*")) {
		places[path], _ = os.ReadFile(path) // a folder has no text
	}
	for place, text := range places {
		if at := bytes.Index(text, []byte(secret)); at >= 0 {
			m.Errorf("%s holds a key: %q", place, text[max(at-200, 0):at+len(secret)])
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode[T any](text []byte) (value T) {
	if err := json.Unmarshal(text, &value); err != nil {
		panic(fmt.Sprintf("%v: %.500s", err, text))
	}
	return value
}

func (m *machine) ok(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// same compares values as they are printed.
func (m *machine) same(got, want any) {
	m.Helper()
	if a, b := fmt.Sprint(got), fmt.Sprint(want); a != b {
		m.Fatalf("got  %.900s\nwant %.900s", a, b)
	}
}

func (m *machine) has(got string, wants ...string) {
	m.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			m.Fatalf("no %q in: %.3000s", want, got)
		}
	}
}

func (m *machine) posts(want int) {
	m.Helper()
	if got := len(m.api.Requests()); got != want {
		m.Fatalf("the API got %d requests, want %d", got, want)
	}
}

func (m *machine) write(name string, data []byte) { m.ok(os.WriteFile(m.home+"/"+name, data, 0o600)) }
func (m *machine) read(name string) []byte        { return must(os.ReadFile(m.home + "/" + name)) }

// files lists what is below a folder of the home, without following links.
func (m *machine) files(dir string) (names []string) {
	m.ok(fs.WalkDir(os.DirFS(m.home+"/"+dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, path)
		}
		return err
	}))
	return names
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = m.home, m.env
	return cmd
}

// run runs toolsidecar to its end, and returns all that it wrote.
func (m *machine) run(code int, args ...string) string {
	m.Helper()
	cmd := m.command(sidecar.Binary(m), args...)
	out, err := cmd.CombinedOutput()
	if m.written.Write(out); cmd.ProcessState.ExitCode() != code {
		m.Fatalf("%q: %v, want exit code %d\n%s", args, err, code, out)
	}
	return string(out)
}

// host drives one process.
type host struct {
	*machine
	*sidecar.Process
	sent   int
	unread []sidecar.Message
}

func (m *machine) serve() *host { return m.launch("serve") }

func (m *machine) launch(door string) *host {
	h := &host{machine: m, Process: must(sidecar.Start(m.command(sidecar.Binary(m), door, "--log-level", "debug")))}
	m.Cleanup(func() {
		h.Close()
		m.written.WriteString(h.Stderr())
	})
	return h
}

// open starts a sidecar, and declares the thread t.
func (m *machine) open() *host {
	h := m.serve()
	h.declare("t", nil)
	return h
}

func (h *host) declare(thread string, secrets object) string {
	h.Helper()
	return string(h.request("thread/declare", object{"threadId": thread, "cwd": h.work, "secrets": secrets}))
}

func (h *host) await(wanted func(sidecar.Message) bool) sidecar.Message {
	h.Helper()
	for {
		if i := slices.IndexFunc(h.unread, wanted); i >= 0 {
			message := h.unread[i]
			h.unread = slices.Delete(h.unread, i, i+1)
			return message
		}
		message, err := h.Next()
		if h.written.WriteString(message.Line); err != nil {
			h.Fatalf("%v\n%s", err, h.Stderr())
		}
		h.unread = append(h.unread, message)
	}
}

func (h *host) notice(method string) json.RawMessage {
	h.Helper()
	return h.await(func(m sidecar.Message) bool { return m.Method == method }).Params
}

// progress takes the messages that came before the last reply.
func (h *host) progress() (messages []string) {
	for _, m := range h.unread {
		messages = append(messages, decode[struct{ Message string }](m.Params).Message)
	}
	h.unread = nil
	return messages
}

func (h *host) send(method string, params object) int {
	h.sent++
	_, err := h.Write(append(must(json.Marshal(object{"jsonrpc": "2.0", "id": h.sent, "method": method, "params": params})), '\n'))
	h.ok(err)
	return h.sent
}

func (h *host) reply(id int) sidecar.Message {
	h.Helper()
	return h.await(func(m sidecar.Message) bool { return string(m.ID) == fmt.Sprint(id) })
}

func (h *host) result(id int) json.RawMessage {
	h.Helper()
	message := h.reply(id)
	if message.Error != nil {
		h.Fatal(message.Line)
	}
	return message.Result
}

func (h *host) request(method string, params object) json.RawMessage {
	h.Helper()
	return h.result(h.send(method, params))
}

// start sends a call from a place of the form thread/call.
func (h *host) start(place, tool, arguments string) int {
	thread, call, _ := strings.Cut(place, "/")
	return h.send("item/tool/call", object{"threadId": thread, "turnId": "u", "callId": call, "tool": tool, "arguments": json.RawMessage(arguments)})
}

func (h *host) fresh() string { return fmt.Sprintf("t/%d-%d", h.Pid(), h.sent) }

type callResult struct {
	Success      bool
	ContentItems []struct{ Text, ImageURL string }
}

// made is a result that succeeded.
type made struct {
	text     string
	pictures [][]byte
	Notes    []string
	Images   []struct {
		ArtifactID  string `json:"artifact_id"`
		SessionFile string `json:"session_file"`
		Filename    string
	}
}

func (m *machine) unpack(raw json.RawMessage) made {
	m.Helper()
	result := decode[callResult](raw)
	if !result.Success {
		m.Fatalf("the call failed: %.2000s", raw)
	}
	got := decode[made]([]byte(result.ContentItems[0].Text))
	got.text = result.ContentItems[0].Text
	for _, item := range result.ContentItems[1:] {
		head, encoded, _ := strings.Cut(item.ImageURL, ";base64,")
		picture := must(base64.StdEncoding.DecodeString(encoded))
		m.same(head, "data:"+http.DetectContentType(picture))
		got.pictures = append(got.pictures, picture)
	}
	return got
}

func (h *host) make(tool, format string, args ...any) made {
	h.Helper()
	return h.unpack(h.result(h.start(h.fresh(), tool, fmt.Sprintf(format, args...))))
}

// failure returns the text of a call that must fail.
func (h *host) failure(place, tool, arguments string) string {
	h.Helper()
	result := decode[callResult](h.result(h.start(place, tool, arguments)))
	if result.Success {
		h.Fatalf("%.200s succeeded", arguments)
	}
	return result.ContentItems[0].Text
}

func (h *host) lastState() string {
	calls := decode[struct{ Calls []struct{ State string } }](h.request("call/list", nil)).Calls
	return calls[len(calls)-1].State
}

func png(number int) []byte { return standin.Picture("png", number) }
