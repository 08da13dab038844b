package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// withGatedTools adds "suite" and "survey", which are background tools, and "build", which is
// not. Each runs until it is sent a text. "survey" then asks a question.
func (w *world) withGatedTools() chan<- string {
	gate := make(chan string)
	run := func(ctx context.Context, c *dyntools.Call) (dyntools.Result, error) {
		w.started <- struct{}{}
		select {
		case text := <-gate:
			if text != "ask" {
				return dyntools.Text(text), nil
			}
			answer, err := c.AskText(ctx, "Colour?")
			return dyntools.Text("the answer is " + answer), err
		case <-ctx.Done():
			return dyntools.Result{}, ctx.Err()
		}
	}
	soon := dyntools.BackgroundAfter(time.Millisecond)
	for name, options := range map[string][]dyntools.Option{
		"suite":  {dyntools.Background(), soon},
		"survey": {dyntools.Background(), soon, dyntools.Asks()},
		"build":  nil,
	} {
		w.tools[name] = dyntools.NewTool(name, "A gated tool.", json.RawMessage(`{"type":"object"}`), run, options...)
	}
	return gate
}

// skipTo drops the frames ahead of one with that method.
func (s *side) skipTo(method string) seen {
	s.t.Helper()
	for {
		if got := s.next(); got.text("method") == method {
			return got
		}
	}
}

// leaveJob plays the turn U, which leaves a job running, and returns the job's id.
func (r *rig) leaveJob(tool string) string {
	r.t.Helper()
	r.notify(turnStarted("T", "U"))
	r.call(1, tool, `{}`)
	handle := seen(r.result(1, true))
	holds(r.t, handle, "You will be told")
	r.codex.send("%s\n%s", itemCompleted(1, "completed"), turnEnded("U", "completed"))
	r.client.skipTo(protocol.MethodTurnCompleted)
	return handle.text("job")
}

func (r *rig) awaitHeld(job string) {
	r.session.locked(func() {
		r.session.waitWhileLocked(func() bool { return r.session.threads["T"].outcomeOf(job) == nil })
	})
}

func (r *rig) askStatus(id int, job string) string {
	r.t.Helper()
	r.callIn("T", "V", id, "sidecar.job_status", fmt.Sprintf(`{"job":%q}`, job))
	return r.result(id, true)
}

func statusEnded(id int, status string) string {
	return strings.Replace(itemCompleted(id, status), `"U"`, `"V"`, 1)
}

func TestJobStatusTakesAHeldOutcomeUnlessItsResultIsLost(t *testing.T) {
	for _, status := range []string{"completed", "failed"} {
		w := newWorld(t)
		gate := w.withGatedTools()
		r := w.start(Options{joinDelay: never}, "suite").begin()
		job := r.leaveJob("suite")
		r.notify(turnStarted("T", "V"))
		gate <- "all passed"
		r.awaitHeld(job)
		holds(t, r.askStatus(2, job), "all passed")
		r.notify(statusEnded(2, status))
		r.notify(turnEnded("V", "completed"))
		if status == "failed" {
			holds(t, r.woken("W"), "all passed")
		}
		r.quiet()
		r.restart("suite").exchange(methodTurnStart, `{"threadId":"T"}`, `{}`)
	}
}

func TestJobStatusLeavesOutAnOutcomeThatIsOnItsWay(t *testing.T) {
	w := newWorld(t)
	gate := w.withGatedTools()
	r := w.start(Options{joinDelay: atOnce}, "suite").begin()
	job := r.leaveJob("suite")
	r.notify(turnStarted("T", "V"))
	gate <- "all passed"
	text := r.sentOutput("V")
	status := r.askStatus(2, job)
	if holds(t, status, job, "completed", "separate output"); strings.Contains(status, "all passed") {
		t.Fatalf("the model gets the outcome twice: %s", status)
	}
	r.notify(statusEnded(2, "completed"))
	r.record(text)
	r.notify(turnEnded("V", "completed"))
	r.quiet()
	r.restart("suite").exchange(methodTurnStart, `{"threadId":"T"}`, `{}`)
}

func TestNoOutcomeJoinsATurnWhileJobStatusRuns(t *testing.T) {
	w := newWorld(t)
	gate := w.withGatedTools()
	r := w.start(Options{joinDelay: atOnce}, "suite").begin()
	job := r.leaveJob("suite")
	r.runJobs("job_other").notify(turnStarted("T", "V"))
	r.callIn("T", "V", 2, "sidecar.job_status", fmt.Sprintf(`{"job":%q,"wait_seconds":20}`, job))
	r.quiet()
	r.endJob("job_other", "the other one")
	r.quiet()
	gate <- "all passed"
	holds(t, r.result(2, true), "all passed")
	if text := r.sentOutput("V"); !strings.Contains(text, "the other one") || strings.Contains(text, "all passed") {
		t.Fatalf("got %s", text)
	}
}

func TestScriptsCallOutlivesOnlyATurnThatEndsNormally(t *testing.T) {
	for _, ending := range []string{"completed", "interrupted"} {
		w := newWorld(t)
		gate := w.withGatedTools()
		r := w.start(Options{}, "build").begin()
		r.notify(turnStarted("T", "U"))
		r.codex.send(`{"method":"item/tool/call","id":1,"params":{"threadId":"T","turnId":"U","callId":"exec-1","tool":"build","arguments":{}}}`)
		receive(t, r.started)
		r.notify(turnEnded("U", ending))
		r.notify(strings.Replace(itemCompleted(1, "failed"), "c1", "exec-1", 1))
		inject := r.codex.skipTo(methodInjectItems)
		r.codex.reply(inject, `{}`)
		if ending == "interrupted" {
			holds(t, inject, "state: unknown")
			continue
		}
		holds(t, inject, "job_", "is running", "tool: build")
		gate <- "built"
		holds(t, r.codex.skipTo(methodTurnStart), "built")
	}
}

func TestJobsQuestionSurvivesLaterTurns(t *testing.T) {
	w := newWorld(t)
	gate := w.withGatedTools()
	r := w.start(Options{}, "survey").begin()
	r.leaveJob("sidecar.survey")
	gate <- "ask"
	prompt := r.client.expect(methodUserInput)
	r.notify(turnStarted("T", "V"))
	r.notify(turnEnded("V", "completed"))
	r.notify(turnStarted("T", "W"))
	r.interrupt("W")
	r.notify(turnStarted("T", "X"))
	r.exchange(protocol.MethodTurnInterrupt, `{"threadId":"T","turnId":""}`, `{}`)
	r.notify(turnEnded("X", "interrupted"))
	r.answer(prompt, "user_note: teal")
	holds(t, r.woken("Y"), "the answer is teal")
}

func TestJobsQuestionComesBackWithItsThread(t *testing.T) {
	w := newWorld(t)
	gate := w.withGatedTools()
	r := w.start(Options{}, "survey").begin()
	r.leaveJob("sidecar.survey")
	r.notify(`{"method":"thread/closed","params":{"threadId":"T"}}`)
	gate <- "ask"
	for len(r.questions()) == 0 {
		r.quiet()
	}
	r.quiet()
	holds(t, r.resume().client.expect(methodUserInput), "From survey, in the background (job_", "Colour?")
}

func TestDismissingAJobsQuestionStartsNoTurn(t *testing.T) {
	w := newWorld(t)
	gate := w.withGatedTools()
	r := w.start(Options{}, "survey").begin()
	job := r.leaveJob("sidecar.survey")
	gate <- "ask"
	prompt := r.client.expect(methodUserInput)
	interrupt := r.request(protocol.MethodTurnInterrupt, `{"threadId":"T","turnId":""}`)
	r.withdrawn(prompt)
	r.codex.refuse(interrupt)
	r.client.next()
	r.awaitHeld(job)
	r.quiet()
	holds(t, r.personsTurn("V"), job)
}

func TestThreadWithoutReadOutputIsToldSo(t *testing.T) {
	r := start(t, "echo")
	r.exchange(methodThreadStart, `{"dynamicTools":[{"type":"namespace","name":"sidecar","tools":[{"name":"own"}]}]}`, opened("T"))
	r.call(1, "echo", fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", unknownModelCut)))
	holds(t, r.result(1, true)[:400], "kept as out_", "toolsidecar output")
}

func TestJobThatArchivingStoppedWakesNobody(t *testing.T) {
	w := newWorld(t)
	w.withGatedTools()
	r := w.start(Options{}, "suite").begin()
	job := r.leaveJob("suite")
	r.notify(`{"method":"thread/archived","params":{"threadId":"T"}}`)
	r = r.restart("suite")
	r.items("")
	r.lastTurn(completedTurn)
	inject := r.codex.expect(methodInjectItems)
	holds(t, inject, job, "state: unknown")
	r.codex.reply(inject, `{}`)
	r.quiet()
}

func TestListOfJobsLeavesOutOnlyTheOutcomeThatIsOnItsWay(t *testing.T) {
	w := newWorld(t)
	gate := w.withGatedTools()
	r := w.start(Options{joinDelay: atOnce}, "suite").begin()
	r.leaveJob("suite")
	r.notify(turnStarted("T", "V"))
	gate <- "the first passed"
	first := r.sentOutput("V")
	r.callIn("T", "V", 2, "suite", `{"n":2}`)
	r.result(2, true)
	r.notify(statusEnded(2, "completed"))
	r.session.locked(func() { r.session.options.joinDelay = never })
	gate <- "the second passed"
	r.session.locked(func() { r.session.waitWhileLocked(func() bool { return len(r.session.threads["T"].notices) < 2 }) })

	r.callIn("T", "V", 3, "sidecar.job_status", `{}`)
	list := r.result(3, true)
	if holds(t, list, "separate output", "the second passed"); strings.Contains(list, "the first passed") {
		t.Fatalf("the model gets the first outcome twice: %s", list)
	}
	r.notify(statusEnded(3, "completed"))
	r.record(first)
	r.notify(turnEnded("V", "completed"))
	r.settle()
	r.quiet()
	r.restart("suite").exchange(methodTurnStart, `{"threadId":"T"}`, `{}`)
}

func TestSubAgentsOutcomeThatJobStatusGaveItsParentWakesNobody(t *testing.T) {
	for _, status := range []string{"completed", "failed"} {
		w := newWorld(t)
		gate := w.withGatedTools()
		r := w.start(Options{joinDelay: never}, "suite").begin()
		r.notify(turnStarted("T", "V"))
		r.callIn("child", "C", 1, "suite", `{}`)
		r.codex.reply(r.codex.expect(methodThreadRead), `{"thread":{"id":"child","parentThreadId":"T"}}`)
		job := seen(r.result(1, true)).text("job")
		r.notify(`{"method":"thread/closed","params":{"threadId":"child"}}`)
		gate <- "all passed"
		r.awaitHeld(job)
		holds(t, r.askStatus(2, job), "all passed")
		r.notify(statusEnded(2, status))
		r.notify(turnEnded("V", "completed"))
		if status == "failed" {
			holds(t, r.woken("W"), "all passed")
		}
		r.settle()
		r.quiet()
	}
}

func TestScriptGetsALongTextAsItIsAndTheTextIsKept(t *testing.T) {
	w := newWorld(t)
	gate := w.withGatedTools()
	r := w.start(Options{}, "build").begin()
	log := strings.Repeat("ok a test\n", 3000)
	for i, text := range []string{"[\n" + strings.Repeat("1,\n", 20_000) + "1]", log + "FAIL the one\n" + log} {
		r.codex.send(`{"method":"item/tool/call","id":%d,"params":{"threadId":"T","turnId":"U","callId":"exec-%[1]d",`+
			`"tool":"build","arguments":{"n":%[1]d}}}`, i)
		gate <- text
		if got := r.result(i, true); got != text {
			t.Errorf("the script got %.200q, want %.20q", got, text)
		}
	}
	r.call(2, "sidecar.read_output", `{"grep":"FAIL"}`)
	holds(t, r.result(2, true), "3001", "FAIL the one")
}
