package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const instructions = "A tool may wait for a person's approval or answer. " +
	"If a call is refused, do not repeat it or work around the refusal. " +
	"If a tool reports that its outcome is unknown, check whether it took effect before you call it again."

// sdk is the SDK's session, and the transport that it runs on. The SDK's own
// transports hang up on a bad line and drop what is in flight at the end of input.
//
// Only the reader uses it, one request at a time, and none of them waits for
// anything. The host's ids, which the SDK might round, never reach it.
type sdk struct {
	info     *mcp.Implementation
	session  *mcp.ServerSession
	requests chan *jsonrpc.Request
	replies  chan *jsonrpc.Response
	open     context.Context // ends when the transport is closed
	close    context.CancelFunc

	// These are set while the reader waits for a reply.
	initialized host // by initialize; zero before that
	identified  host // by the params that identify last accepted

	accepted jsontext.Value // those params
}

func connectSDK(ctx context.Context, info protocol.Peer, usage string) (k *sdk, err error) {
	k = &sdk{requests: make(chan *jsonrpc.Request), replies: make(chan *jsonrpc.Response, 1)}
	k.open, k.close = context.WithCancel(context.Background())
	k.info = &mcp.Implementation{Name: info.Name, Version: info.Version}
	server := mcp.NewServer(k.info, &mcp.ServerOptions{
		Instructions: strings.TrimSpace(instructions + "\n\n" + usage),
		Capabilities: &mcp.ServerCapabilities{
			Tools:        &mcp.ToolCapabilities{ListChanged: true},
			Experimental: map[string]any{codexSandboxState: struct{}{}},
		},
	})
	server.AddReceivingMiddleware(k.intercept)
	k.session, err = server.Connect(context.WithoutCancel(ctx), k, nil)
	return k, err
}

func (k *sdk) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch r := request.(type) {
		case *mcp.ListToolsRequest:
			k.identified = newHost(r.ProtocolVersion(), r.ClientInfo(), r.ClientCapabilities())
			return &mcp.ListToolsResult{}, nil
		case *mcp.ServerRequest[*mcp.DiscoverParams]:
			// Between two rounds no request is in flight, so Codex cannot report an
			// interrupt, and a late approval would run. When refused, it uses initialize.
			if info := r.ClientInfo(); info != nil && info.Name == codexName {
				return nil, protocol.Errorf(protocol.UnknownMethod, "Codex is served through initialize")
			}
		}
		result, err := next(ctx, method, request)
		if agreed, ok := result.(*mcp.InitializeResult); ok && err == nil {
			hello := k.session.InitializeParams()
			k.initialized = newHost(agreed.ProtocolVersion, hello.ClientInfo, hello.Capabilities)
		}
		return result, err
	}
}

// envelope is what the params of all requests share.
type envelope struct {
	Meta optional[meta] `json:"_meta"`
}

func (e envelope) meta() meta { return e.Meta.value }

// identify returns the host that made a request which the SDK does not answer. It
// has the SDK check the request's _meta, or that initialize came first, by sending it
// a tools/list. That costs more than a call, so the same _meta is not checked twice in a row.
func (k *sdk) identify(m meta) (host, error) {
	revision, _ := wire.Decode[string](m.Revision)
	if k.initialized != (host{}) && revision < sinceRounds {
		return k.initialized, nil
	}
	params := encode(struct {
		Meta clientMeta `json:"_meta"`
	}{m.clientMeta})
	if !bytes.Equal(params, k.accepted) {
		if _, err := k.ask(methodList, params); err != nil {
			return host{}, err
		}
		k.accepted = params
	}
	return k.identified, nil
}

// ask waits for the SDK's reply to a request.
func (k *sdk) ask(method string, params jsontext.Value) (jsontext.Value, error) {
	id, _ := jsonrpc.MakeID("request") // It cannot fail for a string.
	select {
	case k.requests <- &jsonrpc.Request{ID: id, Method: method, Params: json.RawMessage(params)}:
	case <-k.open.Done():
	}
	select {
	case reply := <-k.replies:
		return jsontext.Value(reply.Result), reply.Error
	case <-k.open.Done():
		return nil, protocol.Errorf(protocol.Fenced, "the server is ending")
	}
}

func (k *sdk) Connect(context.Context) (mcp.Connection, error) { return k, nil }

func (k *sdk) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case request := <-k.requests:
		return request, nil
	case <-k.open.Done():
		return nil, io.EOF
	}
}

func (k *sdk) Write(_ context.Context, m jsonrpc.Message) error {
	if reply, ok := m.(*jsonrpc.Response); ok { // The SDK has no cause to send anything else.
		k.replies <- reply
	}
	return nil
}

func (k *sdk) Close() error {
	k.close()
	return nil
}

func (*sdk) SessionID() string { return "" }
