//go:build unix

package codex

import (
	"strings"
	"testing"
)

// interrupt stops a turn, and waits until Codex has ended it.
func (c *client) interrupt(thread, turn string) {
	c.t.Helper()
	c.request("turn/interrupt", object{"threadId": thread, "turnId": turn})
	c.awaitTurn("interrupted")
}

// resumeAsked resumes a thread whose approval a crash left open, and returns the prompt.
func (r *rig) resumeAsked() (c *client, thread string, prompt frame) {
	r.t.Helper()
	thread, _ = r.crashWhileAsking()
	c = r.proxy()
	c.resume(thread)
	return c, thread, c.await(methodUserInput, "billing")
}

// startMigration returns while a tool with effects runs that is slow to stop.
func (r *rig) startMigration() (c *client, thread, turn string) {
	r.t.Helper()
	c = r.proxy()
	thread = c.newThread()
	turn, q := c.turn(thread)
	q.reply(r.mode.call("call", "migrate", `{}`))
	r.migration()
	return c, thread, turn
}

// awaitEnded waits until the journal has a call in that state, and then until
// Codex has taken what the proxy sent about it.
func (c *client) awaitEnded(state string) {
	c.t.Helper()
	eventually(c.t, "a call that is "+state, func() bool {
		return strings.Contains(c.run("toolsidecar", "log", "--json", "--call-state", state), "deploy")
	})
	c.request("thread/loaded/list", object{})
}

// wantHeardOnce runs a turn of the user's, whose first request must hold the outcome once.
func (c *client) wantHeardOnce(thread, outcome string) {
	c.t.Helper()
	_, q := c.turnWith(object{"threadId": thread, "input": words("What happened?")})
	contains(c.t, "the next request", q.messages("user"), "What happened?")
	if n := strings.Count(q.outputs(), outcome); n != 1 {
		c.t.Fatalf("the model has %q %d times:\n%s", outcome, n, q.outputs())
	}
	c.finish(q)
}

func TestOutcomeSentMidTurnIsNotLost(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ answer, state, outcome, ending string }{
		{"Approve", "completed", "deployed billing", "interrupt"},
		{"Approve", "completed", "deployed billing", "kill"},
		{"Deny", "failed", notApproved, "interrupt"},
		{"Deny", "failed", notApproved, "kill"},
	} {
		t.Run(test.answer+"/"+test.ending, func(t *testing.T) {
			eachCodex(t, func(_ *testing.T, r *rig) {
				c, thread, prompt := r.resumeAsked()
				turn, _ := c.turn(thread)
				c.answer(prompt, test.answer)
				c.awaitEnded(test.state)
				if test.ending == "interrupt" {
					c.interrupt(thread, turn)
				} else {
					c.crash()
					c = r.proxy()
					c.resume(thread)
				}
				c.wantHeardOnce(thread, test.outcome)
				c.quit()
				r.wantOnce(thread, test.outcome)
			})
		})
	}
}

func TestOutcomeSentMidTurnIsHeardInThatTurn(t *testing.T) {
	eachCodex(t, func(t *testing.T, r *rig) {
		c, thread, prompt := r.resumeAsked()
		_, q := c.turn(thread)
		c.answer(prompt, "Approve")
		c.awaitEnded("completed")
		q = r.model.then(q, r.mode.call("greeting", "greet", `{"name":"Ada"}`))
		contains(t, "the turn's next request", q.outputs(), "deployed billing")
		c.finish(q)
		c.quit()
		r.wantOnce(thread, "deployed billing")
	})
}

func TestOutcomeAfterAStopStartsNoTurn(t *testing.T) {
	eachCodex(t, func(t *testing.T, r *rig) {
		r.editTools(`echo "deployed $1"`, `until [ -e go ]; do sleep 0.02; done; echo "deployed $1"`)
		c, thread, prompt := r.resumeAsked()
		turn, _ := c.turn(thread)
		c.await("turn/started")
		c.answer(prompt, "Approve")
		eventually(t, "the deploy to start", func() bool { return r.read("work/effects") != "" })
		c.interrupt(thread, turn)
		r.write("work/go", "")
		eventually(t, "the outcome to reach Codex", func() bool { return strings.Contains(r.history(), "tool: deploy") })
		c.wantNo("turn/started")
		c.wantHeardOnce(thread, "tool: deploy")
	})
}

func TestApprovalAfterAStopStartsATurn(t *testing.T) {
	eachCodex(t, func(t *testing.T, r *rig) {
		c, thread, prompt := r.resumeAsked()
		turn, _ := c.turn(thread)
		c.interrupt(thread, turn)
		c.answer(prompt, "Approve")
		contains(t, "what the model received", r.model.next().outputs(), "deployed billing")
	})
}

func TestTurnRightAfterAResumeHearsOfACutOffCall(t *testing.T) {
	eachCodex(t, func(_ *testing.T, r *rig) {
		c, thread, _ := r.startMigration()
		c.crash()

		c = r.proxy()
		c.resume(thread)
		c.wantHeardOnce(thread, "tool: migrate")
	})
}

func TestTurnRightAfterAnInterruptHearsOfACutOffCall(t *testing.T) {
	eachCodex(t, func(_ *testing.T, r *rig) {
		c, thread, turn := r.startMigration()
		c.interrupt(thread, turn)
		c.wantHeardOnce(thread, "tool: migrate")
		c.quit()
		r.wantOnce(thread, "tool: migrate")
	})
}

func TestForkRightAfterAnInterruptHearsOfACutOffCall(t *testing.T) {
	r := newRig(t, plain)
	c, thread, turn := r.startMigration()
	c.interrupt(thread, turn)
	c.wantHeardOnce(c.open("thread/fork", object{"threadId": thread}), "tool: migrate")
}

func TestCallThatItsTurnLeftBehindIsHeardOf(t *testing.T) {
	r := newRig(t, code)
	c := r.proxy()
	thread := c.newThread()
	_, q := c.turn(thread)
	q = r.model.then(q, script("call", "// @exec: {\"yield_time_ms\": 500}\ntext(await tools.migrate({}))"))
	r.migration()
	c.finish(q)
	c.wantHeardOnce(thread, "tool: migrate")
}

func TestForkAfterACrashHearsOfACutOffCall(t *testing.T) {
	eachMode(t, func(_ *testing.T, r *rig) {
		c, thread, _ := r.startMigration()
		c.crash()

		c = r.proxy()
		c.wantHeardOnce(c.open("thread/fork", object{"threadId": thread}), "tool: migrate")
		c.resume(thread)
		c.wantHeardOnce(thread, "tool: migrate")
	})
}
