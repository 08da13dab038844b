package mcptools

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has the requests that are not about tools. Each is made by a tool of the runtime,
// so it takes the call path: a stand-in for a model, and a relay for an MCP host.

const (
	methodRead     = "resources/read"
	methodPrompt   = "prompts/get"
	methodComplete = "completion/complete"

	listResources = "list_resources"
	readResource  = "read_resource"
)

// addStandIns adds the tools through which a model gets at the server's resources. They
// count as the server's own, so the config names them as it names any other. If the server
// has a tool of the same name, that one stays.
func (s *server) addStandIns(remotes map[string]*remoteTool) {
	standIns := []*remoteTool{
		{
			Name:        listResources,
			method:      methodResources,
			Description: "List the resources of the MCP server " + s.Name + ", and its templates for more.",
			InputSchema: json.RawMessage(`{"type":"object","properties":{},"additionalProperties":false}`),
		},
		{
			Name:        readResource,
			method:      methodRead,
			Description: "Read a resource of the MCP server " + s.Name + ".",
			InputSchema: json.RawMessage(`{"type":"object","properties":{"uri":{"type":"string","minLength":1,` +
				`"description":"A resource's URI, from the list, a template or a link."}},` +
				`"required":["uri"],"additionalProperties":false}`),
		},
	}
	for _, r := range standIns {
		r.server = s
		if remotes[r.Name] == nil {
			remotes[r.Name] = r
		}
	}
}

// buildRelaysLocked makes the relays for what the server offers. Its resources are passed on
// only if the model could read them too, and under the same approval and guardrails.
func (v *view) buildRelaysLocked(offered features) {
	t := v.toolset
	v.relays = nil
	about := protocol.MCPServer{Name: t.Name, Instructions: offered.Instructions, Roots: t.Roots}
	about.Requests = map[string]string{}
	add := func(settings Settings, methods ...string) {
		for _, method := range methods {
			relay := t.newRelay(method, settings)
			if relay.Check() != nil { // The server has a tool of the stand-in's name, with rules on other arguments.
				continue
			}
			v.relays = append(v.relays, relay)
			about.Requests[method] = relay.Name()
		}
	}
	if reader := v.remotes[readResource]; offered.Resources && reader != nil && reader.served {
		add(reader.settings, methodRead)
		if offered.Subscribe {
			add(reader.settings, methodSubscribe, methodUnsubscribe)
		}
	}
	if lister := v.remotes[listResources]; offered.Resources && lister != nil && lister.served {
		add(lister.settings, methodResources, methodTemplates)
	}
	if offered.Prompts {
		add(v.config.Defaults, methodPrompts, methodPrompt)
	}
	if offered.Completions {
		add(v.config.Defaults, methodComplete)
	}
	v.about.Store(&about)
}

func (s *server) newRelay(method string, settings Settings) *dyntools.Tool {
	r := &remoteTool{server: s, method: method, relayed: true, settings: settings}
	options := r.options()
	if method != methodRead { // A host makes these requests by itself, or at a person's word.
		options = append(options, dyntools.Ungated())
	}
	return dyntools.NewRelay(s.Name+"/"+method, r.run, options...)
}

// request makes the request that a stand-in or a relay is for.
func (v *invocation) request(ctx context.Context) (dyntools.Result, error) {
	var about subject
	if err := decode(v.call.Arguments, &about); err != nil {
		return relayedError(&jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "params: " + err.Error()}), nil
	}
	switch v.method {
	case methodResources, methodTemplates, methodPrompts:
		return v.list(ctx)
	case methodSubscribe:
		return v.changeSubscription(ctx, about.URI, v.instance.subscribe)
	case methodUnsubscribe:
		return v.changeSubscription(ctx, about.URI, v.instance.unsubscribe)
	}
	v.about = &about
	return v.converse(ctx)
}

// list reads a whole list. A model gets the templates with the resources.
func (v *invocation) list(ctx context.Context) (dyntools.Result, error) {
	methods := []string{v.method}
	if !v.relayed {
		methods = append(methods, methodTemplates)
	}
	var all page
	for _, method := range methods {
		err := v.inSession(ctx, func(s *session) error {
			found, err := v.server.readPages(ctx, s, method, noLimit)
			*all.items(method) = append([]json.RawMessage{}, found.items...)
			return err
		})
		if err != nil && !isMethodUnknown(err) { // Many servers have only resources, or only templates.
			return v.fail(ctx, v.call, err)
		}
	}
	return v.resultOf(encode(all)), nil
}

func (v *invocation) changeSubscription(
	ctx context.Context, uri string, change func(ctx context.Context, s *session, owner, uri string) error,
) (dyntools.Result, error) {
	err := v.inSession(ctx, func(s *session) error { return change(ctx, s, ownerOf(v.call), uri) })
	if err != nil {
		return v.fail(ctx, v.call, err)
	}
	return v.resultOf(json.RawMessage("{}")), nil
}

// resultOf returns the result of a request whose reply is plain JSON, with no content.
func (v *invocation) resultOf(value json.RawMessage) dyntools.Result {
	result := dyntools.JSON(value)
	if v.relayed {
		result.MCP = func(checked dyntools.Checked) protocol.MCPReply {
			if kindOf(checked.Structured) != '{' {
				return errorReply(jsonrpc.CodeInternalError, "A guardrail withheld the result.", nil)
			}
			return protocol.MCPReply{Result: slices.Clone(checked.Structured)}
		}
	}
	return result
}

// relayedError returns the result that gives a host the error of its request.
func relayedError(refused *jsonrpc.Error) dyntools.Result {
	result := dyntools.Result{Content: []dyntools.Content{{Text: refused.Message}}, Failed: true}
	if len(refused.Data) > 0 {
		result.Structured = refused.Data
	}
	result.MCP = func(checked dyntools.Checked) protocol.MCPReply {
		message := ""
		if len(checked.Content) > 0 {
			message = checked.Content[0].Text
		}
		return errorReply(refused.Code, message, checked.Structured)
	}
	return result
}

func errorReply(code int64, message string, data json.RawMessage) protocol.MCPReply {
	return protocol.MCPReply{Error: encode(struct {
		Code    int64           `json:"code"`
		Message string          `json:"message"`
		Data    json.RawMessage `json:"data,omitzero"`
	}{code, message, data})}
}
