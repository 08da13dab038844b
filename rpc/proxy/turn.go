package proxy

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// turnParams is what the proxy reads of turn/start, turn/steer and
// thread/settings/update.
type turnParams struct {
	ThreadID     string         `json:"threadId"`
	Cwd          string         `json:"cwd"`
	Environments []environment  `json:"environments"`
	Context      jsontext.Value `json:"additionalContext"`
	Input        []struct{}     `json:"input"`
	Model        string         `json:"model"`
}

// turnLocked keeps our entries in the thread's context, and follows its folder. They go into a
// new thread's first turn, into the first after its tools have changed, and into every
// additionalContext that the client sends.
func (s *session) turnLocked(f wire.Frame) {
	params, err := paramsOf[turnParams](f)
	t := s.threads[params.ThreadID]
	if err != nil || t == nil {
		s.toCodex.Put(f.Line)
		return
	}
	line := f.Line
	client := t.context.client
	takesContext := f.Method != methodSettingsUpdate && len(t.tools) > 0
	if !absent(params.Context) && takesContext {
		client, takesContext = objectOf(params.Context) // Codex refuses what is no object.
	}
	hasNews := takesContext && s.noteChangesLocked(t, t.folderOfInput(params))
	isFirst := f.Method == methodTurnStart && t.context.unsent
	due := takesContext && (hasNews || isFirst || !absent(params.Context))
	if due {
		line = editParams(f, func(params object) bool {
			params["additionalContext"] = wire.Encode(t.context.with(client))
			return true
		})
	}
	s.toCodex.Put(line)
	if f.Method == methodTurnStart {
		t.turn.starts++
	}
	interruptsBefore := t.interruptsSent
	s.awaited[wire.Key(f.ID)] = func(response wire.Frame) {
		if due && accepted(response) {
			t.context.unsent = false
			t.context.client = client
		} else if hasNews {
			t.context.changes.withdraw()
		}
		if accepted(response) {
			s.movedByClientLocked(t, params)
			if len(params.Input) > 0 && t.interruptsSent == interruptsBefore {
				s.personSpokeLocked(t)
			}
		}
		if f.Method == methodTurnStart {
			s.startAnsweredLocked(t, response)
		}
	}
}

// revertLocked notes a revert that may take an entry of ours with it: the instructions go with
// the first turn, and a notice with any.
func (s *session) revertLocked(f wire.Frame) {
	s.passLocked(f, func(t *thread, response wire.Frame) {
		lastTurn := valueAt[jsontext.Value](response.Line, "result", "turnsBackwardsCursor")
		t.context.unsent = t.context.unsent || absent(lastTurn) || len(t.context.changes.stored) > 0
	})
}

// interruptLocked raises the fence before Codex hears of the interrupt, since a
// client that has unsubscribed gets no turn/completed.
func (s *session) interruptLocked(f wire.Frame) {
	defer s.toCodex.Put(f.Line)
	params, err := paramsOf[struct {
		ThreadID string  `json:"threadId"`
		TurnID   *string `json:"turnId"`
	}](f)
	if err != nil || params.TurnID == nil {
		return
	}
	t := s.threads[params.ThreadID]
	if *params.TurnID != "" {
		s.fenceLocked(params.ThreadID, *params.TurnID)
	} else if t != nil {
		s.interruptAnyLocked(t)
	}
	if t == nil {
		return
	}
	s.dropTakenOverLocked(t)
	t.interrupts++
	t.interruptsSent++
	t.turn.stoppedByUser = true
	t.turn.stoppedIdle = t.turn.id == ""
	t.turn.stopping = t.turn.id != ""
	s.awaited[wire.Key(f.ID)] = func(response wire.Frame) {
		if !accepted(response) {
			t.turn.stopping = false
			s.sendNoticesLocked(t)
		}
		t.interrupts--
		if t.interrupts > 0 || s.suspended {
			return
		}
		for _, line := range t.stopped {
			s.toCodex.Put(line)
		}
		t.stopped = nil
	}
}

// interruptAnyLocked handles an interrupt that names no turn, for which Codex stops
// the active one. The terminal UI sends it for Esc on the prompt of a turn that died
// with another process, so such prompts are dismissed. A job's prompt is dismissed only
// while no turn is active, since the interrupt can then be meant for nothing else.
func (s *session) interruptAnyLocked(t *thread) {
	live := map[string]bool{}
	for _, c := range t.calls {
		live[c.item.turnID] = true
	}
	for turnID := range live {
		s.fenceLocked(t.id, turnID)
	}
	for _, p := range s.prompts.Of(t) {
		if p.RequestID != "" && !live[p.TurnID] && (p.Job == "" || t.turn.id == "") {
			s.prompts.Withdraw(p)
			s.resolveLocked(p, protocol.Answer{Action: protocol.Dismiss})
		}
	}
}

func (s *session) fenceLocked(threadID, turnID string) {
	recall := s.expectNoticesLocked(threadID)
	s.rt.Interrupt(threadID, turnID).Then(func(_ protocol.Empty, err error) {
		recall()
		if err != nil {
			s.locked(func() { s.warnLocked(threadID, "interrupt: %v", err) })
		}
	})
}
