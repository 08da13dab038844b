package mcpserver

import (
	"context"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// isOwnTool reports whether a name is that of one of the sidecar's own tools, and of no configured one.
func (s *server) isOwnTool(ctx context.Context, name string) bool {
	if name != protocol.ToolJobStatus && name != protocol.ToolJobStop && name != protocol.ToolReadOutput {
		return false
	}
	s.catalog.await(ctx)
	t := s.catalog.tool(name)
	return t != nil && t.Own
}

// namedBy returns the id of the job or the output that a call of an own tool names, or "".
func namedBy(params protocol.CallParams) string {
	name := "job"
	if params.Tool == protocol.ToolReadOutput {
		name = "id"
	}
	return strings.TrimSpace(objectOf(params.Arguments).text(name))
}

// followID moves an HTTP client's call of an own tool to the thread of the job or the output
// that it names. Such a thread ends with its request, its session or the process, and what it
// has begun lasts longer.
//
// The id is the proof, since it is random and only that thread was told it. The client must
// also say the same of itself, and a session that is still open keeps its threads to itself.
func (s *server) followID(c *call) {
	if c.client.kind == onStdio || !s.isOwnTool(s.alive, c.params.Tool) {
		return
	}
	id := namedBy(c.params)
	if id == "" {
		return
	}
	thread, _ := s.rt.OutputThread(id) // If there is none, the call itself says so.
	if kinOf(thread) != kinOf(c.thread.ID) || s.isInSession(thread) {
		return
	}
	c.thread = protocol.Thread{ID: thread}
	c.params.ThreadID = thread
	c.oneConversation = false
	c.visits = true
}

func (s *server) isInSession(thread string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.clients {
		if c.kind == inSession && c.hasThread(thread) {
			return true
		}
	}
	return false
}
