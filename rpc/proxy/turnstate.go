package proxy

import (
	"cmp"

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
	// stoppedByUser holds from an interrupt until the next turn or a person's answer.
	stoppedByUser bool

	// ends counts the turns that have ended. The other two describe the last.
	ends          int
	lastID        string
	lastCompleted bool
}

// changing reports whether it is open which turn a request would meet.
func (t *turnState) changing() bool { return t.starts > 0 || t.stopping }

func (t *turnState) hasEnded(turnID string) bool { return turnID != "" && turnID == t.lastID }

// stop notes the client's interrupt.
func (t *turnState) stop() {
	t.stoppedByUser = true
	t.stopping = t.id != ""
}

// startedTurn returns the turn that a response to turn/start names, if any.
func startedTurn(response wire.Frame) string {
	result, _ := resultOf[struct {
		Turn protocol.Turn `json:"turn"`
	}](response)
	return result.Turn.ID
}

// startAnsweredLocked follows the response to a turn/start, which may come before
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
	if t.interrupts == 0 && !t.turn.stopping {
		t.turn.stoppedByUser = false
	}
}

func (s *session) turnEndedLocked(t *thread, turn protocol.Turn) {
	t.turn.id = ""
	t.turn.stopping = false
	t.turn.ends++
	t.turn.lastID = turn.ID
	t.turn.lastCompleted = turn.Status == "completed"
	if turn.Status == protocol.TurnInterrupted {
		t.turn.stoppedByUser = true
	}
	for key, calls := range t.calls {
		for _, c := range calls {
			c.leftBehind = key.turnID == turn.ID && !c.replied
		}
	}
	s.cutStepShortLocked(t)
	s.applyLocked(t, t.next)
	t.settleNotices(turn.ID, t.turn.lastCompleted)
	s.sendNoticesLocked(t)
}

// subscribedLocked follows the opening of a thread. While the client was not
// subscribed, a turn may have begun or ended unseen.
func (s *session) subscribedLocked(t *thread, active bool) {
	missed := t.unsubscribed && t.turn.id != ""
	t.unsubscribed = false
	switch {
	case active:
		t.turn.id = cmp.Or(t.turn.id, unknownTurn)
		s.sendNoticesLocked(t)
	case missed:
		s.turnEndedLocked(t, protocol.Turn{})
	}
}
