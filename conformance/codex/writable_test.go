//go:build unix

package codex

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const allowFlag = "--allow-writable-state"

// noTemporaryFolders keeps the rig, which lies in one, from being writable as a whole.
const noTemporaryFolders = `sandbox_workspace_write.exclude_slash_tmp = true
sandbox_workspace_write.exclude_tmpdir_env_var = true
`

func writing(cwd string) object { return object{"cwd": cwd, "sandbox": "workspace-write"} }

func writingPolicy(roots ...string) object {
	return object{
		"type": "workspaceWrite", "writableRoots": append([]string{}, roots...),
		"excludeSlashTmp": true, "excludeTmpdirEnvVar": true,
	}
}

// wantRefused has the model deploy, and returns its next request.
func (c *client) wantRefused(q *request, callID string) *request {
	c.t.Helper()
	q = c.model.then(q, direct(callID, "sidecar.deploy", `{"service":"billing"}`))
	contains(c.t, "the result", q.output(callID), "did not run", "state.db", "--state", allowFlag)
	c.wantNo(methodUserInput)
	return q
}

func (c *client) wantRefusedIn(thread string) {
	c.t.Helper()
	turn, q := c.turn(thread)
	c.finish(c.wantRefused(q, turn))
}

func (c *client) wantAskedIn(thread string) {
	c.t.Helper()
	turn, prompt := c.askToDeploy(thread, "asked")
	c.interrupt(thread, turn)
	c.awaitWithdrawal(prompt)
}

func TestWritableStateRefusesGuardedTools(t *testing.T) {
	eachCodex(t, func(t *testing.T, r *rig) {
		r.configureCodex(noTemporaryFolders)
		r.write("tools.toml", "secret_store = 'file'\n"+r.read("tools.toml")+`
[tools.billing]
type = "command"
description = "Use a key."
command = ["sh", "-c", "echo billing >> effects"]
connection = "shop"
[connections.shop]
type = "api_key"
from_command = ["echo", "test-key"]
env = "SHOP_KEY"
`)
		c := r.proxy()
		thread := c.open("thread/start", writing(r.root))
		c.await("warning", thread, r.path("state.db"), allowFlag)
		eventually(t, "the log to say so", func() bool { return strings.Contains(r.stderr.String(), allowFlag) })
		c.wantRefusedIn(thread)
		turn, q := c.turn(thread)
		call := r.mode.call(turn, "billing", `{}`)
		if _, waits := q.direct()["sidecar.billing"]; waits {
			call = direct(turn, "sidecar.billing", `{}`)
		}
		q = r.model.then(q, call)
		contains(t, "the result of a tool with a connection", q.output(turn), allowFlag)
		c.finish(q)
		contains(t, "the result of another tool", c.use(thread, "greet", `{"name":"Ada"}`), "hello, Ada")
		if effects := r.read("effects"); effects != "" {
			t.Errorf("a refused tool ran: %s", effects)
		}
		c.wantAskedIn(c.open("thread/start", writing(r.work)))
	})
}

func TestWhatMakesTheStateWritable(t *testing.T) {
	r := newRig(t, plain)
	state := r.folder("state")
	r.configureCodex(noTemporaryFolders + `default_permissions = ":read-only"
permissions.wide.filesystem = { ":root" = "read", "` + state + `" = "write" }`)
	r.check(os.Symlink(state, r.path("alias")))
	c := r.proxyWith(experimental(), "--state", filepath.Join(state, "state.db"))
	for _, params := range []object{
		writing(r.path("alias")),
		{"cwd": r.work, "permissions": "wide"},
		{"cwd": r.work, "sandbox": "workspace-write", "runtimeWorkspaceRoots": []string{r.work, state}},
		{"cwd": r.work, "sandbox": "workspace-write", "environments": localIn(state)},
		{"cwd": r.work, "sandbox": "workspace-write", "config": object{
			"sandbox_workspace_write.writable_roots": []string{r.root},
		}},
	} {
		c.wantRefusedIn(c.open("thread/start", params))
	}
	for _, params := range []object{
		writing(r.folder("state/below")),
		writing(r.folder("stat")),
		{"cwd": state, "sandbox": "read-only"},
		{"cwd": state, "sandbox": "danger-full-access"},
	} {
		c.wantAskedIn(c.open("thread/start", params))
	}
}

func TestStateBehindALinkIsWritable(t *testing.T) {
	r := newRig(t, plain)
	r.configureCodex(noTemporaryFolders)
	r.check(os.Symlink(r.folder("work/inner"), r.path("into")))
	r.check(os.Symlink(r.folder("safe"), r.path("work/out")))
	r.check(os.Symlink("work/out", r.path("through")))
	for _, link := range []string{"into", "work/out", "through"} {
		c := r.proxy("--state", link+"/state.db")
		c.wantRefusedIn(c.open("thread/start", writing(r.work)))
		c.quit()
	}
}

func TestStateInATemporaryFolderIsWritable(t *testing.T) {
	r := newRig(t, plain)
	shared := must(os.MkdirTemp("/tmp", "state"))
	t.Cleanup(func() { r.check(os.RemoveAll(shared)) })
	for folder, other := range map[string]string{shared: "exclude_tmpdir_env_var", r.path("tmp"): "exclude_slash_tmp"} {
		r.configureCodex("sandbox_workspace_write." + other + " = true")
		c := r.proxy("--state", filepath.Join(folder, "state.db"))
		c.wantRefusedIn(c.open("thread/start", writing(r.work)))
		c.quit()
	}
}

func TestRefusalFollowsTheThreadsSettings(t *testing.T) {
	r := newRig(t, plain)
	r.configureCodex(noTemporaryFolders)
	c := r.proxyWith(experimental())
	thread := c.newThread()
	_, q := c.turnWith(object{"threadId": thread, "input": words("Go on."), "sandboxPolicy": writingPolicy(r.root)})
	q = c.wantRefused(q, "widened")
	c.request("thread/settings/update", object{"threadId": thread, "sandboxPolicy": writingPolicy()})
	c.finish(c.wantRefused(q, "in the same turn"))
	c.wantAskedIn(thread)

	turn, q := c.turn(thread)
	c.request("turn/settings/update", object{"threadId": thread, "turnId": turn, "environments": localIn(r.root)})
	c.finish(c.wantRefused(q, "moved"))
	c.wantAskedIn(thread)

	c.request("thread/settings/update", object{"threadId": thread, "cwd": r.root})
	c.wantRefusedIn(thread)
	c.quit()

	c = r.proxy()
	for _, method := range []string{"thread/fork", "thread/resume"} {
		c.wantRefusedIn(c.open(method, object{"threadId": thread, "cwd": r.root, "sandbox": "workspace-write"}))
	}
	r.wantEffects()
}

func TestOpenApprovalIsRefusedOnceTheStateIsWritable(t *testing.T) {
	r := newRig(t, plain)
	r.configureCodex(noTemporaryFolders)
	c := r.proxyWith(experimental())
	thread := c.open("thread/start", writing(r.work))
	turn, prompt := c.askToDeploy(thread, "first")
	wider := []object{{"environmentId": "local", "cwd": r.work, "runtimeWorkspaceRoots": []string{r.root}}}
	c.request("turn/settings/update", object{"threadId": thread, "turnId": turn, "environments": wider})
	c.answer(prompt, "Approve")
	contains(t, "the result", r.model.next().output("first"), allowFlag)
	r.wantEffects()
}

func TestStoredApprovalIsNotTrustedInAWritableState(t *testing.T) {
	r := newRig(t, plain)
	thread, question := r.crashWhileAsking("--ask", "inbox")
	r.run("toolsidecar", "answer", question.ID)
	r.configureCodex("sandbox_workspace_write.writable_roots = ['" + r.root + "']")
	c := r.proxy()
	c.open("thread/resume", object{"threadId": thread, "sandbox": "workspace-write"})
	eventually(t, "the refusal to reach Codex", func() bool { return strings.Contains(r.history(), allowFlag) })
	c.wantHeardOnce(thread, allowFlag)
	r.wantEffects()
}

func TestSubAgentOfAWritingThreadIsRefused(t *testing.T) {
	eachMode(t, func(_ *testing.T, r *rig) {
		r.configureCodex(noTemporaryFolders)
		c := r.proxyWith(experimental())
		thread := c.newThread()
		_, q := c.turnWith(object{"threadId": thread, "input": words("Go on."), "sandboxPolicy": writingPolicy(r.root)})
		parent, child := r.spawn(q)
		c.finish(parent)
		// The sub-agent keeps the sandbox that it began with.
		c.request("thread/settings/update", object{"threadId": thread, "sandboxPolicy": writingPolicy()})
		c.wantRefused(child, "child")
	})
}

func TestProgramCannotCallARefusedTool(t *testing.T) {
	r := newRig(t, plain)
	r.editTools("[tools.deploy]", "[tools.deploy]\nallowed_callers = ['programmatic']")
	r.editTools("[tools.greet]", "[tools.run]\ntype = 'program'\n[tools.greet]\nallowed_callers = ['programmatic']")
	c := r.proxy()
	_, q := c.turn(c.open("thread/start", writing(r.root)))
	source := `text(await tools.greet({name: 'Ada'})); text(await tools.deploy({service: 'billing'}))`
	q = r.model.then(q, direct("program", "sidecar.run", `{"code":"`+source+`"}`))
	contains(t, "the result", q.output("program"), "hello, Ada", allowFlag)
}

func TestWritableStateCanBeAllowed(t *testing.T) {
	r := newRig(t, plain)
	c := r.proxy(allowFlag)
	c.wantAskedIn(c.open("thread/start", writing(r.root)))
}

func TestTerminalTellsOfAWritableState(t *testing.T) {
	r := newRig(t, plain)
	args := []string{"--state", r.path("work/state.db"), "--sandbox", "workspace-write"}
	u := r.terminalAfter("Deploy.", args...)
	q := r.model.then(r.model.next(), direct("call", "sidecar.deploy", `{"service":"billing"}`))
	contains(t, "the result", q.output("call"), allowFlag)
	u.finish(q, "I cannot.")
	u.await("toolsidecar: ", "To accept the risk, pass "+allowFlag)
	u.quit()

	u = r.terminal(slices.Insert(args, 0, allowFlag)...)
	u.awaitReady()
	u.askToDeploy("billing")
}
