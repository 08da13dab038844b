package mcptools

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// listPause keeps a server that announces changes without end from being
	// listed without end.
	listPause = 50 * time.Millisecond
	// quickFailure is how long a failed start may have taken for the runtime's next
	// list to wait for another.
	quickFailure = time.Second
)

var errUnconfirmed = errors.New("its credential waits for a person's confirmation")

// toolset is a server, and the tools that are made of its list.
type toolset struct {
	*server
	retriable  atomic.Bool  // the last try failed, and another is worth waiting for
	awaited    atomic.Bool  // someone has begun to wait since this try began
	triedGuest bool         // only the watcher uses it
	lists      atomic.Int64 // numbers the lists, in the order in which they are asked for

	mu      sync.Mutex
	known   listing
	newest  int64              // the number of the list that known was last taken from
	remotes map[string]*remote // those of known, by the server's own names
	current bool               // the runtime has the tools of known, and the server confirmed them
	asGuest bool               // known is what this run got with no credential
	tools   []*dyntools.Tool
	update  func([]*dyntools.Tool)
	warned  map[string]bool
}

// Toolset returns the toolset of one server, for one runtime at a time. It starts
// the server in the background and follows its list, or serves the tools last seen
// while there is none. Closing it stops the server and all that it started.
func Toolset(config Config) dyntools.Toolset {
	var t *toolset
	return dyntools.Toolset{
		Name: "mcp " + config.Name,
		About: dyntools.InEnglish(protocol.Toolset{
			Type: "mcp", Category: "integration", Icon: "plug", DisplayName: config.Name, Description: "The tools of an MCP server.",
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

// watch follows the server's list. Its end begins the server's, so that servers
// stop side by side.
func (t *toolset) watch(ctx context.Context, update func([]*dyntools.Tool)) {
	defer t.stop(errClosed)
	t.mu.Lock()
	t.update, t.known = update, readListing(t.Cache, t.source())
	t.mu.Unlock()
	for pause := newReconnectDelay(); ctx.Err() == nil; sleep(ctx, listPause, nil) {
		switch session, err := t.try(ctx); {
		case err == nil:
			t.follow(ctx, session, pause)
		case session == nil:
			sleep(ctx, pause.next(), t.outdated) // a call may start the server
		default:
			sleep(ctx, pause.next(), nil) // each start of a server that cannot list would wake it
		}
	}
}

// follow returns when the list that a session gave should be read again.
func (t *toolset) follow(ctx context.Context, session *session, pause *reconnectDelay) {
	select {
	case <-t.outdated:
	case <-ctx.Done():
	case <-session.ctx.Done():
		if exit, ok := errors.AsType[*exitError](context.Cause(session.ctx)); ok {
			t.warn("the MCP server is started again, as " + exit.Error())
		}
		sleep(ctx, pause.next(), t.outdated)
	}
}

// stale has a try that failed made again, as after a sign-in, and reports whether
// an update will come of it.
func (t *toolset) stale() bool {
	again := t.retriable.Load()
	if again {
		t.awaited.Store(true)
		t.relist()
	}
	return again
}

// try lists the server's tools, or else serves those that can be had.
func (t *toolset) try(ctx context.Context) (*session, error) {
	began := time.Now()
	t.awaited.Store(false)
	session, err := t.refreshInTime(ctx)
	triesGuest := (needsSignIn(err) || t.suspectsCredential(err)) && !t.triedGuest
	if triesGuest {
		t.triedGuest = true
		t.listAsGuest(ctx, began.Add(t.StartTimeout))
	}
	if err != nil && (triesGuest || t.awaited.Load()) { // a sign-in may have come meanwhile
		began = time.Now()
		session, err = t.refreshInTime(ctx)
	}
	if err != nil && ctx.Err() == nil {
		took := time.Since(began)
		t.fallBack(err, session == nil && (took < quickFailure || needsSignIn(err) && took < t.StartTimeout))
	}
	return session, err
}

// refreshInTime is [toolset.refresh], but leaves nobody waiting past the start timeout.
func (t *toolset) refreshInTime(ctx context.Context) (*session, error) {
	var timer sync.WaitGroup
	defer timer.Wait()
	trying, tried := context.WithCancel(ctx)
	defer tried()
	timer.Go(func() {
		if sleep(trying, t.StartTimeout, nil) {
			t.fallBack(fmt.Errorf("it has not listed its tools within the start_timeout of %v", t.StartTimeout), false)
		}
	})
	return t.refresh(ctx)
}

func needsSignIn(err error) bool {
	_, failed := errors.AsType[*protocol.AuthFailure](err)
	return failed || errors.Is(err, errUnconfirmed)
}

// refresh makes the server's list the toolset's. It returns the session that was
// asked, if there was one.
func (t *toolset) refresh(ctx context.Context) (*session, error) {
	if t.Connection != nil {
		if pending, err := t.Connection.Check(ctx); err != nil {
			return nil, err
		} else if pending != nil {
			return nil, errUnconfirmed
		}
	}
	number := t.lists.Add(1)
	definitions, session, err := t.list(ctx)
	if isStale(err) {
		definitions, session, err = t.list(ctx)
	}
	if err != nil {
		return session, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if session.looped.Load() {
		t.warnLocked("the MCP server's list of tools repeats a nextCursor, so some tools may be missing")
	}
	if number < t.newest && !t.known.with(definitions).equal(t.known) {
		t.relist() // two lists crossed, and this one may have been answered last
	}
	t.adoptLocked(number, definitions)
	t.retriable.Store(false)
	t.update(t.tools)
	return session, nil
}

// adoptLocked makes tools of a list, unless one that was asked for later has come
// first. It reports whether there are new tools.
func (t *toolset) adoptLocked(number int64, definitions []definition) bool {
	if number < t.newest {
		return false
	}
	t.newest = number
	next := t.known.with(definitions)
	if t.current && next.equal(t.known) {
		return false
	}
	t.current = true
	t.asGuest = false
	t.makeLocked(next)
	return true
}

// listAsGuest gives a thread something to call while the server has never been signed in
// to, since only a call's failure tells the model how to mend that. Many servers
// list their tools to anyone. For the others there is the opener.
func (t *toolset) listAsGuest(ctx context.Context, deadline time.Time) {
	t.mu.Lock()
	blank := len(t.known.Tools) == 0
	t.mu.Unlock()
	if !blank {
		return
	}
	config := t.Config
	config.Connection = nil
	guest := newServer(config)
	visit, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	definitions, _, _ := guest.list(visit) // the missing credential is the cause to report
	_ = guest.close(visit)
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.known.Tools) == 0 && ctx.Err() == nil {
		next := t.known.with(definitions)
		next.Opener, t.asGuest = next.Opener || len(definitions) == 0, len(definitions) > 0
		t.makeLocked(next)
	}
}

// fallBack ends the waiting for a server that gives no list.
func (t *toolset) fallBack(why error, retriable bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	outcome := "its tools are not known"
	if t.asGuest {
		outcome = "its tools are served as it lists them with no credential"
	} else if len(t.known.Tools) > 0 {
		outcome = "its tools are served as last seen"
	}
	text := fmt.Sprintf("the MCP server is not available, so %s: %s", outcome, describe(why))
	if t.suspectsCredential(why) {
		text += fmt.Sprintf("; if its credential is the cause, `toolsidecar connect %s` replaces it", t.Connection.Name())
	}
	t.reportLocked(Warning{Down: true}, text)
	if t.current = false; t.tools == nil {
		t.makeLocked(t.known)
	}
	t.retriable.Store(retriable)
	t.update(t.tools)
}

// makeLocked makes tools of a listing, and keeps it for later runs.
func (t *toolset) makeLocked(next listing) {
	if t.tools = t.offerLocked(&next); !next.equal(t.known) {
		if err := next.write(t.Cache); err != nil {
			t.warnLocked("the MCP server's tools could not be kept for a later run: " + err.Error())
		}
	}
	t.known = next
}

func (t *toolset) warn(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.warnLocked(text)
}

func (t *toolset) warnLocked(text string) { t.reportLocked(Warning{}, text) }

// reportLocked says each thing once, as far as a bounded memory can tell.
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
