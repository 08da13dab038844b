package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

type callParams struct {
	envelope
	roundParams
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// call is one call of the runtime, or an [errand] that makes several. It may span
// several requests.
type call struct {
	client *client
	method string // of its requests
	params protocol.CallParams
	mcp    protocol.MCPRequest // is what params.MCP points to
	thread protocol.Thread
	digest digest
	// elsewhere is nil if its thread works in the server's folder.
	elsewhere atomic.Pointer[elsewhere]
	// errand, if set, answers the request in place of one tool.
	errand    func(*errand) (jsontext.Value, error)
	submitted *dyntools.Request  // nil until the runtime has the call
	stop      context.CancelFunc // ends its goroutine, if it has one
	outcome   *outcome           // nil until it has ended
	// waiting are the requests that have no reply yet. The first carries the questions.
	waiting []*request
	// inRound are the requests that were answered with questions, until the host is back.
	inRound []*request
	// roots is set while the call waits for the host's roots.
	roots *rootsWait
	// watch is set if it is a call of job_status.
	watch *jobWatch
	// visits says that its thread is an earlier client's; see [server.followID].
	visits bool
	// earlyAnswers came with the call, for questions that a wrapped server has yet to ask.
	earlyAnswers map[string]jsontext.Value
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

// request is a client's message that waits for a call.
type request struct {
	id       string
	host     host
	out      outlet
	client   *client
	call     *call
	token    jsontext.Value // asks for progress notifications
	progress float64        // the last that it was sent
	logLevel string         // the least level that it wants since [sinceRounds], or "" for none
	joined   string         // the note that says so, if it has joined an earlier call
	state    string         // the requestState that it was answered with
	expiry   *time.Timer    // of that state
}

type callName struct{ thread, call string }

func nameOf(p protocol.CallParams) callName { return callName{p.ThreadID, p.CallID} }

// digest identifies a thread, a tool and arguments, whatever their spacing and order.
type digest struct {
	thread string
	work   [sha256.Size]byte
}

func digestOf(thread, tool string, arguments json.RawMessage) digest {
	if len(arguments) == 0 || jsontext.Value(arguments).Kind() == 'n' {
		arguments = json.RawMessage("{}")
	}
	return digest{thread, sha256.Sum256(append(encode(tool), normalized(arguments)...))}
}

// normalized returns a copy of a value with one spacing and order. Invalid JSON stays as it is.
func normalized(raw []byte) []byte {
	value := jsontext.Value(raw).Clone()
	_ = value.Format(jsontext.ReorderRawObjects(true))
	return value
}

// call admits a tools/call, or returns why not.
func (s *server) call(m message) error {
	p, h, err := paramsOf[callParams](m, "name and requestState are strings, and inputResponses is an object")
	if err != nil {
		return err
	}
	if strings.Contains(p.Name, "/") { // Only a relay has such a name, and only an errand may call one.
		return protocol.Errorf(protocol.UnknownTool, "unknown tool %.200q", p.Name)
	}
	meta := p.meta()
	c := s.newCall(m, h, meta)
	c.params.Tool = p.Name
	c.params.Arguments = p.Arguments
	c.params.Script = meta.script()
	c.params.HostCuts = h.isCodex() && c.params.Script == ""
	s.followID(c)
	c.digest = digestOf(c.thread.ID, p.Name, p.Arguments)
	if meta.ThreadID.value != "" && meta.Turn.value.ID != "" { // The host's id is unique only within its turn.
		c.params.CallID = meta.CallID.value
	}
	return s.admit(newRequest(m, h, meta), c, p.roundParams)
}

func (s *server) newCall(m message, h host, meta meta) *call {
	c := &call{client: m.from, method: m.Method, thread: s.threadOf(m.from, h, meta)}
	c.oneConversation = cmp.Or(meta.ThreadID.value, s.options.Thread) != "" && !m.from.isSessionless()
	c.params = protocol.CallParams{ThreadID: c.thread.ID, TurnID: cmp.Or(meta.Turn.value.ID, s.runID), MCP: &c.mcp}
	return c
}

func newRequest(m message, h host, meta meta) *request {
	r := &request{id: m.ID, host: h, out: m.out, client: m.from, token: meta.ProgressToken}
	if h.usesRounds() && severity(meta.LogLevel.value) >= 0 {
		r.logLevel = meta.LogLevel.value
	}
	return r
}

// admit has a request wait for the earlier call that it continues, or else starts c for it.
func (s *server) admit(r *request, c *call, p roundParams) error {
	hasThread := c.visits || p.RequestState != "" && r.client.isSessionless() // The state names the thread.
	if !hasThread {
		if err := s.place(c); err != nil {
			return err
		}
	}
	if err := s.attach(r, c, p); err != nil || r.call != c {
		return err
	}
	h := r.host
	var run func(context.Context, *call, host)
	switch {
	case c.errand != nil:
		run = s.runErrand
	case c.params.Tool == protocol.ToolJobStatus:
		run = s.runJobStatus
	case s.needsRoots(c, h):
		run = s.submitInRoot
	default:
		s.submit(c)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.goLocked(c, func(ctx context.Context) { run(ctx, c, h) })
	return nil
}

// goLocked runs the part of a call that waits. Its context ends when the call is
// forgotten, or the server released.
func (s *server) goLocked(c *call, work func(context.Context)) {
	if c.forgotten || s.alive.Err() != nil {
		return
	}
	ctx, stop := context.WithCancel(s.alive)
	c.stop = stop
	s.work.Go(func() {
		defer s.door.Wake()
		defer stop()
		work(ctx)
	})
}

func (s *server) submit(c *call) {
	submitted := s.rt.Submit(c.params, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		s.callEnded(c, &outcome{result, err, receipt})
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.client.kind == onStdio { // Over HTTP they are needed if the call is cut off.
		c.params.Arguments = nil
	}
	c.submitted = submitted
	if c.forgotten && c.outcome == nil { // It may have been given up before Submit returned.
		submitted.Cancel()
	}
}

// attach has a request wait for the earlier call that it continues, or else for c.
func (s *server) attach(r *request, c *call, p roundParams) error {
	busy := s.door.Busy()
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.wasOvertakenLocked() {
		r.client.script.retract(c.params.Script)
		r.out.End()
		return nil
	}
	if p.RequestState == "" && s.rejoinLocked(r, c.digest) {
		s.cutOff.take(c.params)
		return nil
	}
	if err := r.client.checkUnusedLocked(r.id); err != nil {
		return err
	}
	if p.RequestState != "" {
		return s.resumeLocked(r, c.digest, p)
	}
	s.releaseOutcomeLocked(c.params, c.digest)
	if earlier := s.earlierLocked(r, c.params, c.digest); earlier != nil {
		earlier.earlyAnswers = p.InputResponses
		s.waitLocked(r, earlier)
		s.advanceLocked(earlier)
		return nil
	}
	if busy || r.client.isSessionless() && len(s.rounds) > s.options.Limits.QueuedCalls/2 {
		send(r.out, s.refusal(r, c, protocol.Errorf(protocol.Busy, "too many calls are waiting; try again later")))
		return nil
	}
	if note := s.cutOff.take(c.params); note != "" {
		send(r.out, s.failedResult(r, note))
		return nil
	}
	c.earlyAnswers = p.InputResponses
	c.mcp.LogLevel = r.leastLevelLocked()
	s.registerLocked(c)
	s.waitLocked(r, c)
	return nil
}

// registerLocked gives a call an id, unless it has one, and lets its events find it.
func (s *server) registerLocked(c *call) {
	if c.params.CallID == "" || s.calls[nameOf(c.params)] != nil { // A model may repeat an id.
		c.params.CallID = s.newIDLocked()
	}
	s.calls[nameOf(c.params)] = c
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

func (s *server) waitLocked(r *request, c *call) {
	r.call = c
	if out, ok := r.out.(*response); ok {
		out.call = c
	}
	c.waiting = append(c.waiting, r)
	r.client.requests[wire.Key(r.id)] = r
}

// leaveLocked forgets a request, and the state that it was answered with.
func (s *server) leaveLocked(r *request) {
	c := r.call
	isRequest := func(other *request) bool { return other == r }
	c.waiting = slices.DeleteFunc(c.waiting, isRequest)
	c.inRound = slices.DeleteFunc(c.inRound, isRequest)
	if key := wire.Key(r.id); r.client.requests[key] == r {
		delete(r.client.requests, key)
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
		r.client.script.remember(c.params.Script, o.receipt)
		if o.err != nil {
			r.out.Send(s.refusal(r, c, o.err), o.receipt)
		} else {
			r.out.Send(s.resultLocked(r, o.result), o.receipt)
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
	if c.watch != nil && c.watch.withholdsLocked(o) || s.delaysHandleLocked(c, o) {
		return
	}
	if open := s.prompts.Of(c); errors.Is(o.err, protocol.Detached) && len(open) > 0 {
		const advice = "it waits for an answer. Give that with %s, then make the call again"
		o.err = protocol.Errorf(protocol.Detached, advice, s.answerCommand(open[0].ID))
	}
	c.outcome = o
	if o.result.Handle != "" && c.client.isSessionless() {
		s.cutOff.addJob(c.params, o.result.Handle)
	}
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
	if c.stop != nil {
		c.stop()
	}
	if c.outcome != nil {
		c.outcome.receipt.Undelivered() // This does nothing if the outcome was sent.
	}
}
