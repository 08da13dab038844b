package proxy

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// observed reports whether the proxy needs a notification of Codex.
func observed(method string) bool {
	return slices.Contains([]string{
		protocol.MethodThreadStarted, protocol.MethodItemCompleted, protocol.MethodTurnCompleted,
		protocol.MethodThreadClosed, protocol.MethodThreadArchived, protocol.MethodThreadDeleted,
		methodSettingsUpdated, methodTurnStarted, methodTokenUsage, methodRateLimits,
	}, method)
}

// report is what the proxy reads of the notifications that it observes.
type report struct {
	ThreadID string        `json:"threadId"`
	TurnID   string        `json:"turnId"`
	Turn     protocol.Turn `json:"turn"`
	Item     struct {
		protocol.Item
		Status jsontext.Value `json:"status"`
		Output jsontext.Value `json:"output"`
	} `json:"item"`
	Settings settings `json:"threadSettings"`
}

// observeLocked has the runtime fence what Codex says has ended.
func (s *session) observeLocked(f wire.Frame) {
	r, _ := paramsOf[report](f) // If they are malformed, Observe says so below.
	switch {
	case f.Method == protocol.MethodItemCompleted && r.Item.Type != protocol.ItemToolCall:
		s.otherItemCompletedLocked(r)
		return
	case f.Method == methodTokenUsage:
		s.usageReportedLocked(r.ThreadID)
		return
	case f.Method == methodRateLimits:
		s.limitsReportedLocked()
		return
	case f.Method == methodTurnStarted && r.ThreadID != "": // It may be the first sign of a sub-agent.
		s.turnStartedLocked(s.threadLocked(r.ThreadID), r.Turn.ID)
		return
	}
	if err := s.tellRuntime(f); err != nil {
		s.options.Log.Warn().Err(err).Str("method", f.Method).Msg("cannot follow a notification of Codex")
	}
	t := s.threads[r.ThreadID]
	if t == nil {
		return
	}
	switch f.Method {
	case methodSettingsUpdated:
		s.setNextLocked(t, r.Settings)
	case protocol.MethodTurnCompleted:
		t.context.changes.withdraw()
		s.turnEndedLocked(t, r.Turn)
	case protocol.MethodItemCompleted:
		s.itemCompletedLocked(t, item{r.TurnID, r.Item.ID}, string(r.Item.Status) == `"completed"`)
	case protocol.MethodThreadClosed, protocol.MethodThreadArchived, protocol.MethodThreadDeleted:
		s.forgetLocked(t)
	}
}

// restoreScreenLocked sends again what the terminal UI has forgotten at the start or the
// end of a turn: the status line and, after an interrupt, the prompts of jobs.
func (s *session) restoreScreenLocked(f wire.Frame) {
	r, _ := paramsOf[report](f) // observeLocked has logged a fault.
	t := s.threads[r.ThreadID]
	if t == nil || s.suspended {
		return
	}
	s.showStatusAgainLocked(t)
	if s.options.terminal && f.Method == protocol.MethodTurnCompleted && !t.turn.lastCompleted {
		s.askForJobsAgainLocked(t)
	}
}

// otherItemCompletedLocked handles the end of an item that is not a call of a dynamic tool.
func (s *session) otherItemCompletedLocked(r report) {
	switch t := s.threads[r.ThreadID]; {
	case t == nil:
	case r.Item.Type == itemToolOutput:
		s.inputStoredLocked(t)
		t.outputRecorded(r.Item.Output)
	case r.Item.Type == itemUserMessage:
		s.inputStoredLocked(t)
		s.personSpokeLocked(t)
	}
}

// tellRuntime passes a notification to the runtime. For a new thread it gives the
// folder where the model works, which need not be the thread's cwd.
func (s *session) tellRuntime(f wire.Frame) error {
	params, err := paramsOf[jsontext.Value](f)
	if err != nil || s.suspended {
		return err
	}
	if f.Method == protocol.MethodThreadStarted {
		if started, err := paramsOf[threadResult](f); err == nil {
			return s.rt.Place(started.place())
		}
	}
	return s.rt.Observe(f.Method, []byte(params))
}
