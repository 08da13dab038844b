package storetest

import (
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func initTests() []test {
	return []test{
		initJobLivesAsLongAsItsOwner,
		anyProcessCancelsAnInitJobAndOnlyItsOwnerEndsIt,
		initJobsAreLimitedInEachProcess,
	}
}

func startingInit(tool string, limit int) *persist.StartInit {
	return &persist.StartInit{Params: protocol.InitParams{Tool: tool}, Limit: limit}
}

func (p *Process) initJob(tool string) persist.InitJob {
	p.t.Helper()
	jobs := Get(p, &persist.ListInit{Tool: tool}).Jobs
	Equal(p.t, len(jobs), 1)
	return jobs[0]
}

func initJobLivesAsLongAsItsOwner(t *testing.T, owner *Process) {
	job := Get(owner, startingInit("docs", 1)).Job
	Equal(t, job.State, protocol.InitPending)
	job.State = protocol.InitInProgress
	job.StartedAt = new(job.CreatedAt.Add(time.Second))
	job.Progress.DocumentsProcessed = 7
	job.Message = "reading"
	owner.Do(&persist.SaveInit{Job: job})

	other := owner.Peer()
	other.Later = 10 * Retention
	other.Do(&persist.Reconcile{}, &persist.ReconcileInit{}, &persist.Prune{})
	Equal(t, other.initJob("docs").InitJob, job)
	second := Get(other, startingInit("docs", 1))
	Equal(t, second.Started, false)
	Equal(t, second.Job, job)

	owner.Die()
	other.Later = -time.Hour // The clock was set back.
	other.Do(&persist.ReconcileInit{})
	failed := other.initJob("docs")
	Equal(t, failed.State, protocol.InitFailed)
	Equal(t, strings.Contains(*failed.ErrorDetail, "interrupted"), true)
	Equal(t, failed.Progress.DocumentsProcessed, 7)
	Equal(t, failed.CompletedAt.Before(*failed.StartedAt), false)
	Equal(t, Get(other, startingInit("docs", 1)).Started, true)
}

func anyProcessCancelsAnInitJobAndOnlyItsOwnerEndsIt(t *testing.T, owner *Process) {
	job := Get(owner, startingInit("docs", 1)).Job
	job.State = protocol.InitCompleted
	job.CompletedAt = &job.CreatedAt
	other := owner.Peer()
	other.Do(&persist.CancelInit{Tool: "docs"}, &persist.SaveInit{Job: job})
	Equal(t, owner.initJob("docs").Cancelled, true)
	Equal(t, owner.initJob("docs").State, protocol.InitPending)

	owner.Do(&persist.SaveInit{Job: job})
	Equal(t, other.initJob("docs").InitJob, job)
	other.Do(startingInit("docs", 1))
	Equal(t, other.initJob("docs").Cancelled, false)
}

func initJobsAreLimitedInEachProcess(t *testing.T, p *Process) {
	p.Do(startingInit("docs", 1))
	p.refuses(startingInit("code", 1), protocol.Busy)
	p.Peer().Do(startingInit("code", 1))
	jobs := Get(p, &persist.ListInit{}).Jobs
	Equal(t, len(jobs), 2)
	Equal(t, jobs[0].Tool, "code")
	Equal(t, len(Get(p.Peer(otherAgent), &persist.ListInit{}).Jobs), 0)
}
