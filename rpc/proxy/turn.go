package proxy

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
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
func (s *session) turnLocked(f wire.Frame) {
	params, err := paramsOf[turnParams](f)
	t := s.threads[params.ThreadID]
	if err != nil || t == nil {
		s.toCodex.Put(f.Line)
		return
	}
	line := f.Line
	due := f.Method == methodTurnStart && t.unbriefed || f.Method != methodSettingsUpdate && !absent(params.Context)
	if due && len(t.tools) > 0 {
		line = withInstructions(f, s.declaration.Instructions)
	}
	s.toCodex.Put(line)
	if f.Method == methodTurnStart {
		t.turn.starts++
	}
	s.awaited[wire.Key(f.ID)] = func(response wire.Frame) {
		if accepted(response) {
			t.unbriefed = t.unbriefed && !due
			s.movedByClientLocked(t, params)
		}
		if f.Method == methodTurnStart {
			s.startAnsweredLocked(t, response)
		}
	}
}

// revertLocked notes a revert that leaves no turn, since our instructions go with
// the first.
func (s *session) revertLocked(f wire.Frame) {
	s.toCodex.Put(f.Line)
	params, _ := paramsOf[protocol.ThreadParams](f) // Codex refuses what does not parse
	s.awaited[wire.Key(f.ID)] = func(response wire.Frame) {
		left, err := resultOf[struct {
			LastTurn *string `json:"turnsBackwardsCursor"`
		}](response)
		if t := s.threads[params.ThreadID]; t != nil && err == nil && left.LastTurn == nil {
			t.unbriefed = true
		}
	}
}

func withInstructions(f wire.Frame, instructions string) []byte {
	if instructions == "" {
		return f.Line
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
