package mcpserver

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// cancel ends a request, with no reply. It also ends one that was just answered with
// questions, since the cancellation and that answer may have crossed.
func (s *server) cancel(f wire.Frame) {
	p, _ := wire.Decode[cancelledParams](f.Params) // Malformed params name no request.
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
	if len(c.waiting)+len(c.inRound) > 0 {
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

// script is the latest of Codex's code-mode scripts that was given a stored outcome.
// If it is interrupted, the model sees none of its output.
type script struct {
	id       string
	receipts []dyntools.Receipt
}

// script returns the id of the script that made a call, or "".
func (m meta) script() string {
	if !strings.HasPrefix(m.CallID.value, "exec-") {
		return ""
	}
	return m.ItemID.value
}

func (s *script) remember(id string, receipt dyntools.Receipt) {
	if id == "" || !receipt.Needed() {
		return
	}
	if id != s.id {
		*s = script{id: id}
	}
	s.receipts = append(s.receipts, receipt)
}

// retract makes the outcomes undelivered that a script had before one of its calls
// was cancelled.
func (s *script) retract(id string) {
	if id != s.id {
		return
	}
	for _, receipt := range s.receipts {
		receipt.Retract()
	}
	*s = script{}
}
