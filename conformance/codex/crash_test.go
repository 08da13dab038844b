//go:build unix

package codex

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

// crashWhileAsking kills everything while a deploy waits for its approval.
func (r *rig) crashWhileAsking(flags ...string) (thread string, question interaction) {
	r.t.Helper()
	c := r.proxy(flags...)
	thread = c.newThread()
	_, q := c.turn(thread)
	q.reply(direct("first", "sidecar.deploy", `{"service":"billing"}`))
	question = r.inbox(1)[0]
	c.crash()
	if left := r.inbox(1)[0]; left.ID != question.ID || !left.Detached {
		r.t.Fatalf("the crash made %+v of %+v", left, question)
	}
	r.wantEffects()
	return thread, question
}

// wantOnce starts everything again, and checks that the model's history holds an
// outcome once, that nothing is asked, and that no turn starts by itself.
func (r *rig) wantOnce(thread, outcome string) {
	r.t.Helper()
	c := r.proxy()
	c.resume(thread)
	c.wantNo("turn/started", methodUserInput)
	_, q := c.turn(thread)
	if n := strings.Count(q.outputs(), outcome); n != 1 {
		r.t.Errorf("the model has %q %d times:\n%s", outcome, n, q.outputs())
	}
	c.finish(q)
	c.quit()
	r.inbox(0)
}

// history is all that Codex has stored of its threads.
func (r *rig) history() (all string) {
	for _, file := range must(fs.Glob(os.DirFS(r.root), "codex/sessions/*/*/*/*.jsonl")) {
		all += r.read(file)
	}
	return all
}

// wantDeployedOnApproval approves the deploy that a crash left open, and quits. The
// deploy must run once, and the model must hear of it once.
func (r *rig) wantDeployedOnApproval(c *client, thread string, prompt frame) {
	r.t.Helper()
	c.answer(prompt, "Approve")
	q := r.model.next()
	contains(r.t, "what the model received", q.outputs(), "deployed billing", "first")
	c.finish(q)
	c.quit()
	r.wantOnce(thread, "deployed billing")
	r.wantEffects("billing")
}

func TestApprovalSurvivesCrash(t *testing.T) {
	eachMode(t, func(_ *testing.T, r *rig) {
		thread, _ := r.crashWhileAsking()
		c := r.proxy()
		c.resume(thread)
		c.await(methodUserInput, thread, "deploy", "billing")
		c.crash() // being shown again does not use a question up

		c = r.proxy()
		c.resume(thread)
		prompt := c.await(methodUserInput, thread, "deploy", "billing")
		r.wantEffects()
		r.wantDeployedOnApproval(c, thread, prompt)
	})
}

func TestRetryUnderNewIDJoinsOpenApproval(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		thread, question := r.crashWhileAsking()
		c := r.proxy()
		c.resume(thread)
		stale := c.await(methodUserInput, "billing")
		_, prompt := c.askToDeploy(thread, "retry")
		c.awaitWithdrawal(stale)
		if open := r.inbox(1)[0]; open.ID != question.ID {
			t.Errorf("the retry asks %s, want %s again", open.ID, question.ID)
		}
		c.answer(prompt, "Approve")
		q := r.model.next()
		contains(t, "the retry's result", q.output("retry"), "deployed billing")
		c.finish(q)
		c.quit()
		r.wantOnce(thread, "deployed billing")
		r.wantEffects("billing")
	})
}

func TestAnswerWithNoLiveOwnerRunsOnResume(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		thread, question := r.crashWhileAsking("--ask", "inbox")
		r.run("toolsidecar", "answer", question.ID)
		r.wantEffects()
		c := r.proxy("--ask", "inbox")
		c.resume(thread)
		q := r.model.next()
		contains(t, "what the model received", q.outputs(), "deployed billing")
		c.finish(q)
		c.wantNo(methodUserInput)
		c.quit()
		r.wantEffects("billing")
	})
}

func TestQuestionMidRunSurvivesCrash(t *testing.T) {
	r := newRig(t, code)
	c := r.proxy()
	thread := c.newThread()
	_, q := c.turn(thread)
	q.reply(direct("call", "sidecar.region", `{}`))
	c.await(methodUserInput, "Which region?")
	c.crash()

	c = r.proxy()
	c.resume(thread)
	c.answer(c.await(methodUserInput, "Which region?"), "eu-north")
	contains(t, "what the model received", r.model.next().outputs(), "the region is eu-north")
}

func TestUnknownOutcomeJoinsHistoryWithoutTurn(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		_, q := c.turn(thread)
		q.reply(r.mode.call("call", "migrate", `{}`))
		r.migration()
		c.crash()

		c = r.proxy()
		c.resume(thread)
		eventually(t, "the outcome to reach Codex's history", func() bool { return strings.Contains(r.history(), "tool: migrate") })
		c.wantNo("turn/started")
		_, q = c.turnWith(object{"threadId": thread, "input": words("What happened?")})
		contains(t, "the first request since the crash", q.messages("user"), "What happened?")
		contains(t, "what the model received", q.outputs(), "migrate", "unknown", "heck")
		c.finish(q)
		c.quit()
		r.wantOnce(thread, "tool: migrate")
		r.wantEffects("migrate")
	})
}
