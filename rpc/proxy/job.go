package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// execClient is the name that `codex exec` gives in initialize.
const execClient = "codex_exec"

// jobMemory is what a thread remembers of a job for as long as it is loaded.
type jobMemory struct {
	// seenRunning says that no earlier process can have told the model of its outcome.
	seenRunning bool
	// endShown says that the person has been shown its end.
	endShown bool
	// heard says that its outcome is in the history.
	heard bool
}

func (t *thread) job(id string) *jobMemory {
	if t.jobs == nil {
		t.jobs = map[string]*jobMemory{}
	}
	if t.jobs[id] == nil {
		t.jobs[id] = &jobMemory{}
	}
	return t.jobs[id]
}

// jobPolicyLocked says what may become of a call that takes long.
func (s *session) jobPolicyLocked(c *call) protocol.JobPolicy {
	if s.oneTurn {
		// Without job_status the model could never learn the outcome.
		return protocol.JobPolicy{Waits: !slices.Contains(c.thread.tools, protocol.ToolJobStatus)}
	}
	return protocol.JobPolicy{Wakes: true, OutlivesTurn: c.inScript()}
}

// mayGiveJobOutcome reports whether the call's result, which has yet to come, may hold a job's outcome.
func (c *call) mayGiveJobOutcome() bool {
	return !c.replied && reportsOnJobs(c.tool)
}

// jobRunning notes a job that this process holds.
func (s *session) jobRunning(job protocol.Job) {
	s.options.left.addThread(job.ThreadID) // It may be a sub-agent that is not loaded.
	s.locked(func() {
		if s.runningJobLocked(job.ID) == nil {
			s.jobs = append(s.jobs, &runningJob{id: job.ID, threadID: job.ThreadID, turnID: job.TurnID})
		}
		running := s.runningJobLocked(job.ID)
		running.activity = activity{tool: job.Tool, lastLine: job.Progress}
		if c := s.waitingCallLocked(job.ThreadID, item{job.TurnID, job.CallID}); c != nil && c.activity.text() != "" {
			running.activity = c.activity
			c.activity = activity{}
		}
		t := s.nearestLoadedLocked(job.ThreadID)
		s.dropTakenOverLocked(t)
		if t != nil && !job.State.Ended() {
			t.job(job.ID).seenRunning = true
		}
		for _, p := range s.prompts.Of(t) { // It may have asked before it became a job.
			if p.TurnID == job.TurnID && cmp.Or(p.ParentCallID, p.CallID) == job.CallID {
				p.Job = job.ID
			}
		}
		s.updateStatusLocked(t)
	})
}

// runningJob is a job that this process holds.
type runningJob struct {
	id, threadID, turnID string
	activity             activity
}

func (s *session) runningJobLocked(id string) *runningJob {
	for _, job := range s.jobs {
		if job.id == id {
			return job
		}
	}
	return nil
}

// jobsOfLocked returns the running jobs of a thread, and of its sub-agents that are not loaded.
func (s *session) jobsOfLocked(t *thread) (jobs []*runningJob) {
	for _, job := range s.jobs {
		if s.nearestLoadedLocked(job.threadID) == t {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// passJobsOnLocked tells a thread's parent what the thread knew of its running jobs, as Codex unloads it.
func (s *session) passJobsOnLocked(t *thread) {
	parent := s.nearestLoadedLocked(s.rt.Parent(t.id))
	if parent == nil {
		return
	}
	for _, job := range s.jobsOfLocked(t) {
		parent.job(job.id).seenRunning = t.job(job.id).seenRunning
	}
}

// othersRunLocked reports whether a thread has a job whose outcome has not come.
func (s *session) othersRunLocked(t *thread) bool {
	return slices.ContainsFunc(s.jobsOfLocked(t), func(job *runningJob) bool { return t.outcomeOf(job.id) == nil })
}

// jobEnded forgets a job that has ended, or that this process has let go.
func (s *session) jobEnded(job protocol.Job) {
	s.locked(func() {
		s.jobs = slices.DeleteFunc(s.jobs, func(running *runningJob) bool { return running.id == job.ID })
		t := s.nearestLoadedLocked(job.ThreadID)
		if t != nil && job.State.Ended() {
			s.showEndLocked(t, job)
		}
		s.updateStatusLocked(t)
	})
}

// showHeldEndLocked is [session.showEndLocked] for a notice, if that is a job's outcome.
func (s *session) showHeldEndLocked(t *thread, n *notice) {
	if n.endsJob() {
		s.showEndLocked(t, protocol.Job{ID: n.outcome.Job, Tool: n.outcome.Tool, State: n.outcome.State})
	}
}

// showEndLocked leaves a line in the transcript, once for each job, when the client follows the thread.
func (s *session) showEndLocked(t *thread, job protocol.Job) {
	memory := t.job(job.ID)
	if memory.endShown || t.unsubscribed {
		return
	}
	memory.endShown = true
	ending := "was cut off"
	switch job.State {
	case protocol.CallCompleted:
		ending = "succeeded"
	case protocol.CallFailed:
		ending = "failed"
	}
	if !job.CreatedAt.IsZero() && !job.EndedAt.IsZero() {
		ending += fmt.Sprint(" after ", job.EndedAt.Sub(job.CreatedAt).Round(time.Second))
	}
	s.showLineLocked(t.id, fmt.Sprintf("%s %s (%s)", job.Tool, ending, job.ID))
}

// outcomeOf returns the notice that holds a job's outcome, or nil.
func (t *thread) outcomeOf(jobID string) *notice {
	for _, n := range t.notices {
		if n.endsJob() && n.outcome.Job == jobID {
			return n
		}
	}
	return nil
}

// admitJobOutcomeLocked reports whether a job's outcome is news to a thread. The runtime
// may give one more than once.
func (s *session) admitJobOutcomeLocked(t *thread, n *notice) bool {
	id := n.outcome.Job
	memory := t.job(id)
	if memory.heard {
		n.receipt.Delivered()
		return false
	}
	if held := t.outcomeOf(id); held != nil {
		if n.receipt.Needed() {
			held.receipt = n.receipt
		}
		return false
	}
	s.showHeldEndLocked(t, n)
	return true
}

// noteJobsLocked acts on what a call's result says of jobs.
func (s *session) noteJobsLocked(c *call, result protocol.CallResult) {
	for _, id := range result.EndedJobs {
		for _, t := range s.threads {
			t.remove(t.outcomeOf(id)) // The result's receipt stands for it now.
		}
	}
	if result.Handle == "" {
		return
	}
	c.handle = result.Handle
	if c.thread.turn.hasEnded(c.item.turnID) {
		s.tellOfJobLocked(c)
	}
}

// tellOfJobLocked tells the model of a job whose handle it did not get, so that it
// neither gives the call up nor makes it again. An interrupt stops such a job, and then
// the model hears of that instead.
func (s *session) tellOfJobLocked(c *call) {
	t := c.thread
	id := c.handle
	c.handle = ""
	if id == "" || t.turn.stopping || t.turn.stoppedByUser || t.outcomeOf(id) != nil || t.job(id).heard {
		return
	}
	running := protocol.Completed{
		ThreadID:  t.id,
		CallID:    c.item.callID,
		Tool:      c.tool,
		Arguments: c.arguments,
		State:     protocol.JobRunning,
		Job:       id,
	}
	s.queueLocked(t.id, &notice{outcome: running})
}
