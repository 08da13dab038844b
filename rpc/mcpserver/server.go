// Package mcpserver serves a [dyntools.Runtime] to MCP hosts: to one on a pair of
// streams, or to many over HTTP. docs/mcp-server.md is its manual.
//
// Requests are answered here and not by the MCP SDK's server, which would reorder calls,
// reply after a cancellation, round the numbers in answers, and not say whether a result
// was written.
package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
)

// Options configure [Serve] and [Listener.Serve]. A limit that is not positive takes its default.
type Options struct {
	// ServerInfo is how the server names itself.
	ServerInfo protocol.Peer
	// Thread holds the calls of a host that names no thread. The default is the
	// same for each run of one host in one folder, so that a retry after a restart
	// finds its call. Over HTTP each client has threads of its own, whatever their names.
	Thread string
	// Inbox leaves all questions in the inbox, for a host with no person behind it.
	Inbox bool
	// AnswerFlags follow the id in each `toolsidecar answer` command that is shown,
	// such as " --agent ops".
	AnswerFlags string
	// Reloads says that the runtime may gain wrapped servers. A host is then told of every capability,
	// since the handshake cannot be made again.
	Reloads bool
	Limits  rpc.Limits
	// Log gets the warnings that belong to no request. Its zero value drops them.
	Log zerolog.Logger

	// roundTime is how long a call waits between two rounds. A host has no way to say
	// that it will not come back.
	roundTime time.Duration
}

// door is the transport, as far as the server depends on it.
type door interface {
	// Busy reports whether a new call must be refused.
	Busy() bool
	// CallEnded notes that a call has been answered.
	CallEnded()
	// Stopped reports whether the shutdown has begun.
	Stopped() bool
	// Wake must follow a send from any goroutine but that of the runtime's events.
	Wake()
}

// server joins a runtime to its clients. It is the same for both transports.
type server struct {
	rt      *dyntools.Runtime
	options Options
	info    *mcp.Implementation
	cwd     string
	runID   string // sets this server's ids apart from every other's
	door    door
	catalog catalog
	// folderWasPlaced says that a sessionless client's thread has been placed in cwd.
	folderWasPlaced atomic.Bool

	// alive ends when the server is released. work owns the goroutines of calls.
	alive context.Context
	end   context.CancelFunc
	work  sync.WaitGroup
	// inputEnded is closed once no host can answer any more.
	inputEnded chan struct{}

	// mu guards the rest, and all clients, calls, requests and prompts. Nothing waits under it.
	mu            sync.Mutex
	lastID        int
	clients       map[*client]bool
	calls         map[callName]*call
	rounds        map[string]*request       // by the requestState that they were answered with
	betweenRounds map[digest]*call          // the calls whose last request was answered with questions
	prompts       *prompts.Machine[*prompt] // owned by their calls
	declared      offer                     // all that any host has been told is offered
	listers       map[served]string         // see [listersOf]
	cutOff        cutOff
}

// newServer returns a server that still needs its door.
func newServer(rt *dyntools.Runtime, options Options) (*server, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the working folder: %w", err)
	}
	options.roundTime = cmp.Or(options.roundTime, time.Hour)
	options.Limits = options.Limits.WithDefaults()
	name := cmp.Or(options.ServerInfo.Name, "toolsidecar")
	if source := rt.ConfigSource(); source != nil {
		source.Serve(cwd) // A host's agent works there before it has made any call.
	}
	s := &server{
		rt:            rt,
		options:       options,
		info:          &mcp.Implementation{Name: name, Version: options.ServerInfo.Version},
		cwd:           cwd,
		runID:         "mcp-" + strings.ToLower(rand.Text()),
		catalog:       catalog{rt: rt, started: time.Now(), loaded: make(chan struct{})},
		inputEnded:    make(chan struct{}),
		clients:       map[*client]bool{},
		calls:         map[callName]*call{},
		rounds:        map[string]*request{},
		betweenRounds: map[digest]*call{},
		listers:       map[served]string{},
		cutOff:        newCutOff(),
	}
	s.alive, s.end = context.WithCancel(context.Background())
	s.catalog.onLoad = s.announceLateServers
	s.prompts = s.newPrompts()
	if options.Reloads {
		s.declared = offer{logs: true, resources: true, subscriptions: true, prompts: true, completions: true}
	}
	return s, nil
}

// listen has the runtime's events reach the clients. flush may be nil.
func (s *server) listen(flush func()) {
	// There is no listener for Completed, so such an outcome stays undelivered for a retry or job_status.
	s.rt.Listen(dyntools.Events{
		Requested:     s.requested,
		Settled:       s.settled,
		Progress:      s.progress,
		JobEnded:      s.jobEnded,
		ToolsChanged:  s.toolsChanged,
		MCPNotice:     s.noticed,
		ConfigNotices: s.configNotices,
		Flush:         flush,
	})
}

// release ends the server's own work, gives up the outcomes that were kept for a host's
// return, and ends the subscriptions. The runtime must be ending.
func (s *server) release() {
	s.mu.Lock()
	s.end() // Under the lock, so that no goroutine is started after the wait below has begun.
	s.mu.Unlock()
	s.work.Wait()

	s.mu.Lock()
	for _, c := range s.calls {
		if c.outcome != nil {
			s.forgetLocked(c)
		}
	}
	for from := range s.clients {
		s.completeSubscriptionsLocked(from)
	}
	s.mu.Unlock()
	s.door.Wake()
}

// newIDLocked returns an id that no process has used or will use.
func (s *server) newIDLocked() string {
	s.lastID++
	return fmt.Sprintf("%s-%d", s.runID, s.lastID)
}
