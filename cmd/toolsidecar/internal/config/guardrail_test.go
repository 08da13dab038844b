package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestGuardrailFaults(t *testing.T) {
	for entry, want := range map[string]string{
		`{ deny = 'x' }`:                             `]: it needs on = "input" or on = "output"`,
		`{ on = 'both', deny = 'x' }`:                `].on: must be "input" or "output", not "both"`,
		`{ on = 'input' }`:                           `]: it needs one of command, deny and redact`,
		`{ on = 'output', deny = 'x', redact = '' }`: `].redact: the entry has deny already`,
		`{ on = 'input', redact = 'x' }`:             `].redact: only output can be redacted`,
		`{ on = 'input', deny = '(4711' }`:           `].deny: not a regular expression in Go's syntax: missing closing )`,
		`{ on = 'input', deny = 4711 }`:              `].deny: must be a string, not a number`,
		`{ on = 'input', deny = '' }`:                `].deny: the expression matches the empty text`,
		`{ on = 'output', redact = '(4711)?' }`:      `].redact: the expression matches the empty text`,
		`{ on = 'input', command = [] }`:             `].command: it needs a program`,
		`{ on = 'input', command = 'a b' }`:          `].command: must be a list of strings`,
		`{ on = 'input', denny = 'x' }`:              `].denny: unknown key; did you mean "deny"?`,
		`'4711'`:                                     `]: must be a table, not a string`,
	} {
		_, err := Load(write(t, head+"guardrails = [{ on = 'input', deny = 'x' },\n"+entry+"]"))
		if fault, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), ":5: tools.t.guardrails[1"+want) || strings.Contains(fault.Cause, "4711") {
			t.Errorf("%s:\n got %v\nwant %s", entry, err, want)
		}
	}
}

func TestGuardrailWarnings(t *testing.T) {
	path := write(t, `[tools.t]
type = "prompt"
description = "x"
template = "{path}"
args.path = {}
[[tools.t.guardrails]]
on = "input"
command = ["./gone", "{path}", "{other}"]
`)
	const want = `c.toml:8: tools.t.guardrails[0].command: the program "gone" does not exist
c.toml:8: tools.t.guardrails[0].command: {path} stays as it is; a guardrail gets the arguments on stdin`
	if got := strings.ReplaceAll(fmt.Sprint(errors.Join(mustLoad(t, path).Warnings()...)), filepath.Dir(path)+string(filepath.Separator), ""); got != want {
		t.Errorf("got\n%s", got)
	}
}
