package engine

import (
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// watchInterval bounds how late another process's change to a call is seen. A look that
	// finds the store's version unchanged costs no system call.
	watchInterval = 200 * time.Millisecond
	// probeInterval is how often the store is read all the same. A process that dies changes no version,
	// not even for what it has just committed.
	probeInterval = 2 * time.Second
	// reclaimInterval is how often a request that waits for another process's job asks for it.
	reclaimInterval = 500 * time.Millisecond
)

// watch follows what other processes do. They may cancel a call of this process, stop a job of it,
// run a job's tool as its worker, or hold a job of a thread that is declared here.
type watch struct {
	calls map[*Call]struct{}
	// threads has, for each thread with jobs elsewhere, what [Engine.TakeThread] was given.
	threads map[string]func(*persist.Record)

	timer   *time.Timer
	version uint64 // the store's, before the last read
	readAt  time.Time
	reading bool
	again   bool // Another read is to follow the one that is queued.
}

func (c *Call) watchLocked() {
	c.engine.watch.calls[c] = struct{}{}
	c.engine.readJobsLocked()
}

// forgetThreadsLocked stops waiting for the jobs of threads that the host no longer has.
func (e *Engine) forgetThreadsLocked(scope persist.Scope) {
	if scope.Process {
		clear(e.watch.threads)
	}
	if scope.TurnID == "" {
		for _, threadID := range scope.Threads {
			delete(e.watch.threads, threadID)
		}
	}
}

// ReadJobs looks at the jobs now, as when a worker has just exited.
func (e *Engine) ReadJobs() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.readJobsLocked()
}

// scheduleWatchLocked has the store looked at for as long as there is anything to watch.
func (e *Engine) scheduleWatchLocked() {
	w := &e.watch
	if w.timer != nil || e.closed || len(w.calls)+len(w.threads)+len(e.calls) == 0 {
		return
	}
	w.timer = e.after(watchInterval, func() {
		w.timer = nil
		if e.options.Store.Version() != w.version || time.Since(w.readAt) >= probeInterval {
			e.readJobsLocked()
		}
		e.scheduleWatchLocked()
	})
}

func (e *Engine) readJobsLocked() {
	w := &e.watch
	e.scheduleWatchLocked()
	if w.again = w.reading; w.reading || e.closed {
		return
	}
	w.reading = true
	w.version = e.options.Store.Version()
	w.readAt = time.Now()
	e.readCancelledLocked()
	for threadID, taken := range w.threads {
		e.takeThread(&persist.TakeThread{ThreadID: threadID, OnlyJobs: true}, taken, ignore)
	}
	var calls []*Call
	read := &persist.ReadJobs{}
	for c := range w.calls {
		calls = append(calls, c)
		read.Readings = append(read.Readings, persist.JobReading{Key: c.record.Key, After: c.job.progress})
	}
	e.submit(read, func(err error) {
		w.reading = false
		for i, c := range calls {
			reading := read.Readings[i]
			if err == nil && reading.Record != nil && c.phase == running && !c.job.promoting {
				c.applyReadingLocked(reading)
			}
		}
		if w.again {
			e.readJobsLocked()
		}
	})
}

// applyReadingLocked has a running call catch up with its record.
func (c *Call) applyReadingLocked(reading persist.JobReading) {
	r := reading.Record
	if worker := r.Job.Worker; worker != persist.Nobody && worker != c.engine.options.Store.Self() {
		c.passOnLocked(reading)
	}
	if r.State.Ended() {
		c.expireLocked()
	}
	c.engine.settleReadLocked(r.Interactions)
	if !r.State.Ended() {
		return
	}
	c.takeEndedRecordLocked(r)
	if !c.working {
		c.concludeLocked(Outcome{})
	}
}

// settleReadLocked settles the live questions that the store has as answered or cancelled.
func (e *Engine) settleReadLocked(interactions []persist.Interaction) {
	for _, i := range interactions {
		if !i.Open() {
			e.settleLocked(i.ID, i.Answer, i.Reason)
		}
	}
}

func (c *Call) takeEndedRecordLocked(r *persist.Record) {
	c.record = *r
	c.record.Job.Promoted = r.Job.Promoted || c.job.held // Its promotion may be queued behind the read.
}

// deliverEndedElsewhereLocked delivers the outcome that a stop or another process has given the call's record.
func (c *Call) deliverEndedElsewhereLocked() {
	r := c.record
	if r.Fenced() || r.Job.Worker == c.engine.options.Store.Self() {
		forPrograms := c.cutOffLocked(r.Reason).Result
		c.deliverLocked(Outcome{State: r.State, Result: forPrograms, Err: fenced(r.Reason)})
		return
	}
	c.job.recheck = c.job.recheck || r.Delivery == persist.Done
	c.deliverRecordedLocked(&r, func() Outcome {
		o := c.plan.Work.Recorded(&r, false)
		o.Ran = r.State != protocol.CallCancelled
		return o
	})
}
