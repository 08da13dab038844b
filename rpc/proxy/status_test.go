package proxy

import (
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/textwrap"
)

func (r *rig) wantStatus(text string) (runID string) {
	r.t.Helper()
	run := r.client.expect(methodHookStarted).at("params", "run")
	if got := run.text("statusMessage"); got != text {
		r.t.Fatalf("the status is %q, want %q", got, text)
	}
	return run.text("id")
}

func (r *rig) wantStatusCleared(runID string) {
	r.t.Helper()
	run := r.client.expect(methodHookCompleted).at("params", "run")
	if run.text("id") != runID || run.at("entries") != "[]" {
		r.t.Fatalf("got %s, want the end of %s", run, runID)
	}
}

func progressOfCall(message string) protocol.Progress {
	return protocol.Progress{ThreadID: "T", TurnID: "U", CallID: "c1", Message: message}
}

func TestStatusPrefersProgressAndEndsWithItsCall(t *testing.T) {
	r := newWorld(t).start(Options{Progress: true, statusPause: atOnce}, "slow").begin()
	r.call(1, "slow", `{}`)
	receive(t, r.started)
	r.session.printed(progressOfCall("a line"))
	runID := r.wantStatus("slow: a line")
	r.session.progressed(progressOfCall("half\ndone \x1b[2J"))
	r.wantStatus(`slow: half done \u001b[2J`)
	r.session.printed(progressOfCall("another line"))
	r.request(protocol.MethodTurnInterrupt, `{"threadId":"T","turnId":"U"}`)
	r.wantStatusCleared(runID)
	r.session.progressed(progressOfCall("too late"))
	r.notify(`{"method":"mark"}`)
}

func TestStatusChangesOnlyAfterAPause(t *testing.T) {
	r := newWorld(t).start(Options{Progress: true, statusPause: never}, "echo").begin().runJobs("job_a")
	runID := r.wantStatus("suite: running")
	for _, message := range []string{"one", "two"} {
		r.session.progressed(protocol.Progress{ThreadID: "T", Job: "job_a", Message: message})
	}
	r.quiet()
	r.session.locked(func() { r.session.threads["T"].status.pause.timer.Reset(time.Nanosecond) })
	r.wantStatus("suite: two")
	r.session.jobEnded(protocol.Job{ID: "job_a", ThreadID: "T", State: protocol.CallRunning}) // It is let go.
	r.wantStatusCleared(runID)
	r.quiet()
}

func TestTerminalKeepsTheOldStatusUntilTheNewOneAppears(t *testing.T) {
	options := Options{terminal: true, statusPause: atOnce, revealDelay: never}
	r := newWorld(t).start(options, "echo").begin().runJobs("job_a")
	first := r.wantStatus("suite: running")
	r.session.progressed(protocol.Progress{ThreadID: "T", Job: "job_a", Message: "one"})
	second := r.wantStatus("suite: one")
	if second == first {
		t.Fatal("the hook in view was changed, which hides it")
	}
	r.quiet()
	r.session.locked(func() { r.session.threads["T"].status.handover.timer.Reset(time.Nanosecond) })
	r.wantStatusCleared(first)

	r.session.progressed(protocol.Progress{ThreadID: "T", Job: "job_a", Message: "two"})
	third := r.wantStatus("suite: two")
	r.session.jobEnded(protocol.Job{ID: "job_a", ThreadID: "T", State: protocol.CallRunning})
	r.wantStatusCleared(second)
	r.wantStatusCleared(third)
	r.quiet()
}

func TestEndOfAJobLeavesOneLine(t *testing.T) {
	r := newWorld(t).start(Options{Progress: true}, "echo").begin().runJobs("job_a")
	runID := r.wantStatus("suite: running")
	r.endJob("job_a", "passed")
	holds(t, r.client.expect(methodHookCompleted), "suite succeeded", "job_a")
	r.wantStatusCleared(runID)
	r.sentOutput("V")
	r.quiet()
}

func TestStatusOfManyCallsFitsARow(t *testing.T) {
	long := activity{tool: "t", progress: strings.Repeat("漢", 1_000_000)}
	text := statusText([]activity{long, long, long, long, long})
	if textwrap.Width(text) > statusWidth+20 || strings.Count(text, "t: 漢") != 3 || !strings.HasSuffix(text, "2 more") {
		t.Fatalf("got %q", text)
	}
}

func TestEndOfAJobIsShownWhenItsThreadComesBack(t *testing.T) {
	r := newWorld(t).start(Options{Progress: true}, "echo").begin().runJobs("job_a")
	runID := r.wantStatus("suite: running")
	r.exchange(methodThreadUnsubscribe, `{"threadId":"T"}`, `{}`)
	r.wantStatusCleared(runID)
	r.endJob("job_a", "passed")
	r.quiet()
	holds(t, r.resume().client.expect(methodHookCompleted), "suite succeeded", "job_a")
}

func BenchmarkStatusOfALongLine(b *testing.B) {
	line := []activity{{tool: "t", progress: strings.Repeat("\x1b", 4000)}}
	for b.Loop() {
		statusText(line)
	}
}

func TestStatusShowsACallThatWasTakenOverUntilItMayHaveEnded(t *testing.T) {
	endings := map[string]func(*rig){
		"its outcome": func(r *rig) {
			r.session.completed(protocol.Completed{ThreadID: "T", CallID: "old", State: protocol.CallFailed}, dyntools.Receipt{})
		},
		"an interrupt": func(r *rig) { r.request(protocol.MethodTurnInterrupt, `{"threadId":"T","turnId":"U"}`) },
		"a repeat":     func(r *rig) { r.call(1, "echo", `{}`) },
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			r := newWorld(t).start(Options{Progress: true, statusPause: atOnce}, "echo").begin()
			r.session.progressed(protocol.Progress{ThreadID: "T", CallID: "old", Tool: "deploy", Message: "up", TakenOver: true})
			runID := r.wantStatus("deploy: up")
			end(r)
			r.wantStatusCleared(runID)
		})
	}
}
