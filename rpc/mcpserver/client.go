package mcpserver

import (
	"sync"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// clientKind says how long a client lasts, and how it is told apart from others.
type clientKind int

const (
	onStdio     clientKind = iota // It is the only one.
	inSession                     // It is an HTTP session.
	sessionless                   // It is one HTTP request, since nothing says who sent that.
)

// client is what the server knows of one host. Ids of requests mean something only within it.
type client struct {
	kind clientKind
	// out takes what belongs to no request. It is nil for a sessionless client.
	out outlet
	// scope is a random text in the id of each of its threads. It is "" on stdio.
	scope string
	// origin is where an HTTP client connects from; see [originOf].
	origin string

	// These change only where no two messages are handled at once: on stdio, and in
	// a client's first HTTP request.
	initialized host       // as initialize described it; zero before that
	identified  host       // as accepted describes it
	accepted    clientMeta // the latest that was valid, so that the same is not parsed again

	// placing guards what the runtime has been told of the client's threads.
	placing  sync.Mutex
	placed   protocol.Thread // the latest
	threads  map[string]bool // all of a session's
	root     string          // the folder of its first root, once it has been asked
	listedIn string          // the folder whose tools it has listed, or ""
	// rootIsCurrent says that the host has been asked since its roots last changed.
	rootIsCurrent bool

	// The server's lock guards the rest.
	requests        map[string]*request      // by id
	lists           map[string]outlet        // the tools/list requests that wait, by id
	subscriptions   map[string]*subscription // by id
	rootRequests    map[string]*call         // by the id of the server's request
	early           []earlyCancellation      // oldest first
	script          script
	hasOutputSchema map[string]bool // the tools that were listed with an output schema
	wantsChanges    bool            // it has listed the tools, and needs no subscription
	logLevel        string          // the one that it has set, or ""
	watched         map[string]bool // the URIs of resources/subscribe
	directory       *directory      // nil until resources are listed, and once they have changed
	ended           bool
}

func (s *server) newClient(kind clientKind, out outlet) *client {
	c := &client{
		kind:          kind,
		out:           out,
		threads:       map[string]bool{},
		requests:      map[string]*request{},
		lists:         map[string]outlet{},
		subscriptions: map[string]*subscription{},
		rootRequests:  map[string]*call{},
		watched:       map[string]bool{},
	}
	if kind != onStdio {
		c.scope = newScope()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[c] = true
	return c
}

func (c *client) isSessionless() bool { return c.kind == sessionless }

func (c *client) checkUnusedLocked(id string) error {
	if c.ended {
		return protocol.Errorf(protocol.Fenced, "the session has ended")
	}
	key := wire.Key(id)
	if r := c.requests[key]; r != nil && r.state == "" || c.subscriptions[key] != nil || c.lists[key] != nil {
		return protocol.Errorf(protocol.InvalidRequest, "a request with the id %s is in flight", id)
	}
	return nil
}

// endClientLocked cancels all of a client's requests, and takes no more.
func (s *server) endClientLocked(c *client) {
	c.ended = true
	delete(s.clients, c)
	for key := range c.lists {
		s.cancelLocked(c, key)
	}
	for key := range c.subscriptions {
		s.cancelLocked(c, key)
	}
	for key := range c.requests {
		s.cancelLocked(c, key)
	}
}
