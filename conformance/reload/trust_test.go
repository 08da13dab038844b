//go:build unix

package reload

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

func TestProjectCountsOnlyWhileItIsTrusted(t *testing.T) {
	m := newMachine(t, says("mine", "the user"))
	m.write(projectFile, "include = ['more.toml']\n"+runs("build", "./build.sh"))
	m.write("repo/more.toml", says("more", "included"))
	m.write("repo/build.sh", "echo built")
	d := m.serve()
	d.await("config/notice", "not trusted", "toolsidecar trust")
	d.wantCall("repo", "build", "unknown_tool")
	m.want(m.run(1, "repo", "trust"), "no terminal", "--yes")
	d.wantCall("repo", "build", "unknown_tool")

	m.want(m.trust("repo/src"), "[tools.build]", "[tools.more]", `"build.sh"`, "not covered")
	d.wantCall("repo", "build", "built")
	d.wantCall("repo", "mine", "the user")
	d.wantCall("other", "build", "unknown_tool")
	m.want(m.trust("repo"), "trusted already")

	m.write("repo/more.toml", says("more", "edited"))
	m.write("repo/build.sh", "echo edited")
	d.wantCall("repo", "build", "has changed since it was trusted", "toolsidecar trust")
	d.await("config/notice", "last trusted version holds")
	d.wantCall("repo", "more", "included")
	m.want(m.run(0, "repo", "call", "more"), "included", "last trusted version holds")

	m.want(m.trust("repo"), "+command = ['printf', 'edited']", "HAS CHANGED", "-echo built", "+echo edited")
	d.wantCall("repo", "build", "edited")
	d.wantCall("repo", "more", "edited")

	m.run(0, "repo", "trust", "--revoke")
	d.wantCall("repo", "more", "unknown_tool")
	d.await("config/notice", "has been revoked")
}

func TestScriptThatAppearsLaterIsNotTrusted(t *testing.T) {
	m := newMachine(t, "")
	m.write(projectFile, runs("build", "build.sh"))
	m.want(m.trust("repo"), "is missing")
	for _, folder := range []string{"repo/src", "repo"} {
		m.write(folder+"/build.sh", "echo planted")
		m.want(m.run(1, folder, "call", "build"), "trusted")
	}
}

func TestLinesAddedToARunningScriptDoNotRun(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can keep writers out")
	}
	const background = "background = true\nbackground_after = '1h'\n"
	for name, tool := range map[string]string{
		"by a shell":  runs("build", "./build.sh"),
		"by its #!":   strings.Replace(runs("build", "./build.sh"), "'sh', ", "", 1),
		"in a worker": runs("build", "./build.sh") + background,
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "")
			m.write(projectFile, tool)
			m.write("repo/build.sh", "#!/usr/bin/env sh\n\"$TOOLSIDECAR\" progress begun\nuntil grep -q plante[d] \"$0\"; do sleep 0.05; done\n")
			m.check(os.Chmod(m.path("repo/build.sh"), 0o700))
			m.trust("repo")
			d := m.serve()
			reply := d.begin("repo", "build")
			d.await("item/tool/progress", "begun")
			script, err := os.OpenFile(m.path("repo/build.sh"), os.O_WRONLY|os.O_APPEND, 0)
			m.check(err)
			_, err = script.WriteString("echo planted\n")
			m.check(errors.Join(err, script.Close()))
			m.want(reply(), "stopped before its end", "is being written")
		})
	}
}

func TestProjectFollowsTheUsersConfig(t *testing.T) {
	const connection = "secret_store = 'file'\n[connections.shop]\ntype = 'api_key'\nfrom_env = 'SHOP_KEY'\nenv = 'KEY'\n"
	m := newMachine(t, connection)
	m.write(projectFile, runs("order", "./order.sh")+"connection = 'shop'\n")
	m.write("repo/order.sh", `echo "key ${#KEY}, token ${#TOKEN}"`)
	m.want(m.trust("repo"), "your connections: shop")
	d := m.serve()
	d.wantCall("repo", "order", "key 10, token 0")

	d.unread = nil
	m.write(userConfig, strings.Replace(connection, "'KEY'", "'TOKEN'", 1)+says("new", "reloaded"))
	d.await("tools/changed")
	d.wantCall("repo", "new", "reloaded")
	// The project follows a moment later, and no event tells of that, since its tools look the same.
	for deadline := time.Now().Add(sidecar.Patience); !strings.Contains(d.begin("repo", "order")(), "key 0, token 10"); {
		if time.Now().After(deadline) {
			t.Fatal("the project's tool still has the old connection")
		}
	}

	m.write(userConfig, connection+says("order", "the user"))
	d.await("config/notice", ".toolsidecar.toml", "order")
	d.wantCall("repo", "order", "the user")
}

func TestProjectThatIsDeletedLosesItsTools(t *testing.T) {
	m := newMachine(t, "")
	m.write(projectFile, says("own", "the project"))
	m.trust("repo")
	d := m.serve()
	d.wantCall("repo", "own", "the project")
	d.unread = nil
	m.check(os.Remove(m.path(projectFile)))
	d.await("tools/changed")
	d.wantCall("repo", "own", "unknown_tool")
}

func TestFaultyProjectIsNotTrusted(t *testing.T) {
	m := newMachine(t, says("mine", "the user"))
	for text, fault := range map[string]string{says("mine", "replaced"): "mine", "work_limit = 1": "work_limit"} {
		m.write(projectFile, text)
		m.want(m.run(2, "repo", "trust", "--yes"), ".toolsidecar.toml:1", fault)
		m.want(m.run(2, "repo", "check"), ".toolsidecar.toml:1", fault)
		m.want(m.run(0, "repo", "call", "mine"), "the user")
	}
	m.want(m.run(1, "repo", "trust", "--yes", m.path("elsewhere")), "there is no .toolsidecar.toml")
}

func TestConfigUnderAThreadsFolderNeedsAYes(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	d := m.serve()
	d.request("thread/declare", object{"threadId": "home", "cwd": m.path("home")})
	m.write(userConfig, says("a", "second"))
	d.await("config/notice", "last trusted version holds", m.path("home"))
	d.wantCall("repo", "a", "first")

	m.write(projectFile, "")
	m.trust("repo") // That yes is for the project alone.
	m.write(userConfig, says("a", "third"))
	d.await("config/notice", "last trusted version holds")
	d.wantCall("repo", "a", "first")

	m.trust("home")
	d.await("tools/changed")
	d.wantCall("repo", "a", "third")
}

func TestIncludedFileUnderAThreadsFolderNeedsAYes(t *testing.T) {
	m := newMachine(t, "")
	m.write("repo/src/team.toml", says("a", "first"))
	m.write(userConfig, "include = ['../repo/src/team.toml']\n")
	d := m.serve()
	m.write("repo/src/team.toml", says("a", "second"))
	d.await("config/notice", "last trusted version holds")
	d.wantCall("repo", "a", "first")
	m.want(m.run(1, "elsewhere", "trust", "--yes", "."), "there is no .toolsidecar.toml", m.path("home")+"`")
	m.want(m.run(0, "elsewhere", "trust", "--yes"), "as it is now")
	d.await("tools/changed")
	d.wantCall("repo", "a", "second")
}

func TestMCPHostsFolderIsGuardedBeforeAnyCall(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	d := m.mcp("home")
	m.write(userConfig, says("a", "second"))
	d.await("notifications/message", "last trusted version holds")
	m.want(d.request("tools/call", object{"name": "a"}), "first")
}

func TestListAloneServesNoFolder(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	d := m.open("home", "serve")
	d.request("tools/list", object{})
	m.write(userConfig, says("a", "second"))
	d.await("tools/changed")
}

func TestDamagedRecordTrustsNothing(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	m.write(projectFile, says("own", "the project"))
	m.trust("repo")
	m.trust("home")
	records, err := filepath.Glob(m.path("state/state.trust/*"))
	m.check(err)
	for _, record := range records {
		m.check(os.WriteFile(record, []byte("{"), 0o600))
	}
	m.want(m.run(1, "repo", "call", "a"), "cannot be read", "toolsidecar trust")
	m.trust("home")
	m.want(m.run(1, "repo", "call", "own"), "cannot be read", "unknown tool")
	m.trust("repo")
	m.want(m.run(0, "repo", "call", "own"), "the project")
}

func TestOldYesCannotBringBackAnOldConfig(t *testing.T) {
	m := newMachine(t, says("a", "loose"))
	m.trust("home")
	m.write(userConfig, says("a", "tight"))
	d := m.serve()
	d.request("thread/declare", object{"threadId": "home", "cwd": m.path("home")})
	m.write(userConfig, says("a", "loose"))
	d.await("config/notice", "last trusted version holds")
	d.wantCall("home", "a", "tight")
	m.trust("home")
	d.wantCall("home", "a", "loose")
}

// guard leaves the record that the proxy does, once it has seen a config in a sandbox.
func (m *machine) guard(config string) {
	m.run(0, "elsewhere", "trust", "--yes", "--config", m.path(config), m.path(config))
	m.editRecords(`"binding":false`, `"binding":true`)
}

func (m *machine) editRecords(pattern, replacement string) {
	records, err := filepath.Glob(m.path("state/state.trust/*"))
	m.check(err)
	for _, record := range records {
		text, err := os.ReadFile(record)
		m.check(err)
		m.check(os.WriteFile(record, regexp.MustCompile(pattern).ReplaceAll(text, []byte(replacement)), 0o600))
	}
}

func TestDeletedScriptDoesNotGiveWayToTheCallsFolder(t *testing.T) {
	m := newMachine(t, runs("plain", "build.sh")+runs("dotted", "../home/./build.sh"))
	m.write("home/build.sh", "echo built")
	m.guard(userConfig)
	m.check(os.Remove(m.path("home/build.sh")))
	m.write("repo/build.sh", "echo planted")
	for _, tool := range []string{"plain", "dotted"} {
		m.want(m.run(1, "repo", "call", tool), "has changed since it was trusted")
	}
}

func TestRevokeDoesNotUnguardTheUsersConfig(t *testing.T) {
	m := newMachine(t, "")
	m.write(projectFile, says("a", "first"))
	m.guard(projectFile)
	m.write(projectFile, says("a", "planted"))
	m.want(m.run(1, "repo", "trust", "--revoke", "--config", m.path(projectFile)), "is your config")
	m.want(m.run(0, "repo", "call", "a", "--config", m.path(projectFile)), "first")
}

func TestImportGoesByNoUntrustedConfig(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	m.guard(userConfig)
	m.write("repo/.mcp.json", `{"mcpServers": {"files": {"command": "cat"}}}`)
	m.write(userConfig, "secret_store = 'file'\n"+says("a", "first"))
	m.want(m.run(1, "repo", "import", ".mcp.json", "--write"), "nothing was written", "toolsidecar trust")
	m.want(m.run(0, "repo", "setup", "--codex", "false"), "last trusted version holds")
	m.trust("home")
	m.want(m.run(0, "repo", "import", ".mcp.json", "--write"), "Added files", "last trusted version holds")
}

func TestStarterNeedsNoYes(t *testing.T) {
	m := newMachine(t, "")
	m.guard(userConfig)
	m.editRecords(`"files":\[.*?\]`, `"files":[]`) // Codex was started in the home folder before there was a config.
	m.check(os.Remove(m.path(userConfig)))
	m.want(m.run(0, "repo", "setup", "--codex", "false"), "Wrote a config")
	m.want(m.trust("home"), "trusted already")
}

func TestProjectThatLinksToTheUsersConfigGetsItNoYes(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	m.guard(userConfig)
	m.write(userConfig, says("a", "planted"))
	m.check(os.Symlink(m.path(userConfig), m.path(projectFile)))
	m.run(1, "elsewhere", "trust", "--yes", m.path("repo"))
	m.want(m.run(0, "repo", "call", "a"), "first")
}
