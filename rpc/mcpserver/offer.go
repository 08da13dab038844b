package mcpserver

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// greetingPatience is how long a handshake waits for wrapped servers that are starting.
// Hosts give up on a server that takes ten seconds.
const greetingPatience = 3 * time.Second

// offer is what the wrapped servers have beside tools.
type offer struct{ logs, resources, subscriptions, prompts, completions bool }

// isKnown reports whether a wrapped server has been seen to start, by this run or an earlier one.
func (s *server) isKnown(wrapped protocol.MCPServer) bool {
	hasAnything := len(wrapped.Requests) > 0 || wrapped.Instructions != "" || s.catalog.hasToolOf(wrapped.Name)
	return !isStarting(wrapped) && hasAnything
}

func isStarting(wrapped protocol.MCPServer) bool { return wrapped.Requests == nil }

// awaitServers returns a folder's wrapped servers, once each has started or has been given up on.
func (s *server) awaitServers(ctx context.Context, folder string) []protocol.MCPServer {
	isUnknown := func(wrapped protocol.MCPServer) bool { return !s.isKnown(wrapped) }
	if slices.ContainsFunc(s.rt.ServersIn(folder), isUnknown) {
		s.awaitStart(ctx, folder)
	}
	return s.rt.ServersIn(folder)
}

// awaitStart waits for a folder's toolsets, but no longer than the catalog does.
func (s *server) awaitStart(ctx context.Context, folder string) {
	s.catalog.await(ctx)
	if folder != "" {
		ctx, cancel := context.WithDeadline(ctx, s.catalog.started.Add(startPatience))
		defer cancel()
		_, _ = s.rt.AllToolsIn(folder).Wait(ctx) // A server that is late is announced.
	}
}

// serversOf returns those of a folder's wrapped servers that a tool or prompt may belong to, by its name.
func (s *server) serversOf(folder, name string) []protocol.MCPServer {
	isOther := func(wrapped protocol.MCPServer) bool { return !strings.HasPrefix(name, wrapped.Name+"_") }
	return slices.DeleteFunc(s.rt.ServersIn(folder), isOther)
}

// served is a list of resources or prompts that a host has had.
type served struct{ folder, method string }

// listChanges maps the methods of those lists to the notifications of their changes.
func listChanges() map[string]string {
	return map[string]string{methodResources: methodResourcesChanged, methodPrompts: methodPromptsChanged}
}

// listersOf returns the names of the servers that take a method. The server's listers hold
// them as they were when that list was last served.
func listersOf(servers []protocol.MCPServer, method string) string {
	var names []string
	for _, wrapped := range servers {
		if wrapped.Requests[method] != "" {
			names = append(names, wrapped.Name)
		}
	}
	return strings.Join(names, " ")
}

// announceLateServers tells the hosts of lists whose servers have come or gone since they were served.
func (s *server) announceLateServers() {
	s.mu.Lock()
	lists := slices.Collect(maps.Keys(s.listers))
	s.mu.Unlock()
	changed := map[string]bool{}
	for _, list := range lists {
		now := listersOf(s.rt.ServersIn(list.folder), list.method)
		s.mu.Lock()
		changed[list.method] = changed[list.method] || now != s.listers[list]
		s.listers[list] = now
		s.mu.Unlock()
	}
	for method, change := range listChanges() {
		if changed[method] {
			s.noticed(protocol.MCPNotice{Method: change})
		}
	}
}

// declare returns what to tell a host of. A server that is not known yet may have anything,
// and nothing is taken back that a host has been told.
func (s *server) declare(servers []protocol.MCPServer) offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := &s.declared
	for _, wrapped := range servers {
		unknown := !s.isKnown(wrapped)
		has := func(method string) bool { return unknown || wrapped.Requests[method] != "" }
		o.logs = true
		o.resources = o.resources || has(methodResources) || has(methodRead)
		o.subscriptions = o.subscriptions || has(methodSubscribe)
		o.prompts = o.prompts || has(methodPrompts)
		o.completions = o.completions || has(methodComplete)
	}
	return *o
}

func (o offer) capabilities() *mcp.ServerCapabilities {
	can := &mcp.ServerCapabilities{
		Tools:        &mcp.ToolCapabilities{ListChanged: true},
		Experimental: map[string]any{codexSandboxState: struct{}{}},
	}
	if o.logs {
		can.Logging = &mcp.LoggingCapabilities{} //nolint:staticcheck // Wrapped servers still log.
	}
	if o.resources {
		can.Resources = &mcp.ResourceCapabilities{ListChanged: true, Subscribe: o.subscriptions}
	}
	if o.prompts {
		can.Prompts = &mcp.PromptCapabilities{ListChanged: true}
	}
	if o.completions {
		can.Completions = &mcp.CompletionCapabilities{}
	}
	return can
}
