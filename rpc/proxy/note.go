package proxy

import (
	"os"
	"time"
)

const methodHookCompleted = "hook/completed"

type hookParams struct {
	ThreadID string  `json:"threadId"`
	Run      hookRun `json:"run"`
}

// hookRun has the members that Codex's schema requires.
type hookRun struct {
	ID            string      `json:"id"`
	DisplayOrder  int         `json:"displayOrder"`
	EventName     string      `json:"eventName"`
	ExecutionMode string      `json:"executionMode"`
	HandlerType   string      `json:"handlerType"`
	Scope         string      `json:"scope"`
	SourcePath    string      `json:"sourcePath"`
	StartedAt     int64       `json:"startedAt"`
	Status        string      `json:"status"`
	Entries       []hookEntry `json:"entries"`
}

type hookEntry struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// showNoteLocked leaves a line in the terminal UI's transcript. That UI only counts
// warnings, but it prints what a hook says.
func (s *session) showNoteLocked(threadID, text string) {
	if !s.options.terminal {
		return
	}
	self, _ := os.Executable() // the UI does not show it
	run := hookRun{
		ID:            s.newIDLocked(),
		EventName:     "preToolUse",
		ExecutionMode: "sync",
		HandlerType:   "command",
		Scope:         "turn",
		SourcePath:    self,
		StartedAt:     time.Now().Unix(),
		Status:        "completed",
		Entries:       []hookEntry{{Kind: "warning", Text: "toolsidecar: " + text}},
	}
	s.toClient.Send(notification(methodHookCompleted, hookParams{ThreadID: threadID, Run: run}))
}
