package dyntools_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
)

type stepKind string

const (
	stepStart       stepKind = "start"
	stepCrash       stepKind = "crash"
	stepCall        stepKind = "new call"
	stepAgain       stepKind = "same call"
	stepRepeat      stepKind = "repeat"
	stepReturn      stepKind = "tool returns"
	stepOverflow    stepKind = "tool returns more than fits"
	stepResolve     stepKind = "resolve" // It may take the call over.
	stepAnswer      stepKind = "answer"  // It never does.
	stepDeclare     stepKind = "declare"
	stepInterrupt   stepKind = "interrupt"
	stepComplete    stepKind = "complete turn"
	stepDelivered   stepKind = "delivered"
	stepUndelivered stepKind = "undelivered"
	stepLock        stepKind = "store locked"
	stepFill        stepKind = "store full"
	stepMend        stepKind = "mend"
	stepMendAndCall stepKind = "mend, and same call at once"
)

// simStep is what both the model and the system are told to do.
type simStep struct {
	number  int
	kind    stepKind
	process int
	request simRequest // A step that sends none uses only its turn, or its tool.
	call    int        // It is the place in the journal of a job, or of the call whose question is answered.
	answer  string     // It is "yes", "sure" or "no".
	name    string     // It names the receipt to sign, or the run of a tool that is to return.
	cut     simCut
}

// simCut crashes a process at its first commit of a kind, if the step gets that far.
type simCut struct {
	commit string
	after  bool
}

func (c simCut) String() string {
	if c.after {
		return "after " + c.commit
	}
	return "before " + c.commit
}

func (s simStep) String() string {
	text := fmt.Sprintf("p%d %s", s.process, s.kind)
	switch r := s.request; {
	case r.id != "":
		text += fmt.Sprintf(" %s/%s/%s %s(%d)", r.thread, r.turn, r.id, r.tool, r.argument)
	case s.kind == stepStopJob, s.kind == stepStatus, s.kind == stepAwait:
		text += " " + jobName(s.call)
	case r.thread != "":
		text += fmt.Sprintf(" %s/%s", r.thread, r.turn)
	case s.answer != "":
		text += fmt.Sprintf(" q%d %s", s.call, s.answer)
	case s.name != "":
		text += " " + s.name
	}
	if s.cut.commit != "" {
		text += fmt.Sprint(", crash ", s.cut)
	}
	return text
}

// simRequest is a call's identity.
type simRequest struct {
	simTurn
	id       string
	tool     simTool
	argument int
}

func simThreads() []string { return []string{"t", "u"} }

type simTurn struct{ thread, turn string }

func (r simRequest) sameWork(other simRequest) bool {
	return r.thread == other.thread && r.tool == other.tool && r.argument == other.argument
}

type stepChoice struct {
	kind   stepKind
	weight int
	// fill completes the step, and reports whether one of this kind can be taken now.
	fill func(*simulation, *simStep, *modelProcess) bool
	// commits are those at which it may crash. Where a step sets several calls going,
	// their commits come in any order, so those are not listed.
	commits []string
}

func stepChoices() []stepChoice {
	return []stepChoice{
		{stepCall, 14, (*simulation).fillCall, []string{"start", "ask"}},
		{stepAgain, 7, (*simulation).fillAgain, []string{"claim", "start"}},
		{stepRepeat, 10, (*simulation).fillRepeat, []string{"claim", "finish"}},
		{stepReturn, 30, (*simulation).fillReturn, []string{"finish"}},
		{stepOverflow, 3, (*simulation).fillOverflow, nil},
		{stepResolve, 8, (*simulation).fillAnswer, []string{"answer", "start", "finish"}},
		{stepAnswer, 4, (*simulation).fillAnswer, []string{"answer"}},
		{stepDeclare, 5, (*simulation).fillTurn, []string{"take"}},
		{stepInterrupt, 3, (*simulation).fillTurn, []string{"stop"}},
		{stepComplete, 2, (*simulation).fillTurn, []string{"stop"}},
		{stepDelivered, 20, (*simulation).fillReceipt, []string{"acknowledge"}},
		{stepUndelivered, 10, (*simulation).fillReceipt, []string{"release"}},
		{stepLock, 3, (*simulation).fillFault, nil},
		{stepFill, 3, (*simulation).fillFault, nil},
		{stepMend, 12, (*simulation).fillMend, nil},
		{stepMendAndCall, 12, (*simulation).fillMendAndCall, nil},
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// pickRecent favours the end of a list, where more is going on.
func pickRecent[T any](random *rand.Rand, from []T) T {
	back := int(random.ExpFloat64()*3) % len(from)
	return from[len(from)-1-back]
}

// choose looks only at the model, so that timing cannot change a run.
func (s *simulation) choose() simStep {
	for {
		step := simStep{number: len(s.log), process: s.random.IntN(len(s.model.processes))}
		p := s.model.processes[step.process]
		if p.dead {
			step.kind = stepStart
			if s.random.IntN(2) == 0 { // Otherwise it stays down, and the other finds what it left.
				return step
			}
			continue
		}
		choice := s.chooseKind()
		step.kind = choice.kind
		if !choice.fill(s, &step, p) || !s.isDecided(step) {
			continue
		}
		if s.random.Float64() >= s.crashChance(p) {
			s.remember(step)
			return step
		}
		if p.fault != "" || choice.commits == nil || s.random.IntN(5) == 0 {
			return simStep{number: step.number, kind: stepCrash, process: step.process}
		}
		step.cut = simCut{commit: pick(s.random, choice.commits), after: s.random.IntN(2) == 0}
		if !s.isDecided(step) {
			continue
		}
		s.remember(step)
		return step
	}
}

// crashChance spares the second process, so that there is one that has lived long, and
// any whose writes fail, so that it lives to see them land.
func (s *simulation) crashChance(p *modelProcess) float64 {
	if p.number == 1 || p.fault != "" {
		return s.crashRate / 4
	}
	return s.crashRate * 1.8
}

func (s *simulation) chooseKind() stepChoice {
	var total int
	var chosen stepChoice
	for _, choice := range s.choices {
		total += choice.weight
		if s.random.IntN(total) < choice.weight {
			chosen = choice
		}
	}
	return chosen
}

func (s *simulation) remember(step simStep) {
	switch step.kind {
	case stepCall, stepRepeat:
		s.requests = append(s.requests, step.request)
	case stepInterrupt, stepComplete:
		s.turns[step.request.thread]++
	}
}

// turnOf mostly returns a thread's latest turn, and sometimes the one before.
func (s *simulation) turnOf(thread string) simTurn {
	turn := s.turns[thread]
	if turn > 0 && s.random.IntN(6) == 0 {
		turn--
	}
	return simTurn{thread: thread, turn: strconv.Itoa(turn)}
}

func (s *simulation) fillTurn(step *simStep, _ *modelProcess) bool {
	step.request.simTurn = s.turnOf(pick(s.random, []string{"t", "t", "u"}))
	return true
}

func (s *simulation) fillCall(step *simStep, p *modelProcess) bool {
	step.request.id = fmt.Sprint("c", step.number)
	step.request.tool = pick(s.random, simTools())
	step.request.argument = step.number
	return s.fillTurn(step, p)
}

func (s *simulation) fillRepeat(step *simStep, _ *modelProcess) bool {
	if len(s.requests) == 0 {
		return false
	}
	step.request = pickRecent(s.random, s.requests)
	step.request.id = fmt.Sprint("c", step.number)
	step.request.simTurn = s.turnOf(step.request.thread)
	return true
}

// fillAgain leaves out the old id of a live call that a repeat has moved. The docs do
// not say which turn such a call belongs to.
func (s *simulation) fillAgain(step *simStep, p *modelProcess) bool {
	if len(s.requests) == 0 {
		return false
	}
	step.request = pickRecent(s.random, s.requests)
	c := s.model.known[step.request].call
	return c == nil || !c.liveIn(p) || c.simRequest == step.request
}

func (s *simulation) fillReturn(step *simStep, p *modelProcess) bool {
	var runs []string
	for _, c := range s.model.calls {
		if c.liveIn(p) && c.live.working {
			runs = append(runs, c.live.run)
		}
	}
	if len(runs) > 0 {
		step.name = pick(s.random, runs)
	}
	return len(runs) > 0
}

func (s *simulation) fillOverflow(step *simStep, p *modelProcess) bool {
	return p.fault == "" && s.fillReturn(step, p)
}

// fillAnswer mostly answers an open question, and sometimes one that is settled.
func (s *simulation) fillAnswer(step *simStep, _ *modelProcess) bool {
	onlyOpen := s.random.IntN(4) > 0
	calls := slices.DeleteFunc(slices.Clone(s.model.calls), func(c *modelCall) bool {
		return !c.asked || onlyOpen && !c.waits()
	})
	if len(calls) == 0 {
		return false
	}
	c := pickRecent(s.random, calls)
	step.call = c.place
	step.request.tool = c.tool
	step.answer = pick(s.random, []string{"yes", "yes", "sure", "no"})
	if c.tool == toolApproved && step.answer == "sure" { // An approval has no value.
		step.answer = "yes"
	}
	return true
}

func (s *simulation) fillReceipt(step *simStep, p *modelProcess) bool {
	if len(p.receipts) > 0 {
		step.name = pickRecent(s.random, p.receipts).name
	}
	return len(p.receipts) > 0
}

func (s *simulation) fillFault(_ *simStep, p *modelProcess) bool {
	busy := slices.ContainsFunc(s.model.calls, func(c *modelCall) bool { return c.liveIn(p) })
	return p.fault == "" && (busy || s.random.IntN(4) == 0)
}

func (s *simulation) fillMend(_ *simStep, p *modelProcess) bool {
	return p.fault != "" && (len(p.delayed) > 0 || s.random.IntN(4) == 0)
}

// fillMendAndCall picks a call that must look in the store, and so could overtake a delayed write.
func (s *simulation) fillMendAndCall(step *simStep, p *modelProcess) bool {
	if len(p.delayed) == 0 || !s.fillAgain(step, p) {
		return false
	}
	c := s.model.known[step.request].call
	return c == nil || !c.liveIn(p)
}
