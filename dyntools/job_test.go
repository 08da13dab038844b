package dyntools_test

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

// atOnce makes a tool whose calls become jobs as soon as they run.
func atOnce(name string, run func(context.Context, *dyntools.Call) (string, error), more ...dyntools.Option) *dyntools.Tool {
	return tool(name, run, append(more, dyntools.Background(), dyntools.BackgroundAfter(0))...)
}

// hold runs until the gate opens, and says nothing on the way.
func (g *gate) hold(ctx context.Context, call *dyntools.Call) (string, error) {
	g.started <- call.CallID
	select {
	case <-g.open:
		return "through", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (r reply) handle(t testing.TB) string {
	t.Helper()
	var handle protocol.JobHandle
	if err := json.Unmarshal([]byte(r.Text()), &handle); err != nil || handle.Status != "running" || handle.Job != r.Handle {
		t.Fatalf("%s: got %q (error %v), want a handle", r.id, r.Text(), r.err)
	}
	return handle.Job
}

func (h *host) jobs() string {
	h.Helper()
	var states []string
	for _, job := range wait(h, h.Jobs(protocol.JobListParams{})).Jobs {
		states = append(states, job.CallID+":"+string(job.State))
	}
	return strings.Join(states, " ")
}

func (h *host) endTurn(thread, turn string) {
	h.Helper()
	h.observe(protocol.MethodTurnCompleted, `{"threadId":%q,"turn":{"id":%q,"status":"completed"}}`, thread, turn)
}

func (h *host) completes(job string, state protocol.CallState, parts ...string) {
	h.Helper()
	completed := next[protocol.Completed](h)
	equal(h, completed.Job, job)
	equal(h, completed.State, state)
	contains(h, completed.Result.Text(), parts...)
}

func aboutJob(id string, waitSeconds int) string {
	return fmt.Sprintf(`{"job":%q,"wait_seconds":%d}`, id, waitSeconds)
}

func TestAQuickCallOfABackgroundToolIsAnOrdinaryOne(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("build", counter(), dyntools.Background()))
	h.call("t/u/a", "build", `{}`).succeeds(t, "run 1")
	h.call("t/u/b", "build", `{}`).succeeds(t, "run 2")
	equal(t, h.jobs(), "")
	h.idle()
}

func TestAJobOutlivesItsTurnAndALaterInterrupt(t *testing.T) {
	for _, options := range [][]dyntools.Option{nil, {dyntools.ReadOnly()}} {
		g := newGate()
		h := newHost(t, dyntools.Options{WorkLimit: 1}, atOnce("build", g.hold, options...), tool("other", mirror))
		job := h.call("t/u/a", "build", `{}`).handle(t)
		h.endTurn("t", "u")
		h.call("t/v/b", "other", `{}`).succeeds(t, "{}") // The job holds no slot.
		equal(t, h.call("t/u/a", "build", `{}`).handle(t), job)
		equal(t, h.call("t/v/c", "build", `{}`).handle(t), job)
		wait(t, h.Interrupt("t", "v"))
		h.UnloadThread("t")
		equal(t, h.jobs(), "a:running")
		close(g.open)
		h.completes(job, protocol.CallCompleted, "through")
		equal(t, len(g.started), 1)
		equal(t, h.jobs(), "a:completed")
		h.idle()
	}
}

func TestWhatStopsAJob(t *testing.T) {
	stops := map[string]func(h *host, job string){
		"interrupt": func(h *host, _ string) { wait(h, h.Interrupt("t", "u")) },
		"close":     func(h *host, _ string) { wait(h, h.CloseThread("t")) },
		"archive":   func(h *host, _ string) { h.observe(protocol.MethodThreadArchived, `{"threadId":"t"}`) },
		"delete":    func(h *host, _ string) { h.observe(protocol.MethodThreadDeleted, `{"threadId":"t"}`) },
		"stop": func(h *host, job string) {
			equal(h, wait(h, h.StopJob(protocol.JobStopParams{ID: job})).State, protocol.CallUnknown)
		},
	}
	for name, stop := range stops {
		for _, from := range []string{"here", "elsewhere"} {
			t.Run(name+" from "+from, func(t *testing.T) {
				t.Parallel()
				options := dyntools.Options{State: statePath(t)}
				h := newHost(t, options, atOnce("build", newGate().hold))
				ended := make(chan protocol.Job, 1)
				h.Subscribe(dyntools.Events{JobEnded: func(job protocol.Job) { ended <- job }})
				job := h.call("t/u/a", "build", `{}`).handle(t)
				h.endTurn("t", "u")
				if from == "here" {
					stop(h, job)
				} else {
					stop(newHost(t, options), job)
				}
				equal(t, receive(t, ended).State, protocol.CallUnknown)
				if name == "stop" { // The model waits for it, and its turn was not stopped.
					h.completes(job, protocol.CallUnknown, "stopped on request")
				}
				equal(t, h.jobs(), "a:unknown")
				h.idle()
			})
		}
	}
}

func TestOneJobTooManyIsRefusedBeforeItRuns(t *testing.T) {
	g := newGate()
	options := dyntools.Options{State: statePath(t), JobLimit: 2}
	h := newHost(t, options, atOnce("build", g.hold), tool("slow", g.hold, dyntools.Background(), dyntools.ReadOnly()))
	job := h.call("t/u/a", "build", `{"n":1}`).handle(t)
	h.send("t/u/b", "slow", `{}`) // It is no job yet, and counts all the same.
	receive(t, g.started)
	receive(t, g.started)
	h.call("t/u/c", "build", `{"n":2}`).fails(t, "did not run", "max_jobs")
	h.call("t/u/d", "slow", `{"n":2}`).fails(t, "did not run", "max_jobs")
	newHost(t, options, atOnce("build", g.hold)).call("s/u/e", "build", `{}`).fails(t, "max_jobs")
	equal(t, h.call("t/u/f", "build", `{"n":1}`).handle(t), job)
	equal(t, len(g.started), 0)
	contains(t, h.call("t/u/g", "job_stop", fmt.Sprintf(`{"job":%q}`, job)).Text(), "The job is stopped.", `"unknown"`)
	h.call("t/u/h", "build", `{"n":1}`).handle(t) // The model has been told, so this is a new call.
}

func TestTheEndOfATurnPromotesWhatMayOutliveIt(t *testing.T) {
	for _, options := range [][]dyntools.Option{nil, {dyntools.ReadOnly()}} {
		g := newGate()
		h := newHost(t, dyntools.Options{JobLimit: 1}, tool("suite", g.hold, options...), atOnce("build", newGate().hold))
		h.call("s/u/full", "build", `{}`).handle(t)
		call := params("t/u/a", "suite", `{}`)
		call.Job.OutlivesTurn = true
		h.Submit(call, func(result protocol.CallResult, _ dyntools.Receipt, err error) { h.events <- reply{"a", result, err} })
		receive(t, g.started)
		h.endTurn("t", "u")
		h.observe(protocol.MethodItemCompleted, `{"threadId":"t","turnId":"u","item":{"type":"dynamicToolCall","id":"a"}}`)
		job := next[reply](h).handle(t)
		close(g.open)
		h.completes(job, protocol.CallCompleted, "through")
	}
}

func TestARequestThatWaitsGetsTheOutcomeAndNoHandle(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, atOnce("build", g.hold))
	running := make(chan protocol.Job, 1)
	h.Subscribe(dyntools.Events{JobRunning: func(job protocol.Job) { running <- job }})
	send := func(place string) *dyntools.Request {
		call := params(place, "build", fmt.Sprintf(`{"n":%q}`, place))
		call.Job.Waits = true
		request := h.Submit(call, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
			receipt.Delivered()
			h.events <- reply{place, result, err}
		})
		receive(t, running)
		return request
	}
	send("t/u/a").Cancel()
	is(t, next[reply](h).err, protocol.Fenced)
	send("t/u/b")
	close(g.open)
	next[reply](h).succeeds(t, "through")
	equal(t, h.jobs(), "a:unknown b:completed")
	h.idle()
}

func TestJobStatusTakesTheOutcomeFromTheListener(t *testing.T) {
	for _, delivered := range []bool{true, false} {
		g := newGate()
		h := newHost(t, dyntools.Options{}, atOnce("build", g.hold))
		job := h.call("t/u/a", "build", `{}`).handle(t)
		contains(t, h.call("t/u/b", "job_status", aboutJob(job, 0)).Text(), `"status":"running"`)
		h.call("other/u/c", "job_status", aboutJob(job, 0)).fails(t, "no job")
		h.call("other/u/d", "job_stop", fmt.Sprintf(`{"job":%q}`, job)).fails(t, "no job")
		for len(h.store.jobReads) > 0 {
			<-h.store.jobReads
		}
		h.Submit(params("t/u/e", "job_status", aboutJob(job, 600)), func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
			h.events <- reply{"e", result, err}
			if delivered {
				receipt.Delivered()
			} else {
				receipt.Undelivered()
			}
		})
		receive(t, h.store.jobReads)
		is(t, h.Place(protocol.Thread{ID: "new"}), nil) // The change has it read again, so it is waiting by then.
		receive(t, h.store.jobReads)
		close(g.open)
		told := next[reply](h)
		contains(t, told.Text(), `"status":"completed"`, `"success":true`, `"result":"through"`)
		equal(t, strings.Join(told.EndedJobs, " "), job)
		if !delivered {
			h.completes(job, protocol.CallCompleted, "through")
		}
		h.idle()
	}
}

func TestAJobThatRunsInItsProcessEndsWithIt(t *testing.T) {
	for _, options := range [][]dyntools.Option{nil, {dyntools.ReadOnly()}} {
		g := newGate()
		state := dyntools.Options{State: statePath(t)}
		first := newHost(t, state, atOnce("build", g.hold, options...))
		job := first.call("t/u/a", "build", `{}`).handle(t)
		wait(t, first.Finish()) // The end of input does not wait for a job.
		second := newHost(t, state, atOnce("build", g.hold, options...))
		equal(t, second.call("t/v/b", "build", `{}`).handle(t), job)
		wait(t, second.Declare(protocol.DeclareParams{ThreadID: "t"}))
		is(t, first.Close(), nil)
		second.completes(job, protocol.CallUnknown, "went away")
		equal(t, len(g.started), 1)
		second.idle()
	}
}

func TestAJobAsksAfterItsTurnHasEnded(t *testing.T) {
	g := newGate()
	asks := func(ctx context.Context, call *dyntools.Call) (string, error) {
		<-g.open
		call.Progress("half way")
		return asker(ctx, call)
	}
	h := newHost(t, dyntools.Options{}, atOnce("build", asks, dyntools.Asks(), dyntools.Timeout(time.Hour)))
	job := h.call("t/u/a", "build", `{}`).handle(t)
	h.endTurn("t", "u")
	close(g.open)
	equal(t, next[protocol.Progress](h).Job, job)
	question := next[protocol.Interaction](h)
	equal(t, question.Job, job)
	equal(t, h.jobs(), "a:waiting")
	equal(t, wait(t, h.Job(job)).Progress, "half way")
	h.UnloadThread("t")
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	equal(t, next[protocol.Interaction](h).ID, question.ID)
	h.answer(question.ID, protocol.Submit, `"this"`)
	h.completes(job, protocol.CallCompleted, "this")
	h.idle()
}
