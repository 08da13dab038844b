package dyntools_test

import (
	"fmt"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// awaitFollower returns once a request waits for a call that another has begun.
func (h *host) awaitFollower() {
	h.Helper()
	for count, _ := h.Backlog(); count == 0 || h.Status().Tasks < 3; count, _ = h.Backlog() {
		wait(h, h.Calls(protocol.CallListParams{}))
	}
}

func TestAProgramHearsThatTheJobItWaitsForWasStopped(t *testing.T) {
	stops := map[string]func(h *host, job string){
		"interrupt": func(h *host, _ string) { wait(h, h.Interrupt("t", "u")) },
		"stop":      func(h *host, job string) { wait(h, h.StopJob(protocol.JobStopParams{ID: job})) },
	}
	for name, stop := range stops {
		for _, from := range []string{"here", "elsewhere"} {
			t.Run(fmt.Sprint(name, " from ", from), func(t *testing.T) {
				t.Parallel()
				g := newGate()
				options := dyntools.Options{State: statePath(t), Programmatic: true}
				build := atOnce("build", g.hold, dyntools.AllowCallers(protocol.Direct, protocol.Programmatic))
				h := newHost(t, options, build, runner())
				job := h.call("t/u/a", "build", `{}`).handle(t)
				h.Listen(dyntools.Events{})
				h.send("t/v/p", "run", `{"Steps":[["build"]]}`)
				h.awaitFollower()
				if from == "here" {
					stop(h, job)
				} else {
					stop(newHost(t, dyntools.Options{State: options.State}), job)
				}
				contains(t, next[reply](h).Text(), `{"error":"The call was cut off`, "outcome is unknown")
				equal(t, len(g.started), 1)
			})
		}
	}
}

func TestARequestThatTakesNoHandleWaitsForTheJobOfAnotherProcess(t *testing.T) {
	for _, place := range []string{"t/u/a", "t/v/repeat"} {
		for _, ending := range []string{"completes", "is stopped", "is given up"} {
			t.Run(place+" "+ending, func(t *testing.T) {
				t.Parallel()
				g := newGate()
				options := dyntools.Options{State: statePath(t), WorkLimit: 1}
				owner := newHost(t, options, atOnce("build", g.hold))
				job := owner.call("t/u/a", "build", `{}`).handle(t)
				h := newHost(t, options, atOnce("build", g.hold), tool("other", mirror))
				call := params(place, "build", `{}`)
				call.Job.Waits = true
				request := h.Submit(call, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
					receipt.Delivered()
					h.events <- reply{place, result, err}
				})
				h.call("t/v/b", "other", `{}`).succeeds(t, "{}") // It has found the job, and holds no slot.
				switch ending {
				case "completes":
					close(g.open)
					next[reply](h).succeeds(t, "through")
				case "is stopped":
					wait(t, owner.StopJob(protocol.JobStopParams{ID: job}))
					next[reply](h).fails(t, "stopped on request")
				default:
					request.Cancel()
					is(t, next[reply](h).err, protocol.Fenced)
					equal(t, h.jobs(), "a:running")
				}
				equal(t, len(g.started), 1)
				h.idle()
			})
		}
	}
}
