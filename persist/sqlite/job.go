package sqlite

import (
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
)

// saveJob follows each change to a record that has a job id.
func (t *tables) saveJob(before, after *persist.Record) {
	t.batch.changesVersion = true
	job := after.Job
	if job.Worker != before.Job.Worker {
		t.addOwner(job.Worker)
	}
	if job != before.Job || after.Open() != before.Open() || after.ThreadID != before.ThreadID {
		t.write(`INSERT OR REPLACE INTO jobs (job_call, job_id, job_agent, job_thread, promoted, worker, open)
			VALUES (?, ?, ?, ?, ?, ?, ?)`,
			after.ID, job.ID, t.agent(), after.ThreadID, job.Promoted, int64(job.Worker), after.Open())
	}
	if after.Delivery == persist.Done && before.Delivery != persist.Done {
		t.write(`DELETE FROM job_progress WHERE call = ?`, after.ID)
	}
}

func (t *tables) FindJobs(search persist.JobSearch) []int64 {
	const ofLineage = `job_thread IN (SELECT ?2 UNION ALL SELECT ?3
		UNION ALL SELECT threads.id FROM threads WHERE threads.agent = ?1 AND threads.lineage = ?3)`
	query := `SELECT job_call FROM jobs CROSS JOIN calls ON id = job_call WHERE job_agent = ?1 AND `
	args := []any{t.agent(), "", ""}
	if search.Listed {
		args[0] = t.listedAgent(search.Agent)
	}
	if args[0] == "" {
		query = strings.Replace(query, "job_agent = ?1", "?1 = ''", 1)
	}
	switch {
	case search.LineageOf != "":
		query += ofLineage
		args = []any{t.agent(), search.LineageOf, t.lineageOf(search.LineageOf)}
	case search.ThreadID != "":
		query += `job_thread = ?2 AND ?3 = ''`
		args[1] = search.ThreadID
	default:
		query += `?2 = ?3`
	}
	if search.ID != "" {
		return values[int64](t.session, query+` AND job_id = ?4`, append(args, search.ID)...)
	}
	ids := values[int64](t.session, query+` AND open`, args...)
	if search.Ended > 0 {
		const ended = ` AND NOT open AND (promoted OR delivery = 'owed')`
		const latest = ` ORDER BY moved_at DESC, job_call DESC LIMIT ?4`
		args = append(args, search.Ended)
		ids = append(ids, values[int64](t.session, query+ended+latest, args...)...)
		if search.LineageOf != "" {
			const unheard = ` AND job_thread = ?2 AND delivery != 'done'`
			ids = append(ids, values[int64](t.session, query+ended+unheard+latest, args...)...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (t *tables) DeadWorkers() []persist.Owner {
	return t.dead(`SELECT worker FROM jobs WHERE job_agent = ? AND open AND worker != 0 AND worker != ?`)
}

func (t *tables) AddProgress(call int64, progress persist.Progress) {
	t.batch.changesVersion = true
	t.write(`INSERT INTO job_progress (call, message, from_output) VALUES (?, ?, ?)`,
		call, progress.Message, progress.FromOutput)
	t.write(`DELETE FROM job_progress WHERE call = ?1
		AND seq <= (SELECT seq FROM job_progress WHERE call = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2)`,
		call, persist.KeptProgress)
}

func (t *tables) Progress(call, after int64) (messages []persist.Progress) {
	const query = `SELECT seq, message, from_output FROM job_progress WHERE call = ? AND seq > ? ORDER BY seq`
	for row := range t.rows(query, call, after) {
		var p persist.Progress
		t.fail(row.Scan(&p.Seq, &p.Message, &p.FromOutput))
		messages = append(messages, p)
	}
	return messages
}
