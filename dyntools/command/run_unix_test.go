//go:build unix

package command

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestArgumentsStayData(t *testing.T) {
	h := newHost(t, Config{
		Name: "t", Command: []string{"sh", "-c", `printf '<%s>' "$@"; cat`, "sh", "{text}", "{n}", "{list}", "--absent={absent}"},
		InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{},"n":{"default":9007199254740993},"list":{},"absent":{}}}`),
	})
	h.succeeds(h.submit(`{"list":["a b","*"],"text":"\"; echo $(id) {n}"}`),
		`<"; echo $(id) {n}><9007199254740993><a b><*>{"list":["a b","*"],"n":9007199254740993,"text":"\"; echo $(id) {n}"}`)
	list, _ := h.rt.Tools().Wait(t.Context())
	if kind := list.Tools[0].Type; kind != "command" {
		t.Errorf("the type is %q", kind)
	}
}

func TestRefusalsComeBeforeApproval(t *testing.T) {
	config := configOf("echo {x}")
	config.Options = []dyntools.Option{dyntools.Approval()}
	h := newHost(t, config)
	h.fails(h.submit(`{"x":"-n"}`), `x: the value would start a word with "-"`)
	h.fails(h.submit(`{"x":"\u0000"}`), "x: a NUL")
	if len(h.questions) > 0 {
		t.Error("a person was asked")
	}
}

func TestEnvironment(t *testing.T) {
	for _, entry := range launch.Variables(nil, nil) { // This machine's own settings would be inherited.
		if name, _, _ := strings.Cut(entry, "="); name != "PATH" {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("ftp_proxy", "http://alice:hunter2@127.0.0.1:1")
	for _, name := range []string{"HOME", "USER", "LANG", "WITHHELD", "PASSED", "BOTH"} {
		t.Setenv(name, "outer")
	}
	t.Setenv("TMPDIR", t.TempDir())
	h := newHost(t, Config{Name: "t", Command: []string{"env"}, Env: map[string]string{"BOTH": "inner", "LANG": "C"}, PassEnv: []string{"PASSED", "BOTH", "NOT_SET_ANYWHERE"}})
	got := strings.Split(strings.TrimSpace(next(h, h.submit(`{}`)).Text()), "\n")
	got = slices.DeleteFunc(got, func(entry string) bool {
		return strings.HasPrefix(entry, launch.ChannelVariable+"=") || strings.HasPrefix(entry, "TOOLSIDECAR_START=")
	})
	helper, _ := os.Executable()
	want := []string{"BOTH=inner", "HOME=outer", "LANG=C", "PASSED=outer", "PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.Getenv("TMPDIR"), "TOOLSIDECAR=" + helper, "USER=outer", "ftp_proxy=http://alice:[masked]@127.0.0.1:1"}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestWhereProgramsAreFound(t *testing.T) {
	dir := t.TempDir()
	for _, config := range []Config{
		{Name: "t", Command: []string{"./tool"}, Dir: dir},
		{Name: "t", Command: []string{"tool"}, Env: map[string]string{"PATH": ":.:" + dir}},
	} {
		h := newHost(t, config)
		h.write(filepath.Join(dir, "tool"), "#!/bin/sh\nread name <name; echo \"$0 in $name\"", 0o700)
		h.write(filepath.Join(h.cwd, "tool"), "#!/bin/sh\necho impostor", 0o700)
		h.write(filepath.Join(h.cwd, "name"), "cwd\n", 0o600)
		h.succeeds(h.submit(`{}`), dir+"/tool in cwd\n")
	}
}

func TestFailuresToStart(t *testing.T) {
	dir := t.TempDir()
	for program, want := range map[string]string{
		"no-such-program": `"no-such-program" was not found in PATH`, "ls -l": "there is no shell", "./missing": `missing" does not exist`,
		"./plain": "must be an executable file", "./crlf": "CRLF", "./bare": "must start with a #! line",
		"./bom": "(BOM)", "./orphan": `interpreter "/no/sh"`, "~/x.sh": "~ is not expanded",
	} {
		h := newHost(t, Config{Name: "t", Command: []string{program}, Dir: dir})
		h.write(filepath.Join(dir, "plain"), "#!/bin/sh\n", 0o600)
		h.write(filepath.Join(dir, "crlf"), "#!/bin/sh\r\n", 0o700)
		h.write(filepath.Join(dir, "bom"), "\uFEFF#!/bin/sh\n", 0o700)
		h.write(filepath.Join(dir, "orphan"), "#!/no/sh\n", 0o700)
		h.write(filepath.Join(dir, "bare"), "echo\n", 0o700)
		h.fails(h.submit(`{}`), "did not start", want)
	}
	h := newHost(t, configOf("echo {x}"))
	h.fails(h.submit(`{"x":"`+strings.Repeat("x", 3<<20)+`"}`), "too long for a command line")
	h.must(os.Remove(h.cwd))
	h.fails(h.submit(`{"x":"x"}`), fmt.Sprintf("the working folder %q does not exist", h.cwd))
}

func TestFailureShowsTheEnds(t *testing.T) {
	h := newHost(t, script(`echo first; head -c 3000000 /dev/zero | tr '\0' x; echo last; echo oops >&2; exit 3`))
	text := h.fails(h.submit(`{}`), "exit code 3.\nstdout:\nfirst\nxxx", "xlast\n", "stderr:\noops\n")
	if len(text) < 1<<20 || len(text) > 1<<20+300 {
		t.Errorf("the failure has %d bytes", len(text))
	}
	h = newHost(t, script(`kill -s KILL $$`))
	h.fails(h.submit(`{}`), "signal 9 (SIGKILL)")
}

func TestTextOutput(t *testing.T) {
	for text, want := range map[string]string{
		`printf 'a\377b'`:            "a\uFFFDb",
		`printf a`:                   "a",
		`printf '\357\273\277ab'`:    "ab",
		`printf '\377\376k\0\351\0'`: "ké",
	} {
		h := newHost(t, script(text))
		h.succeeds(h.submit(`{}`), want)
	}
}

func formatted(format, text string) Config {
	config := script(text)
	config.Output = format
	return config
}

func TestJSONOutput(t *testing.T) {
	h := newHost(t, formatted("json", `printf '\357\273\277{ "n": 9007199254740993, "s": "\377" }\r\n'`))
	h.succeeds(h.submit(`{}`), "{\"n\":9007199254740993,\"s\":\"\uFFFD\"}")
	for text, want := range map[string]string{
		"echo banner; echo 1": "not one JSON value", "echo 1 2": "not one JSON value", `echo '{"a":1,"a":2}'`: "duplicate",
		"echo": "wrote nothing", "head -c 16777217 /dev/zero": "16777217 bytes is over the limit of 16 MiB",
	} {
		h := newHost(t, formatted("json", text))
		h.fails(h.submit(`{}`), "ran and exited with 0", want)
	}
}

func TestImageOutput(t *testing.T) {
	h := newHost(t, formatted("image", "cat picture"))
	var picture bytes.Buffer
	h.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	h.write(filepath.Join(h.cwd, "picture"), picture.String(), 0o600)
	want := "data:image/png;base64," + base64.StdEncoding.EncodeToString(picture.Bytes())
	if got := next(h, h.submit(`{}`)); !got.Success || len(got.ContentItems) != 1 || got.ContentItems[0].ImageURL != want {
		t.Errorf("got %+v", got)
	}
	h.write(filepath.Join(h.cwd, "picture"), "no such chart", 0o600)
	h.fails(h.submit(`{}`), "not a PNG", "no such chart")
}

func TestLargeInput(t *testing.T) {
	arguments := `{"x":"` + strings.Repeat("x", 900_000) + `"}`
	h := newHost(t, script("cat"))
	h.succeeds(h.submit(arguments), arguments)
	h = newHost(t, script("echo unread"))
	h.succeeds(h.submit(arguments), "unread\n")
}

func TestAChildThatHoldsThePipesIsLeftAlone(t *testing.T) {
	h := newHost(t, script(`exec 9>trace 8<&0; (read _ <gate; echo alive >&9) & echo done`))
	trace, pass := h.watch(), h.gate()
	h.succeeds(h.submit(`{"x":"`+strings.Repeat("x", 900_000)+`"}`), "done\n")
	pass()
	h.traced(trace, "alive\n")
}

func TestAChildThatNeverStopsWriting(t *testing.T) {
	config := script(`yes >&2 & echo done`)
	config.Stderr = "drop"
	h := newHost(t, config)
	h.succeeds(h.submit(`{}`), "done\n")
}

// stalled is a writer that falls behind, as on a busy machine.
type stalled struct {
	got             []byte
	entered, resume chan struct{}
}

func (s *stalled) Write(p []byte) (int, error) {
	if s.got == nil {
		close(s.entered)
		<-s.resume
	}
	s.got = append(s.got, p...)
	return len(p), nil
}

func TestOutputUnreadAtTheDeadlineIsKept(t *testing.T) {
	out := &stalled{entered: make(chan struct{}), resume: make(chan struct{})}
	var cmd exec.Cmd
	s, err := attach(&cmd, nil, out, new(bytes.Buffer))
	if err != nil {
		t.Fatal(err)
	}
	defer s.started() // until then the pipes are held, as by a child
	fmt.Fprint(cmd.Stdout, "early ")
	<-out.entered
	fmt.Fprint(cmd.Stdout, "late")
	endReading(s.outputs[0], 0)
	close(out.resume)
	if s.finish(0); string(out.got) != "early late" {
		t.Errorf("got %q", out.got)
	}
}

func TestInterruptStopsTheGroup(t *testing.T) {
	h := newHostWith(t, dyntools.Options{LifecycleTimeout: 2 * time.Second}, script(`exec 9>trace; trap 'echo term >&9; exit' TERM
		(trap '' TERM; "$TOOLSIDECAR" progress ready; exec sleep 600) & wait`))
	trace, call := h.watch(), h.submit(`{}`)
	next(h, h.progress)
	h.interrupt(call)
	h.traced(trace, "term\n")
}

func TestTimeoutStopsTheGroup(t *testing.T) {
	config := script(`exec 9>trace; sleep 600 & wait`)
	config.Options = []dyntools.Option{dyntools.Timeout(500 * time.Millisecond)}
	h := newHost(t, config)
	trace := h.watch()
	h.fails(h.submit(`{}`), "unknown")
	h.traced(trace, "")
}

func TestTimeoutShowsTheEnds(t *testing.T) {
	pass := dyntools.OutputGuardrail(func(_ context.Context, _ *dyntools.Call, o dyntools.Output) (dyntools.Output, error) { return o, nil })
	for want, option := range map[bool]dyntools.Option{true: dyntools.ReadOnly(), false: pass} {
		config := script(`echo half hunter2hunter2; echo stuck >&2; exec sleep 600`)
		config.Options = []dyntools.Option{dyntools.Timeout(time.Second), option}
		secrets := new(dyntools.Secrets)
		secrets.Add("hunter2hunter2")
		h := newHostWith(t, dyntools.Options{Secrets: secrets}, config)
		text := h.fails(h.submit(`{}`), "timed out after 1s")
		if strings.Contains(text, "stdout:\nhalf") != want || strings.Contains(text, "stderr:\nstuck") != want || strings.Contains(text, "hunter2") {
			t.Errorf("got %q", text)
		}
	}
}

func TestApprovalRestsOnWhatRuns(t *testing.T) {
	for _, words := range []string{"./run.sh", "sh -e run.sh", "env A=b ./run.sh"} {
		config := configOf(words)
		config.Dir, config.Options = t.TempDir(), []dyntools.Option{dyntools.Approval()}
		h := newHost(t, config)
		path := filepath.Join(h.cwd, "run.sh")
		if words == "./run.sh" {
			path = filepath.Join(config.Dir, "run.sh")
		}
		for _, version := range []string{"one", "two"} {
			h.write(path, "#!/bin/sh\necho "+version, 0o700)
			call := h.submit(`{"x":""}`)
			h.answer(next(h, h.questions), protocol.Answer{Action: protocol.Submit, Remember: true})
			h.succeeds(call, version+"\n")
			h.succeeds(h.submit(`{"x":""}`), version+"\n")
		}
	}
}

func TestFingerprintCoversTheSettings(t *testing.T) {
	seen := map[string]bool{}
	for i, config := range []Config{
		{Command: []string{"a", "b"}}, {Command: []string{"ab"}}, {Command: []string{"ab"}, Output: "json"},
		{Command: []string{"ab"}, PassEnv: []string{"K"}}, {Command: []string{"ab"}, Env: map[string]string{"K": "1"}},
		{Command: []string{"ab"}, Env: map[string]string{"K": "2"}}, {Command: []string{"./ab"}, Dir: "/x"}, {Command: []string{"./ab"}, Dir: "/y"},
		{Command: []string{"ab"}, Flags: map[string]string{"a": "-a"}},
		{Command: []string{"ab"}, Flags: map[string]string{"a": "-b"}},
	} {
		sum, err := (&command{Config: config, template: &template{config: config}}).fingerprint(&dyntools.Call{})
		if err != nil || seen[string(sum)] {
			t.Errorf("config %d has an earlier one's fingerprint, or fails: %v", i, err)
		}
		seen[string(sum)] = true
	}
}

func TestOpenNamesTheFaultyTool(t *testing.T) {
	if _, err := open(dyntools.Options{}, configOf("sh -c {x}")); err == nil || !strings.Contains(err.Error(), `tool "t": command: {x}`) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkCall alternates a read-only call with a bare exec that captures its
// output, and reports the ratio of the two.
func BenchmarkCall(b *testing.B) {
	rt, err := open(dyntools.Options{}, Config{Name: "t", Command: []string{"echo"}, Options: []dyntools.Option{dyntools.ReadOnly()}})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = rt.Close() }()
	var bare, called time.Duration
	for b.Loop() {
		begin := time.Now()
		_, bareErr := exec.Command("echo").Output()
		middle := time.Now()
		result, err := rt.Call(b.Context(), protocol.CallParams{ThreadID: "thread", TurnID: "turn", CallID: "call", Tool: "t"})
		if err != nil || bareErr != nil || !result.Success {
			b.Fatal(err, bareErr, result.Text())
		}
		bare, called = bare+middle.Sub(begin), called+time.Since(middle)
	}
	b.ReportMetric(float64(called)/float64(bare), "x-bare")
}
