package dyntools

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// drain sees a raised fence through: it cancels the jobs behind it, commits
// that, and waits for them. No goroutine waits in it.
type drain struct {
	rt     *Runtime
	reason protocol.Reason
	raised []*fence.Drain[*request]
	parts  int // the commit, and those of raised, that it waits for
	err    error
	due    time.Time
	timer  *time.Timer
	done   func(error) // nil once it has been called
}

// drainLocked calls done, with the lock held, when the tasks behind a fence
// have gone and the stored calls of the scope are stopped too.
func (rt *Runtime) drainLocked(raised *fence.Drain[*request], reason protocol.Reason, scope persist.Scope, done func(error)) {
	d := &drain{rt: rt, reason: reason, parts: 1, due: time.Now().Add(rt.options.LifecycleTimeout), done: done}
	d.timer = rt.after(rt.options.LifecycleTimeout, d.expireLocked)
	jobs := d.stopLocked(raised)
	stored := rt.unstoredEndsLocked(reason, scope)
	for _, j := range jobs {
		// Closing the state detaches calls at no cost, however many there are.
		if j.unsaved = len(j.keys) > 0 && (rt.ending == nil || !j.detachedLocked()); j.unsaved {
			stored = append(stored, j)
		}
	}
	d.storeLocked(stored, scope, func(did persist.Stopped, err error) { d.savedLocked(jobs, did, err) })
}

// storeLocked commits the stop of some jobs and of a scope's stored calls.
func (d *drain) storeLocked(jobs []*job, scope persist.Scope, done func(persist.Stopped, error)) {
	rt := d.rt
	stop := persist.Stop{Reason: d.reason, Scope: scope}
	threads := slices.Clone(scope.Threads)
	for _, j := range jobs {
		stop.Calls = append(stop.Calls, j.sentLocked())
		threads = append(threads, j.stored.ThreadID)
	}
	follows := rt.followsUnstoredLocked(threads, scope.Strays)
	if len(threads) == 0 && !scope.Strays && !follows {
		done(persist.Stopped{}, nil)
		return
	}
	for _, thread := range threads {
		rt.unstored.stops[thread] = d
	}
	var did persist.Stopped
	rt.recordStopLocked(func(tx *persist.Tx) (err error) {
		if follows {
			err = tx.RequireEarlierStops()
		}
		if err == nil {
			did, err = tx.Stop(stop)
		}
		return err
	}, func(err error) {
		if err != nil {
			done(did, fmt.Errorf("%s: %w", stopNotStored, err))
			return
		}
		for _, thread := range threads {
			if rt.unstored.stops[thread] == d {
				delete(rt.unstored.stops, thread)
			}
		}
		done(did, nil)
	})
}

// stopLocked stops the jobs that the fenced requests lead, and returns them. A
// program stops with any of its calls, which it must not see fail, and they with it.
func (d *drain) stopLocked(raised *fence.Drain[*request]) []*job {
	var jobs []*job
	for _, r := range raised.Stopped {
		if r.job.lead == r {
			r.job.stopLocked(d.reason)
			jobs = append(jobs, r.job)
		}
	}
	for _, r := range raised.Stopped {
		if r.job.phase != stopped {
			r.job.leaveLocked(r, fenced(d.reason))
		}
	}
	d.raised = append(d.raised, raised)
	d.parts++
	raised.OnDone(d.stepLocked)
	var kin []*fence.Task[*request]
	for _, j := range jobs {
		if kin = append(kin, j.childTasksLocked()...); j.parent != nil && j.parent.awaitsCallsLocked() {
			kin = append(kin, j.parent.lead.task)
		}
	}
	if len(kin) > 0 {
		jobs = append(jobs, d.stopLocked(d.rt.fence.Stop(kin...))...)
	}
	return jobs
}

func (d *drain) savedLocked(jobs []*job, did persist.Stopped, err error) {
	if d.err = err; err == nil {
		jobs = append(jobs, d.stopLocked(d.rt.fence.Stop(d.rt.overtakenLocked(did.Keys)...))...)
		d.announceLocked(did.Settled)
	}
	for _, j := range jobs {
		j.unsaved = false
		j.settleLocked()
	}
	d.stepLocked()
}

// overtakenLocked returns the tasks of jobs that were taken over while the stop
// of their stored calls was on its way.
func (rt *Runtime) overtakenLocked(keys []persist.Digest) []*fence.Task[*request] {
	var tasks []*fence.Task[*request]
	for _, key := range keys {
		if j := rt.jobs[key]; j != nil && j.phase != claiming {
			tasks = append(tasks, j.lead.task)
		}
	}
	return tasks
}

func (d *drain) announceLocked(cancelled []protocol.Settled) {
	for _, settled := range cancelled {
		q := d.rt.questions[settled.ID]
		d.rt.settleLocked(q, nil, settled.Reason)
		if q == nil && d.done != nil { // It is a detached call's, so no job reports it.
			d.rt.unstored.notices[settled.ID] = settled
		}
		d.rt.releaseNoticeLocked(settled)
	}
}

func (d *drain) stepLocked() {
	if d.parts--; d.parts > 0 || d.done == nil {
		return
	}
	d.timer.Stop()
	if d.err != nil && !time.Now().Before(d.due) { // the wait for a lock ends just when the timer does
		d.expireLocked()
		return
	}
	done := d.done
	d.done = nil
	done(d.err)
}

func (d *drain) expireLocked() {
	done := d.done
	if d.done = nil; done == nil {
		return
	}
	var stuck []string
	for _, raised := range d.raised {
		for _, task := range raised.Left() {
			r := task.Value
			if r.job.lead != r && r.job.phase != stopped {
				task.Abandon()
				continue
			}
			if r.job.alive {
				stuck = append(stuck, r.params.Tool)
			}
			r.job.abandonLocked(d.reason)
			task.Abandon()
		}
	}
	cause := fmt.Sprintf("the state file %s was not written: %s", d.rt.options.State, stopNotStored)
	if slices.Sort(stuck); len(stuck) > 0 {
		cause = "abandoned calls of " + strings.Join(slices.Compact(stuck), ", ") + " that did not stop"
	}
	done(protocol.Join(protocol.Errorf(protocol.Timeout, "after %v, %s", d.rt.options.LifecycleTimeout, cause), d.err))
}
