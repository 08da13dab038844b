package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/sync/semaphore"
)

const (
	// firstRequest keeps our ids apart from those of the server's own requests,
	// which a noisy server may print.
	firstRequest = 1_000_000
	// postTimeout bounds the sending of a message that has no reply.
	postTimeout = time.Second
	// maxAbandoned is how many cancelled calls a session remembers before it is
	// replaced.
	maxAbandoned = 1024
	// backlog is how many questions, and how many progress reports, wait for a call.
	backlog = 64
	// seats is more than the calls that a session ever has at once.
	seats = 1 << 30
)

// link carries a session's messages. It hands what comes to [session.receive].
type link interface {
	// request sends an exchange's request. Over stdio it returns as soon as the request
	// is on its way, and over HTTP it stays to read the reply. Its error is an
	// [*untakenError] unless the server may have the request.
	request(x *exchange) error
	// post sends a notification or a response.
	post(ctx context.Context, message jsonrpc.Message) error
	// deliver returns nil once the server has been handed a notification. It keeps
	// trying until ctx ends or that cannot happen, and tells failed of each failed try.
	deliver(ctx context.Context, message jsonrpc.Message, failed func(error)) error
	// close returns when nothing of the link is left.
	close()
}

// session is one run of a program, or one conversation with an HTTP endpoint.
type session struct {
	link   link
	stdio  bool
	secret string // the connection's variable, as the program got it
	// stderr returns the end of a program's, as a clause for an error.
	stderr func() string
	// ctx ends with the session, and its cause says why.
	ctx    context.Context
	end    context.CancelCauseFunc
	closed chan struct{}
	// relist asks for the tools to be listed again.
	relist func()
	// listening is called once the server's stream of notices is open.
	listening func()
	// room is held whole by a call that must be the only one.
	room *semaphore.Weighted
	// sending ends when cancellations are given up, which may be after ctx has ended.
	sending       context.Context
	cancellations sync.WaitGroup // those on their way
	warn          func(string)

	revision atomic.Value // a string, once the handshake is over
	notifies bool         // the server says when its tools change
	listed   atomic.Bool  // it has listed its tools
	looped   atomic.Bool  // its last list repeated a cursor

	mu        sync.Mutex
	sent      int64
	exchanges map[jsonrpc.ID]*exchange
	questions map[jsonrpc.ID]*question
	abandoned int
	users     int
	retired   bool
}

// exchange is a request and all that belongs to it.
type exchange struct {
	request *jsonrpc.Request
	tool    string // the server's name of the tool, if it is a call
	header  http.Header
	// ctx ends when the reply has come, or nobody waits for it any longer.
	ctx       context.Context
	end       context.CancelCauseFunc
	reply     chan *jsonrpc.Response
	progress  chan string
	questions chan *question
	// unwritten is set if the program's stdin was closed before any of the request got in.
	unwritten atomic.Bool

	// The session's lock guards these.
	abandoned bool // it was cancelled, and the server has not said that it ended
	asking    int  // its questions that the server still waits on
}

func newSession(ctx context.Context, relist func()) *session {
	s := &session{
		closed: make(chan struct{}), relist: relist, stderr: func() string { return "" }, room: semaphore.NewWeighted(seats),
		exchanges: map[jsonrpc.ID]*exchange{}, questions: map[jsonrpc.ID]*question{},
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.sending = s.ctx
	s.warn = func(string) {}
	s.revision.Store("")
	return s
}

func (s *session) modern() bool { return s.revision.Load() == modernRevision }

// use counts a user, unless the session takes no more.
func (s *session) use() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired || s.ctx.Err() != nil {
		return false
	}
	s.users++
	return true
}

func (s *session) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	s.endIfSpentLocked()
}

// retire makes the session end once its present users are done.
func (s *session) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	s.endIfSpentLocked()
}

// admit takes some of the session's capacity for a call. It reports false if that is not
// free within the limit.
func (s *session) admit(ctx context.Context, weight int64, limit time.Duration) bool {
	if s.room.TryAcquire(weight) { // This spares nearly every call a timer.
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return s.room.Acquire(ctx, weight) == nil
}

var (
	errReplaced = errors.New("its session was replaced")
	errAnswered = errors.New("it has answered")
)

func (s *session) endIfSpentLocked() {
	if s.retired && s.users == 0 {
		s.end(errReplaced)
	}
}

// begin numbers a request. The exchange does not take the caller's context, so
// that [session.run] alone decides how it ends.
func (s *session) begin(method string, p params) *exchange {
	s.mu.Lock()
	s.sent++
	number := firstRequest + s.sent
	s.mu.Unlock()
	if s.modern() || method == methodDiscover {
		p.Meta = meta{ProtocolVersion: modernRevision, ClientInfo: clientInfo(), Capabilities: json.RawMessage(capabilities)}
	}
	x := &exchange{tool: p.Name, reply: make(chan *jsonrpc.Response, 1)}
	if method == methodCall {
		p.Meta.ProgressToken = number
		x.progress, x.questions = make(chan string, backlog), make(chan *question, backlog)
	}
	x.request = &jsonrpc.Request{ID: requestID(number), Method: method, Params: encode(p)}
	x.ctx, x.end = context.WithCancelCause(s.ctx)
	return x
}

// fetch makes a request that has no questions or progress, and decodes its result.
func (s *session) fetch(ctx context.Context, method string, p params, result any) error {
	raw, err := s.run(ctx, s.begin(method, p), nil)
	if err != nil {
		return err
	}
	return readResult(raw, result)
}

// run sends a request once, and waits for its result. A call gives attend, which
// runs until the exchange is over, or says why to give it up. A call that is given
// up is cancelled at the server.
func (s *session) run(ctx context.Context, x *exchange, attend func() error) (json.RawMessage, error) {
	if err := context.Cause(ctx); err != nil {
		x.end(err)
		return nil, &untakenError{err: err}
	}
	s.mu.Lock()
	s.exchanges[x.request.ID] = x
	s.mu.Unlock()
	stopWatching := context.AfterFunc(ctx, func() { x.end(context.Cause(ctx)) })
	defer stopWatching()

	sent := make(chan error, 1)
	if s.stdio {
		sent <- s.send(x)
	} else {
		go func() { sent <- s.send(x) }() // It stays to read the reply.
	}
	if attend != nil {
		if err := attend(); err != nil {
			x.end(err)
		}
	}
	<-x.ctx.Done()
	err := <-sent
	select {
	case response := <-x.reply:
		return response.Result, response.Error
	default:
	}
	if x.unwritten.Load() {
		err = s.unsent(x)
	}
	if isRPCError(err) || isUntaken(err) {
		s.forget(x)
		return nil, err
	}
	s.abandon(x)
	return nil, context.Cause(x.ctx)
}

// send hands a request to the link, and ends its exchange if that fails.
func (s *session) send(x *exchange) error {
	err := s.link.request(x)
	if err != nil {
		x.end(err)
	}
	return err
}

// unsent returns the error of an exchange that ended before its request was written.
func (s *session) unsent(x *exchange) error {
	return &untakenError{err: context.Cause(x.ctx), stale: s.ctx.Err() != nil}
}

func (s *session) forget(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.exchanges, x.request.ID)
}

// abandon cancels a call. An older server may still ask a question for it, so it
// is remembered until the server ends it.
func (s *session) abandon(x *exchange) {
	isCall := x.request.Method == methodCall
	s.mu.Lock()
	if s.exchanges[x.request.ID] == x && isCall && !s.modern() {
		x.abandoned, s.abandoned = true, s.abandoned+1
		s.retired = s.retired || s.abandoned > maxAbandoned
		x.request.Params = nil
	} else {
		delete(s.exchanges, x.request.ID)
	}
	s.mu.Unlock()
	if !isCall || s.ctx.Err() != nil {
		return
	}
	if s.stdio || !s.modern() { // else the end of its HTTP request has cancelled it
		s.cancel(x)
	}
	if s.stdio {
		s.relist() // a list shows whether the program still answers
	}
}

// post sends what needs no reply. A link that is broken shows in the requests.
func (s *session) post(message jsonrpc.Message) {
	ctx, cancel := context.WithTimeout(s.ctx, postTimeout)
	defer cancel()
	_ = s.link.post(ctx, message)
}

// receive takes a message from the server. from is the exchange on whose stream
// it came, if the link knows. It never waits for a call.
func (s *session) receive(message jsonrpc.Message, from *exchange) {
	switch m := message.(type) {
	case *jsonrpc.Response:
		s.settle(m)
	case *jsonrpc.Request:
		switch {
		case !m.IsCall():
			s.notice(m)
		case m.Method == "ping":
			s.post(&jsonrpc.Response{ID: m.ID, Result: json.RawMessage("{}")})
		case m.Method == methodElicit:
			s.elicit(m, from)
		default:
			s.post(refusal(m.ID, jsonrpc.CodeMethodNotFound, "This client does not offer "+m.Method+"."))
		}
	}
}

func (s *session) settle(response *jsonrpc.Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.exchanges[response.ID]
	if x == nil {
		return
	}
	delete(s.exchanges, response.ID)
	if x.abandoned {
		s.abandoned--
	}
	if x.asking > 0 {
		maps.DeleteFunc(s.questions, func(_ jsonrpc.ID, q *question) bool { return q.exchange == x })
	}
	x.reply <- response
	x.end(errAnswered)
}

func (s *session) notice(m *jsonrpc.Request) {
	switch m.Method {
	case "notifications/tools/list_changed":
		s.relist()
	case "notifications/subscriptions/acknowledged":
		s.listening()
	case "notifications/progress":
		s.report(m.Params)
	case methodCancel:
		var c cancellation
		if decode(m.Params, &c) == nil {
			id, _ := jsonrpc.MakeID(c.RequestID) // a faulty one names nothing
			s.withdraw(id)
			s.endSubscription(id)
		}
	}
}
