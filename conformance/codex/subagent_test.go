//go:build unix

package codex

import (
	"strings"
	"testing"
)

// spawn has the model start a sub-agent, and returns the next request of each.
func (r *rig) spawn(q *request) (parent, child *request) {
	r.t.Helper()
	call := direct("spawn", "multi_agent_v1.spawn_agent", `{"message":"Help.","fork_context":true}`)
	if r.mode == code {
		arguments := `{"task_name":"helper","message":"Help.","fork_turns":"all"}`
		call = direct("spawn", "collaboration.spawn_agent", arguments)
	}
	parent = r.model.then(q, call)
	child = r.model.next()
	outputs := child.outputs() // only the parent has that of its call
	if strings.Contains(outputs, "agent_id") || strings.Contains(outputs, "task_name") {
		return child, parent
	}
	return parent, child
}

// resumeWithSubAgentAsking kills everything while a sub-agent's deploy waits for its
// approval, and resumes the parent.
func (r *rig) resumeWithSubAgentAsking() (c *client, thread, subAgent string, prompt frame) {
	r.t.Helper()
	c = r.proxy()
	thread = c.newThread()
	_, q := c.turn(thread)
	parent, child := r.spawn(q)
	c.finish(parent)
	child.reply(direct("childs", "sidecar.deploy", `{"service":"billing"}`))
	subAgent = decode[struct{ ThreadID string }](r.t, c.await(methodUserInput, "billing").Params).ThreadID
	c.crash()

	c = r.proxy()
	c.resume(thread)
	return c, thread, subAgent, c.await(methodUserInput, `"threadId":"`+thread, "sub-agent", "billing")
}

func TestSubAgentsQuestionComesBackWithItsParent(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c, thread, subAgent, prompt := r.resumeWithSubAgentAsking()
		c.answer(prompt, "Approve")
		c.awaitWithdrawal(prompt)
		q := r.model.next()
		contains(t, "what the parent received", q.outputs(), "deployed billing", "sub-agent: "+subAgent)
		c.finish(q)
		c.quit()
		r.wantOnce(thread, "deployed billing")
		r.wantEffects("billing")
	})
}

func TestSubAgentsQuestionIsWithdrawnWhenAnsweredElsewhere(t *testing.T) {
	r := newRig(t, plain)
	c, thread, _, prompt := r.resumeWithSubAgentAsking()
	r.run("toolsidecar", "answer", r.inbox(1)[0].ID, "--deny")
	c.awaitWithdrawal(prompt)
	c.awaitEnded("failed")
	c.wantHeardOnce(thread, notApproved)
	r.wantEffects()
}

func TestParentsRetryJoinsItsSubAgentsQuestion(t *testing.T) {
	r := newRig(t, code)
	c, thread, _, stale := r.resumeWithSubAgentAsking()
	_, prompt := c.askToDeploy(thread, "retry")
	c.awaitWithdrawal(stale)
	c.answer(prompt, "Approve")
	contains(t, "the retry's result", r.model.next().output("retry"), "deployed billing")
	r.wantEffects("billing")
}

func TestTerminalShowsASubAgentsQuestionAgain(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		u := r.terminalAfter("Get help.")
		parent, child := r.spawn(r.model.next())
		u.finish(parent, "A helper is on it.")
		child.reply(direct("childs", "sidecar.deploy", `{"service":"billing"}`))
		u.await("a sub-agent waits for your answer about deploy")
		u.submit("/subagents")
		u.await("Select an agent")
		u.press("Down", "Enter")
		u.await("billing", "1. Deny")
		u.crash()

		u = r.terminal("resume", "--last")
		u.await("sub-agent", "billing", "› 1. Deny")
		u.approve()
		q := r.model.next()
		contains(t, "what the parent received", q.outputs(), "deployed billing", "sub-agent")
		u.finish(q, "Billing is live.")
		r.wantEffects("billing")
	})
}

func TestSubAgentsCutOffCallReachesAModel(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		_, q := c.turn(thread)
		parent, child := r.spawn(q)
		c.finish(parent)
		child.reply(r.mode.call("childs", "migrate", `{}`))
		r.migration()
		call := decode[struct{ ThreadID, TurnID string }](t, c.await("item/started", `"tool":"migrate"`).Params)
		c.interrupt(call.ThreadID, call.TurnID)
		if r.mode == code { // such a sub-agent takes no input but its parent's
			c.wantHeardOnce(thread, "sub-agent: "+call.ThreadID)
		} else {
			c.wantHeardOnce(call.ThreadID, "tool: migrate")
		}
	})
}
