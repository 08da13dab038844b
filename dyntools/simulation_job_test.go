package dyntools_test

// This file chooses and carries out the steps that only the runs with long work have.

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	stepArchive  stepKind = "archive"
	stepDelete   stepKind = "delete"
	stepClose    stepKind = "close, and declare again"
	stepUnload   stepKind = "unload"
	stepShutdown stepKind = "shutdown"
	stepStopJob  stepKind = "stop job"
	stepStatus   stepKind = "job_status"
	stepAwait    stepKind = "job_status waits, and the tool returns"
)

const (
	// eagerAfter is the background_after of [toolEager].
	eagerAfter = 500 * time.Millisecond
	// longPause follows each step. In that time a process finds what the other has done to its jobs.
	longPause = 2300 * time.Millisecond
)

// longChoices take the place of the steps that fail writes.
func longChoices() []stepChoice {
	choices := slices.DeleteFunc(stepChoices(), func(choice stepChoice) bool {
		return slices.Contains([]stepKind{stepOverflow, stepLock, stepFill, stepMend, stepMendAndCall}, choice.kind)
	})
	return append(choices,
		stepChoice{stepCall, 12, (*simulation).fillLongCall, []string{"start"}},
		stepChoice{stepComplete, 4, (*simulation).fillTurn, nil},
		stepChoice{stepInterrupt, 4, (*simulation).fillJobsTurn, []string{"stop"}},
		stepChoice{stepArchive, 3, (*simulation).fillJobsTurn, []string{"stop"}},
		stepChoice{stepDelete, 3, (*simulation).fillJobsTurn, nil},
		stepChoice{stepClose, 3, (*simulation).fillJobsTurn, nil},
		stepChoice{stepUnload, 4, (*simulation).fillTurn, []string{"stop"}},
		stepChoice{stepShutdown, 2, (*simulation).fillShutdown, nil},
		stepChoice{stepStopJob, 6, (*simulation).fillJob, nil},
		stepChoice{stepStatus, 6, (*simulation).fillJob, nil},
		stepChoice{stepAwait, 10, (*simulation).fillAwait, nil},
	)
}

func (s *simulation) fillLongCall(step *simStep, p *modelProcess) bool {
	s.fillCall(step, p)
	step.request.tool = pick(s.random, longTools())
	return true
}

func (s *simulation) jobs(keep func(*modelCall) bool) []*modelCall {
	return slices.DeleteFunc(slices.Clone(s.model.calls), func(c *modelCall) bool { return !c.job || !keep(c) })
}

func (s *simulation) fillWithOneOf(step *simStep, jobs []*modelCall) bool {
	if len(jobs) == 0 {
		return false
	}
	c := pickRecent(s.random, jobs)
	step.call = c.place
	step.request.simTurn = c.simTurn
	return true
}

// fillJob mostly picks a job that runs.
func (s *simulation) fillJob(step *simStep, _ *modelProcess) bool {
	onlyOpen := step.kind == stepStopJob && s.random.IntN(4) > 0
	return s.fillWithOneOf(step, s.jobs(func(c *modelCall) bool { return c.open() || !onlyOpen }))
}

func (s *simulation) fillJobsTurn(step *simStep, _ *modelProcess) bool {
	return s.fillWithOneOf(step, s.jobs((*modelCall).open))
}

func (s *simulation) fillShutdown(step *simStep, p *modelProcess) bool {
	return s.fillWithOneOf(step, s.jobs(func(c *modelCall) bool { return c.liveIn(p) }))
}

func (s *simulation) fillAwait(step *simStep, p *modelProcess) bool {
	if !s.fillShutdown(step, p) {
		return false
	}
	step.name = s.model.calls[step.call].live.run
	return true
}

// isDecided leaves out the steps whose result chance would decide.
func (s *simulation) isDecided(step simStep) bool {
	if !s.long {
		return true
	}
	other := s.model.processes[1-step.process]
	switch step.kind {
	case stepDeclare, stepClose: // Two processes would race for a job, or two programs for a place in the journal.
		raced := !other.dead && other.watching[step.request.thread]
		return !raced && s.programsToReplay(step.request.thread) <= 1
	case stepRepeat: // The docs do not say which ids the calls of a running program have after it.
		p := s.model.processes[step.process]
		running := func(c *modelCall) bool { return c.sameWork(step.request) && c.liveIn(p) }
		return step.request.tool != toolProgram || !slices.ContainsFunc(s.model.calls, running)
	case stepComplete: // A promotion may or may not share the commit of the stop.
		return step.cut.commit == ""
	}
	return true
}

func (s *simulation) programsToReplay(thread string) (count int) {
	for _, c := range s.model.calls {
		if c.thread == thread && c.tool == toolProgram && c.open() && c.live == nil {
			count++
		}
	}
	return count
}

func jobName(place int) string { return fmt.Sprint("j", place) }

func (s *simSystem) actOnJobs(p *simProcess, step simStep) {
	rt, thread := p.runtime, step.request.thread
	observe := func(method string) { is(s.t, rt.Observe(method, fmt.Appendf(nil, `{"threadId":%q}`, thread)), nil) }
	drained := func(_ protocol.Empty, err error) { p.say("closed: %s", errorWord(err)) }
	switch step.kind {
	case stepArchive:
		observe(protocol.MethodThreadArchived)
	case stepDelete:
		observe(protocol.MethodThreadDeleted)
	case stepUnload:
		observe(protocol.MethodThreadClosed)
	case stepClose:
		rt.CloseThread(thread).Then(drained)
		synctest.Wait()
		step.kind = stepDeclare
		s.act(p, step)
	case stepShutdown:
		rt.Shutdown().Then(drained)
	case stepStopJob:
		stopped := rt.StopJob(protocol.JobStopParams{ID: s.jobIDs[step.call]})
		stopped.Then(func(job protocol.Job, _ error) { p.say("stop: %s", job.State) })
	case stepStatus:
		s.askStatus(p, step, 0)
	case stepAwait:
		s.askStatus(p, step, 60)
		synctest.Wait()
		p.locked(func() { close(p.gates[step.name]) })
	}
}

func (s *simSystem) askStatus(p *simProcess, step simStep, waitSeconds int) {
	name := replyName(step.number)
	ids := fmt.Sprintf("%s/s%d/s", step.request.thread, step.number)
	arguments := fmt.Sprintf(`{"job":%q,"wait_seconds":%d}`, s.jobIDs[step.call], waitSeconds)
	call := params(ids, protocol.ToolJobStatus, arguments)
	p.runtime.Submit(call, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		var report struct {
			Status, Result string
			Success        bool
		}
		switch {
		case err != nil || json.Unmarshal([]byte(result.Text()), &report) != nil:
			p.say("%s: %q, %v", name, result.Text(), err)
		case report.Result == "":
			p.say("%s: status %s", name, report.Status)
		case report.Success:
			p.say("%s: status %s", name, report.Result)
		default:
			p.say("%s: status %s", name, failureWord(report.Result))
		}
		p.locked(func() { p.receipts[name] = receipt })
	})
}
