package mcpserver

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const (
	// rootsPatience is how long a host may take to answer roots/list. It then counts as having none.
	rootsPatience = 10 * time.Second
	// rootsKey names that request in a round.
	rootsKey = "roots"
)

// rootsWait is a call's wait for the host's roots.
type rootsWait struct {
	requestID string      // of the roots/list that is out, if any
	folder    chan string // gets that of the first root, or ""
}

// mayAskRoots reports whether a call's host may have a root that is not known. Since
// [sinceRounds] a host does not say when its roots change, so it is asked for each call.
func mayAskRoots(c *call, h host) bool {
	switch {
	case !h.hasRoots || c.thread.Cwd != "":
		return false
	case h.usesRounds():
		return c.hasRounds()
	}
	c.client.placing.Lock()
	defer c.client.placing.Unlock()
	return !c.client.rootIsCurrent
}

// needsRoots reports whether the host must be asked for its roots before a tool runs.
func (s *server) needsRoots(c *call, h host) bool {
	if !mayAskRoots(c, h) {
		return false
	}
	s.catalog.want()
	if t := s.toolOf(c); t != nil {
		return t.MCP != nil && t.MCP.Roots
	}
	owners := s.serversOf(c.folder(), c.params.Tool) // Until the catalog is there, the name must do.
	byLength := func(a, b protocol.MCPServer) int { return len(a.Name) - len(b.Name) }
	return len(owners) > 0 && slices.MaxFunc(owners, byLength).Roots
}

// submitWithRoots gives the runtime a call, after the host's roots if its tool takes them.
func (s *server) submitWithRoots(ctx context.Context, c *call, h host) {
	if s.needsRoots(c, h) {
		s.submitInRoot(ctx, c, h)
		return
	}
	s.submit(c)
}

// submitInRoot gives the runtime a call whose tool takes roots.
func (s *server) submitInRoot(ctx context.Context, c *call, h host) {
	if err := s.placeInRoot(ctx, c, h); err != nil {
		s.callEnded(c, &outcome{err: err})
		return
	}
	s.submit(c)
}

// placeFor has the host's root be known before an errand goes to a server that takes roots.
func (e *errand) placeFor(servers ...protocol.MCPServer) error {
	takesRoots := func(wrapped protocol.MCPServer) bool { return wrapped.Roots }
	if !slices.ContainsFunc(servers, takesRoots) || !mayAskRoots(e.call, e.host) {
		return nil
	}
	e.placing.Do(func() { e.unplaced = e.server.placeInRoot(e.ctx, e.call, e.host) })
	return e.unplaced
}

// placeInRoot asks the host for its roots, and moves a call's thread to the first.
func (s *server) placeInRoot(ctx context.Context, c *call, h host) error {
	folder, err := s.awaitRoot(ctx, c, h)
	if err != nil {
		return err
	}
	c.client.placing.Lock()
	c.client.root = folder
	c.client.rootIsCurrent = true
	c.client.placing.Unlock()
	return s.place(c)
}

// awaitRoot asks the host, and returns "" if it names no folder.
func (s *server) awaitRoot(ctx context.Context, c *call, h host) (string, error) {
	wait := &rootsWait{folder: make(chan string, 1)}
	s.mu.Lock()
	c.roots = wait
	s.askLocked(c)
	s.mu.Unlock()
	s.door.Wake()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.takeRootsLocked(c, nil)
	}()

	var timeout <-chan time.Time
	if !h.usesRounds() { // A round has its own expiry.
		timeout = time.After(rootsPatience)
	}
	select {
	case folder := <-wait.folder:
		return folder, stopped(ctx)
	case <-timeout:
		s.options.Log.Warn().Str("host", h.name).Msg("the host did not list its roots in time")
		return "", nil
	case <-ctx.Done():
		return "", stopped(ctx)
	case <-s.inputEnded:
	}
	if len(wait.folder) > 0 { // The answer was the last of the input.
		return <-wait.folder, nil
	}
	return "", protocol.Errorf(protocol.Fenced, "the call was not made, since the host never listed its roots")
}

// stopped returns the error of a call whose context has ended, or else nil.
func stopped(ctx context.Context) error {
	if ctx.Err() != nil {
		return protocol.Errorf(protocol.Fenced, "the call was stopped")
	}
	return nil
}

func (s *server) askRootsLocked(r *request) {
	wait := r.call.roots
	if r.host.usesRounds() {
		s.sendRoundLocked(r, map[string]inputRequest{rootsKey: {methodRoots, struct{}{}}})
	} else if wait.requestID == "" {
		wait.requestID = strconv.Quote(s.newIDLocked())
		r.client.rootRequests[wait.requestID] = r.call
		send(r.out, wire.Message{ID: wait.requestID, Method: methodRoots})
	}
}

// takeRootsLocked ends a call's wait with the host's answer, which may be nil.
func (s *server) takeRootsLocked(c *call, answer jsontext.Value) {
	if c.roots != nil {
		delete(c.client.rootRequests, c.roots.requestID)
		c.roots.folder <- firstFolder(answer)
		c.roots = nil
	}
}

func firstFolder(answer jsontext.Value) string {
	listed, _ := wire.Decode[struct {
		Roots []struct {
			URI optional[string] `json:"uri"`
		} `json:"roots"`
	}](answer) // A malformed answer names none.
	for _, root := range listed.Roots {
		if folder := folderOf(root.URI.value); folder != "" {
			return folder
		}
	}
	return ""
}

func (c *client) rootsChanged() {
	c.placing.Lock()
	defer c.placing.Unlock()
	c.rootIsCurrent = false
}
