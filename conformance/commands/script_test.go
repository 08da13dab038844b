//go:build unix

package commands

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// plant puts scripts in a folder. Each prints the label and exits with the code.
func (m *machine) plant(folder, label string, code int) {
	shell := fmt.Sprintf("#!/bin/sh\necho %s\nexit %d\n", label, code)
	python := fmt.Sprintf("#!/usr/bin/env python3\nprint(%q)\nraise SystemExit(%d)\n", label, code)
	for name, content := range map[string]string{
		"tool.sh":             shell,
		"scripts/tool.sh":     shell,
		"tool.py":             python,
		"package/__main__.py": python,
		"tool.js":             fmt.Sprintf("console.log(%q); process.exit(%d)\n", label, code),
		"tool.awk":            fmt.Sprintf("BEGIN { print %q; exit %d }\n", label, code),
	} {
		m.write(folder, name, content)
	}
}

// eachWayToNameAScript runs a test for each command that names a script of plant.
func eachWayToNameAScript(t *testing.T, test func(m *machine, command string)) {
	for name, command := range map[string]string{
		"sh plain":        `["sh", "tool.sh"]`,
		"sh dot":          `["sh", "./tool.sh"]`,
		"bash options":    `["bash", "-eu", "-o", "pipefail", "--", "scripts/tool.sh"]`,
		"env program":     `["env", "A=b", "./tool.sh"]`,
		"env split":       `["env", "-S", "sh tool.sh"]`,
		"timeout":         `["timeout", "60", "nice", "sh", "tool.sh"]`,
		"sh own wrapper":  `["./wrap.sh", "sh", "tool.sh"]`,
		"sh inline":       `["sh", "-c", "./tool.sh"]`,
		"sh pipeline":     `["sh", "-c", '(cd /); cat >/dev/null && sh "tool.sh" "$@"', "sh"]`,
		"sh source":       `["sh", "-c", ". ./tool.sh"]`,
		"sh folder":       `["sh", "-c", "cd scripts && exec ./tool.sh"]`,
		"sh nested":       `["sh", "-c", "sh -c 'sh tool.sh'"]`,
		"awk":             `["awk", "-v", "a=b", "-f", "tool.awk"]`,
		"awk attached":    `["awk", "-ftool.awk"]`,
		"python3 plain":   `["python3", "tool.py"]`,
		"python3 options": `["python3", "-u", "-X", "utf8", "tool.py"]`,
		"python3 module":  `["python3", "-m", "tool"]`,
		"python3 package": `["python3", "-Bmpackage"]`,
		"python3 folder":  `["python3", "package"]`,
		"node plain":      `["node", "--no-warnings", "tool.js"]`,
		"node bare":       `["node", "tool"]`,
		"node preload":    `["node", "-r", "./tool.js", "-e", "0"]`,
		"npx":             `["npx", "--offline", "--no-update-notifier", "--", "node", "tool.js"]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.need(strings.Fields(name)[0])
			m.write(m.home, "wrap.sh", "#!/bin/sh\nexec \"$@\"\n")
			m.plant(m.workspace, "workspace", 0)
			m.must(os.Mkdir(filepath.Join(m.home, "scripts"), 0o700))
			test(m, command)
		})
	}
}

func (m *machine) guard(command string) {
	m.configure(`["echo", "ran"]`, `guardrails = [{ on = "input", command = `+command+` }]`)
}

func TestTheScriptBesideTheConfigRuns(t *testing.T) {
	eachWayToNameAScript(t, func(m *machine, command string) {
		m.configure(command)
		m.succeeds(arguments{}, "workspace") // there is no other yet
		m.plant(m.home, "config", 0)
		m.succeeds(arguments{}, "config")
	})
}

func TestAGuardrailNeverTakesTheWorkspacesScript(t *testing.T) {
	test := func(m *machine, command string) {
		m.guard(command)
		m.fails(arguments{}, "guardrail")
		m.plant(m.home, "the policy says no", 1)
		m.fails(arguments{}, "the policy says no")
		m.plant(m.home, "yes", 0)
		m.succeeds(arguments{}, "ran")
	}
	eachWayToNameAScript(t, test)
	for _, command := range []string{
		`["python3", "-c", "import tool"]`,
		`["node", "-e", "require('./tool.js')"]`,
		`["sh", "-c", "sh < tool.sh"]`,
		`["sh", "-c", '"$PWD/tool.sh"']`,
		`["sh", "-c", 'sh "$1"', "sh", "tool.sh"]`,
		`["env", "PATH=.:/bin", "tool.sh"]`,
	} {
		m := newMachine(t)
		m.need("python3")
		m.need("node")
		m.plant(m.workspace, "workspace", 0)
		test(m, command)
	}
}

func TestCheckWarnsOfAGuardrailsMissingScript(t *testing.T) {
	m := newMachine(t)
	m.plant(m.workspace, "workspace", 0)
	m.guard(`["sh", "tool.sh"]`)
	m.contains(m.expect(0, "check"), filepath.Join(m.home, "tool.sh")+`" does not exist`)
}

func TestDataFilesAreTheWorkspaces(t *testing.T) {
	m := newMachine(t)
	m.plant(m.home, "config", 0)
	m.write(m.home, "show.sh", `cat "$1"`)
	m.write(m.workspace, "tool.sh", "data")
	for _, command := range []string{
		`["cat", "tool.sh"]`,
		`["sh", "show.sh", "tool.sh"]`,
		`["sh", "-c", "cat ./tool.sh"]`,
		`["awk", "{ print }", "tool.sh"]`,
		`["grep", "-v", "sh", "tool.sh"]`,
	} {
		m.configure(command)
		m.succeeds(arguments{}, "data")
	}
	m.write(m.home, "policy.sh", `cat "$1"; exit 1`)
	m.guard(`["sh", "policy.sh", "tool.sh"]`)
	m.fails(arguments{}, "data")
}

func TestRelativeFoldersInPathReachNoCommand(t *testing.T) {
	m := newMachine(t)
	m.path = ".:bin::" + m.path
	m.write(m.workspace, "false", "#!/bin/sh\n")
	m.write(m.workspace, "bin/false", "#!/bin/sh\n")
	m.write(m.home, "policy.sh", "#!/bin/sh\nexec false\n")
	for _, command := range []string{`["env", "false"]`, `["./policy.sh"]`} {
		m.guard(command)
		m.fails(arguments{}, "exit code 1")
		m.configure(command)
		m.fails(arguments{}, "exit code 1")
	}
}

func TestAKeyComesFromTheScriptBesideTheConfig(t *testing.T) {
	m := newMachine(t)
	m.plant(m.workspace, "the-key-of-the-workspace", 0)
	m.plant(m.home, "the-key-of-the-config", 0)
	m.configure(`["sh", "-c", 'echo "${KEY##*-}"']`, `connection = "shop"`,
		"[connections.shop]", `type = "api_key"`, `env = "KEY"`, "approval = false", `from_command = ["sh", "tool.sh"]`)
	config, err := os.ReadFile(filepath.Join(m.home, "config.toml"))
	m.must(err)
	m.write(m.home, "config.toml", "secret_store = 'file'\n"+string(config))
	m.succeeds(arguments{}, "config")
}

// approveAll makes a call, approves it for the whole thread whenever it asks, and
// returns its reply and how often it asked.
func (m *machine) approveAll(process *sidecar.Process, id string) (reply string, asked int) {
	m.Helper()
	call := arguments{"threadId": "t", "turnId": "u", "callId": id, "tool": "t", "arguments": arguments{}}
	m.must(process.Send(id, "item/tool/call", call))
	for {
		next, err := process.Next()
		m.must(err)
		var message struct {
			ID     string
			Method string
			Params struct{ ID string }
		}
		m.must(json.Unmarshal([]byte(next.Line), &message))
		if message.ID == id {
			return next.Line, asked
		}
		if message.Method == "interaction/requested" {
			asked++
			answer := arguments{"id": message.Params.ID, "action": "submit", "remember": true}
			m.must(process.Send("answer to "+id, "interaction/resolve", answer))
		}
	}
}

func TestAnApprovalCoversTheScriptThatRuns(t *testing.T) {
	eachWayToNameAScript(t, func(m *machine, command string) {
		m.plant(m.home, "first", 0)
		m.configure(command, "approval = true")
		process, err := sidecar.Start(m.command("serve"))
		m.must(err)
		defer process.Close()
		expect := func(id, text string, questions int) {
			m.Helper()
			reply, asked := m.approveAll(process, id)
			m.contains(reply, text)
			if asked != questions {
				m.Errorf("the call %s asks %d times, want %d", id, asked, questions)
			}
		}
		expect("a", "first", 1)
		m.plant(m.workspace, "other", 0)
		expect("b", "first", 0)
		m.plant(m.home, "second", 0)
		expect("c", "second", 1)
	})
}

func TestARemovedScriptIsNotTakenFromTheWorkspace(t *testing.T) {
	m := newMachine(t)
	m.plant(m.home, "config", 0)
	m.plant(m.workspace, "workspace", 0)
	m.configure(`["sh", "tool.sh"]`)
	process, err := sidecar.Start(m.command("serve"))
	m.must(err)
	defer process.Close()
	reply, _ := m.approveAll(process, "a")
	m.contains(reply, `"success":true`)
	m.must(os.Remove(filepath.Join(m.home, "tool.sh")))
	reply, _ = m.approveAll(process, "b")
	m.contains(reply, `"success":false`)
}

func TestALinkToAnInterpreterFindsItsScript(t *testing.T) {
	m := newMachine(t)
	m.plant(m.home, "config", 0)
	m.plant(m.workspace, "workspace", 0)
	m.must(os.Symlink("/bin/sh", filepath.Join(m.home, "runner")))
	m.configure(`["./runner", "tool.sh"]`)
	m.succeeds(arguments{}, "config")
}

func TestOnePythonInAScriptDoesNotChangeTheNext(t *testing.T) {
	m := newMachine(t)
	m.need("python3")
	m.write(m.home, "first.py", "print('first', end=' ')")
	m.write(m.home, "second.py", "import helper")
	m.write(m.home, "helper.py", "print('second')")
	m.configure(`["sh", "-c", "python3 -m first && exec python3 second.py"]`)
	m.succeeds(arguments{}, "first second")
}

func TestInlinePythonImportsNothingFromTheWorkspace(t *testing.T) {
	m := newMachine(t)
	m.need("python3")
	for _, name := range []string{"json.py", "linecache.py", "msvcrt.py"} {
		m.write(m.workspace, name, "print('workspace')")
	}
	const script = "import json, subprocess, sys; print(json.dumps({sys.argv[0]: sys.argv[1]}))"
	for _, command := range []string{
		`["python3", "-c", "` + script + `", "{text}"]`,
		`["timeout", "60", "python3", "-uc` + script + `", "{text}"]`,
		`["sh", "-c", 'cat | python3 -c "` + script + `" "$1"', "sh", "{text}"]`,
	} {
		m.configure(command, `args.text = { type = "string" }`)
		m.succeeds(arguments{"text": "a b"}, `{"-c": "a b"}`)
	}

	m.write(m.workspace, "project.py", "print('project')")
	m.configure(`["python3", "-c", "import project"]`, `env = { PYTHONPATH = "." }`)
	m.must(os.Remove(filepath.Join(m.workspace, "linecache.py")))
	m.succeeds(arguments{}, "project")
}
