package proxy

import (
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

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
	t.interrupts++
	t.turn.stop()
	s.awaited[wire.Key(f.ID)] = func(response wire.Frame) {
		if !accepted(response) {
			t.turn.stopping = false
			s.sendNoticesLocked(t)
		}
		if t.interrupts--; t.interrupts > 0 || s.door.Stopped() {
			return
		}
		for _, line := range t.stopped {
			s.toCodex.Put(line)
		}
		t.stopped = nil
	}
}

// interruptAnyLocked follows an interrupt that names no turn. Codex then stops
// whichever is active, and the terminal UI sends it for Esc on the prompt of a
// turn that died with another process.
func (s *session) interruptAnyLocked(t *thread) {
	live := map[string]bool{}
	for key := range t.calls {
		live[key.turnID] = true
	}
	for turnID := range live {
		s.fenceLocked(t.id, turnID)
	}
	for _, p := range s.prompts.Of(t) {
		if p.RequestID != "" && !live[p.TurnID] {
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
