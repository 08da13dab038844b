package mcpserver

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// holdTime is how long an outcome waits for a host that went away with questions.
const holdTime = 24 * time.Hour

type inputRequest struct {
	Method string       `json:"method"`
	Params elicitParams `json:"params"`
}

// sendRoundLocked answers a request with questions. The call lives on. The state
// is a random handle, so it tells nothing and cannot be forged or altered.
func (s *server) sendRoundLocked(r *request, prompts []*prompt) {
	c := r.call
	r.state = rand.Text()
	c.waiting, c.away, s.rounds[r.state] = slices.Delete(c.waiting, 0, 1), append(c.away, r), r
	res := s.newResult(r.host, "input_required")
	res.RequestState, res.InputRequests = r.state, map[string]inputRequest{}
	for _, p := range prompts {
		p.round = r
		res.InputRequests[p.ID] = inputRequest{methodElicit, p.show(r.host)}
	}
	s.out.put(success(r.id, res))
}

// resumeLocked takes the answers of a round. Its state is accepted once, and only
// for the call that it was made for.
func (s *server) resumeLocked(r *request, params protocol.CallParams, p callParams) error {
	before := s.rounds[p.RequestState]
	if before == nil {
		return protocol.Errorf(protocol.InvalidInput, "requestState is unknown, used or from an earlier process; make the call again without it")
	}
	c := before.call
	if workOf(c.params) != workOf(params) {
		return protocol.Errorf(protocol.InvalidInput, "requestState belongs to a call with another thread, tool or arguments")
	}
	asked := slices.DeleteFunc(slices.Clone(c.prompts), func(q *prompt) bool { return q.round != before })
	s.leaveLocked(before)
	s.waitLocked(r, c)
	if w := workOf(params); s.overtaken[w] == c {
		delete(s.overtaken, w)
	}
	for _, q := range asked {
		if response, ok := p.InputResponses[q.ID]; ok {
			s.answerLocked(q, response)
		} else {
			s.objectLocked(q, errors.New("none came"))
		}
	}
	s.advanceLocked(c)
	return nil
}

// earlierLocked returns the call that a request with no state is another try of.
// That is the same call again, or one with the same work that was answered
// elsewhere after the host had left with its question.
func (s *server) earlierLocked(r *request, params protocol.CallParams) *call {
	if c := s.calls[nameOf(params)]; c != nil && c.params.TurnID == params.TurnID && workOf(c.params) == workOf(params) {
		for len(c.away) > 0 { // the host has lost those rounds
			s.leaveLocked(c.away[0])
		}
		return c
	}
	if len(s.overtaken) == 0 {
		return nil
	}
	w := workOf(params)
	c := s.overtaken[w]
	delete(s.overtaken, w)
	r.late = c != nil
	return c
}

// holdLocked keeps an outcome for the host's next round.
func (s *server) holdLocked(c *call) {
	if c.expiry == nil {
		c.expiry = time.AfterFunc(holdTime, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.forgetLocked(c)
		})
	}
}
