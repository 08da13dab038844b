package jobs

import (
	"testing"
)

func TestQuickCallIsAnOrdinaryOne(t *testing.T) {
	m := newMachine(t, holdTool("hold", `background_after = "1h"`))
	h := m.serve()
	m.release("a")
	got := h.call("t/1/a", "hold", object{"name": "a"})
	m.equal(got.Success, true)
	m.equal(got.text(), "started a\ndone a\n")
	h.none("call/completed")
	m.equal(len(m.jobs()), 0)
	h.quit()
	m.resume().none("call/completed")
}

func TestJobOutlivesItsTurn(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	h := m.serve()
	job := h.begin("a")
	h.completeTurn("1", "completed")
	h.notify("item/completed", object{"threadId": "t", "turnId": "1", "item": object{"type": "dynamicToolCall", "id": "a"}})

	m.say("a", "half way")
	m.contains(string(h.event("item/tool/progress")), `"half way"`, `"job":"`+job+`"`, `"callId":"a"`)
	m.contains(string(h.request("job/list", object{"threadId": "t"})), job, `"state":"running"`, "half way")
	m.equal(string(h.request("job/list", object{"threadId": "other"})), `{"jobs":[]}`)

	m.release("a")
	got := h.completed(job, "completed", "done a")
	m.equal(got.ThreadID+"/"+got.TurnID+"/"+got.CallID, "t/1/a")
	m.contains(string(h.request("call/list", nil)), `"job":"`+job+`"`, `"state":"completed"`)
	m.gone("a")
	h.none("call/completed")
	h.quit()
	m.resume().none("call/completed")
	m.ran("a", "a")
}

func TestSameCallGetsTheRunningJob(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	h := m.serve()
	job := h.begin("a")
	m.equal(h.handle(h.call("t/1/a", "hold", object{"name": "a"})).Job, job)
	h.completeTurn("1", "completed")
	again := h.handle(h.call("t/2/again", "hold", object{"name": "a"}))
	m.equal(again.Job, job)
	m.contains(again.Output, "started a")
	m.contains(again.Note, "job_status")

	other := m.serve()
	m.equal(other.handle(other.call("t/3/elsewhere", "hold", object{"name": "a"})).Job, job)
	other.quit()
	h.crash()
	h = m.serve()
	m.equal(h.handle(h.call("t/4/restarted", "hold", object{"name": "a"})).Job, job)
	m.release("a")
	h.completed(job, "completed", "done a")
	m.ran("a", "a")
}

func TestMaxJobsHoldsAcrossProcesses(t *testing.T) {
	m := newMachine(t, "max_jobs = 2", holdTool("hold"))
	h := m.serve()
	first := h.begin("a")
	h.begin("b")
	for call, sidecar := range map[string]*host{"here": h, "elsewhere": m.serve()} {
		refused := sidecar.call("u/1/"+call, "hold", object{"name": call})
		m.equal(refused.Success, false)
		m.contains(refused.text(), "max_jobs")
	}
	m.equal(h.handle(h.call("t/1/again", "hold", object{"name": "a"})).Job, first)
	m.release("a")
	h.completed(first, "completed")
	h.begin("c")
	m.ran("a b c", "a")
}

func TestApprovalComesFirst(t *testing.T) {
	m := newMachine(t, holdTool("hold", "approval = true"))
	h := m.serve()
	denied := h.submit("t/1/a", "hold", object{"name": "a"})
	h.request("interaction/resolve", object{"id": h.asked().ID, "action": "deny"})
	m.contains(h.result(denied).text(), "not approved")

	approved := h.submit("t/1/b", "hold", object{"name": "b"})
	approval := h.asked()
	m.equal(approval.Job, "")
	m.equal(len(m.jobs()), 0)
	m.ran("", "")
	m.run(0, "answer", approval.ID)
	job := h.handle(h.result(approved)).Job
	m.release("b")
	h.completed(job, "completed", "done b")
	h.none("interaction/requested")
	m.ran("b", "b")
}

func TestQuestionOfAJobOutlivesTheSidecar(t *testing.T) {
	m := newMachine(t, holdTool("hold", "asks = true"))
	h := m.serve()
	job := h.handle(h.call("t/1/a", "hold", object{"name": "a", "question": "Which region?"})).Job
	h.completeTurn("1", "completed")
	m.release("a")
	asked := h.asked()
	m.equal(asked.Job, job)
	m.awaitState(job, "waiting")
	h.crash()

	m.contains(m.run(0, "inbox"), "Which region?")
	h = m.resume()
	m.equal(h.asked().ID, asked.ID)
	h.request("interaction/resolve", object{"id": asked.ID, "action": "submit", "value": "eu"})
	h.completed(job, "completed", "answered eu")
	m.ran("a", "a")
}

func TestJobAsksWithNoSidecar(t *testing.T) {
	m := newMachine(t, holdTool("hold", "asks = true"))
	h := m.serve()
	job := h.handle(h.call("t/1/a", "hold", object{"name": "a", "question": "Which region?"})).Job
	h.quit()
	m.release("a")
	m.awaitState(job, "waiting")
	open := decode[[]question](m, []byte(m.run(0, "inbox", "--json")))
	m.run(0, "answer", open[0].ID, "us")
	m.awaitState(job, "completed")
	m.resume().completed(job, "completed", "answered us")
}

func TestTimeoutEndsAJob(t *testing.T) {
	m := newMachine(t, holdTool("hold", `timeout = "2s"`))
	h := m.serve()
	job := h.begin("a")
	got := decode[outcome](m, h.event("call/completed"))
	m.equal(got.Job, job)
	m.equal(got.Result.Success, false)
	m.contains(got.Result.text(), "timed out", "timeout", "background", "started a")
	m.gone("a")
}

func TestJobStatus(t *testing.T) {
	m := newMachine(t, holdTool("hold"))
	h := m.serve()
	h.request("thread/declare", object{"threadId": "t", "tools": []string{"hold"}})
	first := h.begin("a")
	second := h.begin("b")
	m.contains(h.call("t/1/s1", "job_status", nil).text(), first, second, "running")
	m.contains(h.call("t/1/s2", "job_status", object{"job": first, "wait_seconds": 1}).text(), "running", "started a")
	m.equal(h.call("t/1/s3", "job_status", object{"job": "job_none"}).Success, false)
	for _, tool := range []string{"job_status", "job_stop"} {
		m.equal(h.call("stranger/1/"+tool, tool, object{"job": first}).Success, false)
	}

	// The outcome that it gives goes out in no other way.
	waiting := h.submit("t/1/s4", "job_status", object{"job": first, "wait_seconds": 25})
	h.request("job/list", nil)
	m.release("a")
	m.contains(h.result(waiting).text(), "completed", "done a")
	h.none("call/completed")
	h.quit()

	m.release("b")
	m.awaitState(second, "completed")
	h = m.serve()
	m.contains(h.call("t/2/s5", "job_status", object{"job": second}).text(), "completed", "done b")
	h.quit()
	m.resume().none("call/completed")
}
