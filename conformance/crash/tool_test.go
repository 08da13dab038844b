//go:build unix

package crash

import (
	"fmt"
	"slices"
	"strings"
	"time"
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
	background          bool // Its calls become jobs, after promotion.
	promotion           time.Duration
	program             bool // It is no command, and has no steps.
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

// longTools are those of errands.
func longTools() []tool {
	const soon = 30 * time.Millisecond
	prepare, apply := effect("prepare"), effect("apply")
	return []tool{
		{name: "build", background: true, steps: []step{prepare, apply}},
		{name: "publish", background: true, promotion: soon, steps: []step{ask(approval), prepare, apply}},
		{name: "train", background: true, promotion: soon, steps: []step{prepare, ask("region"), apply}},
		{name: "rollout", background: true, steps: []step{ask(approval), prepare, ask("region"), apply}},
		{name: "run", program: true},
		{name: "batch", program: true, background: true, promotion: soon},
	}
}

func toolNamed(name string) tool {
	all := append(tools(), longTools()...)
	return all[slices.IndexFunc(all, func(t tool) bool { return t.name == name })]
}

func (t tool) questions() []step {
	return slices.DeleteFunc(slices.Clone(t.steps), func(s step) bool { return !s.asks })
}

func (t tool) script() string {
	lines := []string{`said="done $1"`}
	if t.background {
		lines = append(lines, `echo "$1 `+beganLine+` $PPID" >> ledger`)
	}
	for _, s := range t.steps {
		if t.background && s.name == "apply" {
			lines = append(lines, `read -r go < "$1.gate" || exit 1`)
		}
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
	text := "lifecycle_timeout = \"30s\"\nmax_jobs = 1000\n"
	for _, t := range append(tools(), longTools()...) {
		text += t.config()
	}
	return text + switchTool
}

const commandConfig = `type = "command"
description = "Go through the steps of a task."
command = ["sh", "-c", '''%s''', "sh", "{task}"]
allowed_callers = ["direct", "programmatic"]
args.task = { type = "string" }
args.note = { type = "string", default = "" }
read_only = %t
resumable = %t
approval = %t
asks = %t
`

func (t tool) config() string {
	text := "\n[tools." + t.name + "]\n"
	if t.background {
		text += fmt.Sprintf("background = true\nbackground_after = %q\n", t.promotion)
	}
	if t.program {
		return text + "type = \"program\"\n"
	}
	approved := slices.Contains(t.steps, ask(approval))
	asks := strings.Contains(t.script(), "TOOLSIDECAR")
	return text + fmt.Sprintf(commandConfig, t.script(), t.readOnly, t.resumable, approved, asks)
}
