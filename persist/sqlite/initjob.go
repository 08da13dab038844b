package sqlite

import (
	"cmp"
	"database/sql"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const selectInitJobs = `SELECT tool, state, force, cancelled, processed, total, created_at, started_at, completed_at,
	message, error_detail FROM init_jobs WHERE agent = ? `

func scanInitJob(rows *sql.Rows) (j persist.InitJob, err error) {
	var created int64
	var started, completed *int64
	err = rows.Scan(&j.Tool, &j.State, &j.Force, &j.Cancelled, &j.Progress.DocumentsProcessed,
		&j.Progress.TotalDocuments, &created, &started, &completed, &j.Message, &j.ErrorDetail)
	j.CreatedAt = moment(created)
	j.StartedAt = optionalMoment(started)
	j.CompletedAt = optionalMoment(completed)
	err = cmp.Or(err,
		oneOf("state", j.State, protocol.InitStates()...),
		expect(j.State.Active() == (completed == nil), "its state and its end disagree"),
	)
	if err != nil {
		return j, &persist.MalformedError{Record: "the init job of " + j.Tool, Cause: err}
	}
	return j, nil
}

func optionalMoment(milliseconds *int64) *time.Time {
	if milliseconds == nil {
		return nil
	}
	return new(moment(*milliseconds))
}

func optionalMilliseconds(t *time.Time) *int64 {
	if t == nil {
		return nil
	}
	return new(t.UnixMilli())
}

func (t *tables) listInit(tool string) ([]persist.InitJob, error) {
	if tool != "" {
		return all(t.session, scanInitJob, selectInitJobs+`AND tool = ?`, t.agent(), tool)
	}
	return list(t, noLimit, scanInitJob, selectInitJobs+`ORDER BY tool`, t.agent()), nil
}

func (t *tables) startInit(c *persist.StartInit) error {
	t.addOwner(t.id)
	last := list(t, 1, scanInitJob, selectInitJobs+`AND tool = ?`, t.agent(), c.Params.Tool)
	c.Started = len(last) == 0 || !last[0].State.Active()
	if !c.Started {
		c.Job = last[0].InitJob
		return nil
	}
	const active = `SELECT count(*) FROM init_jobs WHERE owner = ? AND completed_at IS NULL`
	if value[int](t.session, active, t.id) >= c.Limit {
		const full = "as many init jobs are active as may be (%d); try again when one has ended"
		return protocol.Errorf(protocol.Busy, full, c.Limit)
	}
	c.Job = protocol.InitJob{Tool: c.Params.Tool, State: protocol.InitPending, Force: c.Params.Force}
	c.Job.CreatedAt = moment(t.now())
	t.write(`INSERT OR REPLACE INTO init_jobs (agent, tool, owner, state, force, created_at)
		VALUES (?, ?, ?, ?, ?, ?)`, t.agent(), c.Job.Tool, t.id, c.Job.State, c.Job.Force, c.Job.CreatedAt.UnixMilli())
	return nil
}

func (t *tables) saveInit(job protocol.InitJob) {
	t.write(`UPDATE init_jobs SET state = ?, processed = ?, total = ?, started_at = ?, completed_at = ?,
		message = ?, error_detail = ? WHERE agent = ? AND tool = ? AND owner = ? AND completed_at IS NULL`,
		job.State, job.Progress.DocumentsProcessed, job.Progress.TotalDocuments, optionalMilliseconds(job.StartedAt),
		optionalMilliseconds(job.CompletedAt), job.Message, job.ErrorDetail, t.agent(), job.Tool, t.id)
}

func (t *tables) reconcileInit() {
	const owners = `SELECT DISTINCT owner FROM init_jobs INDEXED BY init_jobs_active
		WHERE agent = ? AND owner != ? AND completed_at IS NULL`
	for _, owner := range t.dead(owners) {
		t.write(`UPDATE init_jobs SET state = ?, error_detail = ?,
			completed_at = max(?, coalesce(started_at, created_at)) WHERE owner = ? AND completed_at IS NULL`,
			protocol.InitFailed, "the job was interrupted: the process that ran it has ended", t.now(), owner)
	}
}
