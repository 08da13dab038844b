package dyntools_test

import (
	"fmt"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestALongJobIsListedHoweverManyHaveEndedMeanwhile(t *testing.T) {
	g := newGate()
	h := newHost(t, dyntools.Options{}, atOnce("long", g.hold), atOnce("short", newGate().hold))
	ended := make(chan protocol.Job, 64)
	h.Listen(dyntools.Events{JobEnded: func(job protocol.Job) { ended <- job }})
	runShortJobs := func(turn string) {
		for i := range 17 {
			job := h.call(fmt.Sprintf("t/%s/a%d", turn, i), "short", `{}`).handle(t)
			h.call(fmt.Sprintf("t/%s/b%d", turn, i), "job_stop", fmt.Sprintf(`{"job":%q}`, job))
			receive(t, ended)
		}
	}
	long := h.call("t/u/long", "long", `{}`).handle(t)
	runShortJobs("before")
	close(g.open)
	receive(t, ended)
	runShortJobs("after")
	contains(t, h.call("t/u/c", "job_status", `{}`).Text(), long, `"result":"through"`)
}
