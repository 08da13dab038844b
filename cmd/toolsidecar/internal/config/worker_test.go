package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

func TestBackgroundAfter(t *testing.T) {
	const server = "[tools.s]\ntype = 'mcp'\ncommand = ['true']\n"
	for text, fault := range map[string]string{
		head + "background = true\nbackground_after = '0s'":                   "",
		head + "background = false\nbackground_after = '1s'":                  "",
		head + "background_after = '1s'":                                      ":4: tools.t.background_after: it has no effect without background = true",
		head + "background = true\nbackground_after = '-1s'":                  `must be a duration such as "0s"`,
		head + "background = true\nbackground_after = 5":                      `must be a duration such as "0s"`,
		head + "exit_codes = [0]":                                             `did you mean "success_exit_codes"?`,
		head + "kept_output = '1GiB'":                                         "it belongs in the table [limits]",
		head + "async = true":                                                 `did you mean "background"?`,
		server + "background_after = '1s'\ntools.a.background = true":         "",
		server + "background = true\ntools.a.background_after = '1s'":         "",
		server + "background_after = '1s'":                                    "no effect without background",
		server + "tools.a.background_after = '1s'\ntools.b.background = true": "tools.a.background_after: it has no effect",
		"max_jobs = 0":  "max_jobs: must be a whole number above 0",
		"max_wakes = 0": "max_wakes: must be a whole number above 0",
	} {
		_, err := Load(write(t, text))
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("%s\ngot %v, want %q", text, err, fault)
		}
	}
}

func TestOnlyABackgroundCommandNeedsAWorker(t *testing.T) {
	c := mustLoad(t, write(t, head+"[tools.p]\ntype = 'prompt'\ntemplate = 'x'\nbackground = true"))
	if worker := c.worker(Wiring{}); worker != nil {
		t.Errorf("got %v", worker)
	}
}

func TestWorkerGetsTheToolAsItWasLoaded(t *testing.T) {
	const schema = `{"type":"object","properties":{"first":{"type":"string"}}}`
	for _, callers := range []string{`["direct"]`, `["programmatic"]`} {
		path := write(t, `builtins = ["echo"]
[tools]
slow = { type = "command", command = ["true"], background = true, input_schema = "in.json", allowed_callers = `+callers+` }
other = { type = "command", command = ["true"], allowed_callers = ["programmatic"] }
run = { type = "program" }
server = { type = "mcp", command = ["true"] }
`, "in.json", schema)
		setup, err := mustLoad(t, path).workerSetup(&dyntools.Call{Tool: "slow"})
		if err != nil {
			t.Fatal(err)
		}
		if err := os.RemoveAll(filepath.Dir(path)); err != nil {
			t.Fatal(err)
		}
		c, err := ForWorker(setup, "slow")
		if err != nil {
			t.Fatal(err)
		}
		tools := listed(t, open(t, c))
		if len(tools) != 1 || string(tools[0].InputSchema) != schema || !tools[0].Background || len(c.servers) > 0 {
			t.Errorf("got the tools %+v and %d servers", tools, len(c.servers))
		}
		if _, err := ForWorker(setup, "run"); err == nil {
			t.Error("a worker is given a tool that is no command")
		}
	}
}

func TestWarningOfATimeoutThatComesBeforeTheJob(t *testing.T) {
	for timeout, warns := range map[string]bool{"10s": true, "10m": false} {
		c := mustLoad(t, write(t, head+"background = true\nbackground_after = '1m'\ntimeout = '"+timeout+"'"))
		if got := fmt.Sprint(c.Warnings()); strings.Contains(got, "before it can become a job") != warns {
			t.Errorf("with the timeout %s: got %s", timeout, got)
		}
	}
}
