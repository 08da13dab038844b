package dyntools_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// simSystem is the real side of the simulation: the hosts of two runtimes on one store.
type simSystem struct {
	t         *testing.T
	store     *simStore
	processes [2]*simProcess
	step      atomic.Int64
	// Ids of questions are random, so each is known by its call's place in the journal.
	questionIDs map[int]string
	jobIDs      map[int]string
	long        bool // The run has long work.
}

// simEntry is a call in the journal.
type simEntry struct {
	simTurn
	id        string
	state     protocol.CallState
	result    string
	delivered bool
	job       bool
}

// simQuestion is an open question.
type simQuestion struct {
	call     int
	detached bool
}

type simStatus struct {
	process int
	protocol.Status
}

func newSimSystem(t *testing.T, backend simBackend) *simSystem {
	return &simSystem{t: t, store: backend(t), questionIDs: map[int]string{}, jobIDs: map[int]string{}}
}

func (s *simSystem) close() {
	for _, p := range s.processes {
		if p != nil && !p.dead() {
			p.crash()
		}
	}
}

// take carries out a step, and returns what is to be seen once all is at rest.
func (s *simSystem) take(step simStep) simView {
	s.step.Store(int64(step.number))
	if step.kind == stepStart {
		s.processes[step.process] = s.start()
	}
	p := s.processes[step.process]
	p.locked(func() {
		p.cut = step.cut
		p.cramped = step.kind == stepOverflow
	})
	s.act(p, step)
	synctest.Wait()
	crashes := step.kind == stepCrash || step.kind == stepShutdown
	p.locked(func() {
		crashes = crashes || p.atCut
		p.cut = simCut{}
		p.cramped = false
	})
	if crashes {
		p.crash()
	}
	advance(timeFor(step.kind))
	if s.long {
		advance(longPause)
	}
	if slices.ContainsFunc(s.processes[:], (*simProcess).failing) {
		advance(time.Second) // Its delayed writes are tried again.
	}
	return s.view()
}

// timeFor returns how long the docs allow for a step's consequences.
func timeFor(kind stepKind) time.Duration {
	switch kind {
	case stepResolve, stepAnswer:
		return 200 * time.Millisecond
	case stepMend, stepMendAndCall:
		return time.Second
	}
	return 2 * time.Millisecond // No two steps have the same time.
}

func (s *simSystem) start() *simProcess {
	p := &simProcess{
		shared:   s.store,
		crashed:  make(chan none),
		receipts: map[string]dyntools.Receipt{},
		gates:    map[string]chan none{},
	}
	options := s.store.options
	options.Tools = p.tools()
	options.JobLimit = simJobLimit
	var err error
	p.runtime, err = dyntools.OpenWrapped(s.t.Context(), options, func(store persist.Store) persist.Store {
		p.Store = store
		return p
	})
	is(s.t, err, nil)
	p.runtime.Listen(dyntools.Events{
		Requested: func(i protocol.Interaction) { p.say("requested <%s> for %s", i.ID, i.CallID) },
		Settled:   func(e protocol.Settled) { p.say("settled <%s> %s:%s", e.ID, e.Outcome, e.Reason) },
		Completed: func(c protocol.Completed, receipt dyntools.Receipt) {
			name := noticeName(c.CallID, int(s.step.Load()))
			p.say("%s: %s, %s, ran %t", name, resultWord(c.Result), c.State, c.Ran)
			p.locked(func() { p.receipts[name] = receipt })
		},
	})
	return p
}

func replyName(step int) string             { return fmt.Sprint("reply to ", step) }
func noticeName(id string, step int) string { return fmt.Sprintf("notice of %s at %d", id, step) }

func (s *simSystem) act(p *simProcess, step simStep) {
	rt := p.runtime
	turn := step.request.simTurn
	switch step.kind {
	case stepStart:
		rt.Reconciled().Then(func(found protocol.Reconciled, err error) {
			p.say("start: %s %+v", errorWord(err), found)
		})
	case stepCall, stepAgain, stepRepeat:
		s.send(p, step)
	case stepReturn, stepOverflow:
		p.locked(func() { close(p.gates[step.name]) })
	case stepResolve:
		s.answer(p, step, rt.Resolve)
	case stepAnswer:
		s.answer(p, step, rt.Answer)
	case stepDeclare:
		declared := rt.Declare(protocol.DeclareParams{ThreadID: turn.thread})
		declared.Then(func(_ protocol.Declaration, err error) { p.say("declare: %s", errorWord(err)) })
	case stepInterrupt:
		drained := rt.Interrupt(turn.thread, turn.turn)
		drained.Then(func(_ protocol.Empty, err error) { p.say("drain: %s", errorWord(err)) })
	case stepComplete:
		const completed = `{"threadId":%q,"turn":{"id":%q,"status":"completed"}}`
		is(s.t, rt.Observe(protocol.MethodTurnCompleted, fmt.Appendf(nil, completed, turn.thread, turn.turn)), nil)
	case stepDelivered:
		p.receipt(step.name).Delivered()
	case stepUndelivered:
		p.receipt(step.name).Undelivered()
	case stepLock:
		p.locked(func() { p.fault = persist.ErrLocked })
	case stepFill:
		p.locked(func() { p.fault = errFull })
	case stepMend:
		p.locked(func() { p.fault = nil })
	case stepMendAndCall:
		p.locked(func() { p.fault = nil })
		s.send(p, step)
	default:
		s.actOnJobs(p, step)
	}
}

func (p *simProcess) receipt(name string) dyntools.Receipt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.receipts[name]
}

func (s *simSystem) send(p *simProcess, step simStep) {
	r := step.request
	name := replyName(step.number)
	call := params(r.thread+"/"+r.turn+"/"+r.id, string(r.tool), fmt.Sprintf(`{"n":%d}`, r.argument))
	p.runtime.Submit(call, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		if err != nil {
			p.say("%s: %s", name, errorWord(err))
			return
		}
		p.say("%s: %s", name, resultWord(result))
		p.locked(func() { p.receipts[name] = receipt })
	})
}

type simResolver func(protocol.ResolveParams) *dyntools.Pending[protocol.Resolved]

func (s *simSystem) answer(p *simProcess, step simStep, resolve simResolver) {
	answer := protocol.ResolveParams{ID: s.questionIDs[step.call], Answer: protocol.Answer{Action: protocol.Submit}}
	if step.answer == "no" {
		answer.Action = protocol.Deny
	} else if step.request.tool != toolApproved {
		answer.Value = strconv.AppendQuote(nil, step.answer)
	}
	resolve(answer).Then(func(resolved protocol.Resolved, err error) {
		if err != nil {
			p.say("answer: %s", errorWord(err))
		} else {
			p.say("answer: %s", resolved.Outcome)
		}
	})
}

func errorWord(err error) string {
	if known, ok := errors.AsType[*protocol.Error](err); ok && known.Data.Kind != protocol.Internal {
		return string(known.Data.Kind)
	}
	if err != nil {
		return "error"
	}
	return "ok"
}

// resultWord shortens what a model is told to what it means.
func resultWord(result protocol.CallResult) string {
	if result.Handle != "" {
		return "handle <" + result.Handle + ">"
	}
	text := strings.TrimSpace(strings.TrimPrefix(result.Text(), result.Earlier))
	if _, output, hasNote := strings.Cut(text, "Its output:\n"); hasNote && result.Success {
		text = output
	}
	if !result.Success {
		text = failureWord(text)
	}
	if result.Earlier != "" {
		text += " (earlier)"
	}
	return text
}

func failureWord(text string) string {
	for _, meaning := range [][2]string{
		{"it repeats an earlier call", "refused"},
		{"max_jobs allows no more", "max_jobs"},
		{"outcome is unknown", "unknown"},
		{"stopped while it ran", "unknown"},
		{"cancelled before it ran", "cancelled"},
		{"was not approved", "denied"},
		{"request was denied", "declined"},
		{"could not be recorded", "unrecorded"},
	} {
		if strings.Contains(text, meaning[0]) {
			return meaning[1]
		}
	}
	return "failed with " + text
}

func (s *simSystem) view() (view simView) {
	view.journal, view.questions = s.readStore()
	for number, p := range s.processes {
		if p == nil {
			continue
		}
		if !p.dead() {
			view.processes = append(view.processes, simStatus{number, p.runtime.Status()})
		}
		var said []string
		p.locked(func() { said, p.said = p.said, nil })
		for i, line := range said {
			if strings.HasPrefix(line, "drain:") && i != len(said)-1 {
				s.t.Errorf("this came after the drain's reply: %q", said[i+1:])
			}
			view.said = append(view.said, fmt.Sprintf("p%d %s", number, s.nameQuestions(line)))
		}
	}
	slices.Sort(view.said)
	return view
}

func (s *simSystem) readStore() (journal []simEntry, open []simQuestion) {
	calls := &persist.ListCalls{Limit: protocol.MaxPage}
	questions := &persist.ListQuestions{Limit: protocol.MaxPage}
	batch := persist.Batch{Commands: []persist.Command{calls, questions}}
	refusals, err := s.store.reader.Apply(s.t.Context(), batch)
	is(s.t, errors.Join(append(refusals, err)...), nil)
	// A noted failure is no stored call, and is written some time after its reply.
	calls.Records = slices.DeleteFunc(calls.Records, func(r *persist.Record) bool { return r.Noted > 0 })
	for _, r := range calls.Records {
		entry := simEntry{simTurn: simTurn{r.ThreadID, r.TurnID}, id: r.CallID, state: r.State}
		entry.delivered = r.Delivery == persist.Done
		if r.Result != nil {
			entry.result = resultWord(protocol.CallResult{ContentItems: r.Result.Items, Success: r.Result.Success})
		}
		if r.Job.ID != "" {
			s.jobIDs[len(journal)] = r.Job.ID
		}
		entry.job = r.IsJob()
		journal = append(journal, entry)
	}
	for _, q := range questions.Questions {
		place := slices.IndexFunc(calls.Records, func(r *persist.Record) bool { return r.ID == q.Record.ID })
		if s.questionIDs[place] == "" {
			s.questionIDs[place] = q.Interaction.ID
		}
		equal(s.t, q.Interaction.ID, s.questionIDs[place]) // A question keeps its id through takeovers.
		open = append(open, simQuestion{call: place, detached: q.Record.Owner == persist.Nobody})
	}
	slices.SortFunc(open, func(a, b simQuestion) int { return a.call - b.call })
	return journal, open
}

// nameQuestions replaces the id that a line has in angle brackets.
func (s *simSystem) nameQuestions(line string) string {
	if strings.Contains(line, "<") {
		for place, id := range s.questionIDs {
			line = strings.Replace(line, "<"+id+">", fmt.Sprint("q", place), 1)
		}
		for place, id := range s.jobIDs {
			line = strings.Replace(line, "<"+id+">", jobName(place), 1)
		}
	}
	return line
}
