package engine

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// A job is a call that has left its turn. Its lead is a stand-in among the turn's jobs, so
// the end of the turn does not stop it. It holds no slot. Its requests get a handle, and its
// outcome goes to the listener. watch.go has how it hears of other processes, worker.go how
// one of them runs its tool, and loan.go how another call may give its outcome.

// JobPlan says when a call becomes a job.
type JobPlan struct {
	// Background says that it does so once its tool has run for After, or when its turn ends normally.
	Background bool
	After      time.Duration
	// OutlivesTurn says that it does so when its turn ends normally.
	OutlivesTurn bool
	// Waits says that the request waits for the outcome even then, and gets no handle.
	Waits bool
}

// Handle is what a request is told of a call that goes on as a job.
type Handle struct {
	Job string
	// RunningSince is zero unless the request is a repeat, which has started nothing.
	RunningSince time.Time
	// OfOtherThread says that the job's outcome will go to another thread than the request's.
	OfOtherThread bool
}

// jobState is what a call has for becoming a job, and for being one.
type jobState struct {
	began bool        // Its tool has begun, here or in a worker.
	timer *time.Timer // It promotes the call.
	held  bool        // It is a job of this process.
	// promoting says that the store has yet to take its promotion, so a reading of its record is out of date.
	promoting bool
	// announced holds from the listener's JobRunning until its JobEnded.
	announced bool
	// unloaded says that the host has unloaded its thread since, and has forgotten it.
	unloaded bool
	// progress is the Seq of its worker's last message that the listener has had.
	progress int64
	// recheck says that another call may have given its outcome, so the store must say if it is still owed.
	recheck bool
}

// promoteLaterLocked is called once the tool runs, here or in a worker.
func (c *Call) promoteLaterLocked() {
	if c.plan.Job.Background && !c.job.held {
		c.job.timer = c.engine.after(c.plan.Job.After, c.promoteLocked)
	}
}

// promoteTurnLocked promotes the calls that go on after the normal end of their turn.
func (e *Engine) promoteTurnLocked(threadID, turnID string) {
	for _, r := range e.fence.Tasks(threadID, turnID) {
		if c := r.call; c.lead == r && (c.plan.Job.Background || c.plan.Job.OutlivesTurn) {
			c.promoteLocked()
		}
	}
}

// promoteLocked makes a job of a call whose tool runs. Its requests get their handles once
// that is stored, or as soon as the write is delayed. A program's call stays with its program.
func (c *Call) promoteLocked() {
	if c.phase != running || !c.job.began || c.job.held || c.parent != nil {
		return
	}
	promote := &persist.Promote{First: !c.record.Stored(), JobID: c.plan.Work.JobID()}
	if promote.First {
		c.prepareRecordLocked()
	}
	promote.Call = c.record.Call
	c.predictLocked(persist.Event{Kind: persist.Promoted, Call: promote.Call, JobID: promote.JobID})
	requests := c.holdJobLocked()
	for _, r := range requests {
		r.task.Hold(fence.Response) // From here on, a drain waits for the handle.
	}
	sendHandles := func(error) {
		for _, r := range requests {
			r.handleLocked(&c.record)
			r.task.Release(fence.Response)
		}
		requests = nil
	}
	c.job.promoting = true
	c.engine.require(promote, sendHandles, func(err error) {
		sendHandles(err)
		c.job.promoting = false
		c.engine.readJobsLocked()
	})
}

// prepareRecordLocked gives a read-only call what it needs in order to be stored.
func (c *Call) prepareRecordLocked() {
	if !c.plan.Storable { // No request looks for it, so any identity will do.
		rand.Read(c.record.Key[:])
		rand.Read(c.record.Work[:])
		c.registerLocked(c.record.Key)
	}
	shown := c.engine.options.Secrets.JSON(c.record.Arguments)
	c.record.Masked = !bytes.Equal(shown, c.record.Arguments)
	c.record.Arguments = shown
}

// holdJobLocked takes the call out of its turn, and returns the requests that are to get its handle.
func (c *Call) holdJobLocked() (unanswered []*Request) {
	c.job.held = true
	c.parent = nil // A program that has taken the job over only waits for it.
	stopTimer(c.job.timer)
	c.releaseSlotLocked()
	requests := c.followers
	c.followers = nil
	if !c.lead.ofJob || c.lead.reply != nil {
		requests = append(requests, c.lead)
		c.lead = c.jobLeadLocked()
	}
	for _, r := range requests {
		if r.waits {
			c.followLocked(r)
		} else {
			unanswered = append(unanswered, r)
		}
	}
	c.moveChildrenToJobLocked()
	c.watchLocked()
	c.announceJobLocked()
	return unanswered
}

// jobLeadLocked returns a stand-in in the turn that began the job.
func (c *Call) jobLeadLocked() *Request {
	r := c.engine.newRequest(Plan{Call: c.record.Call}, nil)
	r.call = c
	r.ofJob = true
	if r.admitLocked(c.plan.Workspace) != nil { // A fork has taken it over, and its own thread is closed.
		r.name.thread = c.lead.name.thread
		_ = r.admitLocked(c.plan.Workspace) // The lead's thread is open, since the lead is not stopped.
	}
	return r
}

// handleLocked answers a request with the handle of a job.
func (r *Request) handleLocked(job *persist.Record) {
	o := r.handleOf(job)
	if r.retireLocked() && r.reply != nil {
		r.engine.postLocked(message{run: func() { r.reply(o, nil) }})
	}
	r.task.Finish()
}

func (r *Request) handleOf(job *persist.Record) Outcome {
	handle := &Handle{Job: job.Job.ID, OfOtherThread: job.ThreadID != r.name.thread}
	if handle.OfOtherThread || job.TurnID != r.turnID || job.CallID != r.name.call {
		handle.RunningSince = job.CreatedAt
	}
	return Outcome{State: protocol.CallRunning, Handle: handle, Edited: job.Edited}
}

// referLocked goes on with a call that has found another process's job in its place. If it takes
// no handle, it claims the job again and again, until that has ended or has been let go.
func (c *Call) referLocked(job *persist.Record) {
	if !c.lead.waits {
		c.concludeLocked(c.lead.handleOf(job))
		return
	}
	c.releaseSlotLocked()
	c.engine.after(reclaimInterval, c.claimLocked)
}

// unclaimedJobLocked returns the job that a new call repeats, if no claim could find that. It
// is a read-only call that was never meant to be stored, and so has no identity.
func (c *Call) unclaimedJobLocked() *Call {
	call := &c.plan.Call
	if call.Recovery != persist.Rerun || call.Caller.IsProgram() {
		return nil
	}
	for job := range c.engine.watch.calls {
		other := &job.plan.Call
		samePlace := other.ThreadID == call.ThreadID && other.Cwd == call.Cwd
		if !job.plan.Storable && samePlace && other.Tool == call.Tool && bytes.Equal(other.Arguments, call.Arguments) {
			return job
		}
	}
	return nil
}

// jobIDLocked returns the id of the job that the call is, or is a part of, or "".
func (c *Call) jobIDLocked() string {
	if job := cmp.Or(c.parent, c); job.job.held {
		return job.record.Job.ID
	}
	return ""
}

func (c *Call) announceJobLocked() {
	c.job.announced = true
	c.job.unloaded = false
	job := WireJob(&c.record)
	c.engine.postLocked(message{run: func() {
		c.plan.Work.BecameJob()
		c.engine.options.Listener.JobRunning(job)
	}})
}

// announceEndLocked tells the listener that this process has the job no longer. It may be repeated.
func (c *Call) announceEndLocked(state protocol.CallState) {
	if !c.job.announced {
		return
	}
	c.job.announced = false
	job := WireJob(&c.record)
	job.State = state
	if state.Ended() {
		job.EndedAt = time.Now().UTC().Truncate(time.Millisecond)
	}
	c.engine.postLocked(message{run: func() { c.engine.options.Listener.JobEnded(job) }})
}

// WireJob returns a job as a host gets it.
func WireJob(r *persist.Record) protocol.Job {
	job := protocol.Job{
		ID: r.Job.ID, Agent: r.Agent, ThreadID: r.ThreadID, TurnID: r.TurnID, CallID: r.CallID, Tool: r.Tool,
		Arguments: r.RunsWith(), State: r.State, Reason: r.Reason, CreatedAt: r.CreatedAt,
	}
	switch {
	case r.State.Ended():
		job.EndedAt = r.MovedAt
	case r.State == protocol.CallReady:
		job.State = protocol.JobRunning
	}
	return job
}

// StopJob stops a job, whichever process has it. Its owner then tells how it ended. Once the stop
// is stored, and the job's tool has ended if it ran here or in a worker, read is run and the reply comes.
func (e *Engine) StopJob(id, by string, read persist.Command, reply func(error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var tasks []*fence.Task[*Request]
	for c := range e.watch.calls {
		if c.job.held && c.record.Job.ID == id {
			tasks = append(tasks, c.lead.task)
		}
	}
	scope := persist.Scope{JobID: id, By: by}
	e.drainLocked(e.fence.Stop(tasks...), protocol.ReasonJobStopped, scope, func(err error) {
		if err != nil {
			e.replying(reply)(err)
			return
		}
		e.submit(read, e.replying(reply))
	})
}

// UnloadThread stops a thread's calls, and detaches those that can go on later. The jobs
// that run in this process go on. It reports whether there are any.
func (e *Engine) UnloadThread(threadID string, reply func(error)) (jobsGoOn bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var inWorkers []*fence.Task[*Request]
	for c := range e.watch.calls {
		switch {
		case !c.job.held || c.record.ThreadID != threadID:
		case c.followsWorkerLocked():
			inWorkers = append(inWorkers, c.lead.task)
		default:
			c.job.unloaded = true
			jobsGoOn = true
		}
	}
	scope := persist.Scope{Threads: []string{threadID}}
	e.drainLocked(e.fence.StopTurns(threadID, inWorkers...), protocol.ReasonLost, scope, e.replying(reply))
	return jobsGoOn
}

// remindLocked tells the host again of the jobs that went on while their thread was unloaded.
func (e *Engine) remindLocked(threadID string) {
	for c := range e.watch.calls {
		if !c.job.unloaded || c.record.ThreadID != threadID {
			continue
		}
		c.announceJobLocked()
		c.announceAgainLocked()
		for child := range c.children.inFlight {
			child.call.announceAgainLocked()
		}
	}
}

// sendForJobLocked gives a job's outcome to the requests that wait for it. Its thread is to hear of
// it once: from one of those, from a call that has borrowed it, or else from the listener.
func (c *Call) sendForJobLocked(o Outcome, waiting []*Request) {
	ofThread := func(r *Request) bool { return r.parent == nil && r.name.thread == c.record.ThreadID }
	if slices.ContainsFunc(waiting, ofThread) {
		o.EndedJobs = []string{c.record.Job.ID}
	}
	if o.EndedJobs != nil || c.lead.reply != nil { // A request leads only if the job had ended when it came.
		c.postOutcomeLocked(o, waiting, c.receiptLocked(o, waiting))
		return
	}
	if len(waiting) > 0 {
		c.postOutcomeLocked(o, waiting, nil)
	}
	switch lent := c.engine.loans[c.record.Key]; {
	case lent != nil:
		lent.due = true
	case c.job.recheck:
		c.engine.reload(c.record.Key)
	default:
		c.postOutcomeLocked(o, nil, c.receiptLocked(o, nil))
	}
}
