package proxy

import (
	"cmp"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// unknownTurn stands for the id of a turn that was active before it could be seen.
const unknownTurn = "?"

// turnState is what the session knows of a thread's turns.
type turnState struct {
	// id is that of the active turn, or empty.
	id string
	// starts counts the turn/start requests that Codex has not answered.
	starts int
	// stopping says that the active turn has been interrupted, and has not ended yet.
	stopping bool
	// stoppedByUser holds from an interrupt until a person's next message or answer.
	stoppedByUser bool
	// stoppedIdle says that the last interrupt met no turn, as with Esc on a job's question.
	stoppedIdle bool
	// closed says that Codex has refused to add to the turn, as it does for a review.
	closed bool

	// ends counts the turns that have ended. The other two describe the last.
	ends          int
	lastID        string
	lastCompleted bool
}

// changing reports whether it is open which turn a request would meet.
func (t *turnState) changing() bool { return t.starts > 0 || t.stopping }

func (t *turnState) hasEnded(turnID string) bool { return turnID != "" && turnID == t.lastID }

// startedTurn returns the turn that a response to turn/start names, if any.
func startedTurn(response wire.Frame) string {
	return valueAt[string](response.Line, "result", "turn", "id")
}

// startAnsweredLocked handles the response to a turn/start, which may come before
// turn/started does.
func (s *session) startAnsweredLocked(t *thread, response wire.Frame) {
	t.turn.starts--
	turnID := startedTurn(response)
	if !t.turn.hasEnded(turnID) {
		t.turn.id = cmp.Or(t.turn.id, turnID)
	}
	s.sendNoticesLocked(t)
}

func (s *session) turnStartedLocked(t *thread, turnID string) {
	if t.turn.id != turnID {
		t.turn.stopping = false
	}
	t.turn.id = turnID
	s.applyLocked(t, t.next)
	if t.turn.stoppedByUser && s.rt.Parent(t.id) != "" { // A sub-agent gets its turns from its parent.
		s.personSpokeLocked(t)
	}
}

func (s *session) turnEndedLocked(t *thread, turn protocol.Turn) {
	t.turn.id = ""
	t.turn.stopping = false
	t.turn.stoppedIdle = false
	t.turn.closed = false
	t.turn.ends++
	t.turn.lastID = turn.ID
	t.turn.lastCompleted = turn.Status == "completed"
	if turn.Status == protocol.TurnInterrupted {
		t.turn.stoppedByUser = true
	}
	for _, c := range t.calls {
		c.outlivedTurn = c.item.turnID == turn.ID && !c.replied
	}
	s.cutStepShortLocked(t)
	s.applyLocked(t, t.next)
	t.settleNotices(turn.ID, t.turn.lastCompleted)
	s.sendNoticesLocked(t)
}

// subscribedLocked handles the opening of a thread. While the client was not
// subscribed, a turn may have begun or ended unseen.
func (s *session) subscribedLocked(t *thread, active bool) {
	missed := t.unsubscribed && t.turn.id != ""
	t.unsubscribed = false
	s.showStatusAgainLocked(t)
	for _, n := range t.notices {
		s.showHeldEndLocked(t, n)
	}
	switch {
	case active:
		t.turn.id = cmp.Or(t.turn.id, unknownTurn)
		s.sendNoticesLocked(t)
	case missed:
		s.turnEndedLocked(t, protocol.Turn{})
	}
}

// A step is one response of the model, and the calls that it makes. The model reads
// their results only when the step has ended. Until then a script, or a later call
// of the same response, may repeat a call that the model knows nothing of.
//
// Codex sends these two notifications after each step. The first is missing if the
// model's provider reports no usage, and the second names no thread.
const (
	methodTokenUsage = "thread/tokenUsage/updated"
	methodRateLimits = "account/rateLimits/updated"
)

// inScript reports whether a script made the call. Codex does not say which. An
// interrupt discards a script's output.
func (c *call) inScript() bool { return protocol.IsScriptCall(c.item.callID) }

// takenLocked handles Codex's report that it has taken a call's result.
func (s *session) takenLocked(c *call) {
	awaitsModel := c.inScript() && c.receipt.Needed() || c.receipt.Warns() || len(c.reportedJobs) > 0
	if !awaitsModel || !s.reportsSteps {
		s.confirmLocked(c)
		return
	}
	c.thread.unread = append(c.thread.unread, c)
	s.forgetCallLocked(c)
}

// usageReportedLocked handles methodTokenUsage.
func (s *session) usageReportedLocked(threadID string) {
	s.usageReported = true
	if t := s.threads[threadID]; t != nil {
		t.reportsUsage = true
		t.endStep()
	}
}

// limitsReportedLocked handles methodRateLimits. If that comes alone, it ends the
// step of each thread for which Codex has never reported usage.
func (s *session) limitsReportedLocked() {
	if s.usageReported {
		s.usageReported = false
		return
	}
	for _, t := range s.threads {
		if !t.reportsUsage {
			t.endStep()
		}
	}
}

// endStep counts the step's results as delivered. It ignores the reports that come with
// an interrupt or between turns. It keeps the results of a script that still waits for a
// call, since that script has only yielded and may have printed nothing.
func (t *thread) endStep() {
	if t.turn.id == "" || t.turn.stopping {
		return
	}
	running := t.stepOfRunningScript()
	t.steps++
	t.unread = slices.DeleteFunc(t.unread, func(c *call) bool {
		if c.inScript() && c.step <= running {
			return false
		}
		c.delivered()
		return true
	})
}

// stepOfRunningScript returns the latest step in which a script made a call that
// has not ended, or -1.
func (t *thread) stepOfRunningScript() int {
	latest := -1
	for _, c := range t.calls {
		if c.inScript() {
			latest = max(latest, c.step)
		}
	}
	return latest
}

// signUnread signs the receipts of all unread results in one way.
func (t *thread) signUnread(sign func(*call)) {
	for _, c := range t.unread {
		sign(c)
	}
	t.unread = nil
}

// cutStepShortLocked settles what is still unread when a turn ends. The history has the
// result of a plain call, but nothing of a script's. The model gets a notice of those.
func (s *session) cutStepShortLocked(t *thread) {
	if len(t.unread) == 0 {
		return
	}
	for _, c := range t.unread {
		if c.inScript() {
			c.undelivered()
		} else {
			c.delivered()
		}
	}
	t.unread = nil
	recall := s.expectNoticesLocked(t.id)
	recall()
}
