package mcpserver

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

type callParams struct {
	envelope
	Name           string                    `json:"name"`
	Arguments      json.RawMessage           `json:"arguments"`
	InputResponses map[string]jsontext.Value `json:"inputResponses"`
	RequestState   string                    `json:"requestState"`
}

// call is one call of the runtime. It may span several requests.
type call struct {
	params    protocol.CallParams // without the arguments, which the runtime holds
	digest    digest
	submitted *dyntools.Request // nil until the runtime has the call
	outcome   *outcome          // nil until it has ended
	// waiting are the requests that have no reply yet. The first carries the questions.
	waiting []*request
	// inRound are the requests that were answered with questions, until the host is back.
	inRound []*request
	// oneConversation says that the host or the user chose the thread, so that an
	// approval may be offered for all of it.
	oneConversation bool
	// answeredElsewhere says that the round's question was answered before the host was back.
	answeredElsewhere bool
	codexDeclined     bool
	forgotten         bool
}

type outcome struct {
	result  protocol.CallResult
	err     error
	receipt dyntools.Receipt
}

// request is one tools/call.
type request struct {
	id       string
	host     host
	call     *call
	token    jsontext.Value // asks for progress notifications
	reported int            // counts its progress notifications
	joined   bool           // it has joined an earlier call
	state    string         // the requestState that it was answered with
	expiry   *time.Timer    // of that state
}

type callName struct{ thread, call string }

func nameOf(p protocol.CallParams) callName { return callName{p.ThreadID, p.CallID} }

// digest identifies a thread, a tool and arguments, whatever their spacing and order.
type digest [sha256.Size]byte

func digestOf(p protocol.CallParams, given json.RawMessage) digest {
	arguments := jsontext.Value(given).Clone()
	if len(arguments) == 0 || arguments.Kind() == 'n' {
		arguments = jsontext.Value("{}")
	}
	_ = arguments.Format(jsontext.ReorderRawObjects(true)) // Invalid JSON stays as it is.
	return sha256.Sum256(append(encode([]string{p.ThreadID, p.Tool}), arguments...))
}

// call admits a tools/call, or returns why not.
func (s *server) call(f wire.Frame) error {
	p, h, err := paramsOf[callParams](s, f, "name and requestState are strings, and inputResponses is an object")
	if err != nil {
		return err
	}
	m := p.meta()
	thread := cmp.Or(m.ThreadID.value, s.options.Thread)
	c := &call{oneConversation: thread != "", params: protocol.CallParams{
		ThreadID: cmp.Or(thread, h.thread(s.cwd)),
		TurnID:   cmp.Or(m.Turn.value.ID, s.runID),
		Tool:     p.Name,
		Script:   m.script(),
	}}
	c.digest = digestOf(c.params, p.Arguments)
	if m.ThreadID.value != "" && m.Turn.value.ID != "" { // The host's id is unique only within its turn.
		c.params.CallID = m.CallID.value
	}
	place := protocol.Thread{ID: c.params.ThreadID, Cwd: cmp.Or(m.cwd(), s.cwd)}
	if m.ThreadID.value != "" {
		place.ParentThreadID = m.Turn.value.Parent
		place.ForkedFromID = m.Turn.value.ForkedFrom
	}
	if place != s.placed {
		if err := s.rt.Place(place); err != nil {
			return protocol.AsError(err)
		}
		s.placed = place
	}
	r := &request{id: f.ID, host: h, token: m.ProgressToken}
	if err := s.attach(r, c, p); err != nil || r.call != c {
		return err
	}
	params := c.params
	params.Arguments = p.Arguments
	submitted := s.rt.Submit(params, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		s.callEnded(c, &outcome{result, err, receipt})
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	c.submitted = submitted
	if c.forgotten && c.outcome == nil { // Its round may have expired before Submit returned.
		submitted.Cancel()
	}
	return nil
}

// attach has a request wait for the earlier call that it continues, or else for c.
func (s *server) attach(r *request, c *call, p callParams) error {
	busy := s.door.Busy()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkUnusedLocked(r.id); err != nil {
		return err
	}
	if p.RequestState != "" {
		return s.resumeLocked(r, c.digest, p)
	}
	s.releaseOutcomeLocked(c.params, c.digest)
	earlier := s.earlierLocked(r, c.params, c.digest)
	if earlier != nil {
		s.waitLocked(r, earlier)
		s.advanceLocked(earlier)
		return nil
	}
	if busy {
		s.door.Out.Send(s.refusal(r, protocol.Errorf(protocol.Busy, "too many calls are waiting; try again later")))
		return nil
	}
	if c.params.CallID == "" || s.calls[nameOf(c.params)] != nil { // A model may repeat an id.
		c.params.CallID = s.newIDLocked()
	}
	s.calls[nameOf(c.params)] = c
	s.waitLocked(r, c)
	return nil
}

// releaseOutcomeLocked prepares for a call that repeats one which ended between two
// rounds. It marks that outcome undelivered, so that the runtime's rule for repeats
// decides what the new call gets.
func (s *server) releaseOutcomeLocked(params protocol.CallParams, d digest) {
	c := s.betweenRounds[d]
	if c == nil || c.outcome == nil || c == s.calls[nameOf(params)] {
		return
	}
	delete(s.betweenRounds, d)
	c.outcome.receipt.Undelivered()
}

func (s *server) checkUnusedLocked(id string) error {
	key := wire.Key(id)
	if r := s.requests[key]; r != nil && r.state == "" || s.subscriptions[key] != "" || s.lists[key] {
		return protocol.Errorf(protocol.InvalidRequest, "a request with the id %s is in flight", id)
	}
	return nil
}

func (s *server) waitLocked(r *request, c *call) {
	r.call = c
	c.waiting = append(c.waiting, r)
	s.requests[wire.Key(r.id)] = r
}

// leaveLocked forgets a request, and the state that it was answered with.
func (s *server) leaveLocked(r *request) {
	c := r.call
	isRequest := func(other *request) bool { return other == r }
	c.waiting = slices.DeleteFunc(c.waiting, isRequest)
	c.inRound = slices.DeleteFunc(c.inRound, isRequest)
	if key := wire.Key(r.id); s.requests[key] == r {
		delete(s.requests, key)
	}
	if r.state != "" {
		delete(s.rounds, r.state)
		r.expiry.Stop()
	}
	for _, p := range s.prompts.Of(c) {
		if p.round == r {
			p.round = nil
		}
	}
}

// advanceLocked sends the waiting requests the call's outcome, or else its due questions.
func (s *server) advanceLocked(c *call) {
	if c.outcome == nil {
		s.askLocked(c)
		return
	}
	o := c.outcome
	for len(c.waiting) > 0 {
		r := c.waiting[0]
		s.leaveLocked(r)
		s.script.remember(c.params.Script, o.receipt)
		if o.err != nil {
			s.door.Out.Send(s.refusal(r, o.err), o.receipt)
		} else {
			s.door.Out.Send(s.resultLocked(r, o.result), o.receipt)
		}
		o.receipt = dyntools.Receipt{} // Only the first reply signs it.
	}
	if len(c.inRound) == 0 || s.door.Stopped() { // Otherwise it is kept until the host is back.
		s.forgetLocked(c)
	}
}

func (s *server) callEnded(c *call, o *outcome) {
	s.door.CallEnded()
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.forgotten {
		o.receipt.Undelivered()
		return
	}
	if open := s.prompts.Of(c); errors.Is(o.err, protocol.Detached) && len(open) > 0 {
		const advice = "it waits for an answer. Give that with %s, then make the call again"
		o.err = protocol.Errorf(protocol.Detached, advice, s.answerCommand(open[0]))
	}
	c.outcome = o
	s.prompts.DropAll(c)
	s.advanceLocked(c)
}

// forgetLocked drops a call with its prompts and rounds. The host hears no more of it.
func (s *server) forgetLocked(c *call) {
	if c.forgotten {
		return
	}
	c.forgotten = true
	delete(s.calls, nameOf(c.params))
	if s.betweenRounds[c.digest] == c {
		delete(s.betweenRounds, c.digest)
	}
	s.prompts.DropAll(c)
	s.dropRoundsLocked(c)
	if c.outcome != nil {
		c.outcome.receipt.Undelivered() // This does nothing if the outcome was sent.
	}
}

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
