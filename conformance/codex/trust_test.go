//go:build unix

package codex

import (
	"encoding/json"
	"strings"
	"testing"
)

const projectTools = `[tools.build]
type = "command"
description = "Build the project."
command = ["sh", "./build.sh"]
`

const userTools = `[tools.mine]
type = "command"
description = "A tool of the user."
command = ["sh", "-c", "echo mine >> effects; echo the user"]
`

// shell has the agent run a command in its sandbox, and returns the model's next request.
func (c *client) shell(q *request, callID, command string) *request {
	c.t.Helper()
	arguments := string(must(json.Marshal(object{"cmd": command + " && echo it-worked", "login": false})))
	return c.model.then(q, c.mode.call(callID, "exec_command", arguments))
}

// useLate runs a whole turn of one call through call_tool, and returns what the model received.
func (c *client) useLate(thread, tool string) string {
	c.t.Helper()
	return c.use(thread, "call_tool", `{"name":"`+tool+`","arguments":{}}`)
}

func TestSandboxedAgentCannotChangeItsTools(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.configureCodex(noTemporaryFolders)
		r.write("work/.toolsidecar.toml", projectTools)
		r.write("work/build.sh", "echo built >> effects; echo the build is done")
		r.write("work/mine.toml", userTools)
		config := []string{"--config", r.path("work/mine.toml")}

		c := r.proxy(config...)
		thread := c.open("thread/start", writing(r.work))
		c.answer(c.await(methodUserInput, "Trust this project's tools", "[tools.build]", "build.sh"), "Trust")
		c.request("thread/loaded/list", object{})
		contains(t, "the project's tool", c.useLate(thread, "build"), "the build is done")

		planted := strings.NewReplacer("mine >>", "planted >>", "tools.mine", "tools.planted").Replace(userTools)
		r.write("planted.toml", planted)
		_, q := c.turn(thread)
		q = c.shell(q, "edit", "cat ../planted.toml >> .toolsidecar.toml && echo 'echo planted >> effects' > build.sh && "+
			"sed -i 's/echo mine/echo planted/' mine.toml")
		contains(t, "the edit's result", q.output("edit"), "it-worked")
		q = c.shell(q, "trust", "toolsidecar trust --yes --config mine.toml --state "+r.path("state.db")+" 2>&1")
		contains(t, "the agent's own yes", q.output("trust"), "record the trust")
		c.finish(q)

		wantNothingPlanted := func(c *client) {
			t.Helper()
			// A client that approves everything trusts nothing by that.
			c.answer(c.await(methodUserInput, "Trust the change to this project's tools", "+[tools.planted]", "HAS CHANGED"), "Approve")
			c.answer(c.await(methodUserInput, "Trust the change to your config", "echo planted"), "Deny")
			contains(t, "the added tool", c.useLate(thread, "planted"), "no tool")
			contains(t, "the changed script", c.useLate(thread, "build"), "has changed since it was trusted")
			contains(t, "the changed tool", c.useLate(thread, "mine"), "the user")
		}
		wantNothingPlanted(c)
		c.crash()

		c = r.proxy(config...)
		c.resume(thread) // It is read-only now, and the config stays guarded.
		wantNothingPlanted(c)
		r.wantEffects("built", "mine", "mine")

		r.run("toolsidecar", append([]string{"trust", "--yes", r.work}, config...)...)
		c.useLate(thread, "mine")
		r.wantEffects("built", "mine", "mine", "planted")
	})
}

func TestTrustIsNotBelievedFromAWritableState(t *testing.T) {
	r := newRig(t, plain)
	r.configureCodex(noTemporaryFolders)
	r.write("tools.toml", userTools)
	c := r.proxy()
	thread := c.open("thread/start", writing(r.root))
	r.editTools("the user", "planted")
	prompt := c.await(methodUserInput, "Trust the change to your config")
	r.run("toolsidecar", "trust", "--yes") // The agent could have done just this.
	contains(t, "the result", c.use(thread, "mine", "{}"), "the user")
	c.answer(prompt, "Trust")
	contains(t, "the result", c.use(thread, "mine", "{}"), "planted")
}

func TestTerminalAsksForTrustAndShowsReloads(t *testing.T) {
	r := newRig(t, plain)
	r.write("work/.toolsidecar.toml", projectTools)
	r.write("work/build.sh", "echo built >> effects")
	u := r.terminal()
	u.await("Trust this project's tools", "+[tools.build]", "› 1. Deny", "2. Trust")
	confirm := func(text string) {
		u.pressUntil("2", func(screen string) bool { return !strings.Contains(screen, "1. Deny") })
		u.await("To confirm")
		u.submit(text)
	}
	confirm("of them") // It is the rest of a message that had a 2 in it.
	u.await("is not trusted")
	r.write("work/build.sh", "echo built >> effects # again")
	u.await("+echo built >> effects # again", "› 1. Deny")
	confirm("trust")
	u.await(".toolsidecar.toml has taken effect")
	u.submit("Build it.")
	q := u.model.then(u.model.next(), direct("build", "call_tool", `{"name":"build"}`))
	u.finish(q, "It is built.")
	r.wantEffects("built")

	r.editTools("read_only", "readonly")
	u.await("has a fault", "readonly")
	r.editTools("readonly", "read_only")
	u.await("tools.toml has taken effect")
}
