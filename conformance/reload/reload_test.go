//go:build unix

package reload

import (
	"encoding/json"
	"os"
	"runtime"
	"testing"
)

func TestServeFollowsEachWayOfSaving(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	d := m.serve()
	m.write(userConfig, says("a", "in place"))
	d.await("tools/changed")
	d.wantCall("repo", "a", "in place")

	m.write("home/team.toml", says("b", "included"))
	m.write("home/new", "include = ['team.toml']\n"+says("a", "renamed"))
	m.check(os.Rename(m.path("home/new"), m.path(userConfig)))
	d.await("tools/changed")
	d.wantCall("repo", "a", "renamed")
	d.wantCall("repo", "b", "included")

	m.write("home/team.toml", "\ufeff"+says("c", "from Windows")+"\r\n")
	d.await("tools/changed")
	d.wantCall("repo", "c", "from Windows")
	d.wantCall("repo", "b", "unknown_tool")
}

func TestFaultChangesNothingAndIsShown(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	d := m.serve()
	m.write(userConfig, says("a", "second")+"approve_it = true\n")
	d.await("config/notice", "config.toml:5", "approve_it")
	d.wantCall("repo", "a", "first")

	m.write(userConfig, "include = ['later.toml']\nwork_limit = 3\n"+says("a", "second"))
	d.await("config/notice", "later.toml")
	m.write("home/later.toml", "")
	d.await("config/notice", "work_limit", "restart")
	d.wantCall("repo", "a", "second")

	m.check(os.Remove(m.path(userConfig)))
	d.await("config/notice", "no such file")
	d.wantCall("repo", "a", "second")
	m.want(d.process.Stderr(), "approve_it")
}

func TestHalfWrittenFileIsNotLoaded(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tell")
	}
	m := newMachine(t, says("a", "first")+"approval = true\n")
	d := m.serve()
	file, err := os.Create(m.path(userConfig))
	m.check(err)
	_, err = file.WriteString(says("a", "second"))
	m.check(err)
	d.await("config/notice", "still open for writing")
	d.begin("repo", "a")
	d.await("interaction/requested")
	m.want(d.request("tools/list", object{}), "Say first")

	_, err = file.WriteString("approval = true\n")
	m.check(err)
	m.check(file.Close())
	d.await("interaction/requested", "Asked again", "Say second")
}

func TestWaitingCallIsJudgedAgain(t *testing.T) {
	m := newMachine(t, says("loosened", "ran")+"approval = true\n"+says("denied", "ran")+"approval = true\n")
	d := m.serve()
	loosened, denied := d.begin("repo", "loosened"), d.begin("repo", "denied")
	var question struct{ ID string }
	m.check(json.Unmarshal([]byte(d.await("interaction/requested", "loosened")), &question))
	d.await("interaction/requested", "denied")

	m.write(userConfig, says("loosened", "ran")+says("denied", "ran")+"rules = [{ then = 'deny', reason = 'frozen' }]\n")
	m.want(denied(), "A rule denied", "frozen")
	m.want(d.request("interaction/list", object{}), question.ID)
	d.request("interaction/resolve", object{"id": question.ID, "action": "deny"})
	m.want(loosened(), "not approved")
}

func (m *machine) mcp(folder string) *door {
	d := m.open(folder, "mcp")
	d.request("initialize", object{
		"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"},
	})
	_, err := d.process.Write([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"))
	m.check(err)
	d.request("tools/list", object{})
	return d
}

func TestMCPHostHearsOfChangesAndFaults(t *testing.T) {
	m := newMachine(t, says("a", "first"))
	d := m.mcp("repo")
	m.write(userConfig, says("b", "second"))
	d.await("notifications/tools/list_changed")
	m.want(d.request("tools/call", object{"name": "b"}), "second")

	m.write(projectFile, says("own", "the project"))
	d.await("notifications/message", "not trusted")
	m.trust("repo")
	d.await("notifications/tools/list_changed")
	m.want(d.request("tools/list", object{}), `"own"`, `"b"`)

	m.write(userConfig, "[tools")
	d.await("notifications/message", "config.toml:1")
}
