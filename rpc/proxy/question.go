package proxy

import "github.com/toolsidecar/toolsidecar/protocol"

// questionSettled withdraws a question's prompt. A person who answers after an
// interrupt wants the work to go on, so its outcome may start a turn.
func (s *session) questionSettled(settled protocol.Settled) {
	s.locked(func() {
		for _, t := range s.lineLocked(settled.ThreadID) {
			if settled.Outcome == protocol.Accepted {
				t.turn.stoppedByUser = false
			}
		}
	})
	s.settled(settled)
}
