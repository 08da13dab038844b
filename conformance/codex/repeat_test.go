//go:build unix

package codex

import (
	"strings"
	"testing"
)

// payTool pays at once, and then hangs if it is the first payment.
const payTool = `
[tools.pay]
type = "command"
description = "Pay an invoice."
command = ["sh", "-c", 'echo paid >> effects; [ "$(wc -l < effects)" -gt 1 ] || sleep 300; echo "paid $1"', "sh", "{invoice}"]
args.invoice = { type = "string" }

[tools.note]
type = "command"
description = "Leave a note."
command = ["sh", "-c", "echo noted >> effects; echo the note is left"]

[tools.hang]
type = "command"
description = "Wait without end."
command = ["sleep", "300"]
read_only = true
`

const (
	invoice = `{"invoice":"A-17"}`
	refusal = "calling again will run it"
)

func (r *rig) addPayTool() { r.write("tools.toml", r.read("tools.toml")+payTool) }

// startPayment returns once the money has gone, and before the tool has said so.
func (r *rig) startPayment(q *request, tool string) {
	r.t.Helper()
	q.reply(r.mode.call("first", tool, invoice))
	eventually(r.t, "the payment", func() bool { return r.read("work/effects") != "" })
}

// wantRefusedThenPaid has the model repeat the payment, and then insist.
func (r *rig) wantRefusedThenPaid(q *request, tool string) *request {
	r.t.Helper()
	q = r.model.then(q, r.mode.call("second", tool, invoice))
	contains(r.t, "the repeat's result", q.output("second"), "did not run", "unknown", refusal)
	r.wantEffects("paid")
	q = r.model.then(q, r.mode.call("third", tool, invoice))
	contains(r.t, "the next result", q.output("third"), "paid A-17")
	r.wantEffects("paid", "paid")
	return q
}

// awaitCutOff waits until the journal has a call that is unknown.
func (r *rig) awaitCutOff() {
	r.t.Helper()
	eventually(r.t, "the stop", func() bool { return strings.Contains(r.run("toolsidecar", "log", "--json"), `"unknown"`) })
}

func (r *rig) interruptedPayment() (c *client, thread string) {
	r.t.Helper()
	r.addPayTool()
	c = r.proxy()
	thread = c.newThread()
	turn, q := c.turn(thread)
	r.startPayment(q, "pay")
	c.interrupt(thread, turn)
	return c, thread
}

func TestInterruptedPaymentIsNotMadeTwice(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c, thread := r.interruptedPayment()
		_, q := c.turn(thread)
		contains(t, "the next turn's history", q.outputs(), "tool: pay", "A-17", "state: unknown")
		c.finish(r.wantRefusedThenPaid(q, "pay"))
	})
}

func TestInterruptedPaymentInTheTerminal(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.addPayTool()
		r.model.reportsUsage.Store(true)
		u := r.terminalAfter("Pay the invoice.")
		r.startPayment(r.model.next(), "pay")
		u.pressUntil("Escape", func(screen string) bool { return strings.Contains(screen, "interrupted") })
		u.submit("continue")
		q := r.model.next()
		contains(t, "the next turn's history", q.outputs(), "tool: pay", "state: unknown")
		u.finish(r.wantRefusedThenPaid(q, "pay"), "It is paid.")
	})
}

func TestPaymentIsNotMadeTwiceAfterACrashAndAFork(t *testing.T) {
	eachMode(t, func(_ *testing.T, r *rig) {
		r.addPayTool()
		c := r.proxy()
		thread := c.newThread()
		_, q := c.turn(thread)
		r.startPayment(q, "pay")
		c.crash()

		c = r.proxy()
		_, q = c.turn(c.open("thread/fork", object{"threadId": thread}))
		c.finish(r.wantRefusedThenPaid(q, "pay"))

		// The model of the first thread has still not been told.
		c.resume(thread)
		contains(r.t, "the repeat's result", c.use(thread, "pay", invoice), refusal)
		r.wantEffects("paid", "paid")
	})
}

func TestPaymentIsNotMadeTwiceByASubAgent(t *testing.T) {
	eachMode(t, func(_ *testing.T, r *rig) {
		c, thread := r.interruptedPayment()
		_, q := c.turn(thread)
		parent, child := r.spawn(q)
		c.finish(parent)
		r.wantRefusedThenPaid(child, "pay")
	})
}

// The model reads a refusal only after its script or its response has ended.
func TestRepeatWithinOneStepIsRefusedToo(t *testing.T) { eachMode(t, wantRepeatWithinOneStepRefused) }

func TestOlderCodexRefusesARepeatWithinOneStep(t *testing.T) {
	eachOlderCodex(t, wantRepeatWithinOneStepRefused)
}

func wantRepeatWithinOneStepRefused(t *testing.T, r *rig) {
	c, thread := r.interruptedPayment()
	_, q := c.turn(thread)
	if r.mode == code {
		q.reply(script("loop", `for (let i = 0; i < 2; i++) text(await tools.pay(`+invoice+`))`))
	} else {
		resume := make(chan struct{})
		q.reply(direct("one", "pay", invoice), pause(resume), direct("two", "pay", invoice))
		c.await("item/completed", `"id":"one"`)
		close(resume)
	}
	q = r.model.next()
	if n := strings.Count(q.outputs(), refusal); n != 2 {
		t.Fatalf("the model has %d refusals:\n%s", n, q.outputs())
	}
	r.wantEffects("paid")
	c.finish(r.model.then(q, r.mode.call("next", "pay", invoice)))
	r.wantEffects("paid", "paid")
}

// hangAfterNote starts a script that leaves a note and then waits in another call.
func (r *rig) hangAfterNote() (c *client, thread, turn string) {
	r.t.Helper()
	r.addPayTool()
	c = r.proxy()
	thread = c.newThread()
	turn, q := c.turn(thread)
	q.reply(script("both", `await tools.note({}); await tools.hang({})`))
	c.await("item/started", `"tool":"hang"`)
	return c, thread, turn
}

func TestModelHearsWhatAnInterruptedScriptDid(t *testing.T) {
	r := newRig(t, code)
	c, thread, turn := r.hangAfterNote()
	c.interrupt(thread, turn)
	c.wantHeardOnce(thread, "the note is left")
	r.wantEffects("noted")

	// What a script that ended has done is not told again.
	c.use(thread, "note", `{}`)
	c.quit()
	c = r.proxy()
	c.resume(thread)
	_, q := c.turn(thread)
	if n := strings.Count(q.outputs(), "the note is left"); n != 2 {
		t.Fatalf("the model has heard of the note %d times:\n%s", n, q.outputs())
	}
}

func TestModelHearsWhatAScriptDidBeforeItYielded(t *testing.T) {
	r := newRig(t, code)
	c, thread, turn := r.hangAfterNote()
	c.request("turn/steer", object{"threadId": thread, "expectedTurnId": turn, "input": words("Is it done?")})
	r.model.next() // the script has yielded
	c.interrupt(thread, turn)
	c.wantHeardOnce(thread, "the note is left")
}

func TestStepOfAnotherThreadDeliversNothing(t *testing.T) {
	r := newRig(t, code)
	r.addPayTool()
	r.model.reportsUsage.Store(true)
	c := r.proxy()
	thread := c.newThread()
	turn, q := c.turn(thread)
	q.reply(script("both", `await tools.note({}); await new Promise(f => setTimeout(f, 300000))`))
	c.await("item/completed", `"tool":"note"`)
	_, q = c.turn(c.newThread())
	c.finish(q)
	c.interrupt(thread, turn)
	c.wantHeardOnce(thread, "the note is left")
}

func TestInterruptedScriptOverMCPIsNotRepeated(t *testing.T) {
	r := newRig(t, code)
	r.addPayTool()
	c, thread := r.mcpHost("never")
	turn, q := c.turn(thread)
	q.reply(script("both", `await tools.mcp__side__note({}); await tools.mcp__side__migrate({})`))
	r.migration()
	c.interrupt(thread, turn)
	r.awaitCutOff()
	_, q = c.turn(thread)
	q = r.model.then(q, r.mode.call("again", "mcp__side.note", `{}`))
	contains(t, "the repeat's result", q.output("again"), refusal, "the note is left")
	r.wantEffects("noted", "migrate")
}

func TestPaymentOverMCPIsNotMadeTwice(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.addPayTool()
		c, thread := r.mcpHost("never")
		turn, q := c.turn(thread)
		r.startPayment(q, "mcp__side.pay")
		c.interrupt(thread, turn)
		r.awaitCutOff()

		_, q = c.turn(c.open("thread/fork", object{"threadId": thread}))
		if r.mode == code {
			q = r.model.then(q, script("loop", `for (let i = 0; i < 2; i++) text(await tools.mcp__side__pay(`+invoice+`))`))
		} else {
			q = r.model.then(q, direct("loop", "mcp__side.pay", invoice))
		}
		contains(t, "the repeat's result", q.output("loop"), refusal)
		r.wantEffects("paid")
		c.finish(r.model.then(q, r.mode.call("next", "mcp__side.pay", invoice)))
		r.wantEffects("paid", "paid")
	})
}
