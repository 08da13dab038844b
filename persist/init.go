package persist

import (
	"cmp"
	"database/sql"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// InitJob is the record of a tool's latest init job. Only its owner writes it,
// but for Cancelled, until that process has died.
type InitJob struct {
	protocol.InitJob
	// Cancelled says that a process has asked for the job to be stopped.
	Cancelled bool
}

const selectInitJobs = `SELECT tool, state, force, cancelled, processed, total, created_at, started_at, completed_at, message, error_detail
	FROM init_jobs WHERE agent = ? `

func scanInitJob(rows *sql.Rows) (*InitJob, error) {
	var j InitJob
	var created int64
	var started, completed *int64
	err := rows.Scan(&j.Tool, &j.State, &j.Force, &j.Cancelled, &j.Progress.DocumentsProcessed, &j.Progress.TotalDocuments,
		&created, &started, &completed, &j.Message, &j.ErrorDetail)
	j.CreatedAt, j.StartedAt, j.CompletedAt = moment(created), optionalMoment(started), optionalMoment(completed)
	if err := cmp.Or(err, oneOf("state", j.State, protocol.InitStates()...),
		expect(j.State.Active() == (completed == nil), "its state and its end disagree")); err != nil {
		return nil, &malformedError{"the init job of " + j.Tool, err}
	}
	return &j, nil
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

// InitJob returns a tool's latest job, or nil.
func (tx *Tx) InitJob(tool string) (*InitJob, error) {
	return first(all(tx, scanInitJob, selectInitJobs+`AND tool = ?`, tx.agent(), tool))
}

// InitJobs returns the latest job of each tool, by name.
func (tx *Tx) InitJobs() (jobs []protocol.InitJob, _ error) {
	records, err := wellFormed(tx, noLimit, scanInitJob, selectInitJobs+`ORDER BY tool`, tx.agent())
	for _, record := range records {
		jobs = append(jobs, record.InitJob)
	}
	return jobs, err
}

// StartInit stores a pending job of this process in place of the tool's last. If
// that one is active, it is returned instead. The error is [protocol.Busy] if
// this process has limit active jobs.
func (tx *Tx) StartInit(params protocol.InitParams, limit int) (job *InitJob, started bool, err error) {
	if err := tx.own(); err != nil {
		return nil, false, err
	}
	if job, err = tx.InitJob(params.Tool); tx.skipMalformed(err) != nil || job != nil && job.State.Active() {
		return job, false, err
	}
	active, err := first(all(tx, column[int], `SELECT count(*) FROM init_jobs WHERE owner = ? AND completed_at IS NULL`, tx.me()))
	if err != nil {
		return nil, false, err
	} else if active >= limit {
		return nil, false, protocol.Errorf(protocol.Busy, "as many init jobs are active as may be (%d); try again when one has ended", limit)
	}
	job = &InitJob{InitJob: protocol.InitJob{Tool: params.Tool, State: protocol.InitPending, Force: params.Force, CreatedAt: moment(tx.batch.now)}}
	return job, true, tx.write(`INSERT OR REPLACE INTO init_jobs (agent, tool, owner, state, force, created_at) VALUES (?, ?, ?, ?, ?, ?)`,
		tx.agent(), job.Tool, tx.me(), job.State, job.Force, tx.batch.now)
}

// SaveInit stores how an active job of this process stands.
func (tx *Tx) SaveInit(job protocol.InitJob) error {
	return tx.write(`UPDATE init_jobs SET state = ?, processed = ?, total = ?, started_at = ?, completed_at = ?, message = ?, error_detail = ?
		WHERE agent = ? AND tool = ? AND owner = ? AND completed_at IS NULL`,
		job.State, job.Progress.DocumentsProcessed, job.Progress.TotalDocuments, optionalMilliseconds(job.StartedAt),
		optionalMilliseconds(job.CompletedAt), job.Message, job.ErrorDetail, tx.agent(), job.Tool, tx.me())
}

// InitWanted reports whether this process's job for a tool should go on.
func (tx *Tx) InitWanted(tool string) (bool, error) {
	return first(all(tx, column[bool], `SELECT NOT cancelled FROM init_jobs WHERE agent = ? AND tool = ? AND owner = ? AND completed_at IS NULL`,
		tx.agent(), tool, tx.me()))
}

// CancelInit asks the owner of a tool's active job, if it has one, to stop it.
func (tx *Tx) CancelInit(tool string) error {
	return tx.write(`UPDATE init_jobs SET cancelled = 1 WHERE agent = ? AND tool = ? AND completed_at IS NULL`, tx.agent(), tool)
}

// ReconcileInit fails the jobs of dead processes, and begins to remove their
// scratch folders.
func (tx *Tx) ReconcileInit() error {
	owners, err := all(tx, column[int64], `SELECT DISTINCT owner FROM init_jobs INDEXED BY init_jobs_active WHERE agent = ? AND owner != ? AND completed_at IS NULL`,
		tx.agent(), tx.me())
	if err != nil {
		return err
	}
	var dead []int64
	for _, id := range owners {
		if alive, err := tx.store.owner.alive(id); err != nil {
			return err
		} else if !alive {
			dead = append(dead, id)
		}
	}
	tx.store.sweepScratch() // after the probes, so that it finds the folder of each job that fails here
	for _, id := range dead {
		if err := tx.write(`UPDATE init_jobs SET state = ?, error_detail = ?, completed_at = max(?, coalesce(started_at, created_at))
			WHERE owner = ? AND completed_at IS NULL`,
			protocol.InitFailed, "the job was interrupted: the process that ran it has ended", tx.batch.now, id); err != nil {
			return err
		}
	}
	return nil
}
