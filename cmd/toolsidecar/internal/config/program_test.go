package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestProgramKeys(t *testing.T) {
	const (
		js       = "[tools.js]\ntype = 'program'\n"
		callable = head + "allowed_callers = ['programmatic']\n"
		echo     = "builtins = ['ask_user', 'echo']\n"
	)
	for text, want := range map[string]string{
		js + "memory = 128\n" + callable:                                                      ":3: tools.js.memory: it must be at least 1.0 MiB, and is 128 bytes",
		js + "max_calls = 0\n" + callable:                                                     ":3: tools.js.max_calls: must be a whole number above 0",
		js + "args.x = { type = 'string' }\n" + callable:                                      ":3: tools.js.args: this key is for tools of type",
		js + "resumable = true\n" + callable:                                                  ":3: tools.js.resumable: a program is never resumable",
		js + "read_only = true\n" + callable:                                                  ":3: tools.js.read_only: its programs may call t",
		js + "allowed_callers = ['programmatic']\n" + callable:                                ":3: tools.js.allowed_callers: a program may not run programs",
		js + "output_schema = { type = 'object', additionalProperties = false }\n" + callable: ":3: tools.js.output_schema: a program returns text",
		"[tools.exec]\ntype = 'program'\n" + callable:                                         ":1: tools.exec: it would be hidden",
		head + "memory = '1GiB'\n":                                                            `:4: tools.t.memory: this key is for tools of type "program"`,
		js + head:                                                                             ":1: tools.js: programs have no tool to call",
		"builtins = ['ask_user']\n" + js:                                                      ":2: tools.js: programs have no tool to call",
	} {
		if _, err := Load(write(t, text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}

	for text, want := range map[string][]string{
		js + "memory = '2MiB'\nmax_calls = 7\n" + callable: {"7 calls, 2.0 MiB of memory"},
		echo + js + "read_only = true\n":                   {"1000 calls, 128 MiB", "echo [direct programmatic]", "ask_user [direct]", "programs may call only echo"},
		echo + "programmatic = true\n" + callable:          {"echo [direct]"},
		echo + head: {"echo [direct]"},
	} {
		c := mustLoad(t, write(t, text))
		got := fmt.Sprint(c.Warnings())
		for _, tool := range listed(t, open(t, c)) {
			got += fmt.Sprintln(tool.Name, tool.AllowedCallers, tool.Description)
		}
		for _, passage := range want {
			if !strings.Contains(got, passage) {
				t.Errorf("%q: got %s, want %q", text, got, passage)
			}
		}
	}
}
