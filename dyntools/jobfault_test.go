package dyntools_test

import (
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestAJobThatIsStoppedWhileTheStateIsLockedIsToldOfAfterwards(t *testing.T) {
	t.Parallel()
	options := dyntools.Options{State: statePath(t), LifecycleTimeout: 200 * time.Millisecond}
	h := newHost(t, options, atOnce("build", newGate().hold))
	ended := make(chan protocol.Job, 1)
	h.Subscribe(dyntools.Events{JobEnded: func(job protocol.Job) { ended <- job }})
	job := h.call("t/u/a", "build", `{}`).handle(t)
	unlock := lock(t, options.State)
	is(t, refusal(h.StopJob(protocol.JobStopParams{ID: job})), protocol.Timeout)
	receive(t, ended)
	equal(t, h.jobs(), "a:running") // All that the stop has queued has been tried by now.
	unlock()
	h.completes(job, protocol.CallUnknown, "stopped on request")
}
