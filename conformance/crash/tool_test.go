//go:build unix

package crash

import (
	"fmt"
	"slices"
	"strings"
)

// step is a question if asks is set, and otherwise an effect.
type step struct {
	name string
	asks bool
}

const approval = "approval"

func ask(name string) step    { return step{name, true} }
func effect(name string) step { return step{name, false} }

// tool is a command that goes through its steps, then prints its argument and
// the answers that it got. An effect is a line in the ledger.
type tool struct {
	name                string
	readOnly, resumable bool
	steps               []step
}

// A resumable tool has no effect before its last question, as it promises.
func tools() []tool {
	return []tool{
		{name: "look", readOnly: true},
		{name: "consult", readOnly: true, steps: []step{ask("region")}},
		{name: "write", steps: []step{effect("apply")}},
		{name: "deploy", steps: []step{ask(approval), effect("apply")}},
		{name: "migrate", steps: []step{effect("prepare"), ask("region"), effect("apply")}},
		{name: "survey", resumable: true, steps: []step{ask("region"), ask("size"), effect("apply")}},
		{name: "release", resumable: true, steps: []step{ask(approval), ask("region"), effect("apply")}},
	}
}

func (t tool) questions() []step {
	return slices.DeleteFunc(slices.Clone(t.steps), func(s step) bool { return !s.asks })
}

func (t tool) script() string {
	lines := []string{`said="done $1"`}
	for _, s := range t.steps {
		switch {
		case !s.asks:
			lines = append(lines, `echo "$1 `+s.name+`" >> ledger`, "sleep 0.01")
		case s.name != approval:
			lines = append(lines, `answer=$("$TOOLSIDECAR" ask `+s.name+`) || exit 1`, `said="$said $answer"`)
		}
	}
	return strings.Join(append(lines, `echo "$said."`), "\n")
}

func config() string {
	var b strings.Builder
	b.WriteString("lifecycle_timeout = \"30s\"\n")
	for _, t := range tools() {
		fmt.Fprintf(&b, `
[tools.%s]
type = "command"
description = "Go through the steps of a job."
command = ["sh", "-c", '''%s''', "sh", "{job}"]
args.job = { type = "string" }
read_only = %t
resumable = %t
approval = %t
asks = %t
`, t.name, t.script(), t.readOnly, t.resumable, slices.Contains(t.steps, ask(approval)), strings.Contains(t.script(), "TOOLSIDECAR"))
	}
	return b.String() + switchTool
}
