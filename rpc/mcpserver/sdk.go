package mcpserver

import (
	"context"
	"encoding/json"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const instructions = "A tool may wait for a person's approval or answer. If a call is refused, do not repeat it or work around the refusal. " +
	"If a tool reports that its outcome is unknown, check whether it took effect before you call it again."

// sdk is the SDK's session, and the transport that it runs on. The SDK's own
// transports hang up on a bad line and drop what is in flight at the end of input.
type sdk struct {
	server  *server
	session *mcp.ServerSession
	// id is that of each request that waits for its reply. There is one at a time,
	// and the host's own id, which the SDK might round, is put back afterwards.
	id       jsonrpc.ID
	incoming chan jsonrpc.Message
	replies  chan *jsonrpc.Response
	closed   chan struct{}
	close    func()
	// vetted is who made the call that was last replied to.
	vetted host
}

func (s *server) connectSDK() (k *sdk, err error) {
	k = &sdk{server: s, incoming: make(chan jsonrpc.Message), replies: make(chan *jsonrpc.Response, 1), closed: make(chan struct{})}
	k.close = sync.OnceFunc(func() { close(k.closed) })
	k.id, _ = jsonrpc.MakeID(s.run) // a string is an id
	info := s.options.ServerInfo
	server := mcp.NewServer(&mcp.Implementation{Name: info.Name, Version: info.Version}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Experimental: map[string]any{codexSandboxState: struct{}{}}},
	})
	server.AddReceivingMiddleware(k.intercept)
	k.session, err = server.Connect(context.WithoutCancel(s.ctx), k, nil)
	return k, err
}

func (k *sdk) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch request := request.(type) {
		case *mcp.CallToolRequest:
			k.vetted = hostOf(request)
			return &mcp.CallToolResult{}, nil
		case *mcp.ListToolsRequest:
			return k.server.list(request.Params)
		case *mcp.ServerRequest[*mcp.DiscoverParams]:
			// Between two rounds Codex does not report an interrupt, so a late approval
			// would still run. Refused, it falls back to a handshake, and then does.
			if info := request.ClientInfo(); info != nil && info.Name == codexName {
				return nil, protocol.Errorf(protocol.UnknownMethod, "Codex is served through initialize")
			}
		}
		return next(ctx, method, request)
	}
}

// vet has the SDK check a call against the revision and the handshake.
func (k *sdk) vet(p callParams) (host, error) {
	if _, err := k.ask(methodCall, encode(callParams{Name: p.Name, Meta: p.Meta})); err != nil {
		return host{}, err
	}
	return k.vetted, nil
}

// ask waits for the SDK's reply to a request.
func (k *sdk) ask(method string, params jsontext.Value) (jsontext.Value, error) {
	k.send(&jsonrpc.Request{ID: k.id, Method: method, Params: json.RawMessage(params)})
	select {
	case reply := <-k.replies:
		return jsontext.Value(reply.Result), reply.Error
	case <-k.closed:
		return nil, protocol.Errorf(protocol.Fenced, "the server is ending")
	}
}

// tell passes on a notification, or a request that stays open.
func (k *sdk) tell(f frame) {
	value, _ := decode[any](f.ID)
	id, _ := jsonrpc.MakeID(value) // none for a notification
	k.send(&jsonrpc.Request{ID: id, Method: f.Method, Params: json.RawMessage(f.Params)})
}

func (k *sdk) send(request *jsonrpc.Request) {
	select {
	case k.incoming <- request:
	case <-k.closed:
	}
}

func (k *sdk) Connect(context.Context) (mcp.Connection, error) { return k, nil }

func (k *sdk) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case m := <-k.incoming:
		return m, nil
	case <-k.closed:
		return nil, io.EOF
	}
}

func (k *sdk) Write(_ context.Context, m jsonrpc.Message) error {
	out := k.server.out
	switch m := m.(type) {
	case *jsonrpc.Request: // it sends only notifications
		out.put(notification(m.Method, m.Params))
	case *jsonrpc.Response:
		switch {
		case m.ID == k.id:
			k.replies <- m
		case m.Error != nil:
			out.put(failure(encode(m.ID.Raw()), m.Error))
		default:
			out.put(success(encode(m.ID.Raw()), m.Result))
		}
	}
	out.wake(k.server.rt)
	return nil
}

func (k *sdk) Close() error {
	k.close()
	return nil
}

func (*sdk) SessionID() string { return "" }
