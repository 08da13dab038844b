//go:build unix

package codex

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

// large is the first integer that a float64 cannot hold.
const large = "9007199254740993"

func TestModelReceivesResult(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		_, q := c.turn(thread)
		if _, shown := q.direct()["greet"]; shown != (r.mode == plain) {
			t.Fatalf("greet is a direct tool: %t, so %s is not the mode that it stands for", shown, r.mode)
		}
		contains(t, "the model's request", q.body, "Greet someone.")
		q = r.model.then(q, r.mode.call("call", "greet", `{"name":"Ada $(id)"}`))
		contains(t, "the result", q.output("call"), "hello, Ada $(id)")
		c.finish(q)

		contains(t, "the refusal", c.use(thread, "greet", `{"name":47}`), "name", "string")
		contains(t, "the failure", c.use(thread, "broken", `{}`), "the disk is full", "3")
		c.wantNo("item/tool/call")
		c.quit()
	})
}

func TestScriptSeesFailureAsIsError(t *testing.T) {
	r := newRig(t, code)
	c := r.proxy()
	_, q := c.turn(c.newThread())
	q = r.model.then(q, script("call", `
		const failed = await tools.broken({}), refused = await tools.mirror({n: 0}), worked = await tools.mirror({n: 7});
		text("failed: " + failed.isError + " " + failed.content[0].text.includes("the disk is full"));
		text("refused: " + refused.isError);
		text("worked: " + worked.isError + " " + worked.structuredContent.n);`))
	contains(t, "the script's output", q.output("call"), "failed: true true", "refused: true", "worked: false 7")
}

func TestLargeIntegerStaysExact(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		contains(t, "the result", c.use(thread, "parse", `{"json":"{\"id\":`+large+`}"}`), large)
		if r.mode == plain { // a script rounds its own literal
			contains(t, "the result", c.use(thread, "mirror", `{"n":`+large+`}`), large)
		}
	})
}

func TestInterruptKillsCommand(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		turn, q := c.turn(thread)
		q.reply(r.mode.call("call", "migrate", `{}`))
		running := r.migration()
		c.request("turn/interrupt", object{"threadId": thread, "turnId": turn})
		c.awaitTurn("interrupted")
		awaitEnd(t, running...)
		contains(t, "the next turn's result", c.use(thread, "greet", `{"name":"Ada"}`), "hello, Ada")
		r.wantEffects("migrate")
	})
}

func TestTurnChangesFolder(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread, other := c.newThread(), r.path("other")
		r.check(os.Mkdir(other, 0o700))
		contains(t, "the first folder", c.use(thread, "where", `{}`), "<"+r.work+">")
		_, q := c.turnWith(object{"threadId": thread, "input": words("Move."), "cwd": other})
		q = r.model.then(q, r.mode.call("moved", "where", `{}`))
		contains(t, "the turn's folder", q.output("moved"), "<"+other+">")
		c.finish(q)
		contains(t, "the next turn's folder", c.use(thread, "where", `{}`), "<"+other+">")
	})
}

func TestProxyEndsWithCodexsExitCode(t *testing.T) {
	r := newRig(t, plain)
	exitCode := func(program string, args ...string) int {
		return r.start(r.command(t.Context(), program, args...)).exitCode()
	}
	want := exitCode("codex", "app-server", "--no-such-flag")
	if got := exitCode("toolsidecar", "proxy", "--", "codex", "app-server", "--no-such-flag"); got != want || want == 0 {
		t.Errorf("the exit code is %d, and Codex's own is %d", got, want)
	}
	if n := strings.Count(r.stderr.String(), "unexpected argument '--no-such-flag'"); n != 2 {
		t.Errorf("Codex's complaint was shown %d times in two runs", n)
	}
}

func TestEndingLeavesNoChild(t *testing.T) {
	t.Parallel()
	for name, ending := range map[string]struct {
		end      func(c *client) error
		exitCode int
	}{
		"the client leaves": {func(c *client) error { return c.stdin.Close() }, 0},
		"SIGTERM":           {func(c *client) error { return c.cmd.Process.Signal(syscall.SIGTERM) }, 0},
		"SIGKILL":           {func(c *client) error { return c.cmd.Process.Kill() }, -1},
		"Codex is killed":   {func(c *client) error { return syscall.Kill(named(c.t, c.family(), "codex").id, syscall.SIGKILL) }, 128 + 9},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, r *rig) {
				c := r.proxy()
				_, q := c.turn(c.newThread())
				q.reply(r.mode.call("call", "migrate", `{}`))
				r.migration()
				started := c.family()
				r.check(ending.end(c))
				if got := c.exitCode(); got != ending.exitCode {
					t.Errorf("the exit code is %d, want %d", got, ending.exitCode)
				}
				awaitEnd(t, started...)
			})
		})
	}
}
