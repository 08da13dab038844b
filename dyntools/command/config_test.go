package command

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// In these tests x is required, opt is optional and dash may start with "-".
const testSchema = `{"type":"object","required":["x"],"properties":{"x":{"type":"string"},"opt":{"type":"string"},"dash":{"type":"string"}}}`

// configOf splits at spaces, and then makes a space of each underscore.
func configOf(command string) Config {
	words := strings.Fields(command)
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "_", " ")
	}
	return Config{Name: "t", Command: words, InputSchema: json.RawMessage(testSchema), AllowDash: []string{"dash"}}
}

func TestPlaceholdersThatWouldRunAreRefused(t *testing.T) {
	for want, commands := range map[string][]string{
		"the program's word": {
			"{x}", "./bin/{x} a", "env {x}", "env -i A=b {x}", "env -u A -- {x}", "env {x}=1 ls", "env - {x}",
			"timeout 5 {x}", "timeout -s KILL 5 {x}", "sudo -u root nice -n 5 {x}", "nohup {x}",
		},
		"the inline script": {
			"sh -c echo_{x}", "/bin/bash -ec {x}", "zsh -lc {x}", "dash -c -e {x}", "sh -c -- {x}", "bash -euo pipefail -c {x}",
			"bash -oc pipefail {x}", "bash +x -O extglob --norc -c ${x}", "bash --rcfile rc -c {x}", "busybox sh -c {x}", "fish --command={x}",
			"python -c {x}", "python3.12 -c print({x})", "/opt/python3.13t -Ic {x}", "python3 -X utf8 -c{x}", `C:\Python\Python.EXE -c {x}`,
			"node -e {x}", "node -p {x}", "node -pe {x}", "node -p -e {x}", "node --eval {x}", "node --eval={x}", "node -r dotenv --print {x}",
			"perl -e {x}", "perl -lne {x}", "perl5.36 -i.bak -pE {x}", "perl -Mstrict -e 1 -e {x}", "perl -e 1 {opt} -e {x}", "perl -0777 -ne{x}",
			"ruby -e {x}", "ruby -rjson -ne {x}", "php -r {x}", "php8.3 -d a=b -r {x}", "osascript -e {x}",
			"pwsh -Command {x}", "pwsh -NoProfile -c Get-Item {x}", "pwsh -comm a {x}", "pwsh -ep Bypass -cwa {x}", "powershell.exe Get-Item {x}",
			"cmd /c echo {x}", "cmd.exe /c -- {x}", "./run.bat {x}",
			"awk /{x}/", "gawk -F : -v a=b {x} file", "awk -- {x}", "gawk -e {x}", "gawk -f lib.awk --source={x}",
			"env sh -c {x}", "/usr/bin/env -i A=b env python3 -c {x}", "env -S sh_-c {x}", "env -Ssh_{x}", "timeout 5 bash -c {x}",
			"docker exec box sh -c {x}", "uv run python -c {x}", "find . -exec sh -c {x} ;",
		},
		"the name of the script": {
			"sh {x}", "bash -e {x}", "bash - {x}", "python3 {x}", "python3 -W ignore scripts/{x}.py", "python3 -m {x}", "node -- {x}", "node {opt} a.js",
			"node --import tsx {x}", "perl -w {x}", "ruby -I lib {x}", "php -f {x}", "awk -f {x}", "pwsh -File {x}", "pwsh {x}", "env node {x}",
		},
		"an option of": {"node -r {x} a.js", "node --require={x} a.js", "python3 -{x} a.py", "perl -M{x} a.pl", "bash -o {x} a.sh", "pwsh -c:{x}"},
	} {
		for _, command := range commands {
			err := configOf(command).Check()
			if fault, ok := errors.AsType[*dyntools.ConfigError](err); !ok || fault.Key != "command" ||
				!strings.Contains(err.Error(), " is in "+want) || !strings.Contains(err.Error(), `"$1"`) {
				t.Errorf("%s: got %v, want %q", command, err, want)
			}
		}
	}
}

func TestPlaceholdersThatAreDataPass(t *testing.T) {
	for words, scripts := range map[string]string{
		`sh -c echo_"$1"_{other} sh {x}`: "", "bash -euo pipefail -c true bash {opt} {dash}": "", "sh run.sh -c {x}": "run.sh",
		"python3 -c pass {dash} -c {x}": "", "python3 -u tool.py -c {x}": "tool.py", "python3 -m json.tool {x}": "json/tool.py", "python3 --version": "",
		"node -e 1 {x}": "", "node -e 1 -- {dash}": "", "node --import tsx a.ts -e {x}": "tsx a.ts", "node --no-warnings a.js {x}": "a.js",
		"perl -pe 1 {x}": "", "perl -i a.pl {x}": "a.pl", "ruby -rjson a.rb {x}": "a.rb", "php -f a.php {x}": "a.php", "php -r 1; -- {dash}": "",
		"awk {print} {x}": "", "awk -v v={x} -F {x} {print_v} {opt}": "", "awk -vv={opt} 1": "", "awk -fa.awk {x}": "a.awk",
		"pwsh -NoProfile -File a.ps1 -c {x}": "a.ps1", "pwsh -cwa $args[0] {x}": "", "pwsh -Command Get-Date": "",
		"env A={opt} ./run {x}": "./run", "env -C {x} sh run.sh {x}": "run.sh", "timeout {x} sleep {x}": "", "env": "",
		"grep -c {x} file": "", "grep -r awk {x}": "", "which python {x}": "", "docker run node {x}": "", "git -c a=b log {x}": "", "sha256sum -c {x}": "",
	} {
		tmpl, err := newTemplate(configOf(words))
		if err != nil {
			t.Errorf("%s: %v", words, err)
			continue
		}
		if got := tmpl.locate().others; !slices.Equal(got, strings.Fields(scripts)) {
			t.Errorf("%s: scripts %q; want %q", words, got, scripts)
		}
	}
}

func TestCheckNamesTheKey(t *testing.T) {
	for _, c := range []struct {
		command, key, want string
		change             func(*Config)
	}{
		{"", "command", "needs a program", nil},
		{"echo a\x00", "command", "NUL", nil},
		{"perl -e 1 {dash}", "command", `put "--" before it`, nil},
		{"awk -F {opt} 1 {x}", "command", "may be dropped", nil},
		{"awk -F{x} 1 {x}", "command", "a word of its own", nil},
		{"timeout {opt} ls {x}", "command", "may be dropped", nil},
		{"ls", "allow_dash", `"y" is not a declared`, func(c *Config) { c.AllowDash = []string{"y"} }},
		{"ls", "output", `not "xml"`, func(c *Config) { c.Output = "xml" }},
		{"ls", "env", "is empty", func(c *Config) { c.Env = map[string]string{"": "v"} }},
		{"ls", "env", "NUL", func(c *Config) { c.Env = map[string]string{"A": "secret\x00"} }},
		{"ls", "env", "cannot be changed", func(c *Config) { c.Env = map[string]string{"TOOLSIDECAR": "v"} }},
		{"ls", "pass_env", `after "A"`, func(c *Config) { c.PassEnv = []string{"A=secret"} }},
		{"ls", "pass_env", "not a variable's name", func(c *Config) { c.PassEnv = []string{"AWS_*"} }},
	} {
		config := configOf(c.command)
		if c.change != nil {
			c.change(&config)
		}
		err := config.Check()
		if fault, ok := errors.AsType[*dyntools.ConfigError](err); !ok || fault.Key != c.key || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %s: %s", c.command, err, c.key, c.want)
		}
	}
	if err := (Config{Name: "no spaces", Command: []string{"ls"}}).Check(); err == nil || !strings.Contains(err.Error(), `tool "no spaces"`) {
		t.Errorf("a bad name gives %v", err)
	}
}

// FuzzScripts holds that a script file is never named by an argument, and that a
// known interpreter never takes one as its first word.
func FuzzScripts(f *testing.F) {
	for _, seed := range []string{"env -i sh -oc a {x}", "pwsh - -- -f a {x}", "awk -v {x} -f a {opt}", "node -p -e", "timeout -- 1 perl -i a"} {
		f.Add(seed)
	}
	f.Add("flock l -c sh_-c_'python3_-um_a'_{x}")
	f.Add("ssh -oProxyCommand=./a b cat_'{x}'_$(ls_{opt})")
	f.Fuzz(func(t *testing.T, command string) {
		config := configOf(command)
		config.Dir = "/no such folder"
		if g, err := newGuardrail(config, config.Command); err == nil {
			g.locate()
		}
		tmpl, err := newTemplate(config)
		if err != nil {
			return
		}
		_ = config.CheckWords()
		_, _ = tmpl.expand(tmpl.locate(), json.RawMessage(`{"x":"a b"}`))
		words := config.Command
		if _, known := interpreterSyntax(programName(words[0])); known && len(words) > 1 && words[1] == "{x}" {
			t.Errorf("%q passes", command)
		}
		files := tmpl.locate().others
		named := slices.ContainsFunc(files, func(name string) bool { return strings.Contains(name, "{x}") })
		if _, known := interpreterSyntax(programName(words[0])); known && named {
			t.Errorf("%q runs %q", command, files)
		}
	})
}
