//go:build unix

package codex

import (
	"strings"
	"testing"
)

const notApproved = "Tool execution was not approved."

func TestTextQuestionIsAnsweredThroughClient(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		turn, q := c.turn(thread)
		q.wantDirect("sidecar.region")
		q.reply(direct("call", "sidecar.region", `{}`))
		prompt := c.await(methodUserInput, thread, turn, "Which region?")
		c.answer(prompt, "eu-north")
		c.awaitWithdrawal(prompt)
		q = r.model.next()
		contains(t, "the result", q.output("call"), "the region is eu-north")
		c.finish(q)
	})
}

func TestFormIsAnsweredThroughClient(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		_, q := c.turn(c.newThread())
		q.reply(direct("call", "sidecar.scale", `{}`))
		fill := func(replicas int) {
			prompt := c.await(methodElicitation, "How large?", `"replicas"`, `"paid"`)
			c.respond(prompt, object{"action": "accept", "content": object{"replicas": replicas, "tier": "paid"}})
		}
		fill(0) // below the minimum, so it is asked again
		fill(3)
		q = r.model.next()
		contains(t, "the result", q.output("call"), `"replicas":3`, `"tier":"paid"`)
		c.finish(q)
	})
}

func TestOnlyYesApproves(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		for _, answer := range []string{"Deny", "", "Approve"} {
			r.wantEffects()
			_, prompt := c.askToDeploy(thread, "call"+answer)
			c.answer(prompt, answer)
			q, want := r.model.next(), notApproved
			if answer == "Approve" {
				want = "deployed billing"
			}
			contains(t, "the result", q.output("call"+answer), want)
			c.finish(q)
		}
		r.wantEffects("billing")
	})
}

func TestClientsErrorLeavesQuestionOpen(t *testing.T) {
	r := newRig(t, plain)
	c := r.proxy()
	_, prompt := c.askToDeploy(c.newThread(), "call")
	c.send(object{"id": prompt.ID, "error": object{"code": -32601, "message": "method not found"}})
	c.wantNo("turn/completed")
	r.wantEffects()
	r.run("toolsidecar", "answer", r.inbox(1)[0].ID)
	contains(t, "the result", r.model.next().output("call"), "deployed billing")
	r.wantEffects("billing")
}

func TestAskInbox(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy("--ask", "inbox")
		_, q := c.turn(c.newThread())
		q.reply(direct("deploy", "sidecar.deploy", `{"service":"billing"}`))
		open := r.inbox(1)[0]
		r.wantEffects()
		r.run("toolsidecar", "answer", open.ID)
		q = r.model.next()
		contains(t, "the result", q.output("deploy"), "deployed billing")

		q.reply(direct("region", "sidecar.region", `{}`))
		r.run("toolsidecar", "answer", r.inbox(1)[0].ID, "eu-north")
		q = r.model.next()
		contains(t, "the result", q.output("region"), "the region is eu-north")
		c.finish(q)
		c.wantNo(methodUserInput, methodElicitation)
		r.wantEffects("billing")
	})
}

// A script yields to the model at once on a steer, and its pending calls die with
// the turn. A tool that waits for a person must not be one of them.
func TestTurnWaitsForApprovalThroughSteer(t *testing.T) {
	r := newRig(t, code)
	c := r.proxy()
	thread := c.newThread()
	turn, q := c.turn(thread)
	q = r.model.then(q, script("script", `text("deploy is " + typeof tools.sidecar__deploy + " or " + typeof tools.deploy)`))
	contains(t, "what a script can reach", q.output("script"), "deploy is undefined or undefined")
	q.wantDirect("sidecar.deploy")
	q.reply(direct("call", "sidecar.deploy", `{"service":"billing"}`))
	prompt := c.await(methodUserInput, "billing")

	c.request("turn/steer", object{"threadId": thread, "expectedTurnId": turn, "input": words("And hurry.")})
	r.inbox(1)
	c.wantNo("turn/completed", "serverRequest/resolved")
	c.answer(prompt, "Approve")
	q = r.model.next() // the first since the steer
	contains(t, "the result", q.output("call"), "deployed billing")
	contains(t, "the user's messages", q.messages("user"), "And hurry.")
	c.finish(q)
	r.wantEffects("billing")
}

func TestMutedClientIsStillFenced(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		muted := []string{"item/completed", "turn/completed", "thread/started"}
		c := r.proxyWith(object{"optOutNotificationMethods": muted})
		thread := c.newThread()
		turn, prompt := c.askToDeploy(thread, "call")
		c.send(object{"id": "stop", "method": "turn/interrupt", "params": object{"threadId": thread, "turnId": turn}})
		c.answer(prompt, "Approve") // too late
		c.awaitWithdrawal(prompt)
		c.take("the interrupt's reply", func(f frame) bool { return string(f.ID) == `"stop"` })
		c.await("thread/status/changed", `"idle"`)
		r.inbox(0)

		_, q := c.turn(thread)
		if strings.Contains(q.outputs(), "deployed") {
			t.Errorf("the model received %s", q.outputs())
		}
		q.reply(r.mode.call("migration", "migrate", `{}`))
		running := r.migration()
		c.request("thread/archive", object{"threadId": thread})
		awaitEnd(t, running...)
		c.wantNo(muted...)
		c.quit()
		r.wantEffects("migrate")
	})
}

// Only the muted notifications tell of this ending: the client sends nothing.
func TestMutedClientsFinishedTurnLeavesItsCallAsAJob(t *testing.T) {
	r := newRig(t, code)
	c := r.proxyWith(object{"optOutNotificationMethods": []string{"item/completed", "turn/completed"}})
	thread := c.newThread()
	turn, q := c.turn(thread)
	q.reply(code.call("call", "migrate", `{}`))
	running := r.migration()
	c.request("turn/steer", object{"threadId": thread, "expectedTurnId": turn, "input": words("Leave it.")})
	r.model.next().reply(say("Left."))
	r.awaitJobs(1, "running")
	r.run("toolsidecar", "jobs", "stop", firstID(t, "job_", r.run("toolsidecar", "jobs")))
	awaitEnd(t, running...)
	c.wantNo("item/completed", "turn/completed")
}
