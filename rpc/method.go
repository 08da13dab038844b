package rpc

import (
	"cmp"
	"context"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Handle lets a message take effect before the next is read. It waits neither
// for a tool nor for the host: replies go through the runtime's queue.
func (s *server) Handle(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) {
	s.door.Handle(func() {
		if request.Notif {
			s.observe(request)
		} else {
			s.dispatch(request)
		}
	})
}

// observe takes a message with no id. A request that raises a fence is acted on
// even so, since the host believes that the calls have stopped.
func (s *server) observe(request *jsonrpc2.Request) {
	switch request.Method {
	case protocol.MethodTurnInterrupt, protocol.MethodThreadClose, protocol.MethodWorkspaceClose:
		s.options.Log.Warn().Str("method", request.Method).Msg("a request has no id, so it gets no reply")
		s.dispatch(request)
	case protocol.MethodToolCall, protocol.MethodInitialize, protocol.MethodToolsList, protocol.MethodToolsetsList,
		protocol.MethodStatus, protocol.MethodThreadDeclare, protocol.MethodProgramStart, protocol.MethodProgramOutput,
		protocol.MethodInteractionList, protocol.MethodInteractionResolve, protocol.MethodCallList,
		protocol.MethodInitStart, protocol.MethodInitRead, protocol.MethodInitCancel, protocol.MethodShutdown:
		s.options.Log.Warn().Str("method", request.Method).Msg("a request has no id, so it was ignored")
	default:
		if err := s.rt.Observe(request.Method, *request.Params); err != nil {
			s.options.Log.Warn().Err(err).Str("method", request.Method).Msg("a notification was ignored")
		}
	}
}

func (s *server) dispatch(request *jsonrpc2.Request) {
	rt := s.rt
	switch request.Method {
	case protocol.MethodToolCall:
		s.call(request)
	case protocol.MethodInitialize:
		s.initialize(request)
	case protocol.MethodToolsList:
		rt.Tools().Then(func(list protocol.ToolList, err error) { s.reply(request.ID, list, err) })
	case protocol.MethodToolsetsList:
		answer(s, request, rt.Toolsets)
	case protocol.MethodStatus:
		s.post(request.ID, rt.Status(), nil)
	case protocol.MethodThreadDeclare:
		s.declare(request)
	case protocol.MethodProgramStart:
		answer(s, request, rt.StartProgram)
	case protocol.MethodProgramOutput:
		answer(s, request, rt.ProgramOutput)
	case protocol.MethodTurnInterrupt:
		answer(s, request, func(p protocol.TurnParams) *drained { return rt.Interrupt(p.ThreadID, p.TurnID) })
	case protocol.MethodThreadClose:
		answer(s, request, func(p protocol.ThreadParams) *drained { return rt.CloseThread(p.ThreadID) })
	case protocol.MethodWorkspaceClose:
		answer(s, request, func(p protocol.WorkspaceParams) *drained { return rt.CloseWorkspace(p.WorkspaceID) })
	case protocol.MethodInteractionList:
		answer(s, request, listing(s, rt.Interactions))
	case protocol.MethodInteractionResolve:
		answer(s, request, s.resolve)
	case protocol.MethodCallList:
		answer(s, request, listing(s, rt.Calls))
	case protocol.MethodInitStart:
		answer(s, request, rt.StartInit)
	case protocol.MethodInitRead:
		answer(s, request, rt.ReadInit)
	case protocol.MethodInitCancel:
		answer(s, request, rt.CancelInit)
	case protocol.MethodShutdown:
		s.shutdown = rt.Shutdown()
		s.shutdown.Then(func(result protocol.Empty, err error) { s.reply(request.ID, result, err) })
	default:
		s.post(request.ID, nil, protocol.Errorf(protocol.UnknownMethod, "there is no method %.200q", request.Method))
	}
}

type drained = dyntools.Pending[protocol.Empty]

// answer replies with what a method of the runtime makes of the params.
func answer[P, R any](s *server, request *jsonrpc2.Request, method func(P) *dyntools.Pending[R]) {
	var params P
	if err := decodeParams(request, &params); err != nil {
		s.post(request.ID, nil, err)
		return
	}
	id := request.ID // The request itself must not be kept, since its params may be large.
	method(params).Then(func(result R, err error) { s.reply(id, result, err) })
}

// post queues a reply that is known at once.
func (s *server) post(id jsonrpc2.ID, result any, err error) {
	s.rt.Post(len(id.Str), func() { s.reply(id, result, err) })
}

// initialize holds the reader until its counts are known, so that its reply is
// the first.
func (s *server) initialize(request *jsonrpc2.Request) {
	var params protocol.InitializeParams
	if err := decodeParams(request, &params); err != nil {
		s.post(request.ID, nil, err)
		return
	}
	if params.ClientInfo != nil {
		s.client = params.ClientInfo.Name
	}
	reconciled, err := s.rt.Reconciled().Wait(s.door.Context())
	s.post(request.ID, protocol.InitializeResult{
		ServerInfo:      s.options.ServerInfo,
		ProtocolVersion: protocol.Version,
		AgentID:         s.rt.Agent(),
		Reconciled:      reconciled,
	}, err)
}

func (s *server) declare(request *jsonrpc2.Request) {
	var params protocol.DeclareParams
	if decodeParams(request, &params) == nil && params.Format == protocol.FormatResponses {
		answer(s, request, s.rt.DeclareResponses)
	} else {
		answer(s, request, s.rt.Declare)
	}
}

func (s *server) call(request *jsonrpc2.Request) {
	id := request.ID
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

// listing counts a method's replies toward maxLists.
func listing[P, R any](s *server, method func(P) *dyntools.Pending[R]) func(P) *dyntools.Pending[R] {
	return func(params P) *dyntools.Pending[R] {
		s.lists.Add(1)
		page := method(params)
		page.Then(func(R, error) { s.lists.Add(-1) })
		return page
	}
}
