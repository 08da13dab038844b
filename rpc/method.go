package rpc

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// handler makes a request take effect, and sees to its reply.
type handler func(*jsonrpc2.Request)

// drained is the reply to a request that stops calls.
type drained = dyntools.Pending[protocol.Empty]

// methods returns the handler of each request of the protocol.
func (s *server) methods() map[string]handler {
	rt := s.rt
	interrupt := func(p protocol.TurnParams) *drained { return rt.Interrupt(p.ThreadID, p.TurnID) }
	closeThread := func(p protocol.ThreadParams) *drained { return rt.CloseThread(p.ThreadID) }
	closeWorkspace := func(p protocol.WorkspaceParams) *drained { return rt.CloseWorkspace(p.WorkspaceID) }
	return map[string]handler{
		protocol.MethodToolCall:           s.call,
		protocol.MethodInitialize:         decoding(s, s.initialize),
		protocol.MethodToolsList:          func(r *jsonrpc2.Request) { replyWith(s, r.ID, rt.Tools()) },
		protocol.MethodToolsetsList:       handlerOf(s, rt.Toolsets),
		protocol.MethodStatus:             func(r *jsonrpc2.Request) { s.post(r.ID, rt.Status(), nil) },
		protocol.MethodThreadDeclare:      s.declare,
		protocol.MethodProgramStart:       handlerOf(s, rt.StartProgram),
		protocol.MethodProgramOutput:      handlerOf(s, rt.ProgramOutput),
		protocol.MethodTurnInterrupt:      handlerOf(s, interrupt),
		protocol.MethodThreadClose:        handlerOf(s, closeThread),
		protocol.MethodWorkspaceClose:     handlerOf(s, closeWorkspace),
		protocol.MethodInteractionList:    handlerOf(s, listing(s, rt.Interactions)),
		protocol.MethodInteractionResolve: handlerOf(s, s.resolve),
		protocol.MethodCallList:           handlerOf(s, listing(s, rt.Calls)),
		protocol.MethodCallCancel:         handlerOf(s, s.cancel),
		protocol.MethodJobList:            handlerOf(s, listing(s, rt.Jobs)),
		protocol.MethodJobStop:            handlerOf(s, rt.StopJob),
		protocol.MethodInitStart:          handlerOf(s, rt.StartInit),
		protocol.MethodInitRead:           handlerOf(s, rt.ReadInit),
		protocol.MethodInitCancel:         handlerOf(s, rt.CancelInit),
		protocol.MethodShutdown:           s.shutDown,
	}
}

// Handle is the connection's handler. It lets a message take effect before the next
// is read. It waits neither for a tool nor for the host, since replies are queued.
func (s *server) Handle(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) {
	s.door.Handle(func() {
		switch handle := s.handlers[request.Method]; {
		case request.Notif:
			s.observe(request, handle)
		case handle == nil:
			err := protocol.Errorf(protocol.UnknownMethod, "there is no method %.200q", request.Method)
			s.post(request.ID, nil, err)
		default:
			handle(request)
		}
	})
}

// observe takes a message with no id. A request that raises a fence is acted on
// even so, since the host believes that the calls have stopped.
func (s *server) observe(request *jsonrpc2.Request, handle handler) {
	switch method := request.Method; {
	case method == protocol.MethodTurnInterrupt, method == protocol.MethodThreadClose,
		method == protocol.MethodWorkspaceClose:
		s.options.Log.Warn().Str("method", method).Msg("a request has no id, so it gets no reply")
		handle(request)
	case handle != nil:
		s.options.Log.Warn().Str("method", method).Msg("a request has no id, so it was ignored")
	default:
		if err := s.rt.Observe(method, *request.Params); err != nil {
			s.options.Log.Warn().Err(err).Str("method", method).Msg("a notification was ignored")
		}
	}
}

// decoding returns a handler that reads a request's params, and refuses malformed ones.
func decoding[P any](s *server, handle func(jsonrpc2.ID, P)) handler {
	return func(request *jsonrpc2.Request) {
		var params P
		if err := decodeParams(request, &params); err != nil {
			s.post(request.ID, nil, err)
			return
		}
		handle(request.ID, params)
	}
}

// handlerOf returns a handler that passes a request's params to a method of the runtime.
func handlerOf[P, R any](s *server, method func(P) *dyntools.Pending[R]) handler {
	return decoding(s, func(id jsonrpc2.ID, params P) { replyWith(s, id, method(params)) })
}

func replyWith[R any](s *server, id jsonrpc2.ID, pending *dyntools.Pending[R]) {
	pending.Then(func(result R, err error) { s.reply(id, result, err) })
}

func (s *server) shutDown(request *jsonrpc2.Request) {
	s.shutdown = s.rt.Shutdown()
	replyWith(s, request.ID, s.shutdown)
}

// post queues a reply that is known at once.
func (s *server) post(id jsonrpc2.ID, result any, err error) {
	s.rt.Post(len(id.Str), func() { s.reply(id, result, err) })
}

// initialize pauses reading until its counts are known, so that its reply comes first.
func (s *server) initialize(id jsonrpc2.ID, params protocol.InitializeParams) {
	if params.ClientInfo != nil {
		s.client = params.ClientInfo.Name
	}
	reconciled, err := s.rt.Reconciled().Wait(s.door.Context())
	s.post(id, protocol.InitializeResult{
		ServerInfo:      s.options.ServerInfo,
		ProtocolVersion: protocol.Version,
		AgentID:         s.rt.Agent(),
		Reconciled:      reconciled,
	}, err)
}

func (s *server) declare(request *jsonrpc2.Request) {
	var params protocol.DeclareParams
	if decodeParams(request, &params) == nil && params.Format == protocol.FormatResponses {
		handlerOf(s, s.rt.DeclareResponses)(request)
	} else {
		handlerOf(s, s.rt.Declare)(request)
	}
}

func (s *server) call(request *jsonrpc2.Request) {
	id := request.ID // The request itself must not be kept, since its params may be large.
	params, err := decodeCall(request)
	if err == nil && s.door.Busy() {
		err = protocol.Errorf(protocol.Busy, "too many calls are waiting")
	}
	if err != nil {
		s.post(request.ID, nil, err)
		return
	}
	s.rt.Submit(params, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		s.door.CallEnded()
		s.sign(receipt, s.replyToCall(id, result, err))
	})
}

func (s *server) resolve(params protocol.ResolveParams) *dyntools.Pending[protocol.Resolved] {
	params.By = cmp.Or(params.By, s.client)
	return s.rt.Resolve(params)
}

func (s *server) cancel(params protocol.CancelParams) *dyntools.Pending[protocol.CallRecord] {
	params.By = cmp.Or(params.By, s.client)
	return s.rt.Cancel(params)
}

// listing counts a method's replies toward maxLists.
func listing[P, R any](s *server, method func(P) *dyntools.Pending[R]) func(P) *dyntools.Pending[R] {
	return func(params P) *dyntools.Pending[R] {
		s.lists.Add(1)
		page := method(params)
		page.Then(func(R, error) { s.lists.Add(-1) })
		return page
	}
}

// callParams leaves the arguments in the line. The runtime copies them, and a second
// copy could be as large as the line limit.
type callParams struct {
	protocol.CallParams
	Arguments borrowed `json:"arguments"`
}

type borrowed []byte

func (b *borrowed) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	*b = borrowed(value)
	return err
}

// decodeCall reads the params of an item/tool/call. They are valid until the handler returns.
func decodeCall(request *jsonrpc2.Request) (protocol.CallParams, error) {
	var params callParams
	err := decodeParams(request, &params)
	params.CallParams.Arguments = []byte(params.Arguments)
	return params.CallParams, err
}

// decodeParams reads a request's params. Absent ones are empty.
func decodeParams(request *jsonrpc2.Request, into any) error {
	if *request.Params == nil {
		return nil
	}
	err := jsonv2.Unmarshal(*request.Params, into, protocol.Lenient())
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*jsonv2.SemanticError](err); ok && e.GoType != nil {
		field := "params" + strings.ReplaceAll(string(e.JSONPointer), "/", ".")
		field = strings.TrimPrefix(field, "params.")
		return protocol.Errorf(protocol.InvalidInput, "%s must be %s", field, describe(e.GoType))
	}
	return protocol.Errorf(protocol.InvalidInput, "params: %v", err)
}

func describe(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() {
		return "a time such as 2026-01-31T12:00:00Z"
	}
	kinds := map[reflect.Kind]string{
		reflect.String: "a string",
		reflect.Bool:   "true or false",
		reflect.Int:    "an integer",
		reflect.Slice:  "an array",
	}
	return cmp.Or(kinds[t.Kind()], "an object")
}
