//go:build unix

package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// read calls read_output in a thread.
func (h *host) read(thread, arguments string) protocol.CallResult {
	h.Helper()
	params := protocol.CallParams{ThreadID: thread, TurnID: "reading", Tool: protocol.ToolReadOutput}
	params.CallID = strconv.Itoa(int(h.calls.Add(1)))
	params.Arguments = json.RawMessage(arguments)
	result, err := h.rt.Call(h.Context(), params)
	h.must(err)
	return result
}

// whole returns the kept output of a result.
func (h *host) whole(result outcome) string {
	h.Helper()
	if result.Kept == nil {
		h.Fatalf("nothing is kept of %.300q (%v)", result.Text(), result.err)
	}
	var text strings.Builder
	h.must(h.rt.CopyOutput(h.Context(), &text, dyntools.OutputCopy{ID: result.Kept.ID}))
	return text.String()
}

func (h *host) has(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.Errorf("%.500q lacks %q", text, part)
		}
	}
}

func (h *host) lacks(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			h.Errorf("%.500q has %q", text, part)
		}
	}
}

// beginsWithLine requires that a result begins with the size and the id of its kept output.
func (h *host) beginsWithLine(result outcome) {
	h.Helper()
	first, _, _ := strings.Cut(result.Text(), "\n")
	h.has(first, strconv.Itoa(len(h.whole(result)))+" bytes", result.Kept.ID)
}

// withState returns a host, and the folder in which it keeps output.
func withState(t *testing.T, options dyntools.Options, config Config) (h *host, folder string) {
	options.State = filepath.Join(t.TempDir(), "state.db")
	return newHostWith(t, options, config), options.State + "-output"
}

// filesIn returns the content of all files in a folder, which must be private.
func (h *host) filesIn(folder string) (content string) {
	h.Helper()
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			h.Errorf("%s has the mode %v", path, info.Mode())
		}
		data, _ := os.ReadFile(path) // A folder has none.
		content += string(data)
		return nil
	})
	if !errors.Is(err, fs.ErrNotExist) {
		h.must(err)
	}
	return content
}

func TestOneReadFindsTheFailingLineOfALongLog(t *testing.T) {
	t.Parallel()
	for _, redirect := range []string{"", ">&2"} {
		h := newHost(t, script(`seq 400000; printf '\033[31m--- FAIL\033[0m: TestX\r\n' `+redirect+`; seq 400000; exit 1`))
		got := next(h, h.submit(`{}`))
		h.beginsWithLine(got)
		h.has(got.Text(), "exit code 1.\nstdout:\n1\n2\n", "\n400000\n")
		h.has(h.read("thread", `{"id":null,"grep":"FAIL","offset":null,"limit":null}`).Text(), ": --- FAIL: TestX\n")
		h.has(h.read("thread", `{"id":"`+got.Kept.ID+`","offset":1e30}`).Text(), "800001 lines", "There is no line")
	}
}

func TestWhatASuccessSays(t *testing.T) {
	t.Setenv("PASSED", "s3cret-value")
	for _, c := range []struct{ script, setting, want, stdout, stderr string }{
		{`echo rows`, "", "rows\n", "rows\n", ""},
		{`printf rows; echo 3 skipped >&2`, "", "rows\nstderr:\n3 skipped\n", "rows", "3 skipped\n"},
		{`echo rows; echo 3 skipped >&2`, "drop", "rows\n", "rows\n", ""},
		{`true`, "", "The command succeeded, with nothing on stdout.", "", ""},
		{`printf no >&2`, "keep", "The command succeeded, with nothing on stdout.\nstderr:\nno", "", "no"},
		{`exit 1`, "", "The command succeeded (exit code 1), with nothing on stdout.", "", ""},
		{`echo $PASSED; echo $PASSED >&2`, "", "s3cret-value\nstderr:\n[masked]\n", "s3cret-value\n", "[masked]\n"},
	} {
		config := script(c.script)
		config.Stderr = c.setting
		config.SuccessExitCodes = []int{0, 1}
		config.PassEnv = append(config.PassEnv, "PASSED")
		h, folder := withState(t, dyntools.Options{}, config)
		got := next(h, h.submit(`{}`))
		bare, stderr := got.Bare()
		if !got.Success || got.Text() != c.want || bare.Text() != c.stdout || stderr != c.stderr {
			t.Errorf("%s: got %q, which is %q and %q", c.script, got.Text(), bare.Text(), stderr)
		}
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("%s: a short call has written files", c.script)
		}
	}
}

func TestLongStderrIsCutButLeavesStdoutAlone(t *testing.T) {
	t.Parallel()
	h := newHost(t, script(`echo rows; seq 2000 >&2`))
	got := next(h, h.submit(`{}`))
	h.beginsWithLine(got)
	h.has(got.Text(), "]\nrows\nstderr:\n[... 4797 bytes cut ...]\n", "\n2000\n")
	h.has(h.whole(got), "1\n2\n3\n", "rows\n")
	if bare, _ := got.Bare(); bare.Text() != "rows\n" {
		t.Errorf("stdout is %.200q", bare.Text())
	}
}

func TestFailureGivesAsMuchAsASuccess(t *testing.T) {
	t.Parallel()
	options := dyntools.Options{OutputLimit: 10_000}
	h := newHostWith(t, options, script(`seq 10001 11666; seq 90000 >&2; exit 2`)) // stdout all but fills the limit.
	got := next(h, h.submit(`{}`))
	h.beginsWithLine(got)
	stdout, stderr, _ := strings.Cut(got.Text(), "stderr:")
	h.lacks(stdout, "bytes cut")
	h.has(stderr, "\n89500\n", "\n90000\n")

	h = newHostWith(t, options, script(`seq 2000 >&2; exit 2`))
	h.lacks(h.fails(h.submit(`{}`), "stderr:\n1\n2\n", "\n2000\n"), "cut")
}

func TestDroppedStderrIsKeptOnlyForAFailure(t *testing.T) {
	t.Parallel()
	for code, fails := range []bool{false, true} {
		config := script(fmt.Sprintf(`seq 5000; echo the cause >&2; exit %d`, code))
		config.Stderr = "drop"
		h := newHost(t, config)
		got := next(h, h.submit(`{}`))
		if strings.Contains(got.Text(), "the cause") != fails || strings.Contains(h.whole(got), "the cause") != fails {
			t.Errorf("exit code %d: the result ends with %q", code, got.Text()[len(got.Text())-50:])
		}
	}
}

func TestDroppedStderrOfAFailureIsKeptWhole(t *testing.T) {
	t.Parallel()
	config := script(`echo out; seq 20000 >&2; exit 1`)
	config.Stderr = "drop"
	h, folder := withState(t, dyntools.Options{OutputLimit: 1000}, config)
	got := next(h, h.submit(`{}`))
	h.beginsWithLine(got)
	h.has(h.whole(got), "out\n1\n", "\n10000\n", "\n20000\n")
	if onDisk := h.filesIn(folder); onDisk != h.whole(got) {
		t.Errorf("%d bytes are on the disk, for an output of %d", len(onDisk), got.Kept.Size)
	}
}

func TestSuccessExitCodes(t *testing.T) {
	t.Parallel()
	for code, want := range []string{"exit code 0", "", "exit code 2"} {
		config := formatted("json", fmt.Sprintf(`echo 7; exit %d`, code))
		config.SuccessExitCodes = []int{1}
		if h := newHost(t, config); want == "" {
			h.succeeds(h.submit(`{}`), "7")
		} else {
			h.fails(h.submit(`{}`), want)
		}
	}
	for _, codes := range [][]int{{}, {-1}, {0, 256}} {
		config := script("true")
		config.SuccessExitCodes = codes
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), "success_exit_codes") {
			t.Errorf("%v: got %v", codes, err)
		}
	}
}

func TestNoSecretIsKept(t *testing.T) {
	t.Setenv("PASSED", "passed-value")
	var secrets dyntools.Secrets
	secrets.Add("hunter/2")
	// A pipe is read 4,096 bytes at a time, so some of these are split.
	many := script(`yes hunter/2 | head -n 20000; yes "$PASSED" | head -n 20000 >&2`)
	many.PassEnv = append(many.PassEnv, "PASSED")
	escaped := formatted("json", `printf '[%s"hunter\\/2"]' "$(seq -s, 5000),"`)
	for _, config := range []Config{many, escaped} {
		h, folder := withState(t, dyntools.Options{Secrets: &secrets, KeptOutputLimit: 100_001}, config)
		h.has(h.whole(next(h, h.submit(`{}`))), "[masked]")
		h.lacks(h.filesIn(folder), "hunt", "/2", "passed", "value")
	}
}

func TestJSONOverTheLimitsIsKept(t *testing.T) {
	t.Parallel()
	options := dyntools.Options{OutputLimit: 100}
	config := formatted("json", `echo "{\"a\": [$(seq -s, 100)]}"`)
	h := newHostWith(t, options, config)
	h.beginsWithLine(next(h, h.submit(`{}`)))

	config.Options = []dyntools.Option{dyntools.OutputSchema([]byte(
		`{"type":"object","properties":{"a":{}},"additionalProperties":false}`))}
	h = newHostWith(t, options, config)
	got := next(h, h.submit(`{}`))
	h.beginsWithLine(got)
	h.has(got.Text(), "over the limit of 100 bytes")
	h.has(h.whole(got), `{"a": [1,2,`, "99,100]}")

	h = newHost(t, formatted("json", `echo first; head -c 16777216 /dev/zero`))
	if whole := h.whole(next(h, h.submit(`{}`))); len(whole) != 16777222 || whole[:6] != "first\n" {
		t.Errorf("%d bytes are kept", len(whole))
	}
}

func TestGuardrailsComeBeforeAnythingIsKept(t *testing.T) {
	t.Parallel()
	for _, rejects := range []bool{false, true} {
		var h *host
		var folder string
		guard := func(_ context.Context, _ *dyntools.Call, output dyntools.Output) (dyntools.Output, error) {
			h.lacks(h.filesIn(folder), "1")
			for i, piece := range output.Content {
				output.Content[i] = dyntools.Content{Text: strings.ReplaceAll(piece.Text, "private", "*")}
			}
			if rejects {
				return output, errors.New("no")
			}
			return output, nil
		}
		config := script(`echo private out; seq 5000; echo private err >&2`)
		config.Options = []dyntools.Option{dyntools.OutputGuardrail(guard)}
		h, folder = withState(t, dyntools.Options{}, config)
		got := next(h, h.submit(`{}`))
		h.lacks(h.filesIn(folder)+got.Text(), "private")
		if _, stderr := got.Bare(); rejects {
			h.lacks(h.filesIn(folder), "1")
		} else {
			h.has(h.whole(got), "* out\n1\n", "5000\n* err\n")
			h.has(stderr, "* err\n")
		}
	}
}

func TestOutputIsReadOnlyInItsLineage(t *testing.T) {
	t.Parallel()
	h := newHost(t, script(`seq 5000`))
	id := next(h, h.submit(`{}`)).Kept.ID
	h.must(h.rt.Observe("thread/started", []byte(`{"thread":{"id":"agent","parentThreadId":"thread"}}`)))
	h.has(h.read("agent", `{"id":"`+id+`","offset":-1}`).Text(), "5000: 5000\n")
	h.has(h.read("stranger", `{}`).Text(), "no kept output")
	foreign := h.read("stranger", `{"id":"`+id+`"}`)
	unknown := h.read("stranger", `{"id":"out_unknown"}`)
	if foreign.Success || strings.Replace(foreign.Text(), id, "out_unknown", 1) != unknown.Text() {
		t.Errorf("got %q, and %q for an id that never was", foreign.Text(), unknown.Text())
	}
}

func TestOldestOutputMakesRoom(t *testing.T) {
	t.Parallel()
	h, folder := withState(t, dyntools.Options{KeptOutputTotal: 50_000}, script(`seq 5000`))
	var ids []string
	for range 3 {
		ids = append(ids, next(h, h.submit(`{}`)).Kept.ID)
	}
	h.has(h.read("thread", `{"id":"`+ids[0]+`"}`).Text(), "removed to make room")
	h.has(h.read("thread", `{"id":"`+ids[1]+`"}`).Text(), "1: 1\n")
	h.has(h.read("thread", `{}`).Text(), ids[2])
	if size := len(h.filesIn(folder)); size > 50_000 {
		t.Errorf("the files have %d bytes", size)
	}
}

func TestNothingOfAStoppedCallIsKept(t *testing.T) {
	t.Parallel()
	h, folder := withState(t, dyntools.Options{}, script(`seq 50000; "$TOOLSIDECAR" progress printed; sleep 600`))
	call := h.submit(`{}`)
	next(h, h.progress)
	h.interrupt(call)
	h.has(h.read("thread", `{}`).Text(), "no kept output")
	h.lacks(h.filesIn(folder), "1")
}

func TestTimeoutBeginsWithTheLineAndNamesItsKeys(t *testing.T) {
	t.Parallel()
	config := script(`trap 'echo so far; exit' TERM; seq 5000; sleep 600`)
	config.Options = []dyntools.Option{dyntools.Timeout(time.Second)}
	h := newHostWith(t, dyntools.Options{OutputLimit: 1000}, config)
	got := next(h, h.submit(`{}`))
	h.beginsWithLine(got)
	h.has(got.Text(), "timed out", "`timeout`", "`background", "stdout:\n1\n", "so far\n")
	h.has(h.read("thread", `{"grep":"^2500$"}`).Text(), "2500: 2500\n")
}

func TestRepeatGetsTheSameLine(t *testing.T) {
	t.Parallel()
	h := newHostWith(t, dyntools.Options{OutputLimit: 1000}, script(`seq 5000`))
	first := next(h, h.submit(`{}`))
	h.calls.Store(0)
	again := next(h, h.submit(`{}`))
	h.beginsWithLine(again)
	h.has(again.Text(), first.Text())
}

func TestUnwritableFolderCostsOnlyTheRest(t *testing.T) {
	t.Parallel()
	h, folder := withState(t, dyntools.Options{OutputLimit: 1000}, script(`seq 5000`))
	h.write(folder, "in the way", 0o600)
	got := next(h, h.submit(`{}`))
	h.has(got.Text(), "23893 bytes is cut, and the rest was not kept", "\n1\n2\n", "\n5000\n")
	h.has(h.read("thread", `{}`).Text(), "23893 more bytes could not be kept")
	if !got.Success {
		t.Error("the call has failed")
	}
}

func TestLastLineStandsInForProgress(t *testing.T) {
	t.Parallel()
	h := newHost(t, script(`printf 'one\n\033[1mtwo\033[0m\r' >&2; read _ <gate`))
	lines := make(chan protocol.Progress, 100)
	h.rt.Subscribe(dyntools.Events{LastLine: func(p protocol.Progress) { lines <- p }})
	pass := h.gate()
	call := h.submit(`{}`)
	if got := next(h, lines); got.Message != "two" || got.CallID != "1" {
		t.Errorf("got %+v", got)
	}
	pass()
	next(h, call)
}

func TestNoLastLineBesideProgressOrGuardrails(t *testing.T) {
	t.Parallel()
	guarded := script(`echo line; read _ <gate`)
	pass := func(_ context.Context, _ *dyntools.Call, output dyntools.Output) (dyntools.Output, error) {
		return output, nil
	}
	guarded.Options = []dyntools.Option{dyntools.OutputGuardrail(pass)}
	reporting := script(`"$TOOLSIDECAR" progress own; echo line; read _ <gate`)
	lines := make(chan string, 100)
	start := func(config Config) *host {
		h := newHost(t, config)
		h.rt.Subscribe(dyntools.Events{LastLine: func(p protocol.Progress) { lines <- p.Message }})
		h.gate()
		h.submit(`{}`)
		return h
	}
	start(guarded)
	h := start(reporting)
	next(h, h.progress)
	start(script(`sleep 0.5; echo control; read _ <gate`)) // The others' lines would be due before this one.
	if got := next(h, lines); got != "control" {
		t.Errorf("got %q", got)
	}
}
