package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolsidecar/toolsidecar/protocol"
)

var update = flag.Bool("update", false, "rewrite docs/schema")

// patience bounds a wait that fails the test.
const patience = 30 * time.Second

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"toolsidecar": main}) }

// sandbox returns the variables that keep a process out of the user's folders.
func sandbox(dir string) []string {
	return []string{
		"XDG_CONFIG_HOME=" + filepath.Join(dir, "xdg-config"), "XDG_STATE_HOME=" + filepath.Join(dir, "xdg-state"),
		"TOOLSIDECAR_CONFIG=", "TOOLSIDECAR_STATE=", "GORACE=atexit_sleep_ms=0",
	}
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, sandbox(env.WorkDir)...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "question": awaitQuestion, "calls": writeCalls},
	})
}

// exits CODE ARGS… runs toolsidecar, and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec("toolsidecar", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// question FLAGS… sets $ID once another process has an open question.
func awaitQuestion(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(20 * time.Millisecond) {
		var open []protocol.Interaction
		ts.Check(ts.Exec("toolsidecar", append([]string{"inbox", "--json"}, args...)...))
		if ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &open)); len(open) > 0 {
			ts.Setenv("ID", open[0].ID)
			return
		}
	}
	ts.Fatalf("no question came")
}

// calls FILE TOOL N writes N calls for serve, with the arguments {"n": 1} and on.
func writeCalls(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[2])
	ts.Check(err)
	var lines []byte
	for n := 1; n <= count; n++ {
		lines = append(lines, callLine(n, args[1], fmt.Sprintf(`{"n":%d}`, n))...)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), lines, 0o600))
}

func callLine(n int, tool, arguments string) string {
	return fmt.Sprintf(`{"id":%d,"method":"item/tool/call","params":{"threadId":"t%d","turnId":"u","callId":"c%[1]d","tool":%[3]q,"arguments":%[4]s}}`+"\n", n, n%2, tool, arguments)
}
