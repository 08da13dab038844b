package proxy

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
)

// contextKey is our entry in a thread's additionalContext.
const contextKey = "toolsidecar"

type contextEntry struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

// turnParams is what the proxy reads of turn/start, turn/steer and
// thread/settings/update.
type turnParams struct {
	ThreadID     string         `json:"threadId"`
	Cwd          string         `json:"cwd"`
	Environments []environment  `json:"environments"`
	Context      jsontext.Value `json:"additionalContext"`
}

// turnLocked keeps our instructions in the thread's context, and follows its
// folder. A map replaces the context and no map keeps it, so ours goes into a
// new thread's first turn and into every map that the client sends.
func (s *session) turnLocked(f frame) {
	params, err := paramsOf[turnParams](f)
	t := s.threads[params.ThreadID]
	if err != nil || t == nil {
		s.toCodex.put(f.line)
		return
	}
	line := f.line
	due := f.method == methodTurnStart && t.unbriefed || f.method != methodSettingsUpdate && !absent(params.Context)
	if due && len(t.tools) > 0 {
		line = withInstructions(f, s.declaration.Instructions)
	}
	s.toCodex.put(line)
	if f.method == methodTurnStart {
		t.turn.starts++
	}
	s.awaited[f.key()] = func(response frame) {
		if accepted(response) {
			t.unbriefed = t.unbriefed && !due
			s.movedByClientLocked(t, params)
		}
		if f.method == methodTurnStart {
			s.startAnsweredLocked(t, response)
		}
	}
}

// revertLocked notes a revert that leaves no turn, since our instructions go with
// the first.
func (s *session) revertLocked(f frame) {
	s.toCodex.put(f.line)
	params, _ := paramsOf[protocol.ThreadParams](f) // Codex refuses what does not parse
	s.awaited[f.key()] = func(response frame) {
		left, err := resultOf[struct {
			LastTurn *string `json:"turnsBackwardsCursor"`
		}](response)
		if t := s.threads[params.ThreadID]; t != nil && err == nil && left.LastTurn == nil {
			t.unbriefed = true
		}
	}
}

func withInstructions(f frame, instructions string) []byte {
	if instructions == "" {
		return f.line
	}
	return editParams(f, func(params object) bool {
		return params.edit("additionalContext", func(entries object) bool {
			if entries[contextKey] != nil {
				return false
			}
			entries[contextKey] = lenient.Encode(contextEntry{"application", instructions})
			return true
		})
	})
}
