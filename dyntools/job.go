package dyntools

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Jobs lists the jobs of all processes, oldest first.
func (rt *Runtime) Jobs(params protocol.JobListParams) *Pending[protocol.JobList] {
	rt.reconcile()
	list := &persist.ListJobs{Search: persist.JobSearch{
		Listed:   true,
		Agent:    params.Agent,
		ThreadID: params.ThreadID,
		Ended:    protocol.MaxEndedJobs,
	}}
	return query(rt, nil, list, func() protocol.JobList {
		jobs := []protocol.Job{}
		for _, job := range list.Jobs {
			jobs = append(jobs, wireJob(job))
		}
		return protocol.JobList{Jobs: jobs}
	})
}

// Job returns one job, by its id or its output's, or fails as [protocol.NotFound].
func (rt *Runtime) Job(id string) *Pending[protocol.Job] {
	if err := protocol.CheckID("id", id); err != nil {
		return refused[protocol.Job](rt, err)
	}
	p := newPending[protocol.Job](rt)
	rt.reconcile()
	list := listOfJob(id)
	rt.queue.Submit(list, func(err error) { p.reply(onlyJob(list, err)) })
	return p
}

// StopJob stops a job, whichever process has it, and gives it as it then stands. One that has
// ended stays as it is. It fails as [protocol.NotFound] if there is no such job.
func (rt *Runtime) StopJob(params protocol.JobStopParams) *Pending[protocol.Job] {
	if err := params.Check(); err != nil {
		return refused[protocol.Job](rt, err)
	}
	p := newPending[protocol.Job](rt)
	list := listOfJob(params.ID)
	by := rt.options.Secrets.Mask(params.By)
	rt.engine.StopJob(list.Search.ID, by, list, func(err error) { p.give(onlyJob(list, err)) })
	return p
}

func listOfJob(id string) *persist.ListJobs {
	return &persist.ListJobs{Search: persist.JobSearch{ID: protocol.JobID(id)}}
}

// onlyJob returns the job that a list has found, given the list's error.
func onlyJob(list *persist.ListJobs, err error) (protocol.Job, error) {
	switch {
	case err != nil:
		return protocol.Job{}, err
	case len(list.Jobs) == 0:
		const missing = "there is no job %.80q; `toolsidecar jobs` lists them"
		return protocol.Job{}, protocol.Errorf(protocol.NotFound, missing, list.Search.ID)
	}
	return wireJob(list.Jobs[0]), nil
}

func wireJob(listed persist.ListedJob) protocol.Job {
	job := engine.WireJob(listed.Record)
	job.Progress = listed.Progress
	if q := listed.Question; q != nil {
		job.Question = &protocol.JobQuestion{ID: q.ID, Title: q.Title}
	}
	return job
}

// jobPlan says when a host's call of the tool becomes a job.
func (t *Tool) jobPlan(policy protocol.JobPolicy, caller *protocol.Caller) engine.JobPlan {
	return engine.JobPlan{
		Background:   t.background,
		After:        t.backgroundAfter,
		OutlivesTurn: policy.OutlivesTurn && !t.own && !t.relay,
		Waits:        policy.Waits || caller.IsProgram(),
	}
}

func (w *work) JobID() string { return w.tag.jobID() }

func (w *work) BecameJob() {
	if !w.present().background { // Otherwise the process that runs the tool has seen to it.
		w.shareOutput()
	}
}

// outputSoFar is how many of the last bytes of a job's output a model is shown unasked.
const outputSoFar = 4 << 10

const (
	willWake = "The call goes on in the background. You will be told its outcome when it ends, " +
		"even after your turn, so do not poll or make the call again: go on with other work, or end your turn."
	startedNothing = "This call started nothing: the same call, made at %s, is still running, and may not see " +
		"what has changed since. For a fresh run, first stop it with " + protocol.ToolJobStop + "."
	mustWait = "The call goes on in the background, so do not make it again. To get its outcome, wait for it with " +
		protocol.ToolJobStatus + ` and "wait_seconds", such as 50, as often as needed.`
)

// withHandle gives the outcome of a call that goes on as a job its result. wakes says that
// the host tells the model when a job ends.
func (rt *Runtime) withHandle(o engine.Outcome, wakes bool) engine.Outcome {
	handle := protocol.JobHandle{Job: o.Handle.Job, Status: protocol.JobRunning, Note: mustWait}
	if wakes && !o.Handle.OfOtherThread {
		handle.Note = willWake
	}
	if since := o.Handle.RunningSince; !since.IsZero() {
		handle.Note = fmt.Sprintf(startedNothing, since.UTC().Format(time.RFC3339)) + " " + handle.Note
	}
	if o.Edited != nil { // The handle stays one JSON value.
		handle.Note = editNote(o.Edited) + "\n" + handle.Note
		o.Edited = nil
	}
	var kept *protocol.KeptOutput
	handle.Output, kept = rt.outputEnd(protocol.OutputID(handle.Job), outputSoFar)
	if isCut(handle.Output, kept) {
		handle.Note += " " + describeCut(kept)
	}
	o.Result = persist.Result{Success: true}
	o.Result.Structured, _ = encodeValue(handle) // It has only strings.
	return o
}

// isCut reports whether the end of an output is much less than the whole. Colour codes and
// the like make for small differences.
func isCut(end string, kept *protocol.KeptOutput) bool {
	return kept != nil && kept.Size > int64(max(len(end), outputSoFar))
}

func describeCut(kept *protocol.KeptOutput) string {
	const text = "This is the end of its %d bytes of output so far, which %s reads under the id %s."
	return fmt.Sprintf(text, kept.Size, protocol.ToolReadOutput, kept.ID)
}

// withOutputSoFar adds what a job had printed to the failure which says that it was cut off.
// It reads a file.
func (rt *Runtime) withOutputSoFar(o engine.Outcome, r *persist.Record) engine.Outcome {
	if r.Job.ID == "" || r.Result != nil {
		return o
	}
	end, kept := rt.outputEnd(protocol.OutputID(r.Job.ID), outputSoFar)
	if end == "" {
		return o
	}
	o.Result.Items = append(slices.Clip(o.Result.Items), protocol.TextItem("Its output so far:\n"+end))
	if isCut(end, kept) {
		o.Result.Kept = kept
		o.Result.Items = protocol.Lead(kept.Line(), o.Result.Items)
	}
	return o
}

// tooManyJobs refuses a call of a background tool.
func tooManyJobs(running int) error {
	const text = "The call did not run: %d jobs are running, and max_jobs allows no more. " +
		"Wait for one with %s, or stop one with %s, and then call again."
	return failf(text, running, protocol.ToolJobStatus, protocol.ToolJobStop)
}
