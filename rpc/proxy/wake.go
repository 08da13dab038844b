package proxy

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const (
	// defaultJoinDelay is how long a job's outcome stays out of an active turn. The
	// model may be about to ask for it with job_status, and would then hear it twice.
	defaultJoinDelay = 3 * time.Second
	// defaultGatherDelay is how long a wake waits for the thread's other jobs, since jobs
	// that end together are not noticed at the same instant.
	defaultGatherDelay = 400 * time.Millisecond
	defaultMaxWakes    = 10
)

// wakeState is what decides whether a job's outcome may start a turn in a thread.
type wakeState struct {
	// count is how many turns jobs have started since a person's last word.
	count int
	// unknown says that count, and whether the last turn was interrupted, have yet to
	// be read from the history. checking says that the history is being read.
	unknown  bool
	checking bool
	// comingTurns counts the client's turns that wait to be passed on. Outcomes go with those.
	comingTurns int
	// alarm ends a delay.
	alarm alarm
}

// sendJobOutcomesLocked decides what happens to the outcomes of jobs that a thread holds.
// It is called again after each change that may lift a reason to wait.
func (s *session) sendJobOutcomesLocked(t *thread) {
	ready := t.queuedJobOutcomes()
	if len(ready) == 0 || t.mayLearnMoreOfJobs() || t.unsubscribed || t.turn.changing() || s.suspended {
		return
	}
	if t.wake.unknown || slices.ContainsFunc(ready, func(n *notice) bool { return n.mayBeHeard }) {
		s.checkHistoryLocked(t, ready)
		return
	}
	quiet, waking := partition(ready, func(n *notice) bool { return !n.wake || t.stoppedTurnOf(n) })
	s.injectQuietlyLocked(t, quiet)
	switch {
	case len(waking) == 0:
	case t.turn.id != "":
		s.joinTurnLocked(t, waking)
	case t.wake.comingTurns > 0:
		s.injectQuietlyLocked(t, waking)
	case t.turn.closed:
	case !s.mayWakeLocked(t):
		s.holdForPersonLocked(t, waking)
	case !s.othersRunLocked(t) || s.delayOverLocked(t, waking[0], s.options.gatherDelay):
		s.sendLocked(t, waking)
	}
}

func (t *thread) queuedJobOutcomes() []*notice {
	queued, _ := partition(t.notices, func(n *notice) bool {
		return n.endsJob() && n.stage == noticeQueued && !t.isBeingReported(n.outcome.Job)
	})
	return queued
}

func partition(notices []*notice, test func(*notice) bool) (passed, failed []*notice) {
	for _, n := range notices {
		if test(n) {
			passed = append(passed, n)
		} else {
			failed = append(failed, n)
		}
	}
	return passed, failed
}

// mayLearnMoreOfJobs reports whether something is under way that can bring more outcomes,
// or show that the model has some already.
func (t *thread) mayLearnMoreOfJobs() bool {
	return t.expected > 0 || t.wake.checking || slices.ContainsFunc(t.calls, (*call).mayGiveJobOutcome)
}

// stoppedTurnOf reports whether a job began in the turn that has just been interrupted.
// Its outcome is then like that of any call of a stopped turn.
func (t *thread) stoppedTurnOf(n *notice) bool {
	return t.turn.stoppedByUser && t.turn.hasEnded(n.outcome.TurnID) && !t.turn.lastCompleted
}

// mayWakeLocked reports whether an idle thread may be given a turn. A person who has
// interrupted an agent does not expect its sub-agents to begin anything either.
func (s *session) mayWakeLocked(t *thread) bool {
	stopped := slices.ContainsFunc(s.loadedAncestorsLocked(t.id), func(t *thread) bool { return t.turn.stoppedByUser })
	return !s.oneTurn && !stopped && t.wake.count < s.options.MaxWakes
}

// joinTurnLocked adds outcomes to the active turn, unless that takes none.
func (s *session) joinTurnLocked(t *thread, outcomes []*notice) {
	if !t.turn.stoppedByUser && !t.turn.closed && s.delayOverLocked(t, outcomes[0], s.options.joinDelay) {
		s.sendLocked(t, outcomes)
	}
}

// delayOverLocked reports whether a notice has waited that long. If not, the thread's
// notices are looked at again when it has.
func (s *session) delayOverLocked(t *thread, n *notice, delay time.Duration) bool {
	left := delay - time.Since(n.readyAt)
	if left > 0 {
		s.setAlarmLocked(&t.wake.alarm, left, func() { s.sendNoticesLocked(t) })
	}
	return left <= 0
}

// sendLocked wakes a thread with as many outcomes as one output holds, or joins them
// to its turn. The rest follow when Codex has answered.
func (s *session) sendLocked(t *thread, outcomes []*notice) {
	if s.version.lacksToolOutput() {
		s.injectLocked(t, outcomes)
		return
	}
	s.sendToolOutputLocked(t, outcomes[:howManyFit(outcomes, t.id, s.cutSizeLocked(t))])
}

func (s *session) injectQuietlyLocked(t *thread, notices []*notice) {
	for _, n := range notices {
		n.wake = false
	}
	if len(notices) > 0 {
		s.injectLocked(t, notices)
	}
}

// holdForPersonLocked leaves outcomes queued until a person's next turn, and says so.
// A person gives a sub-agent no turns, so its outcomes go to its parent.
func (s *session) holdForPersonLocked(t *thread, outcomes []*notice) {
	parent := s.nearestLoadedLocked(s.rt.Parent(t.id))
	for _, n := range outcomes {
		switch {
		case parent != nil:
			s.passOnLocked(t, n)
		case !n.personTold && !s.oneTurn:
			n.personTold = true
			s.tellOfHeldLocked(t, n)
		}
	}
}

func (s *session) tellOfHeldLocked(t *thread, n *notice) {
	text := fmt.Sprintf("the model will hear of %s with your next message", n.outcome.Job)
	if t.turn.stoppedByUser {
		cause := "the last turn was interrupted"
		if t.turn.stoppedIdle {
			cause = "you pressed Esc or Ctrl-C"
		}
		s.showLineLocked(t.id, text+", since "+cause)
		return
	}
	text += fmt.Sprintf(", since jobs have woken it %d times in a row (max_wakes)", t.wake.count)
	s.options.Log.Warn().Str("thread", t.id).Msg(text)
	s.showLineLocked(t.id, text)
}

// startTurnLocked sends a turn/start of the proxy's own. It counts as a wake if it is for
// a job and Codex begins a new turn. follow runs before anything more is sent.
func (s *session) startTurnLocked(t *thread, params members, forJob bool, follow func(wire.Frame)) {
	params["threadId"] = t.id
	params["input"] = []any{}
	hasNews := s.noteChangesLocked(t, t.cwd)
	if hasNews {
		params["additionalContext"] = t.context.with(t.context.client)
	}
	before := t.turn.id
	t.turn.starts++
	s.requestLocked(methodTurnStart, params, func(response wire.Frame) {
		if hasNews && !accepted(response) {
			t.context.changes.withdraw()
		}
		if forJob && accepted(response) && before != unknownTurn && startedTurn(response) != before {
			t.wake.count++
		}
		follow(response)
		s.startAnsweredLocked(t, response)
	})
}

// personSpokeLocked lets jobs wake a thread again. A message that an interrupt has
// overtaken does not count.
func (s *session) personSpokeLocked(t *thread) {
	if t.interrupts == 0 && !t.turn.stopping {
		s.allowWakesLocked(t)
	}
}

func (s *session) allowWakesLocked(t *thread) {
	t.turn.stoppedByUser = false
	t.wake.count = 0
	t.wake.unknown = false
	s.sendJobOutcomesLocked(t)
}
