package dyntools_test

// This file has the model of "Jobs" in the guarantees.

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// simJobLimit is max_jobs.
const simJobLimit = 3

func (c *modelCall) mayBeJob() bool { return c.tool.background() }

// atJobLimit counts the calls that may become jobs too.
func (m *model) atJobLimit() bool {
	full := func() bool {
		running := 0
		for _, c := range m.calls {
			if c.mayBeJob() && c.open() {
				running++
			}
		}
		return running >= simJobLimit
	}
	if full() {
		m.reconcile()
	}
	return full()
}

// promote makes a job of a running call, and gives its requests the handle.
func (m *model) promote(p *modelProcess, c *modelCall, cause string) {
	m.saw("job: promoted by " + cause)
	c.job = true
	c.maker = nil // No request waits for it, so a repeat joins it.
	c.background = false
	for _, r := range c.live.requests {
		m.giveHandle(p, r, c)
	}
	c.live.requests = nil
}

func (m *model) giveHandle(p *modelProcess, r modelRequest, c *modelCall) {
	m.reply(p, r, "handle "+jobName(c.place))
}

// passTime is what happens between two steps: calls become jobs, and a process takes over the
// jobs of its threads that the other has let go.
func (m *model) passTime() {
	for _, c := range m.calls {
		if c.live != nil && c.tool == toolEager && !c.job {
			m.promote(c.owner, c, "time")
		}
	}
	for _, p := range m.processes {
		for _, thread := range simThreads() {
			if p.dead || !p.watching[thread] {
				continue
			}
			for _, c := range m.takeThread(p, thread, true) {
				m.saw("takeover: a job that was let go")
				m.adopt(p, c)
			}
		}
	}
}

func (m *model) hasJobsElsewhere(p *modelProcess, thread string) bool {
	return slices.ContainsFunc(m.calls, func(c *modelCall) bool {
		return c.thread == thread && c.mayBeJob() && c.owed() && c.heldByOther(p)
	})
}

func (m *model) sawStop(p *modelProcess, c *modelCall) {
	where := "here"
	if c.owner != p {
		where = "elsewhere"
	}
	m.saw("job: stopped " + where + " by " + string(m.step.kind))
}

// stopJob is job/stop. The job's owner tells how it ended.
func (m *model) stopJob(p *modelProcess, c *modelCall) {
	m.reconcile()
	if c.open() {
		m.sawStop(p, c)
		c.live = nil
		m.cutOff(c)
		o := c.recorded()
		o.ran = c.owner != p
		m.deliver(c.owner, c, nil, o)
	}
	m.say(p, "stop: %s", c.state)
}

// jobStatus is job_status. An outcome that is news is lent to its result, and no notice has it meanwhile.
func (m *model) jobStatus(p *modelProcess, c *modelCall) {
	m.reconcile()
	r := modelRequest{name: replyName(m.step.number)}
	if c.open() {
		m.reply(p, r, "status running")
		return
	}
	m.reply(p, r, "status "+c.recorded().result)
	if !c.delivered {
		m.saw("job: outcome by job_status")
		p.receipts = append(p.receipts, modelReceipt{name: r.name, call: c, warns: true, lent: true})
	}
}

// awaitJob has a job end while job_status waits for it.
func (m *model) awaitJob(p *modelProcess, c *modelCall) {
	m.end(c, protocol.CallCompleted, "done "+c.live.run+":")
	c.live = nil
	m.jobStatus(p, c)
}

func (p *modelProcess) hasLent(c *modelCall) bool {
	return slices.ContainsFunc(p.receipts, func(r modelReceipt) bool { return r.lent && r.call == c })
}

// endLoan sends an outcome that the model has not had from job_status after all.
func (m *model) endLoan(p *modelProcess, c *modelCall) {
	if !p.dead && c.owner == p && c.owed() && !p.hasLent(c) {
		m.saw("job: notice after a lost job_status")
		m.adopt(p, c)
	}
}

// jobKinds are what the runs with long work must have seen.
func jobKinds() []string {
	kinds := []string{
		"job: promoted by time", "job: promoted by its turn's end", "job: handle for a repeat",
		"job: handle from another process", "job: outcome by job_status", "job: notice after a lost job_status",
		"job: outlived an unloading", "job: outlived a later interrupt", "job: stopped here by " + string(stepShutdown),
		"takeover: a job that was let go", "reply: max_jobs", "reply: detached",
	}
	for _, kind := range []stepKind{stepInterrupt, stepArchive, stepDelete, stepClose, stepStopJob} {
		kinds = append(kinds, "job: stopped here by "+string(kind), "job: stopped elsewhere by "+string(kind))
	}
	return kinds
}
