package mcpserver

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// cancel ends a request, with no reply. One that was answered with questions
// still counts, since the two may have crossed.
func (s *server) cancel(f wire.Frame) {
	p, _ := lenient.Decode[cancelledParams](f.Params) // a malformed one names no request
	key := wire.Key(string(p.RequestID))
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.lists, key)
	if s.subscriptions[key] != "" {
		delete(s.subscriptions, key)
	} else if r := s.requests[key]; r != nil {
		s.abandonLocked(r)
		s.script.retract(r.call.params.Script)
	}
}

// abandonLocked forgets a request, and stops its call unless another waits for it.
func (s *server) abandonLocked(r *request) {
	s.leaveLocked(r)
	c := r.call
	if len(c.waiting)+len(c.away) > 0 {
		s.advanceLocked(c)
		return
	}
	s.forgetLocked(c)
	if c.submitted != nil {
		c.submitted.Cancel()
	}
}

type cancelledParams struct {
	RequestID jsontext.Value `json:"requestId"`
	Reason    string         `json:"reason,omitempty"`
}
