//go:build unix

package codex

import (
	"strings"
	"testing"
)

const withoutTools = "this thread began without the sidecar's tools"

func TestAThreadThatBeganWithoutTheToolsSaysSo(t *testing.T) {
	r := newRig(t, plain).inRepository()
	thread := r.execAlone("exec")

	run := r.exec("", "toolsidecar", "codex", "exec", "resume", thread, "Go on.")
	r.model.next().reply(say("Done."))
	run.wantExit(0, "Done.\n")
	if stderr := r.stderr.String(); strings.Count(stderr, withoutTools) != 1 {
		t.Errorf("stderr does not say it once:\n%s", stderr)
	}

	c := r.proxy()
	c.resume(thread)
	c.await("warning", thread, withoutTools, "Start a new thread")
	c.resume(thread)
	fork := c.open("thread/fork", object{"threadId": thread})
	c.await("warning", fork, withoutTools)
	c.quit()
	if said := strings.Count(r.stderr.String(), withoutTools); said != 3 {
		t.Errorf("it was said %d times, want once for exec, the resumes and the fork each", said)
	}
}

func TestOnlyAThreadThatLacksTheFinderIsSaidTo(t *testing.T) {
	eachVersion := map[string]release{pinned.version: pinned, oldest.version: oldest}
	t.Parallel()
	for name, version := range eachVersion {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, plain).useCodex(version)
			c := r.proxy("--state", r.path("other.db"))
			whole := c.newThread()
			c.use(whole, "greet", `{"name":"you"}`)
			c.quit()

			c = r.connect(object{"experimentalApi": true}, "codex", "app-server")
			tool := object{"type": "function", "name": "read_output", "description": "Read.", "inputSchema": object{}}
			own := object{"type": "namespace", "name": "sidecar", "description": "Tools.", "tools": []object{tool}}
			old := c.open("thread/start", object{"cwd": c.work, "dynamicTools": []object{own}})
			_, q := c.turn(old)
			c.finish(q)
			c.quit()

			c = r.proxy()
			c.resume(whole)
			fork := c.open("thread/fork", object{"threadId": whole})
			_, q = c.turn(fork)
			c.finish(q)
			c.resume(old)
			c.await("warning", old, "began without find_tools and call_tool")
			c.quit()
			c = r.proxy("--state", r.path("third.db"))
			c.resume(fork)
			c.open("thread/fork", object{"threadId": fork})
			c.quit()
			if stderr := r.stderr.String(); strings.Count(stderr, "began without") != 1 {
				t.Errorf("it was said of a thread that has the tools:\n%s", stderr)
			}
		})
	}
}

func TestTerminalShowsThatAThreadBeganWithoutTheTools(t *testing.T) {
	r := newRig(t, plain).inRepository()
	r.terminal("resume", r.execAlone("exec")).await("toolsidecar: " + withoutTools)
}
