package program_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
	"github.com/toolsidecar/toolsidecar/dyntools/program"
	"github.com/toolsidecar/toolsidecar/dyntools/program/engine"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// TestMain makes the test binary its own helper, as a Go host may.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "engine":
		engine.Main()
	case "report":
		fmt.Fprintf(os.Stderr, "HOME is %q\nand a second line", os.Getenv("HOME"))
		os.Exit(3)
	}
	goleak.VerifyTestMain(m)
}

func raced() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// plainEngine is beside the test binary, in a folder that go test removes.
func plainEngine() string { return os.Args[0] + ".engine.exe" }

// buildPlainEngine is for a run with the race detector. That has nothing to find
// in the engine's one goroutine, but makes it too slow and too large for its limits.
var buildPlainEngine = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-race=false", "-o", plainEngine(), "./testdata/engine").CombinedOutput()
})

type host struct {
	*dyntools.Runtime
	t     testing.TB
	calls atomic.Int64
}

func callable() dyntools.Option { return dyntools.AllowCallers(protocol.Direct, protocol.Programmatic) }

func tool(name string, run dyntools.Handler, options ...dyntools.Option) *dyntools.Tool {
	return dyntools.NewTool(name, "", json.RawMessage(`{"type":"object"}`), run, append(options, callable())...)
}

func raw(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
	return dyntools.Text(string(call.Arguments)), nil
}

// parse gives the JSON that its argument holds as text.
func parse(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
	var arguments struct{ JSON string }
	err := json.Unmarshal(call.Arguments, &arguments)
	return dyntools.JSON(json.RawMessage(arguments.JSON)), err
}

func hang(ctx context.Context, _ *dyntools.Call) (dyntools.Result, error) {
	<-ctx.Done()
	return dyntools.Result{}, ctx.Err()
}

func self(t testing.TB, role string) []string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return []string{path, role}
}

func engineCommand(t testing.TB) []string {
	if !raced() {
		return self(t, "engine")
	}
	if out, err := buildPlainEngine(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return []string{plainEngine()}
}

// newHost serves the program tool js, some common tools, and the given ones.
func newHost(t testing.TB, config program.Config, tools ...*dyntools.Tool) *host {
	return newHostWith(t, engineCommand(t), config, tools...)
}

func newHostWith(t testing.TB, helper []string, config program.Config, tools ...*dyntools.Tool) *host {
	echo, _ := builtin.Tool("echo")
	callable()(echo)
	direct, _ := builtin.Tool("ask_user")
	config.Name = "js"
	rt, err := dyntools.Open(t.Context(), dyntools.Options{
		Tools: append(tools, echo, direct, tool("raw", raw, dyntools.ReadOnly()), tool("b-c", raw, dyntools.ReadOnly()),
			tool("parse", parse, dyntools.ReadOnly()), tool("hang", hang, dyntools.ReadOnly())),
		Toolsets: []dyntools.Toolset{program.Toolset(helper, config)},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := rt.Close(); err != nil {
			t.Error(err)
		}
	})
	return &host{Runtime: rt, t: t}
}

func (h *host) call(name, argument, value string) protocol.CallResult {
	arguments, _ := json.Marshal(map[string]string{argument: value})
	result, err := h.Call(h.t.Context(), protocol.CallParams{
		ThreadID: "t", TurnID: "1", CallID: fmt.Sprint("c", h.calls.Add(1)), Tool: name, Arguments: arguments,
	})
	if err != nil {
		h.t.Error(err)
	}
	return result
}

func (h *host) run(code string) protocol.CallResult { return h.call("js", "code", code) }

func (h *host) prints(code, want string) {
	h.t.Helper()
	if result := h.run(code); !result.Success || result.Text() != want {
		h.t.Errorf("%s\ngot %v, %.500s\nwant %.500s", code, result.Success, result.Text(), want)
	}
}

func (h *host) fails(code string, passages ...string) {
	h.t.Helper()
	result := h.run(code)
	for _, passage := range passages {
		if result.Success || !strings.Contains(result.Text(), passage) {
			h.t.Errorf("%s\ngot %v, %.500s\nwant a failure with %q", code, result.Success, result.Text(), passage)
		}
	}
}
