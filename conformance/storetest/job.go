package storetest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func jobTests() []test {
	return []test{
		aCallIsAJobOnlyOnceItIsPromoted,
		theLimitCountsOpenJobsOfLiveProcesses,
		aRepeatFindsAJobWithoutMovingIt,
		aJobOutlivesAllButTheInterruptOfItsOwnTurn,
		anyProcessStopsAJobByItsID,
		oneWorkerRunsAJobWithoutItsOwner,
		aJobIsUnknownOnceItsWorkerDies,
		anOutcomeThatAStopOvertakesIsLetGo,
		aWorkerAsksAndSeesTheAnswer,
		aJobKeepsItsLatestProgress,
		jobsAreFoundByThreadLineageAndAgent,
		aProgramAndItsWaitingCallsSurvive,
		aProgramTakesItsStepsAndOpenCallsWithIt,
		aProgramThatAnotherProcessStopsTakesItsCallsWithIt,
	}
}

func jobID(c persist.Call) string { return "job_" + c.CallID }

func startingJob(c persist.Call, limit int) *persist.Start {
	return &persist.Start{Call: c, JobID: jobID(c), JobLimit: limit}
}

func promoting(c persist.Call) *persist.Promote { return &persist.Promote{Call: c, JobID: jobID(c)} }

func (p *Process) startJob(c persist.Call) {
	p.t.Helper()
	p.Do(startingJob(c, 100), promoting(c))
}

// hire starts a call, and returns the worker that has taken it on.
func (p *Process) hire(c persist.Call) *Process {
	p.t.Helper()
	p.Do(startingJob(c, 100))
	worker := p.Peer()
	worker.Do(&persist.Entrust{Key: c.Key})
	return worker
}

func (p *Process) jobs(search persist.JobSearch) string {
	p.t.Helper()
	search.Ended = 100
	var ids []string
	for _, job := range Get(p, &persist.ListJobs{Search: search}).Jobs {
		ids = append(ids, job.Job.ID)
	}
	return strings.Join(ids, " ")
}

func (p *Process) readJob(c persist.Call, after int64) persist.JobReading {
	p.t.Helper()
	return Get(p, &persist.ReadJobs{Readings: []persist.JobReading{{Key: c.Key, After: after}}}).Readings[0]
}

func aCallIsAJobOnlyOnceItIsPromoted(t *testing.T, p *Process) {
	quick, slow, late := Named("quick"), Named("slow"), readOnly(Named("late"))
	p.Do(startingJob(quick, 9), startingJob(slow, 9))
	Equal(t, p.jobs(persist.JobSearch{}), "")
	before := p.Version()
	p.Do(promoting(slow), &persist.Promote{Call: late, First: true, JobID: jobID(late)})
	Equal(t, p.Version() != before, true)
	p.Finish(quick)
	p.Finish(slow)
	Equal(t, p.jobs(persist.JobSearch{}), "job_slow job_late")
	p.refuses(&persist.Promote{Call: Named("unstarted"), First: true, JobID: "job_x"}, protocol.Conflict)
	next := p.Successor()
	Equal(t, IDs(next.TakeThread("thread")), "quick slow late")
	Equal(t, next.Standing(late), "unknown/lost owed self")
}

func theLimitCountsOpenJobsOfLiveProcesses(t *testing.T, p *Process) {
	other := p.Peer()
	p.Do(startingJob(Named("a"), 2))
	other.Do(startingJob(Named("b"), 2))
	limit, refused := errors.AsType[*persist.JobLimitError](p.Try(startingJob(Named("c"), 2)))
	Equal(t, refused && limit.Running == 2, true)
	Equal(t, p.Standing(Named("c")), "absent")
	p.Peer(otherAgent).Do(startingJob(Named("elsewhere"), 1))
	other.Die()
	p.Do(startingJob(Named("c"), 2))
	p.Finish(Named("a"))
	p.Do(startingJob(Named("d"), 2))
}

func aRepeatFindsAJobWithoutMovingIt(t *testing.T, p *Process) {
	c := Named("a")
	p.startJob(c)
	for i, process := range []*Process{p, p.Peer()} {
		found := process.Claim(Retry(c, fmt.Sprint("again", i))).Record
		Equal(t, []any{found.Job.ID, found.TurnID, found.Owner}, []any{"job_a", "turn", p.Self()})
	}
}

func aJobOutlivesAllButTheInterruptOfItsOwnTurn(t *testing.T, p *Process) {
	c := background(Named("a"))
	p.startJob(c)
	other := p.Peer()
	later := stoppingThread(protocol.ReasonInterrupted, "later")
	later.Scope.Background = true
	for _, process := range []*Process{p, other} {
		process.stopsNothing(stoppingThread(protocol.ReasonCompleted, "turn"))
		process.stopsNothing(stoppingThread(protocol.ReasonLost, ""))
		process.stopsNothing(later)
	}
	other.Do(stoppingThread(protocol.ReasonInterrupted, "turn"))
	Equal(t, p.Standing(c), "unknown/interrupted withheld nobody")
	p.refuses(Finishing(c, success("late")), protocol.Busy)
}

func anyProcessStopsAJobByItsID(t *testing.T, p *Process) {
	c := Named("a")
	worker := p.hire(c)
	stop := &persist.Stop{Reason: protocol.ReasonJobStopped, Scope: persist.Scope{JobID: jobID(c)}}
	p.Peer().stopsNothing(stop) // It is still an ordinary call.
	p.Do(promoting(c))
	p.Peer(otherAgent).stopsNothing(stop)
	Equal(t, Get(p.Peer(), stop).Workers, []persist.Owner{worker.Self()})
	Equal(t, Get(p, stop).Workers, []persist.Owner{worker.Self()}) // A second stop waits for it too.
	Equal(t, p.Standing(c), "unknown/job_stopped owed self")
	worker.refuses(Finishing(c, success("late")), protocol.Conflict)
}

func oneWorkerRunsAJobWithoutItsOwner(t *testing.T, p *Process) {
	c, stopped := Named("a"), Named("stopped")
	worker := p.hire(c)
	p.Peer().refuses(&persist.Entrust{Key: c.Key}, protocol.Conflict)
	p.refuses(Finishing(c, success("the owner's")), protocol.Busy)
	p.Do(startingJob(stopped, 9), Stopping(protocol.ReasonInterrupted, stopped))
	p.Peer().refuses(&persist.Entrust{Key: stopped.Key}, protocol.Conflict)

	second := p.Successor()
	Equal(t, IDs(second.TakeThread("thread")), "a")
	Equal(t, second.Standing(c), "running owed self")
	Equal(t, second.jobs(persist.JobSearch{}), "job_a")
	third := second.Peer()
	Equal(t, Get(third, &persist.TakeThread{ThreadID: "thread"}).JobsElsewhere, true)
	second.Die()
	worker.Finish(c)
	worker.Die()
	taken := Get(third, &persist.TakeThread{ThreadID: "thread", OnlyJobs: true})
	Equal(t, []any{taken.Records[0].Result, taken.JobsElsewhere}, []any{success("ok"), false})
}

func aJobIsUnknownOnceItsWorkerDies(t *testing.T, p *Process) {
	killed, ending := Named("killed"), Named("ending")
	p.hire(killed).Die()
	Equal(t, p.readJob(killed, 0).Record.State, protocol.CallUnknown)
	Equal(t, p.Standing(killed), "unknown/lost owed self")
	p.hire(ending).Do(Stopping(protocol.ReasonLost, ending))
	Equal(t, p.Standing(ending), "unknown/lost owed self")
}

func anOutcomeThatAStopOvertakesIsLetGo(t *testing.T, p *Process) {
	unloaded, interrupted := Named("unloaded"), NewCall("thread", "other turn", "interrupted")
	for _, c := range []persist.Call{unloaded, interrupted} {
		worker := p.hire(c)
		p.Do(promoting(c))
		worker.Finish(c)
	}
	p.Do(Stopping(protocol.ReasonLost, unloaded))
	p.Peer().Do(stoppingThread(protocol.ReasonInterrupted, "other turn"))
	Equal(t, p.Standing(interrupted), "completed withheld nobody")
	Equal(t, IDs(p.TakeThread("thread")), "unloaded")
}

func aWorkerAsksAndSeesTheAnswer(t *testing.T, p *Process) {
	c := Named("a")
	worker := p.hire(c)
	worker.Ask(c)
	next := p.Successor()
	next.Reconcile()
	Equal(t, next.readJob(c, 0).Record.Interactions[0].Open(), true)
	next.Approve("a")
	Equal(t, len(worker.answers()), 1)
	worker.Start(c)
	Equal(t, next.Standing(c), "running owed nobody")
}

func aJobKeepsItsLatestProgress(t *testing.T, p *Process) {
	c := Named("a")
	p.startJob(c)
	var messages []persist.Command
	for i := range persist.KeptProgress + 5 {
		progress := persist.Progress{Message: fmt.Sprint(i)}
		messages = append(messages, &persist.AddProgress{Key: c.Key, Progress: progress})
	}
	p.Do(messages...)
	kept := p.readJob(c, 0).Progress
	Equal(t, []any{len(kept), kept[0].Message}, []any{persist.KeptProgress, "5"})
	Equal(t, p.readJob(c, kept[97].Seq).Progress, kept[98:])
	Equal(t, Get(p, &persist.ListJobs{}).Jobs[0].Progress, "104")
	p.Finish(c)
	p.Deliver(c)
	Equal(t, len(p.readJob(c, 0).Progress), 0)
}

func jobsAreFoundByThreadLineageAndAgent(t *testing.T, p *Process) {
	p.putThread(persist.Thread{ID: "agent", Parent: "thread"})
	p.startJob(Named("a"))
	p.startJob(NewCall("agent", "turn", "b"))
	p.startJob(NewCall("stranger", "turn", "c"))
	p.Finish(NewCall("agent", "turn", "b"))
	Equal(t, p.jobs(persist.JobSearch{ThreadID: "thread"}), "job_a")
	Equal(t, p.jobs(persist.JobSearch{LineageOf: "agent"}), "job_a job_b")
	Equal(t, p.jobs(persist.JobSearch{ID: "job_c", LineageOf: "thread"}), "")
	Equal(t, p.jobs(persist.JobSearch{ID: "job_b"}), "job_b")
	Equal(t, p.Peer(otherAgent).jobs(persist.JobSearch{}), "")
	Equal(t, IDs(p.Successor().TakeThread("thread")), "a b")
}

// startProgram starts a program that goes on after a takeover, and returns what makes its calls.
func (p *Process) startProgram() (program persist.Call, call func(id string) persist.Call) {
	p.t.Helper()
	program = Named("program")
	program.Recovery = persist.Continue
	p.Start(program)
	return program, func(id string) persist.Call {
		c := childOf(program, Named(id))
		c.ParentContinues = true
		return c
	}
}

func aProgramAndItsWaitingCallsSurvive(t *testing.T, p *Process) {
	program, call := p.startProgram()
	p.Do(&persist.AddSteps{Key: program.Key, Steps: [][]byte{[]byte("one"), []byte("two")}})
	p.Complete(call("done"))
	p.Start(call("cut"))
	p.Ask(call("waits"))
	p.Ask(readOnly(call("reads")))
	next := p.Successor()
	Equal(t, Get(next, takingOver("waits")).Taken.CallID, "program")
	Equal(t, Get(next, &persist.ListSteps{Key: program.Key}).Steps, [][]byte{[]byte("one"), []byte("two")})
	next.Start(program)
	for id, state := range map[string]protocol.CallState{"done": "completed", "cut": "unknown", "waits": "ready"} {
		Equal(t, next.Claim(call(id)).Record.State, state)
	}
	Equal(t, next.Claim(readOnly(call("reads"))).Record.Owner, next.Self())
	again := call("again")
	again.Work = call("done").Work
	next.isNew(again) // A loop makes the same call many times.
	again.Work = call("cut").Work
	next.repeats(next.claiming(again))
}

func aProgramTakesItsStepsAndOpenCallsWithIt(t *testing.T, p *Process) {
	program, call := p.startProgram()
	p.Do(&persist.AddSteps{Key: program.Key, Steps: [][]byte{[]byte("one")}})
	p.Ask(call("waits"))
	next := p.Successor()
	stop := Get(next, stoppingThread(protocol.ReasonInterrupted, "turn"))
	Equal(t, len(stop.Cancelled), 1)
	Equal(t, next.Standing(call("waits")), "cancelled/interrupted withheld nobody")
	Equal(t, len(Get(next, &persist.ListSteps{Key: program.Key}).Steps), 0)
	next.refuses(Starting(call("late")), protocol.Conflict)
	next.refuses(Asking(call("late"), "late"), protocol.Conflict)
}

func aProgramThatAnotherProcessStopsTakesItsCallsWithIt(t *testing.T, p *Process) {
	program, call := p.startProgram()
	p.Do(promoting(program))
	p.Start(call("runs"))
	p.Peer().Do(&persist.Stop{Reason: protocol.ReasonJobStopped, Scope: persist.Scope{JobID: jobID(program)}})
	p.refuses(Finishing(call("runs"), success("late")), protocol.Conflict)
	Equal(t, p.Standing(call("runs")), "unknown/job_stopped withheld self")
}
