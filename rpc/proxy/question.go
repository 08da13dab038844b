package proxy

import (
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
)

// questionRequested picks the thread on which a question is shown. A client shows
// only the prompts of loaded threads, and a resume loads no sub-agent, so such a one's
// question goes to its nearest loaded ancestor.
func (s *session) questionRequested(interaction protocol.Interaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	line := s.lineLocked(interaction.ThreadID)
	switch {
	case len(line) > 0 && line[0].id != interaction.ThreadID:
		line[0].adopt(&interaction)
	case len(line) > 1 && !s.options.Inbox: // the terminal UI gives no sign of another agent's prompt
		const note = "a sub-agent waits for your answer about %s. Switch to it with /subagents to see the question"
		s.showNoteLocked(line[len(line)-1].id, fmt.Sprintf(note, interaction.Tool))
	}
	s.askLocked(interaction)
}

// adopt moves a sub-agent's question to this thread.
func (t *thread) adopt(interaction *protocol.Interaction) {
	if !slices.Contains(t.unloadedAgents, interaction.ThreadID) {
		t.unloadedAgents = append(t.unloadedAgents, interaction.ThreadID)
	}
	interaction.ThreadID = t.id
	interaction.Title = "From a sub-agent: " + interaction.Title
}

// questionSettled withdraws a question's prompt, wherever it is shown. A person who
// answers after an interrupt wants the work to go on, so its outcome may start a turn.
func (s *session) questionSettled(settled protocol.Settled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.lineLocked(settled.ThreadID) {
		if settled.Outcome == protocol.Accepted {
			t.turn.stoppedByUser = false
		}
	}
	s.prompts.Drop(settled.ID)
}

// detachAgentsLocked lets go of the sub-agents' calls that were shown on a thread which
// Codex has unloaded. Its next resume takes them over again.
func (s *session) detachAgentsLocked(t *thread) {
	for _, id := range t.unloadedAgents {
		if s.threads[id] != nil { // it has been loaded since
			continue
		}
		params := lenient.Encode(protocol.ThreadParams{ThreadID: id})
		if err := s.rt.Observe(protocol.MethodThreadClosed, []byte(params)); err != nil {
			s.warnLocked(t.id, "cannot detach the calls of a sub-agent: %v", err)
		}
	}
}
