package mcpserver

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// listPatience is how long a list waits for one wrapped server, unless a person is being asked.
const listPatience = 15 * time.Second

// errand answers a request about resources, prompts or completions. It asks one or more
// wrapped servers, each with a call that takes the runtime's ordinary path. The questions
// and progress of those calls count as those of the errand's own.
type errand struct {
	server *server
	call   *call
	ctx    context.Context
	host   host

	// The host is asked for its roots at most once.
	placing  sync.Once
	unplaced error
}

// errandParams are what the params of all such requests have.
type errandParams struct {
	envelope
	roundParams
}

// forwarded returns the params of a request without those that are for this server alone.
func forwarded(m message) object {
	params := objectOf(m.Params)
	delete(params, "_meta")
	delete(params, "inputResponses")
	delete(params, "requestState")
	return params
}

// startErrand admits a request that run answers on a goroutine of its own.
func (s *server) startErrand(m message, h host, p errandParams, run func(*errand) (jsontext.Value, error)) error {
	c := s.newCall(m, h, p.meta())
	c.errand = run
	c.digest = digestOf(c.thread.ID, m.Method, json.RawMessage(encode(forwarded(m))))
	return s.admit(newRequest(m, h, p.meta()), c, p.roundParams)
}

func (s *server) runErrand(ctx context.Context, c *call, h host) {
	result, err := c.errand(&errand{server: s, call: c, ctx: ctx, host: h})
	reply := &protocol.MCPReply{Result: json.RawMessage(result)}
	s.callEnded(c, &outcome{result: protocol.CallResult{MCP: reply}, err: err})
}

// serversWith returns the wrapped servers that take a method.
func (e *errand) serversWith(method string) []protocol.MCPServer {
	lacks := func(wrapped protocol.MCPServer) bool { return wrapped.Requests[method] == "" }
	return slices.DeleteFunc(e.server.awaitServers(e.ctx, e.call.folder()), lacks)
}

// ask makes a request of a wrapped server. The server's own error is a [*jsonrpc.Error].
func (e *errand) ask(wrapped protocol.MCPServer, method string, params object) (jsontext.Value, error) {
	if err := e.placeFor(wrapped); err != nil {
		return nil, err
	}
	return e.callRelay(e.ctx, wrapped.Requests[method], params)
}

// callRelay calls the tool that passes a request on, and waits for the server's reply.
func (e *errand) callRelay(ctx context.Context, relay string, params object) (jsontext.Value, error) {
	if err := stopped(ctx); err != nil {
		return nil, err
	}
	s := e.server
	s.mu.Lock()
	part := e.call.params
	part.CallID = s.newIDLocked()
	s.calls[nameOf(part)] = e.call
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, nameOf(part))
	}()
	part.Tool = relay
	part.Arguments = json.RawMessage(encode(params))

	ended := make(chan outcome, 1)
	submitted := s.rt.Submit(part, func(result protocol.CallResult, receipt dyntools.Receipt, err error) {
		receipt.Delivered() // The server's reply is not stored, so a retry has to ask again in any case.
		ended <- outcome{result: result, err: err}
	})
	select {
	case o := <-ended:
		return o.reply()
	case <-ctx.Done():
		submitted.Cancel()
		return nil, stopped(ctx)
	}
}

// reply returns the result in the outcome of a request to a wrapped server.
func (o outcome) reply() (jsontext.Value, error) {
	switch {
	case o.err != nil:
		return nil, o.err
	case o.result.MCP == nil:
		return nil, protocol.Errorf(protocol.Internal, "%s", o.result.Text())
	case o.result.MCP.Error != nil:
		sent, _ := wire.Decode[jsonrpc.Error](o.result.MCP.Error) // The server's client has parsed it.
		return nil, &sent
	}
	return jsontext.Value(o.result.MCP.Result), nil
}

// listing is what one wrapped server lists.
type listing struct {
	server  string
	entries []object
}

// listAll asks the servers for a list, all at once. One that fails or hangs is left out.
func (e *errand) listAll(servers []protocol.MCPServer, method string) []listing {
	if !e.host.usesRounds() { // A list is not worth a round.
		_ = e.placeFor(servers...) // If it fails, the servers still list what they have without the root.
	}
	ctx, cancel := context.WithCancel(e.ctx)
	listings := make([]listing, len(servers))
	var asking, timing sync.WaitGroup
	for i, wrapped := range servers {
		asking.Go(func() { listings[i] = e.listOne(ctx, wrapped, method) })
	}
	timing.Go(func() {
		defer cancel()
		e.losePatience(ctx)
	})
	asking.Wait()
	cancel()
	timing.Wait()
	return listings
}

func (e *errand) listOne(ctx context.Context, wrapped protocol.MCPServer, method string) listing {
	found := listing{server: wrapped.Name}
	if wrapped.Requests[method] == "" {
		return found
	}
	result, err := e.callRelay(ctx, wrapped.Requests[method], object{})
	if err != nil && e.ctx.Err() == nil && codeIn(err) != jsonrpc.CodeMethodNotFound {
		e.server.options.Log.Warn().Err(err).Str("server", wrapped.Name).Msg("the server is left out of " + method)
	}
	for _, entry := range objectOf(result).list(listMember(method)) {
		found.entries = append(found.entries, objectOf(entry))
	}
	return found
}

// losePatience returns after [listPatience], or later if a question is open then.
func (e *errand) losePatience(ctx context.Context) {
	for isAsking := true; isAsking; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(listPatience):
		}
		e.server.mu.Lock()
		isAsking = len(e.server.prompts.Of(e.call)) > 0
		e.server.mu.Unlock()
	}
}

// listMember returns the member of a list's result that has its entries.
func listMember(method string) string {
	switch method {
	case methodResources:
		return "resources"
	case methodTemplates:
		return "resourceTemplates"
	}
	return "prompts"
}

type wrappedListParams struct {
	errandParams
	Cursor string `json:"cursor"`
}

// listWrapped answers a request for the resources, templates or prompts of all servers, with one page.
func (s *server) listWrapped(m message) error {
	p, h, err := paramsOf[wrappedListParams](m, "cursor is a string")
	if err == nil {
		err = listParams{Cursor: p.Cursor}.checkCursor()
	}
	if err != nil {
		return err
	}
	method := m.Method
	return s.startErrand(m, h, p.errandParams, func(e *errand) (jsontext.Value, error) {
		servers := e.serversWith(method)
		offered := s.declare(s.rt.ServersIn(e.call.folder()))
		isOffered := offered.prompts && method == methodPrompts || offered.resources && method != methodPrompts
		if !isOffered && h.usesRounds() { // Some older hosts ask whatever is declared, and show an error.
			return nil, notOffered(method)
		}
		s.mu.Lock()
		s.listers[served{e.call.folder(), method}] = listersOf(servers, method)
		s.mu.Unlock()
		defer s.announceLateServers() // One may have started before that was noted.
		if slices.ContainsFunc(s.rt.ServersIn(e.call.folder()), isStarting) {
			// No change of the tools is announced if its tools turn out to be the same as before.
			s.rt.AllToolsIn(e.call.folder()).Then(func(protocol.ToolList, error) { s.announceLateServers() })
		}
		entries := merge(e.listAll(servers, method), method)
		return encode(map[string][]object{listMember(method): entries}), stopped(e.ctx)
	})
}

func notOffered(method string) error {
	return protocol.Errorf(protocol.UnknownMethod, "no wrapped server offers %s", method)
}

// merge joins the servers' lists. A prompt gets its server's name. Of entries that a
// request could not tell apart, only the first is kept.
func merge(listings []listing, method string) []object {
	identity := map[string]string{methodResources: "uri", methodTemplates: "uriTemplate", methodPrompts: "name"}[method]
	var merged []object
	seen := map[string]bool{"": true}
	for _, l := range listings {
		for _, entry := range l.entries {
			if name := entry.text("name"); method == methodPrompts && name != "" {
				entry["name"] = encode(l.server + "_" + name)
			}
			if key := entry.text(identity); !seen[key] {
				seen[key] = true
				merged = append(merged, entry)
			}
		}
	}
	return merged
}
