package dyntools

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has the tools with which a model waits for a job, and stops one. They see only
// the jobs of their thread's lineage, and no call of a program: its outcome is the program's alone.

const (
	// maxWait bounds one wait of job_status.
	maxWait = time.Hour
	// While it waits, it reads the jobs when the store's version has changed, which it
	// looks at every lookInterval, and otherwise every readInterval.
	lookInterval = 100 * time.Millisecond
	readInterval = 2 * time.Second
	// listedEnded is how many jobs that have ended it finds if it is given none.
	listedEnded = 16
)

func jobStatusTool() *Tool {
	const description = "Say how a background job stands, and give its outcome once it has ended. " +
		"With no job, do so for this thread's jobs."
	const input = `{"type":"object","properties":{` +
		`"job":{"type":"string","description":"The job's id."},` +
		`"wait_seconds":{"type":"number","minimum":0,"description":"How long to wait for it to end. Default: 0."}},` +
		`"additionalProperties":false}`
	options := []Option{ReadOnly(), Timeout(maxWait + time.Minute)}
	return NewTool(protocol.ToolJobStatus, description, json.RawMessage(input), jobStatus, options...)
}

func jobStopTool() *Tool {
	const description = "Stop a background job. What it has done so far is not undone."
	const input = `{"type":"object","properties":{` +
		`"job":{"type":"string","minLength":1,"description":"The job's id."}},` +
		`"required":["job"],"additionalProperties":false}`
	return NewTool(protocol.ToolJobStop, description, json.RawMessage(input), jobStop, ReadOnly())
}

type jobArguments struct {
	Job         string  `json:"job"`
	WaitSeconds float64 `json:"wait_seconds"`
}

func jobStatus(ctx context.Context, call *Call) (Result, error) {
	arguments, err := decodeValue[jobArguments](call.Arguments)
	if err != nil {
		return Result{}, err
	}
	x := call.execution
	x.live.ReleaseSlot()
	wait := time.Duration(min(arguments.WaitSeconds, maxWait.Seconds()) * float64(time.Second))
	jobs, err := x.awaitJobs(ctx, arguments.Job, wait)
	switch {
	case err != nil:
		return Result{}, err
	case arguments.Job == "":
		return x.reportJobs(jobs)
	}
	return x.reportJob(jobs[0], "")
}

func jobStop(ctx context.Context, call *Call) (Result, error) {
	x := call.execution
	id := call.Text("job")
	x.live.ReleaseSlot()
	if _, err := x.borrowJobs(ctx, id); err != nil {
		return Result{}, err
	}
	if _, err := x.rt.StopJob(protocol.JobStopParams{ID: id}).Wait(ctx); err != nil {
		return Result{}, err
	}
	jobs, err := x.borrowJobs(ctx, id)
	if err != nil {
		return Result{}, err
	}
	if jobs[0].Reason != protocol.ReasonJobStopped {
		return x.reportJob(jobs[0], "The job had ended already.")
	}
	return x.reportJob(jobs[0], "The job is stopped.")
}

// awaitJobs returns one job or, for "", those of the lineage. Unless there is news already, it
// waits until one of them ends, or the time has passed.
func (x *execution) awaitJobs(ctx context.Context, id string, wait time.Duration) ([]persist.ListedJob, error) {
	deadline := time.Now().Add(wait)
	takeOver := sync.OnceFunc(func() { x.rt.engine.TakeJobs(x.call.ThreadID) })
	wasOpen := map[string]bool{}
	endsWait := func(job persist.ListedJob) bool { return x.isNews(job) || wasOpen[job.Job.ID] && !job.Open() }
	for {
		version := x.rt.store.Version()
		jobs, err := x.borrowJobs(ctx, id)
		if x.hostKeepsJobs && slices.ContainsFunc(jobs, isPaused) { // Not every host declares its threads.
			takeOver()
		}
		running := slices.ContainsFunc(jobs, persist.ListedJob.Open)
		left := time.Until(deadline)
		if err != nil || !running || slices.ContainsFunc(jobs, endsWait) || left <= 0 {
			return jobs, err
		}
		for _, job := range jobs {
			wasOpen[job.Job.ID] = job.Open()
		}
		awaitChange(ctx, x.rt.store, version, min(left, readInterval))
	}
}

// awaitChange returns when the store's version has changed, when the time has passed, or when ctx ends.
func awaitChange(ctx context.Context, store persist.Reader, version uint64, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	look := time.NewTicker(lookInterval)
	defer look.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-look.C:
		}
		if store.Version() != version {
			return
		}
	}
}

// isPaused reports whether a job can go on, but no process has it.
func isPaused(job persist.ListedJob) bool {
	return job.Open() && job.Owner == persist.Nobody && job.Job.Worker == persist.Nobody
}

// isNews reports whether a job has an outcome that the call's thread has yet to hear.
func (x *execution) isNews(job persist.ListedJob) bool {
	return x.isOwed(job) && !job.Open()
}

func (x *execution) isOwed(job persist.ListedJob) bool {
	return job.ThreadID == x.call.ThreadID && job.Delivery != persist.Done
}

// borrowJobs reads one job or, for "", those of the lineage. The outcomes of the thread's own
// are from then on for this call to give.
func (x *execution) borrowJobs(ctx context.Context, id string) ([]persist.ListedJob, error) {
	x.rt.queue.Begin(&persist.Reconcile{}) // The list is worth having even if this fails.
	list := &persist.ListJobs{Search: persist.JobSearch{LineageOf: x.call.ThreadID, Ended: listedEnded}}
	list.Search.ID = protocol.JobID(id)
	if err := x.rt.queue.Do(ctx, list); err != nil {
		return nil, err
	}
	list.Jobs = slices.DeleteFunc(list.Jobs, func(job persist.ListedJob) bool { return job.Nested() })
	if id != "" && len(list.Jobs) == 0 {
		return nil, fmt.Errorf("this thread has no job %.80q; %s with no job lists them", id, protocol.ToolJobStatus)
	}
	for _, job := range list.Jobs {
		if x.isOwed(job) {
			x.live.Borrow(job.Key)
		}
	}
	return list.Jobs, nil
}
