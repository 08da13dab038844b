package mcpserver

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

func (s *server) progress(p protocol.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.calls[callName{p.ThreadID, cmp.Or(p.ParentCallID, p.CallID)}]; c != nil {
		s.reportLocked(c, p.Message)
	}
}

func (s *server) reportLocked(c *call, text string) {
	for _, r := range c.waiting {
		if wire.IsID(r.token) {
			r.reported++
			s.notify(methodProgress, progressParams{r.token, r.reported, text})
		}
	}
}

type progressParams struct {
	Token    jsontext.Value `json:"progressToken"`
	Progress int            `json:"progress"`
	Message  string         `json:"message"`
}
