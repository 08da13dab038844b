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
	params protocol.CallParams // without the arguments, which the runtime holds
	work   work
	// oneConversation says that the thread is no wider than the host or the user
	// has chosen, so that an approval may be offered for all of it.
	oneConversation   bool
	waiting           []*request        // the first carries the questions
	away              []*request        // answered with questions, and not yet come back
	submitted         *dyntools.Request // nil until the runtime has the call
	outcome           *outcome
	answeredElsewhere bool // it was answered elsewhere while the host was away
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
	token    jsontext.Value // for progress
	reported int
	late     bool        // it has joined an earlier call
	state    string      // the requestState that it was answered with
	expiry   *time.Timer // of that state
}

type callName struct{ thread, call string }

func nameOf(p protocol.CallParams) callName { return callName{p.ThreadID, p.CallID} }

// work is what a call is to do, whatever the spacing and order of its arguments.
type work [sha256.Size]byte

func workOf(p protocol.CallParams, given json.RawMessage) work {
	arguments := jsontext.Value(given).Clone()
	if len(arguments) == 0 || arguments.Kind() == 'n' {
		arguments = jsontext.Value("{}")
	}
	_ = arguments.Format(jsontext.ReorderRawObjects(true)) // what is not valid stays as it is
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
		ThreadID: cmp.Or(thread, h.thread(s.cwd)), TurnID: cmp.Or(m.Turn.value.ID, s.run),
		Tool: p.Name, Script: m.script(),
	}}
	c.work = workOf(c.params, p.Arguments)
	if m.ThreadID.value != "" && m.Turn.value.ID != "" { // alone, it is not known to be unique
		c.params.CallID = m.CallID.value
	}
	place := protocol.Thread{ID: c.params.ThreadID, Cwd: cmp.Or(m.cwd(), s.cwd)}
	if m.ThreadID.value != "" {
		place.ParentThreadID = m.Turn.value.Parent
		place.ForkedFromID = m.Turn.value.ForkedFrom
	}
	if err := s.place(place); err != nil {
		return err
	}
	r := &request{id: f.ID, host: h, token: m.ProgressToken}
	if err := s.attach(r, c, p); err != nil || r.call != c {
		return err
	}
	params := c.params
	params.Arguments = p.Arguments
	submitted := s.rt.Submit(params, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		s.concluded(c, &outcome{result, err, receipt})
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	c.submitted = submitted
	if c.forgotten { // Its round may have expired before Submit returned.
		submitted.Cancel()
	}
	return nil
}

func (s *server) place(thread protocol.Thread) error {
	if thread == s.placed {
		return nil
	}
	if err := s.rt.Place(thread); err != nil {
		return protocol.AsError(err)
	}
	s.placed = thread
	return nil
}

// attach has a request wait for an earlier call that it goes on with, or else for
// the new one.
func (s *server) attach(r *request, c *call, p callParams) error {
	busy := s.door.Busy()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkUnusedLocked(r.id); err != nil {
		return err
	}
	if p.RequestState != "" {
		return s.resumeLocked(r, c.work, p)
	}
	s.releaseOutcomeLocked(c.params, c.work)
	if earlier := s.earlierLocked(r, c.params, c.work); earlier != nil {
		s.waitLocked(r, earlier)
		s.advanceLocked(earlier)
		return nil
	}
	if busy {
		s.door.Out.Send(s.refusal(r, protocol.Errorf(protocol.Busy, "too many calls are waiting; try again later")))
		return nil
	}
	if c.params.CallID == "" || s.calls[nameOf(c.params)] != nil { // a model may repeat an id
		c.params.CallID = s.newIDLocked()
	}
	s.calls[nameOf(c.params)] = c
	s.waitLocked(r, c)
	return nil
}

// releaseOutcomeLocked is for a new call with the work of one that has ended while
// the host was away with its question. That outcome is undelivered, so the
// runtime's rule for repeats decides what the new call gets.
func (s *server) releaseOutcomeLocked(params protocol.CallParams, w work) {
	c := s.left[w]
	if c == nil || c.outcome == nil || c == s.calls[nameOf(params)] {
		return
	}
	delete(s.left, w)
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
	r.call, c.waiting, s.requests[wire.Key(r.id)] = c, append(c.waiting, r), r
}

// leaveLocked forgets a request, and the state that it was answered with.
func (s *server) leaveLocked(r *request) {
	c, is := r.call, func(other *request) bool { return other == r }
	c.waiting, c.away = slices.DeleteFunc(c.waiting, is), slices.DeleteFunc(c.away, is)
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

// advanceLocked tells the waiting requests all that there is to tell.
func (s *server) advanceLocked(c *call) {
	if c.outcome == nil {
		s.askLocked(c)
		return
	}
	for o := c.outcome; len(c.waiting) > 0; o.receipt = (dyntools.Receipt{}) {
		r := c.waiting[0]
		s.leaveLocked(r)
		s.script.remember(c.params.Script, o.receipt)
		if o.err != nil {
			s.door.Out.Send(s.refusal(r, o.err), o.receipt)
		} else {
			s.door.Out.Send(s.resultLocked(r, o.result), o.receipt)
		}
	}
	if len(c.away) == 0 || s.door.Stopped() { // otherwise it is kept for the host's return
		s.forgetLocked(c)
	}
}

func (s *server) concluded(c *call, o *outcome) {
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

// forgetLocked ends all that the host can hear of a call.
func (s *server) forgetLocked(c *call) {
	if c.forgotten {
		return
	}
	c.forgotten = true
	delete(s.calls, nameOf(c.params))
	if s.left[c.work] == c {
		delete(s.left, c.work)
	}
	s.prompts.DropAll(c)
	s.dropRoundsLocked(c)
	if c.outcome != nil {
		c.outcome.receipt.Undelivered() // it is zero once it has gone out
	}
}
