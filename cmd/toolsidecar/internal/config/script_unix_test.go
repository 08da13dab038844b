//go:build unix

package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// trustList allows the scripts that a config had at one moment.
type trustList struct{ hashes sync.Map }

func pin(c *Config) *trustList {
	list := &trustList{}
	list.renew(c)
	c.CheckScripts(func(path string, hash func() string) error {
		if trusted, _ := list.hashes.Load(path); trusted != hash() {
			return errors.New(filepath.Base(path) + " is not trusted")
		}
		return nil
	})
	return list
}

func (l *trustList) renew(c *Config) {
	for _, script := range c.Scripts() {
		l.hashes.Store(script.Path, script.Hash)
	}
}

func TestScriptsOfEveryKindAreFound(t *testing.T) {
	t.Setenv("HOME", "/home/nobody")
	for table, want := range map[string]string{
		`command = ["mise", "exec", "--", "./run", "./data.txt", "./b.py"]`:                   "run",
		`command = ["./a.sh", "b.py"]`:                                                        "a.sh",
		`command = ["wc", "-l", "b.py"]`:                                                      "",
		`command = ["python3", "b.py", "data.txt"]`:                                           "b.py",
		`command = ["python3", "-m", "pkg"]`:                                                  "pkg/__main__.py",
		`command = ["python3", "-m", "pytest"]`:                                               "",
		`command = ["node", "srv"]`:                                                           "srv.js",
		`command = ["sh", "later.sh"]`:                                                        "later.sh",
		`command = ["sh", "/dev/stdin"]`:                                                      "",
		`command = ["sh", "pkg/../a.sh"]`:                                                     "a.sh",
		`command = ["sh", "-c", "./a.sh | python3 b.py"]`:                                     "a.sh b.py",
		`command = ["sh", "-c", '~/x.sh; sh "$HOME/y.sh"']`:                                   "/home/nobody/x.sh /home/nobody/y.sh",
		`command = ["true"], preview = ["sh", "a.sh"]`:                                        "a.sh",
		`command = ["true"], rules = [{ command = ["./a.sh"] }]`:                              "a.sh",
		`command = ["true"], guardrails = [{ on = "output", command = ["python3", "b.py"] }]`: "b.py",

		`type = "mcp", command = ["node", "srv.js", "./data.txt"]`:           "srv.js",
		`type = "mcp", command = ["fastmcp", "run", "b.py", "./data.txt"]`:   "b.py",
		`type = "mcp", command = ["python3", "-m", "pkg"], cwd = "{thread}"`: "pkg/__main__.py",
		`type = "mcp", command = ["python3", "__main__.py"], cwd = "pkg"`:    "pkg/__main__.py",
		`type = "mcp", command = ["{thread}/a.sh"]`:                          "a.sh",
		`type = "mcp", command = ["true"], tools.x.preview = ["./a.sh"]`:     "a.sh",
	} {
		if !strings.HasPrefix(table, "type") {
			table = `type = "command", ` + table
		}
		dir := tree(t, "c.toml", "tools.t = { "+table+" }",
			"a.sh", "", "b.py", "", "pkg/__main__.py", "", "srv.js", "", "data.txt", "", "run", "")
		expect(t, os.Chmod(filepath.Join(dir, "b.py"), 0o600), "<nil>")
		var paths []string
		for _, script := range mustLoad(t, filepath.Join(dir, "c.toml")).Scripts() {
			paths = append(paths, within(dir, script.Path))
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("%s: got %q, want %q", table, got, want)
		}
	}
}

// logged is a script that notes its run in the file ran, beside it.
const logged = "#!/bin/sh\nbasename \"$0\" >> \"$(dirname \"$0\")/ran\"\necho allow\n"

// takeRuns returns the names of the scripts that have run since it was last called.
func takeRuns(dir string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, "ran"))
	_ = os.Remove(filepath.Join(dir, "ran"))
	return strings.Fields(string(text))
}

func TestChangedScriptFailsItsToolBeforeAnythingRuns(t *testing.T) {
	scripts := []string{"in.sh", "rule.sh", "tool.sh", "out.sh", "preview.sh"}
	files := []string{"c.toml", `[tools.t]
type = "command"
command = ["./tool.sh"]
preview = ["./preview.sh"]
rules = [{ command = ["sh", "rule.sh"] }]
guardrails = [{ on = "input", command = ["./in.sh"] }, { on = "output", command = ["sh", "-c", "./out.sh"] }]`}
	for _, name := range scripts {
		files = append(files, name, logged)
	}
	dir := tree(t, files...)
	c := mustLoad(t, filepath.Join(dir, "c.toml"))
	trusted := pin(c)
	p := start(t, c)
	for _, name := range scripts {
		save(t, filepath.Join(dir, name), logged+"# changed\n")
		expect(t, p.call("t"), "The call did not run: "+name+" is not trusted")
		expect(t, takeRuns(dir), "[]")
		trusted.renew(c)
		expect(t, p.call("t"), "allow")
		expect(t, takeRuns(dir), "[in.sh rule.sh tool.sh out.sh]")
	}
}

func TestScriptThatChangesDuringACallDoesNotRun(t *testing.T) {
	dir := tree(t, "edit.sh", `echo "# changed" >> "$(dirname "$0")/$1"`, "tool.sh", logged, "out.sh", logged, "c.toml", `
[tools.t]
type = "command"
command = ["./tool.sh"]
guardrails = [{ on = "input", command = ["sh", "edit.sh", "tool.sh"] }]
[tools.u]
type = "command"
command = ["sh", "edit.sh", "out.sh"]
guardrails = [{ on = "output", command = ["./out.sh"] }]`)
	c := mustLoad(t, filepath.Join(dir, "c.toml"))
	pin(c)
	p := start(t, c)
	contains(t, p.call("t"), "tool.sh is not trusted")
	contains(t, p.call("u"), "out.sh is not trusted")
	expect(t, takeRuns(dir), "[]")
}

func TestScriptThatComesLaterIsChecked(t *testing.T) {
	dir := tree(t, "c.toml", `tools.t = { type = "command", command = ["sh", "later.sh"] }
tools.n = { type = "command", command = ["node", "app"] }`)
	c := mustLoad(t, filepath.Join(dir, "c.toml"))
	pin(c)
	p := start(t, c)
	p.workIn(tree(t, "later.sh", logged, "app/index.js", ""))
	contains(t, p.call("t"), "later.sh is not trusted")
	contains(t, p.call("n"), "index.js is not trusted")

	// A FIFO has no hash, like the missing file that was trusted, but a shell would run what comes through it.
	if err := syscall.Mkfifo(filepath.Join(dir, "later.sh"), 0o600); err != nil {
		t.Fatal(err)
	}
	contains(t, p.call("t"), "later.sh cannot be checked: it is not a regular file")

	_ = os.Remove(filepath.Join(dir, "later.sh"))
	save(t, filepath.Join(dir, "later.sh"), "")
	expect(t, os.Truncate(filepath.Join(dir, "later.sh"), maxScriptBytes+1), "<nil>")
	contains(t, p.call("t"), "later.sh cannot be checked: a config's scripts may have 512 MiB together")

	shadow := filepath.Join(dir, "app.js")
	expect(t, c.HasScript(shadow), "false")
	save(t, shadow, "")
	expect(t, c.HasScript(shadow), "true")
}

func TestReloadDoesNotSendADeletedScriptToTheWorkspace(t *testing.T) {
	const text = `tools.t = { type = "command", command = ["sh", "run.sh"] }`
	dir := tree(t, "c.toml", text, "run.sh", logged)
	p := start(t, mustLoad(t, filepath.Join(dir, "c.toml")))
	workspace := tree(t, "run.sh", logged)
	p.workIn(workspace)
	if err := os.Remove(filepath.Join(dir, "run.sh")); err != nil {
		t.Fatal(err)
	}
	p.reload(text)
	contains(t, p.call("t"), "failed with exit code")
	expect(t, takeRuns(workspace), "[]")
}

func TestChangedScriptOfAConnectionOrATargetDoesNotRun(t *testing.T) {
	dir := tree(t, "key.sh", logged, "tell.sh", logged, "c.toml", `
connections.k = { type = "api_key", env = "KEY", from_command = ["./key.sh"], secret_store = "file" }
notify = [{ command = ["sh", "./tell.sh"] }]
tools.t = { type = "command", command = ["true"], connection = "k" }`)
	c := mustLoad(t, filepath.Join(dir, "c.toml"))
	trusted := pin(c)
	p := start(t, c)
	tell := func() error { return c.targets[0].Send(t.Context(), protocol.Notification{}) }
	save(t, filepath.Join(dir, "key.sh"), logged+"echo >&2\n")
	save(t, filepath.Join(dir, "tell.sh"), logged+"echo >&2\n")
	contains(t, p.call("t"), "key.sh is not trusted")
	expect(t, tell(), "tell.sh is not trusted")
	expect(t, takeRuns(dir), "[]")
	trusted.renew(c)
	p.call("t")
	expect(t, tell(), "<nil>")
	expect(t, takeRuns(dir), "[key.sh tell.sh]")
}

func TestChangedServerScriptIsNeitherCalledNorStarted(t *testing.T) {
	dir := tree(t, "server.sh", counter, "c.toml", counterTable)
	c := mustLoad(t, filepath.Join(dir, "c.toml"))
	trusted := pin(c)
	p := start(t, c)
	expect(t, p.call("s_count"), "1")
	save(t, filepath.Join(dir, "server.sh"), strings.Replace(counter, "n=0", "n=100", 1))
	expect(t, p.call("s_count"), "The call did not run: server.sh is not trusted")
	expect(t, takeRuns(dir), "[server.sh]")

	var faults []ServerFault
	fresh := mustLoad(t, c.Path)
	fresh.CheckScripts(c.scriptCheck)
	rt, err := dyntools.Open(t.Context(), dyntools.Options{Toolsets: fresh.Servers("", nil, func(f ServerFault) { faults = append(faults, f) })})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, len(listed(t, rt)), "0")
	expect(t, rt.Close(), "<nil>")
	contains(t, fmt.Sprint(faults), "server.sh is not trusted")
	expect(t, takeRuns(dir), "[]")

	trusted.renew(c)
	p.reload(counterTable)
	expect(t, p.call("s_count"), "101")
}

func TestWorkerKeepsToWhatHeldWhenItsJobBegan(t *testing.T) {
	home := tree(t, "key.sh", "#!/bin/sh\necho the-users-key\n", "c.toml",
		`connections.k = { type = "api_key", env = "KEY", from_command = ["./key.sh"], secret_store = "file" }`)
	user := mustLoad(t, filepath.Join(home, "c.toml"))
	user.CheckScripts(func(string, func() string) error { return nil })
	project, dir, err := readProject(t, user, "include = ['sub/a.toml']", "sub/out.sh", logged, "sub/a.toml", `[tools.t]
type = "command"
command = ["sh", "-c", 'echo ${#KEY}']
connection = "k"
background = true
guardrails = [{ on = "output", command = ["./out.sh"] }]`)
	if err != nil {
		t.Fatal(err)
	}
	pin(project)
	worker := project.worker(Wiring{})
	setup, err := worker.SetupFor(&dyntools.Call{Tool: "t", Cwd: dir})
	if err != nil {
		t.Fatal(err)
	}
	save(t, filepath.Join(home, "key.sh"), "#!/bin/sh\necho another-key\n") // The user's config needs no trust.
	c, err := ForWorker(setup, "t")
	if err != nil {
		t.Fatal(err)
	}
	p := start(t, c)
	expect(t, p.call("t"), "11")
	save(t, filepath.Join(dir, "sub/out.sh"), logged+"# changed\n")
	contains(t, p.call("t"), "out.sh has changed since the job began")
	_, err = worker.SetupFor(&dyntools.Call{Tool: "t", Cwd: dir})
	expect(t, err, "out.sh is not trusted")
}

func TestFIFOIsRefusedAtOnce(t *testing.T) {
	dir := tree(t, "a.toml", "include = ['fifo']", "b.toml", head+"input_schema = 'fifo'")
	if err := syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"fifo", "a.toml", "b.toml"} {
		_, err := Load(filepath.Join(dir, name))
		contains(t, fmt.Sprint(err), "it is not a regular file")
	}
}
