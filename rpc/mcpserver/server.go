// Package mcpserver serves a [dyntools.Runtime] to an MCP host on a pair of
// streams. docs/mcp-server.md is its manual.
//
// The MCP SDK negotiates the revision, checks requests against it, and answers
// those that do not concern tools. The rest are answered here, from the runtime's
// own goroutine: the SDK would reorder calls, reply after a cancellation, round the
// numbers in answers, and not say whether a result was written.
package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// Options configure [Serve]. A limit that is not positive takes its default.
type Options struct {
	// ServerInfo is how the server names itself.
	ServerInfo protocol.Peer
	// Thread holds the calls of a host that names no thread. The default is the
	// same for each run of one host in one folder, so that a retry after a restart
	// finds its call.
	Thread string
	// Inbox leaves all questions in the inbox, for a host with no person behind it.
	Inbox bool
	// AnswerFlags follow the id in each `toolsidecar answer` command that is shown,
	// such as " --agent ops".
	AnswerFlags string
	Limits      rpc.Limits
	// Log gets the warnings that belong to no request. Its zero value drops them.
	Log zerolog.Logger

	// roundTime is how long a call waits between two rounds. A host has no way to say
	// that it will not come back.
	roundTime time.Duration
}

// server is one connection.
type server struct {
	rt      *dyntools.Runtime
	options Options
	cwd     string
	runID   string // sets this server's ids apart from every other's
	sdk     *sdk
	door    *wire.Door
	// placed is the thread that the runtime was last told of. It is the reader's.
	placed protocol.Thread

	// mu guards the rest, and all calls, requests and prompts. Nothing waits under it.
	mu              sync.Mutex
	lastID          int
	calls           map[callName]*call
	requests        map[string]*request // by id
	rounds          map[string]*request // by the requestState that they were answered with
	script          script
	betweenRounds   map[digest]*call          // the calls whose last request was answered with questions
	prompts         *prompts.Machine[*prompt] // owned by their calls
	lists           map[string]bool           // the ids of the tools/list requests that wait
	hasOutputSchema map[string]bool           // the tools that were listed with an output schema

	wantsChanges  bool              // the host has listed the tools, and needs no subscription
	subscriptions map[string]string // their ids, by key
}

// Serve answers the messages of in on out, and closes rt before it returns.
//
// At the end of in, running calls finish and are answered first. When ctx ends
// or out fails, they are stopped. In both cases calls that wait on a person are
// detached. A read of in may still be blocked when it returns, and what that
// yields is dropped.
func Serve(ctx context.Context, rt *dyntools.Runtime, in io.Reader, out io.Writer, options Options) (err error) {
	options.ServerInfo.Name = cmp.Or(options.ServerInfo.Name, "toolsidecar")
	options.roundTime = cmp.Or(options.roundTime, time.Hour)
	s := &server{
		rt:            rt,
		options:       options,
		runID:         "mcp-" + strings.ToLower(rand.Text()),
		calls:         map[callName]*call{},
		requests:      map[string]*request{},
		rounds:        map[string]*request{},
		betweenRounds: map[digest]*call{},
		lists:         map[string]bool{},
		subscriptions: map[string]string{},
	}
	s.prompts = s.newPrompts()
	s.cwd, err = os.Getwd()
	if err != nil {
		return errors.Join(fmt.Errorf("find the working folder: %w", err), rt.Close())
	}
	s.sdk, err = connectSDK(ctx, options.ServerInfo, rt.Usage())
	if err != nil {
		return errors.Join(fmt.Errorf("start the MCP session: %w", err), rt.Close())
	}
	s.door = wire.Open(ctx, rt, in, out, wire.Limits(options.Limits.WithDefaults()))
	// There is no listener for Completed, so such an outcome stays undelivered for a retry.
	rt.Listen(dyntools.Events{
		Requested:    s.requested,
		Settled:      s.settled,
		Progress:     s.progress,
		ToolsChanged: s.toolsChanged,
		Flush:        s.door.Out.Flush,
	})
	go s.read()
	s.door.Shutdown()
	s.release()
	return s.door.Close(options.Log)
}

// release gives up the outcomes that were kept for the host's return, ends the
// subscriptions, and closes the SDK's session.
func (s *server) release() {
	s.mu.Lock()
	for _, c := range s.calls {
		if c.outcome != nil {
			s.forgetLocked(c)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.subscriptions)) {
		s.endSubscription(s.subscriptions[key])
	}
	clear(s.subscriptions)
	s.mu.Unlock()
	s.door.Wake()
	if err := s.sdk.session.Close(); err != nil {
		s.options.Log.Warn().Err(err).Msg("the MCP server did not end cleanly")
	}
}

// newIDLocked returns an id that no process has used or will use.
func (s *server) newIDLocked() string {
	s.lastID++
	return fmt.Sprintf("%s-%d", s.runID, s.lastID)
}
