package docsearch

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// host serves one search tool over the folder docs of its home.
type host struct {
	*testing.T
	home  string
	rt    *dyntools.Runtime
	calls int
	// progress is that of the last job which prepare ran.
	progress protocol.InitProgress
}

func newHost(t *testing.T, config Config, files map[string]string) *host {
	t.Parallel()
	h := &host{T: t, home: t.TempDir()}
	h.check(os.Mkdir(h.path(""), 0o700))
	for name, content := range files {
		h.write(name, content)
	}
	h.restart(config)
	t.Cleanup(func() { h.check(h.rt.Close()) })
	return h
}

func (h *host) restart(config Config) {
	if h.rt != nil {
		h.check(h.rt.Close())
	}
	if config.Name, config.Dir = "docs", h.home; config.Source == "" {
		config.Source = "docs"
	}
	var err error
	h.rt, err = dyntools.Open(h.Context(), dyntools.Options{Toolsets: []dyntools.Toolset{Toolset(nil, config)}, State: filepath.Join(h.home, "st ate#?%41", "state.db")})
	h.check(err)
}

func (h *host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) path(name string) string { return filepath.Join(h.home, "docs", name) }

// write gives each version of a file a time of its own, whatever the clock's grain.
func (h *host) write(name, content string) {
	h.check(os.MkdirAll(filepath.Dir(h.path(name)), 0o700))
	h.check(os.WriteFile(h.path(name), []byte(content), 0o600))
	h.calls++
	h.check(os.Chtimes(h.path(name), time.Time{}, time.Unix(1e9+int64(h.calls), 0)))
}

// stored returns the path of a file in the tool's folder.
func (h *host) stored(name string) string {
	h.Helper()
	var found string
	h.check(filepath.WalkDir(h.home, func(path string, _ os.DirEntry, err error) error {
		if filepath.Base(path) == name {
			found = path
		}
		return err
	}))
	return found
}

func (h *host) settle() {
	_, err := h.rt.AwaitInit().Wait(h.Context())
	h.check(err)
}

// prepare runs a job, whose state and message must have each of the passages.
func (h *host) prepare(force bool, passages ...string) {
	h.Helper()
	params := protocol.InitParams{Tool: "docs", Force: force}
	_, err := h.rt.StartInit(params).Wait(h.Context())
	h.check(err)
	h.settle()
	job, err := h.rt.ReadInit(params).Wait(h.Context())
	h.check(err)
	h.progress = job.Progress
	if job.ErrorDetail != nil {
		job.Message = *job.ErrorDetail
	}
	h.contains(fmt.Sprintf("%s: %s", job.State, job.Message), passages...)
}

func (h *host) contains(text string, passages ...string) {
	h.Helper()
	for _, passage := range passages {
		if !strings.Contains(text, passage) {
			h.Errorf("%q lacks %q", text, passage)
		}
	}
}

// call returns a search's JSON, or its failure.
func (h *host) call(text, more string) string {
	h.Helper()
	h.calls++
	quoted, _ := json.Marshal(text)
	result, err := h.rt.Call(h.Context(), protocol.CallParams{
		ThreadID: "t", TurnID: "1", CallID: strconv.Itoa(h.calls), Tool: "docs", Arguments: fmt.Appendf(nil, `{"query": %s%s}`, quoted, more),
	})
	h.check(err)
	if !result.Success {
		return "failure: " + *result.ContentItems[0].Text
	}
	return *result.ContentItems[0].Text
}

func (h *host) search(text, more string) (a answer) {
	h.Helper()
	if said := h.call(text, more); json.Unmarshal([]byte(said), &a) != nil {
		h.Fatalf("%q: %s", text, said)
	}
	return a
}

// finds requires exactly these sources, in order and apart by spaces.
func (h *host) finds(text, want string) {
	h.Helper()
	if got := sources(h.search(text, "")); got != want {
		h.Errorf("%.100q is found in %q, want %q", text, got, want)
	}
}

func sources(a answer) string {
	var names []string
	for _, r := range a.Results {
		names = append(names, r.Source)
	}
	return strings.Join(names, " ")
}
