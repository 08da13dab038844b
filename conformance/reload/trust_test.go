//go:build unix

package reload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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

	m.want(m.trust("repo"), "+command = ['printf', 'edited']", "HAS CHANGED")
	d.wantCall("repo", "build", "edited")
	d.wantCall("repo", "more", "edited")

	m.run(0, "repo", "trust", "--revoke")
	d.wantCall("repo", "more", "unknown_tool")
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
	d.wantCall("repo", "order", "key 0, token 10")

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
	m.run(0, "elsewhere", "trust", "--yes")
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
