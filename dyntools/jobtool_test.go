package dyntools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// hostLimit is the most that Codex takes of a text without cutting it.
const hostLimit = 10_000

// withoutWakes has the host leave outcomes to job_status, as an MCP host does. It returns the jobs that end.
func (h *host) withoutWakes() <-chan protocol.Job {
	ended := make(chan protocol.Job, 256)
	h.Listen(dyntools.Events{JobEnded: func(job protocol.Job) { ended <- job }})
	return ended
}

// after runs until the gate opens, and then returns a text.
func (g *gate) after(text string) func(context.Context, *dyntools.Call) (string, error) {
	return func(ctx context.Context, call *dyntools.Call) (string, error) {
		_, err := g.hold(ctx, call)
		return text, err
	}
}

func TestAnOutcomeFitsInAReportOnceItIsEscaped(t *testing.T) {
	for name, line := range map[string]string{"quotes": `{"a":"b"}` + "\n", "controls": "\x01\x02\n", "wide": "é\"\n"} {
		for _, size := range []int{7_900, 9_900, 50_000} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				t.Parallel()
				g := newGate()
				text := "first\n" + strings.Repeat(line, size/len(line)) + "last"
				h := newHost(t, dyntools.Options{}, atOnce("build", g.after(text)))
				h.withoutWakes()
				job := h.call("t/u/a", "build", `{}`).handle(t)
				close(g.open)
				got := h.call("t/u/b", "job_status", aboutJob(job, 600)).Text()
				lead, report, _ := strings.Cut(got, "\n")
				contains(t, lead, protocol.OutputID(job))
				contains(t, report, `"result":"first\n`, "[...]", `last"`)
				if len(got) >= hostLimit || !json.Valid([]byte(report)) {
					t.Fatalf("the report has %d bytes: %.300s", len(got), got)
				}
			})
		}
	}
}

func TestAListOfJobsFitsWhateverTheirProgress(t *testing.T) {
	g := newGate()
	talks := func(ctx context.Context, call *dyntools.Call) (string, error) {
		call.Progress(strings.Repeat(`"`, 3000))
		return g.hold(ctx, call)
	}
	first := newGate()
	h := newHost(t, dyntools.Options{}, atOnce("build", first.after(strings.Repeat("x", 7900))),
		atOnce("talk", func(ctx context.Context, call *dyntools.Call) (string, error) {
			<-first.open
			return talks(ctx, call)
		}))
	ended := h.withoutWakes()
	h.call("t/u/a", "build", `{}`).handle(t)
	const talkers = 15
	for i := range talkers {
		h.call(fmt.Sprint("t/u/", i), "talk", fmt.Sprintf(`{"n":%d}`, i)).handle(t)
	}
	close(first.open)
	receive(t, ended)
	for range talkers {
		receive(t, g.started)
	}
	got := h.call("t/u/b", "job_status", `{}`).Text()
	contains(t, got, `"progress":"\"\"`, `"result":"xxx`)
	if len(got) >= hostLimit {
		t.Fatalf("the list has %d bytes", len(got))
	}
}

func TestAWaitForAnyJobEndsWithAJobOfAnotherThread(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, atOnce("build", g.hold), atOnce("watch", newGate().hold))
	h.withoutWakes()
	is(t, h.Place(protocol.Thread{ID: "t"}), nil)
	is(t, h.Place(protocol.Thread{ID: "fork", ForkedFromID: "t"}), nil)
	h.call("t/u/a", "build", `{}`).handle(t)
	h.call("t/u/b", "watch", `{}`).handle(t)
	h.send("fork/u/c", "job_status", `{"wait_seconds":600}`)
	receive(t, h.store.jobReads)
	is(t, h.Place(protocol.Thread{ID: "new"}), nil) // The change has it read again, so it is waiting by then.
	receive(t, h.store.jobReads)
	close(g.open)
	contains(t, next[reply](h).Text(), `"status":"completed"`, "Ask for this job by its id")
	contains(t, h.call("t/u/d", "job_status", `{}`).Text(), `"result":"through"`) // Its own thread has yet to hear.
}
