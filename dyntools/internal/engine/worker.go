package engine

import (
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// A call whose tool runs in a worker is live in two processes. In the worker it is an ordinary
// call, which stores its progress too. In its owner it has no goroutine and no clock: it only
// follows the record, and passes on what it finds there.

// BeginElsewhere is [Call.StartClock] for a call that a worker is about to run. Its work is
// then to return an [Outcome] that names the worker. It returns the call's key.
func (c *Call) BeginElsewhere() (key persist.Digest, mayRun bool) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.job.began = true
	return c.record.Key, c.phase == running
}

// followWorkerLocked goes on with a call that a worker has taken on. Its time as an ordinary
// call counts from now, so a handle means that it no longer needs this process.
func (c *Call) followWorkerLocked(worker persist.Owner) {
	c.record.Job.Worker = worker
	c.promoteLaterLocked()
	c.watchLocked()
}

func (c *Call) followsWorkerLocked() bool {
	worker := c.record.Job.Worker
	return worker != persist.Nobody && worker != c.engine.options.Store.Self()
}

// RunAsWorker runs the tool of a record that [persist.Entrust] has given to this process.
// done is called once the call has ended, with whether that was by a stop.
func (e *Engine) RunAsWorker(plan Plan, r *persist.Record, done func(stopped bool)) {
	lead := e.newRequest(plan, func(o Outcome, _ *Receipt) { done(o.Err != nil) })
	c := e.newCall(lead, plan)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := lead.admitLocked(plan.Workspace); err != nil { // This process is ending, which cuts the call off.
		c.moveLocked(ended)
		lead.failLocked(err)
		return
	}
	c.inheritLocked(r)
	c.watchLocked()
	c.launchLocked(running)
}

// maxBacklog is how many messages may wait for the host before a worker's progress is dropped.
const maxBacklog = 1024

// passOnLocked tells the host of a worker's new progress and of its new question.
func (c *Call) passOnLocked(reading persist.JobReading) {
	r := reading.Record
	if r.Fenced() || r.Reason != "" { // Another process may have stopped its turn, or its program's.
		return
	}
	messages := reading.Progress
	if c.inherited && c.job.progress == 0 { // The older ones went to an earlier owner.
		messages = messages[max(len(messages)-1, 0):]
	}
	for _, p := range messages {
		c.job.progress = p.Seq
		if c.engine.outbox.count < maxBacklog {
			c.postProgressLocked(protocol.Progress{Message: p.Message, FromOutput: p.FromOutput}, func() {})
		}
	}
	for _, i := range r.Interactions {
		if i.Open() && !slices.ContainsFunc(c.questions, func(q *question) bool { return q.ID == i.ID }) {
			c.waitOnLocked(c.addQuestionLocked(i))
			c.submitEarlyAnswersLocked()
		}
	}
}

// workerProbe is how often a drain looks whether the workers of the jobs that it has stopped have gone.
const workerProbe = 10 * time.Millisecond

// awaitWorkersLocked has the drain wait until the workers have exited, which they do once
// their tools have ended.
func (d *drain) awaitWorkersLocked(workers []persist.Owner) {
	d.workers = workers
	if len(workers) == 0 || d.done == nil {
		return
	}
	d.parts++
	time.AfterFunc(workerProbe, func() {
		left := slices.DeleteFunc(slices.Clone(workers), func(worker persist.Owner) bool {
			alive, _ := d.engine.options.Store.Alive(worker) // The next probe may do better.
			return !alive
		})
		d.engine.mu.Lock()
		defer d.engine.mu.Unlock()
		d.awaitWorkersLocked(left)
		d.stepLocked()
	})
}
