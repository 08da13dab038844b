package rpc

import (
	"cmp"
	"context"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Handle is the connection's handler.
func (s *server) Handle(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) {
	s.handle(request)
}

// handle lets a message take effect before the next is read. It waits neither
// for a tool nor for the host: replies go through the runtime's queue.
func (s *server) handle(request *jsonrpc2.Request) {
	s.handling.Lock()
	defer s.handling.Unlock()
	switch f := s.stream.current; {
	case s.closed:
	case f.err != nil:
		s.post(request.ID, nil, f.err)
	case request.Notif:
		s.observe(request, f)
	default:
		s.dispatch(request, f)
	}
}

// observe takes a message with no id. A request that raises a fence is acted on
// even so, since the host believes that the calls have stopped.
func (s *server) observe(request *jsonrpc2.Request, f frame) {
	switch request.Method {
	case protocol.MethodTurnInterrupt, protocol.MethodThreadClose, protocol.MethodWorkspaceClose:
		s.options.Log.Warn().Str("method", request.Method).Msg("a request has no id, so it gets no reply")
		s.dispatch(request, f)
	case protocol.MethodToolCall, protocol.MethodInitialize, protocol.MethodToolsList, protocol.MethodToolsetsList, protocol.MethodStatus,
		protocol.MethodThreadDeclare, protocol.MethodProgramStart, protocol.MethodProgramOutput, protocol.MethodInteractionList,
		protocol.MethodInteractionResolve, protocol.MethodCallList, protocol.MethodInitStart, protocol.MethodInitRead,
		protocol.MethodInitCancel, protocol.MethodShutdown:
		s.options.Log.Warn().Str("method", request.Method).Msg("a request has no id, so it was ignored")
	default:
		if err := s.rt.Observe(request.Method, []byte(f.params)); err != nil {
			s.options.Log.Warn().Err(err).Str("method", request.Method).Msg("a notification was ignored")
		}
	}
}

func (s *server) dispatch(request *jsonrpc2.Request, f frame) {
	rt, id := s.rt, request.ID
	switch request.Method {
	case protocol.MethodToolCall:
		s.call(id, f)
	case protocol.MethodInitialize:
		s.initialize(id, f)
	case protocol.MethodToolsList:
		rt.Tools().Then(func(list protocol.ToolList, err error) { s.reply(id, list, err) })
	case protocol.MethodToolsetsList:
		answer(s, id, f, rt.Toolsets)
	case protocol.MethodStatus:
		s.post(id, rt.Status(), nil)
	case protocol.MethodThreadDeclare:
		s.declare(id, f)
	case protocol.MethodProgramStart:
		answer(s, id, f, rt.StartProgram)
	case protocol.MethodProgramOutput:
		answer(s, id, f, rt.ProgramOutput)
	case protocol.MethodTurnInterrupt:
		answer(s, id, f, func(p protocol.TurnParams) *drained { return rt.Interrupt(p.ThreadID, p.TurnID) })
	case protocol.MethodThreadClose:
		answer(s, id, f, func(p protocol.ThreadParams) *drained { return rt.CloseThread(p.ThreadID) })
	case protocol.MethodWorkspaceClose:
		answer(s, id, f, func(p protocol.WorkspaceParams) *drained { return rt.CloseWorkspace(p.WorkspaceID) })
	case protocol.MethodInteractionList:
		answer(s, id, f, listing(s, rt.Interactions))
	case protocol.MethodInteractionResolve:
		answer(s, id, f, s.resolve)
	case protocol.MethodCallList:
		answer(s, id, f, listing(s, rt.Calls))
	case protocol.MethodInitStart:
		answer(s, id, f, rt.StartInit)
	case protocol.MethodInitRead:
		answer(s, id, f, rt.ReadInit)
	case protocol.MethodInitCancel:
		answer(s, id, f, rt.CancelInit)
	case protocol.MethodShutdown:
		s.shutdown = rt.Shutdown()
		s.shutdown.Then(func(result protocol.Empty, err error) { s.reply(id, result, err) })
	default:
		s.post(id, nil, protocol.Errorf(protocol.UnknownMethod, "there is no method %.200q", request.Method))
	}
}

type drained = dyntools.Pending[protocol.Empty]

// answer replies with what a method of the runtime makes of the params.
func answer[P, R any](s *server, id jsonrpc2.ID, f frame, method func(P) *dyntools.Pending[R]) {
	var params P
	if err := decodeParams(f.params, &params); err != nil {
		s.post(id, nil, err)
		return
	}
	method(params).Then(func(result R, err error) { s.reply(id, result, err) })
}

// post queues a reply that is known at once.
func (s *server) post(id jsonrpc2.ID, result any, err error) {
	s.rt.Post(len(id.Str), func() { s.reply(id, result, err) })
}

// initialize holds the reader until its counts are known, so that its reply is
// the first.
func (s *server) initialize(id jsonrpc2.ID, f frame) {
	var params protocol.InitializeParams
	if err := decodeParams(f.params, &params); err != nil {
		s.post(id, nil, err)
		return
	}
	if params.ClientInfo != nil {
		s.client = params.ClientInfo.Name
	}
	reconciled, err := s.rt.Reconciled().Wait(s.ctx)
	s.post(id, protocol.InitializeResult{
		ServerInfo: s.options.ServerInfo, ProtocolVersion: protocol.Version, AgentID: s.rt.Agent(), Reconciled: reconciled,
	}, err)
}

func (s *server) declare(id jsonrpc2.ID, f frame) {
	var params protocol.DeclareParams
	if decodeParams(f.params, &params) == nil && params.Format == protocol.FormatResponses {
		answer(s, id, f, s.rt.DeclareResponses)
	} else {
		answer(s, id, f, s.rt.Declare)
	}
}

func (s *server) call(id jsonrpc2.ID, f frame) {
	params, err := f.callParams()
	if err == nil && s.throttle.Refuses() {
		err = protocol.Errorf(protocol.Busy, "too many calls are waiting")
	}
	if err != nil {
		s.post(id, nil, err)
		return
	}
	s.rt.Submit(params, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		s.throttle.CallEnded()
		s.sign(receipt, s.replyToCall(id, result, err))
	})
}

func (s *server) resolve(params protocol.ResolveParams) *dyntools.Pending[protocol.Resolved] {
	params.By = cmp.Or(params.By, s.client)
	return s.rt.Resolve(params)
}
