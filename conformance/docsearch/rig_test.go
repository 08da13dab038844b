//go:build unix

package docsearch

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// machine is a home folder with a config, whose search tool is named docs. Its
// processes get no variable of the test's own, so none finds a real cloud.
type machine struct {
	testing.TB
	home string
	env  []string
}

func newMachine(tb testing.TB, keys string, env ...string) *machine {
	m := &machine{tb, tb.TempDir(), env}
	m.configure(keys)
	return m
}

func (m *machine) configure(keys string) {
	if !strings.HasPrefix(keys, "type") {
		keys = "type = 'hierarchical_document'\n" + keys
	}
	m.write("config.toml", "builtins = ['echo']\n[tools.docs]\ndescription = 'Search.'\n"+keys)
}

func (m *machine) write(name, content string) {
	path := filepath.Join(m.home, name)
	check(m, os.MkdirAll(filepath.Dir(path), 0o700))
	check(m, os.WriteFile(path, []byte(content), 0o600))
}

// files returns the names of the files under a folder of the home.
func (m *machine) files(folder string) (names []string) {
	_ = filepath.WalkDir(filepath.Join(m.home, folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, strings.TrimPrefix(path, m.home))
		}
		return nil // a job may remove a folder meanwhile
	})
	return names
}

// host is a running toolsidecar serve.
type host struct {
	testing.TB
	*sidecar.Process
	requests int
	job      job // as last announced
}

type job struct {
	State, Message, ErrorDetail string
	Progress                    struct{ DocumentsProcessed, TotalDocuments int }
}

func (j job) ended() bool { return j.State == "completed" || j.State == "failed" }

func (m *machine) serve() *host {
	cmd := exec.Command(sidecar.Binary(m), "serve", "--config", filepath.Join(m.home, "config.toml"), "--state", filepath.Join(m.home, "state", "state.db"))
	cmd.Env = append([]string{"HOME=" + m.home, "TMPDIR=" + m.home}, m.env...)
	process, err := sidecar.Start(cmd)
	check(m, err)
	m.Cleanup(process.Close)
	return &host{TB: m.TB, Process: process}
}

func (h *host) next() sidecar.Message {
	h.Helper()
	message, err := h.Next()
	if err != nil {
		h.Fatalf("%v\n%s", err, h.Stderr())
	}
	if message.Method == "tool/init/updated" {
		h.job = job{}
		check(h, json.Unmarshal(message.Params, &h.job))
	}
	return message
}

func (h *host) request(method string, params, result any) {
	h.Helper()
	h.requests++
	check(h, h.Send(h.requests, method, params))
	for {
		if message := h.next(); message.Error != nil {
			h.Fatal(message.Line)
		} else if message.ID != nil {
			check(h, json.Unmarshal(message.Result, result))
			return
		}
	}
}

func (h *host) start(force bool) {
	h.Helper()
	h.request("tool/init/start", map[string]any{"tool": "docs", "force": force}, &h.job)
}

func (h *host) await() job {
	h.Helper()
	for !h.job.ended() {
		h.next()
	}
	return h.job
}

// completes runs a job, whose message must have each of the passages.
func (h *host) completes(passages ...string) job {
	h.Helper()
	if h.start(false); h.await().State != "completed" {
		h.Fatalf("the job failed: %s", h.job.ErrorDetail)
	}
	contains(h, h.job.Message, passages...)
	return h.job
}

func (h *host) fails(passages ...string) job {
	h.Helper()
	if h.start(false); h.await().State != "failed" {
		h.Fatalf("the job did not fail: %s", h.job.Message)
	}
	contains(h, h.job.ErrorDetail, passages...)
	return h.job
}

func (h *host) call(tool string, arguments any) (text string, success bool) {
	h.Helper()
	var result struct {
		ContentItems []struct{ Text string }
		Success      bool
	}
	h.request("item/tool/call", map[string]any{"threadId": "t", "turnId": "1", "callId": strconv.Itoa(h.requests), "tool": tool, "arguments": arguments}, &result)
	return result.ContentItems[0].Text, result.Success
}

type query struct {
	Query string `json:"query"`
	Limit int    `json:"limit,omitzero"`
	Mode  string `json:"mode,omitzero"`
}

type answer struct {
	Mode, Note string
	Results    []struct{ Source, Text string }
}

func (h *host) search(q query) (a answer) {
	h.Helper()
	text, success := h.call("docs", q)
	if !success {
		h.Fatal(text)
	}
	check(h, json.Unmarshal([]byte(text), &a))
	return a
}

// finds requires that exactly these sources have a word.
func (h *host) finds(word string, want ...string) {
	h.Helper()
	var got []string
	for _, result := range h.search(query{Query: word}).Results {
		got = append(got, result.Source)
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		h.Fatalf("%q is found in %q, want %q", word, got, want)
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func contains(tb testing.TB, text string, passages ...string) {
	tb.Helper()
	for _, passage := range passages {
		if !strings.Contains(text, passage) {
			tb.Fatalf("%q lacks %q", text, passage)
		}
	}
}

func lacks(tb testing.TB, text, secret string) {
	tb.Helper()
	if strings.Contains(text, secret) {
		tb.Fatalf("%q gives away %q", text, secret)
	}
}
