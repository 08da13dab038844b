package mcptools

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// listPause is the least time between two lists, for a server that announces
	// changes all the time.
	listPause = 50 * time.Millisecond
	// quickFailure separates starts that fail at once from those that hang. After a
	// quick failure, a host that asks for the tools waits for another try.
	quickFailure = time.Second
)

// toolset is a server, and the tools that are made of its list. The watcher is the
// goroutine that runs [toolset.watch].
type toolset struct {
	*server
	retriable      atomic.Bool  // the last try failed, and another is worth waiting for
	awaited        atomic.Bool  // someone has begun to wait for the tools since this try began
	triedAnonymous bool         // only the watcher uses it
	lists          atomic.Int64 // numbers the lists, in the order in which they are asked for

	mu        sync.Mutex
	known     listing
	newest    int64                  // the number of the list that known was last taken from
	remotes   map[string]*remoteTool // those of known, by the server's own names
	current   bool                   // known is the server's present list, and the runtime has its tools
	anonymous bool                   // known is what this run got with no credential
	tools     []*dyntools.Tool
	update    func([]*dyntools.Tool) // gives the runtime the tools
	warned    map[string]bool
}

// Toolset returns the toolset of one server, for one runtime at a time. It starts
// the server in the background and follows its list, or serves the tools last seen
// while there is none. Closing it stops the server and all that it started.
func Toolset(config Config) dyntools.Toolset {
	var t *toolset
	return dyntools.Toolset{
		Name: "mcp " + config.Name,
		About: dyntools.InEnglish(protocol.Toolset{
			Type:        "mcp",
			Category:    "integration",
			Icon:        "plug",
			DisplayName: config.Name,
			Description: "The tools of an MCP server.",
		}),
		Open: func(context.Context) (_ []*dyntools.Tool, err error) {
			t, err = openToolset(config)
			return nil, err
		},
		Watch: func(ctx context.Context, update func([]*dyntools.Tool)) { t.watch(ctx, update) },
		Stale: func() bool { return t.stale() },
		Close: func(ctx context.Context) error { return t.close(ctx) },
	}
}

func openToolset(config Config) (*toolset, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	t := &toolset{server: newServer(config), warned: map[string]bool{}}
	t.server.warn = t.warn
	return t, nil
}

// watch keeps the tools up to date until ctx ends. It then begins to stop the server, so
// that all servers stop in parallel and not one after another as each is closed.
func (t *toolset) watch(ctx context.Context, update func([]*dyntools.Tool)) {
	defer t.stop(errClosed)
	t.mu.Lock()
	t.update = update
	t.known = readListing(t.Cache, t.source())
	t.mu.Unlock()
	delay := newReconnectDelay()
	for ctx.Err() == nil {
		session, err := t.try(ctx)
		switch {
		case err == nil:
			t.waitForChange(ctx, session, delay)
		case session == nil:
			// The server did not start. If a call gets it started, that ends the pause.
			sleep(ctx, delay.next(), t.outdated)
		default:
			// The server starts but cannot list. Each start signals outdated, so waking on
			// that would leave no pause at all.
			sleep(ctx, delay.next(), nil)
		}
		sleep(ctx, listPause, nil)
	}
}

// waitForChange returns when the list that a session gave should be read again.
func (t *toolset) waitForChange(ctx context.Context, session *session, delay *reconnectDelay) {
	select {
	case <-t.outdated:
	case <-ctx.Done():
	case <-session.ctx.Done():
		if exit, ok := errors.AsType[*exitError](context.Cause(session.ctx)); ok {
			t.warn("the MCP server is started again, as " + exit.Error())
		}
		sleep(ctx, delay.next(), t.outdated)
	}
}

func (t *toolset) warn(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.warnLocked(text)
}

func (t *toolset) warnLocked(text string) { t.reportLocked(Warning{}, text) }

// reportLocked gives each warning once. To bound its memory it forgets them all after a few
// thousand, so a warning may then come again.
func (t *toolset) reportLocked(fault Warning, text string) {
	if t.warned[text] {
		return
	}
	if len(t.warned) > 4096 {
		clear(t.warned)
	}
	t.warned[text] = true
	fault.Err = errors.New(protocol.Printable(t.Secrets.Mask(text)))
	t.Warn(&fault)
}
