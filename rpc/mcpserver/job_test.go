package mcpserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/mcpserver"
)

// jobID finds the id in a handle.
const jobID = `"structuredContent":{"job":"(job_\w+)","status":"running"`

// withJobs adds tools whose calls become jobs at once. Both wait for a token of gate. Then
// suite reports progress and waits for another, and rollout asks a question.
func (m *machine) withJobs() *machine {
	pass := func(ctx context.Context) {
		select {
		case <-m.gate:
		case <-ctx.Done():
		}
	}
	type report struct {
		Passed int `json:"passed"`
	}
	suite := func(ctx context.Context, call *dyntools.Call, _ struct{}) (report, error) {
		m.effect("suite")
		pass(ctx)
		call.Progress("half way")
		pass(ctx)
		return report{Passed: 42}, ctx.Err()
	}
	rollout := func(ctx context.Context, call *dyntools.Call, _ struct{}) (string, error) {
		pass(ctx)
		region, err := call.AskText(ctx, "Which region?")
		return "rolled out to " + region, err
	}
	long := func(context.Context, *dyntools.Call, struct{}) (string, error) {
		return strings.Repeat("ok\n", 200_000) + "FAIL here\n" + strings.Repeat("ok\n", 200_000), nil
	}
	m.runtime.Tools = append(m.runtime.Tools,
		dyntools.Func("suite", "", suite, dyntools.Background(), dyntools.BackgroundAfter(0)),
		dyntools.Func("rollout", "", rollout, dyntools.Background(), dyntools.BackgroundAfter(0), dyntools.Asks()),
		dyntools.Func("long", "", long))
	return m
}

// awaitQuestion returns the id of the one open question, once a call has asked it.
func (p *process) awaitQuestion() string {
	p.t.Helper()
	p.awaitState(protocol.CallWaiting)
	return p.inbox(1)[0]
}

func waitFor(job string, seconds int) string {
	return fmt.Sprintf(`{"job":%q,"wait_seconds":%d}`, job, seconds)
}

func TestJobStatusCarriesProgressAndTheOutcome(t *testing.T) {
	m := newMachine(t).withJobs()
	h := m.connect(older, forms)
	h.request(1, "tools/list")
	if listed := h.next(`{"name":"suite",(.*?)"annotations"`); strings.Contains(listed, "outputSchema") {
		t.Errorf("a handle would not fit %s", listed)
	}
	h.watching().call(2, "suite", "")
	job := h.next(jobID + `,"note":"[^"]*job_status`)

	h.call(3, "job_status", waitFor(job, 25))
	h.cancel(2)
	h.cancel(3)
	h.with(`"progressToken":"status"`).call(4, "job_status", waitFor(job, 25))
	m.gate <- struct{}{}
	h.next(`"progressToken":"status","progress":1,"message":"half way"`)
	m.gate <- struct{}{}
	h.next(`"id":4,.*completed.*42`)
	h.quit()
	m.wantEffects("suite")
}

func TestJobStatusWaitsWhileAPersonIsAsked(t *testing.T) {
	m := newMachine(t).withJobs()
	h := m.connect(older, forms)
	h.call(1, "rollout", "")
	job := h.next(jobID)
	m.gate <- struct{}{}
	h.awaitQuestion()
	h.sync()

	h.call(2, "job_status", waitFor(job, 0))
	h.elicited("Which region")
	h.cancel(2)
	h.next("notifications/cancelled")
	h.inbox(1)

	h.call(3, "job_status", waitFor(job, 25))
	h.respond(h.elicited("Which region"), accept(`{"answer":"eu"}`))
	h.next(`"id":3,.*rolled out to eu`)
	h.quit()
}

func TestHandleWaitsWhileAPersonIsAsked(t *testing.T) {
	m := newMachine(t)
	ask := func(ctx context.Context, call *dyntools.Call, _ struct{}) (string, error) {
		return call.AskText(ctx, "Which region?")
	}
	// Its call becomes a job when the test ends its turn.
	m.runtime.Tools = []*dyntools.Tool{dyntools.Func("ask", "", ask, dyntools.Asks(), dyntools.Background())}
	h := m.connect(older, forms)
	running := make(chan struct{})
	h.rt.Subscribe(dyntools.Events{JobRunning: func(protocol.Job) { close(running) }})
	h.with(sameThread).call(1, "ask", "")
	form := h.elicited("Which region")
	h.check(h.rt.Observe(protocol.MethodTurnCompleted, []byte(`{"threadId":"t","turn":{"id":"u","status":"completed"}}`)))
	<-running
	must(h.rt.Jobs(protocol.JobListParams{}).Wait(t.Context())) // It comes after the handle.
	h.sync()
	h.respond(form, accept(`{"answer":"eu"}`))
	h.with(`"threadId":"t"`).call(2, "job_status", waitFor(h.next(jobID), 25))
	h.next(`"id":2,.*completed.*eu`)
	h.quit()
}

func TestQuestionComesDuringAJobStatus(t *testing.T) {
	m := newMachine(t).withJobs()
	h := m.connect(newest, forms)
	h.call(1, "rollout", "")
	wait := waitFor(h.next(jobID), 25)
	h.call(2, "job_status", wait)
	m.gate <- struct{}{}
	h.call(3, "job_status", wait, h.round("Which region").answered(accept(`{"answer":"us"}`)))
	h.next(`"id":3,.*rolled out to us`)
	h.quit()
}

func TestQuestionOfAJobStaysInTheInboxOfAHostWithNoForms(t *testing.T) {
	m := newMachine(t).withJobs()
	h := m.connect(older, "{}")
	h.call(1, "rollout", "")
	job := h.next(jobID)
	m.gate <- struct{}{}
	question := h.awaitQuestion()
	h.call(2, "job_status", waitFor(job, 0))
	h.next(`"id":2,.*waiting`)
	answer := protocol.Answer{Action: protocol.Submit, Value: json.RawMessage(`"eu"`)}
	must(h.rt.Resolve(protocol.ResolveParams{ID: question, Answer: answer}).Wait(t.Context()))
	h.call(3, "job_status", waitFor(job, 25))
	h.next(`"id":3,.*rolled out to eu`)
}

func TestEndOfInputAnswersAJobStatusThatAsks(t *testing.T) {
	m := newMachine(t).withJobs()
	h := m.connect(older, forms)
	h.call(1, "rollout", "")
	job := h.next(jobID)
	m.gate <- struct{}{}
	h.awaitQuestion()
	h.call(2, "job_status", waitFor(job, 0))
	h.elicited("Which region")
	h.check(h.stdin.Close())
	h.check(h.wait())
	h.next("notifications/cancelled")
	h.next(`"id":2,"result"`)
}

func TestSessionlessClientReachesItsJobByItsID(t *testing.T) {
	m := newMachine(t).withJobs()
	s := m.listen(mcpserver.HTTPOptions{})
	v := s.visitAlone("test")
	v.meta = v.meta[1:] // It wants no progress.
	job := v.call(1, "suite", "{}").next(jobID)
	v.call(2, "suite", "{}").next(`did not run.*job_status.*"isError":true`)
	s.visitAlone("other").call(1, "job_stop", fmt.Sprintf(`{"job":%q}`, job)).next(`"isError":true`)
	m.gate <- struct{}{}
	m.gate <- struct{}{}
	v.call(3, "job_status", waitFor(job, 25)).next(`completed.*42`)
	m.wantEffects("suite")
}

func TestJobOutlivesItsSession(t *testing.T) {
	m := newMachine(t).withJobs()
	s := m.listen(mcpserver.HTTPOptions{})
	first := s.visit()
	second := s.visit()
	second.meta = nil
	job := first.call(1, "suite", "{}").next(jobID)
	second.call(1, "job_status", waitFor(job, 0)).next(`"isError":true`)
	first.do("DELETE", "", "Mcp-Session-Id", first.session).drop()
	m.gate <- struct{}{}
	m.gate <- struct{}{}
	second.call(2, "job_status", waitFor(job, 25)).next(`completed.*42`)
}

func TestSessionlessClientReadsItsOutput(t *testing.T) {
	m := newMachine(t).withJobs()
	m.runtime.OutputLimit = 20_000
	s := m.listen(mcpserver.HTTPOptions{})
	v := s.visitAlone("test")
	find := fmt.Sprintf(`{"id":%q,"grep":"FAIL"}`, v.call(1, "long", "{}").next(`kept as (out_\w+)`))
	v.call(2, "read_output", find).next("200001.*FAIL here")
	s.visitAlone("other").call(1, "read_output", find).next(`"isError":true`)
}

func TestCodexIsToldOfTheOutputThatItWillCut(t *testing.T) {
	m := newMachine(t)
	m.runtime.Tools = []*dyntools.Tool{dyntools.Func("long", "", func(context.Context, *dyntools.Call, struct{}) (string, error) {
		return strings.Repeat("sixteen letters ", 3200), nil
	})}
	h := m.connectAs("codex-mcp-client", older, forms)
	h.call(1, "long", "")
	h.next(`"text":"\[This output of 51200 bytes is cut. All of it is kept as out_`)
	h = m.connect(older, forms)
	h.call(1, "long", "")
	h.next(`"text":"sixteen`)
}
