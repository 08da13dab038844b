package dyntools_test

import (
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// model is docs/guarantees.md as sequential code. It calls none of the product's rules. Where
// the docs leave a choice, such as when a process looks for dead ones, it makes the product's.
// This file has its state, and what crashes do.
type model struct {
	now       int // It only orders things.
	step      simStep
	calls     []*modelCall // the journal
	known     map[simRequest]modelKey
	processes [2]*modelProcess
	said      []string
	crashes   int
	tally     simTally
}

// modelKey is the call that an identity leads to.
type modelKey struct {
	call    *modelCall
	earlier bool // The call had ended when this identity first came.
}

type modelProcess struct {
	number    int
	dead      bool
	fault     stepKind // It is stepLock, stepFill or empty.
	delayed   []modelWrite
	fenced    map[simTurn]bool
	completed map[simTurn]bool
	watching  map[string]bool     // These threads have jobs in the other process.
	questions map[*modelCall]bool // It has announced these, and not settled them.
	receipts  []modelReceipt
}

type modelReceipt struct {
	name  string
	call  *modelCall
	warns bool // It is for a call's own result, which was a refusal or unknown.
	lent  bool // It is for a job's outcome in the result of job_status.
}

type modelCall struct {
	simRequest // It is the latest that has joined it.
	place      int
	first      simRequest
	state      protocol.CallState
	result     string
	background bool
	asked      bool
	answer     string
	acted      bool
	job        bool

	// A program has a child for each of its calls that is stored, and the results that it has had.
	parent   *modelCall
	children []*modelCall
	results  []string

	// owner holds it. maker stored it, and is to deliver it unless it has let it go.
	owner, maker *modelProcess
	delivered    bool
	withheld     bool // Its turn was stopped, so no takeover sends its outcome.
	blocks       bool // Its repeats are refused until the model is told.
	repeats      int  // This many have joined it or had its outcome.

	createdAt, beganAt, endedAt, toldAt int // They are 0 until then.

	live *modelLive
}

// modelLive is what a call's owner has of it in memory.
type modelLive struct {
	requests []modelRequest // With none, the outcome is a notice.
	ids      []simRequest   // It is found under these with no look at the store.
	run      string
	sentAt   int
	inTool   bool // The tool was entered in this process.
	working  bool // The tool is past its question, and waits to return.
}

type modelRequest struct {
	simTurn
	name string
}

func (c *modelCall) open() bool                  { return !c.state.Ended() }
func (c *modelCall) waits() bool                 { return c.state == protocol.CallWaiting }
func (c *modelCall) started() bool               { return c.beganAt != 0 && c.tool != toolReading }
func (c *modelCall) liveIn(p *modelProcess) bool { return c.live != nil && c.owner == p }

func (c *modelCall) heldByOther(p *modelProcess) bool { return c.owner != nil && c.owner != p }

func (c *modelCall) owed() bool { return !c.delivered && !c.withheld }

// survives reports whether an open call can go on in another process.
func (c *modelCall) survives() bool {
	return !c.started() || c.tool == toolProgram || c.tool == toolResumable && c.state != protocol.CallRunning
}

func (c *modelCall) letGo() {
	c.owner = nil
	c.maker = nil
	for _, child := range c.children {
		if !child.open() {
			child.letGo()
		}
	}
}

func newModel(tally simTally) *model {
	return &model{
		known:     map[simRequest]modelKey{},
		processes: [2]*modelProcess{{dead: true}, {dead: true}},
		tally:     tally,
	}
}

func (m *model) saw(kind string) { m.tally[kind]++ }

func (m *model) say(p *modelProcess, format string, args ...any) {
	m.said = append(m.said, fmt.Sprintf("p%d ", p.number)+fmt.Sprintf(format, args...))
}

func (m *model) take(step simStep) simView {
	m.now++
	m.step = step
	m.said = nil
	m.saw("steps")
	m.saw("step: " + string(step.kind))
	p := m.processes[step.process]
	switch step.kind {
	case stepStart:
		m.start(step.process)
	case stepCrash:
		m.crash(p)
	case stepCall, stepAgain, stepRepeat:
		m.send(p, step.request)
	case stepReturn, stepOverflow:
		m.toolReturns(p, step.name)
	case stepResolve, stepAnswer:
		m.answer(p, m.calls[step.call], step.answer)
	case stepDeclare:
		m.declare(p, step.request.thread)
	case stepInterrupt:
		m.drain(p, step.request.simTurn, protocol.ReasonInterrupted)
	case stepComplete:
		m.drain(p, step.request.simTurn, protocol.ReasonCompleted)
	case stepDelivered, stepUndelivered:
		m.sign(p, step.name)
	case stepLock, stepFill:
		p.fault = step.kind
	case stepMend:
		m.mend(p)
	case stepMendAndCall:
		m.mend(p)
		m.send(p, step.request)
	case stepArchive, stepDelete:
		m.drain(p, step.request.simTurn, protocol.ReasonClosed)
	case stepClose:
		m.drain(p, step.request.simTurn, protocol.ReasonClosed)
		m.say(p, "closed: ok")
		m.declare(p, step.request.thread)
	case stepUnload:
		m.drain(p, step.request.simTurn, protocol.ReasonLost)
	case stepShutdown:
		m.drain(p, simTurn{}, protocol.ReasonShutdown)
		m.say(p, "closed: ok")
		p.dead = true
	case stepStopJob:
		m.stopJob(p, m.calls[step.call])
	case stepStatus:
		m.jobStatus(p, m.calls[step.call])
	case stepAwait:
		m.awaitJob(p, m.calls[step.call])
	}
	m.passTime()
	for _, p := range m.processes {
		m.retry(p)
	}
	return m.view()
}

func (m *model) start(number int) {
	p := &modelProcess{
		number:    number,
		fenced:    map[simTurn]bool{},
		completed: map[simTurn]bool{},
		watching:  map[string]bool{},
		questions: map[*modelCall]bool{},
	}
	m.processes[number] = p
	m.say(p, "start: ok %+v", m.reconcile())
}

func (m *model) crash(p *modelProcess) {
	m.crashes++
	m.saw("crashes")
	if len(p.delayed) > 0 {
		m.saw("write: lost in a crash")
	}
	p.dead = true
	for _, c := range m.calls {
		if c.liveIn(p) {
			c.live = nil
		}
	}
}

// reconcile is the table "After a crash".
func (m *model) reconcile() (found protocol.Reconciled) {
	for _, c := range m.calls {
		if c.owner == nil || !c.owner.dead {
			continue
		}
		c.owner = nil
		switch {
		case !c.open():
		case c.survives():
			m.saw("left: detached")
			found.Detached++
			if c.state == protocol.CallRunning {
				c.state = protocol.CallReady
			}
		default:
			m.saw("left: unknown")
			found.Unknown++
			if c.waits() {
				m.saw("left: lost question")
				found.Cancelled++
			}
			m.cutOff(c)
		}
	}
	return found
}

func (m *model) view() simView {
	view := simView{said: slices.Sorted(slices.Values(m.said))}
	for _, c := range m.calls {
		view.journal = append(view.journal, simEntry{c.simTurn, c.id, c.state, c.result, c.delivered, c.job})
		if c.waits() {
			view.questions = append(view.questions, simQuestion{call: c.place, detached: c.owner == nil})
		}
	}
	for _, p := range m.processes {
		if !p.dead {
			view.processes = append(view.processes, simStatus{p.number, m.status(p)})
		}
	}
	return view
}

// status counts a task for each request that waits, and one for a live call that has none.
func (m *model) status(p *modelProcess) protocol.Status {
	status := protocol.Status{Interactions: len(p.questions)}
	turns := map[simTurn]bool{}
	turnsOfJobs := map[simTurn]bool{}
	for _, c := range m.calls {
		if !c.liveIn(p) {
			continue
		}
		status.Tasks += max(1, len(c.live.requests))
		if c.job {
			turnsOfJobs[c.simTurn] = true
			continue
		}
		turns[c.simTurn] = true
		for _, r := range c.live.requests {
			turns[r.simTurn] = true
		}
	}
	status.Generations = len(turns) + len(turnsOfJobs)
	return status
}
