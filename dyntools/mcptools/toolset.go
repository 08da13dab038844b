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
	// shortestPoll is the least time after which a list whose ttlMs has run out is read
	// again although nobody has asked for it.
	shortestPoll = 5 * time.Second
)

// toolset is a server, its list, and the views that make tools of that.
type toolset struct {
	*server
	retriable      atomic.Bool // the last try failed, and another is worth waiting for
	awaited        atomic.Bool // someone has begun to wait for the tools since this try began
	triedAnonymous atomic.Bool
	lists          atomic.Int64 // numbers the lists, in the order in which they are asked for
	// expiry is when the list's ttlMs runs out, or nil.
	expiry atomic.Pointer[time.Time]
	// cachedInstructions are those of an earlier run. They are served until there are tools.
	cachedInstructions string
	firstList          sync.Once

	mu        sync.Mutex
	known     listing
	newest    int64                 // the number of the list that known was last taken from
	listed    map[*instance]ownList // the last list of each instance
	current   bool                  // known is the server's present list, and the runtime has its tools
	anonymous bool                  // known is what this run got with no credential
	hasTools  bool                  // the views have made their tools of known

	views
}

// Toolset returns the toolset of one server, for one runtime at a time. It starts
// the server in the background and follows its list, or serves the tools last seen
// while there is none. Closing it stops the server and all that it started, unless
// another toolset of its [Pool] goes on with that.
func Toolset(config Config) dyntools.Toolset {
	var v *view
	notices := make(chan dyntools.Notice, noticeBacklog)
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
			if v, err = openView(config, notices); err != nil {
				return nil, err
			}
			return v.allTools(), nil
		},
		Watch:          func(ctx context.Context, update func([]*dyntools.Tool)) { v.toolset.watch(ctx, v, update) },
		Stale:          func() bool { return v.toolset.stale() },
		Server:         func() protocol.MCPServer { return *v.about.Load() },
		Notices:        notices,
		ThreadDeclared: func(cwd string) { v.toolset.noteFolder(cwd) },
		ThreadEnded:    func(threadID string) { v.toolset.endThread(threadID) },
		Close:          func(ctx context.Context) error { return v.config.Pool.leave(ctx, v) },
	}
}

func openView(config Config, notices chan<- dyntools.Notice) (*view, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	v := &view{config: config, notices: notices}
	config.Pool.join(v)
	return v, nil
}

func newToolset(config Config) *toolset {
	t := &toolset{server: newServer(config), listed: map[*instance]ownList{}}
	t.server.warn = t.warn
	t.server.follow = t.follow
	t.server.pass = t.pass
	t.server.checkStart = t.checkStart
	t.known = readListing(t.Cache, t.source())
	t.cachedInstructions = t.known.Features.Instructions
	return t
}

// watch keeps a view's tools up to date until ctx ends. After the last view it begins to stop the
// server, so that all servers stop in parallel and not one after another as each is closed.
func (t *toolset) watch(ctx context.Context, v *view, update func([]*dyntools.Tool)) {
	t.mu.Lock()
	t.beginView(v, update)
	if t.hasTools {
		v.publish()
	}
	t.mu.Unlock()
	t.firstList.Do(func() { t.relist() })
	<-ctx.Done()
	t.mu.Lock() // No update is under way once this is had.
	defer t.mu.Unlock()
	t.endView(v)
}

// follow keeps the tools in step with an instance, and its server running, until it is stopped.
func (t *toolset) follow(in *instance) {
	defer t.forget(in)
	delay := newReconnectDelay()
	for in.ctx.Err() == nil {
		try := t.tryOwned
		if in.isSpare() {
			try = t.trySpare
		}
		session, err := try(in)
		switch {
		case err == nil:
			t.waitForChange(in, session, delay)
		case session == nil:
			// The server did not start. If a call gets it started, that ends the pause.
			sleep(in.ctx, delay.next(), in.outdated)
		default:
			// The server starts but cannot list. Each start signals outdated, so waking on
			// that would leave no pause at all.
			sleep(in.ctx, delay.next(), nil)
		}
		sleep(in.ctx, listPause, nil)
	}
}

// waitForChange returns when the list that a session gave should be read again.
func (t *toolset) waitForChange(in *instance, session *session, delay *reconnectDelay) {
	var expired <-chan time.Time
	if expiry := t.expiry.Load(); expiry != nil && time.Until(*expiry) > 0 {
		expired = time.After(max(time.Until(*expiry), shortestPoll))
	}
	select {
	case <-in.outdated:
	case <-expired:
	case <-session.ctx.Done():
		if exit, ok := errors.AsType[*exitError](context.Cause(session.ctx)); ok {
			t.warn("the MCP server is started again, as " + exit.Error())
		}
		sleep(in.ctx, delay.next(), in.outdated)
	}
}

// forget drops the list of an instance that has been stopped. Whoever waited for its next
// list goes on, unless another spare was started for them.
func (t *toolset) forget(in *instance) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.listed, in)
	if t.hasTools && !errors.Is(context.Cause(in.ctx), errMisplaced) {
		t.updateLocked()
	}
}

func (t *toolset) warn(text string) { t.report(Warning{}, text) }

// report gives a warning about the server, once for all its views.
func (t *toolset) report(fault Warning, text string) {
	t.warned.once(text, func() { t.front.Load().giveWarning(fault, text) })
}

func (t *toolset) checkStart(folder string) error { return t.front.Load().config.CheckStart(folder) }

// pass hands a notice to the runtime.
func (t *toolset) pass(notice dyntools.Notice) {
	v := t.front.Load()
	notice.Guard = v.guard
	select {
	case v.notices <- notice:
	default: // The host does not keep up.
	}
}
