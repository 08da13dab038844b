package mcptools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

var errUnconfirmed = errors.New("its credential waits for a person's confirmation")

// stale asks the watcher to repeat a try that failed, since a person may have signed in
// meanwhile. It reports whether the runtime should wait for an update.
func (t *toolset) stale() bool {
	again := t.retriable.Load()
	if again {
		t.awaited.Store(true)
		t.relist()
	}
	return again
}

// try lists the server's tools. If that fails, it serves those that were seen before.
func (t *toolset) try(ctx context.Context) (*session, error) {
	began := time.Now()
	t.awaited.Store(false)
	session, err := t.refreshInTime(ctx)
	tryAnonymous := (needsSignIn(err) || t.suspectsCredential(err)) && !t.triedAnonymous
	if tryAnonymous {
		t.triedAnonymous = true
		t.listAnonymously(ctx, began.Add(t.StartTimeout))
	}
	if err != nil && (tryAnonymous || t.awaited.Load()) { // A person may have signed in meanwhile.
		began = time.Now()
		session, err = t.refreshInTime(ctx)
	}
	if err != nil && ctx.Err() == nil {
		took := time.Since(began)
		quick := took < quickFailure || needsSignIn(err) && took < t.StartTimeout
		t.fallBack(err, session == nil && quick)
	}
	return session, err
}

// refreshInTime is [toolset.refresh]. If that takes longer than the start timeout, the
// tools that were seen before are served while it goes on.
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

// refresh lists the server's tools, and gives them to the runtime. It returns the session
// that was asked, if there was one.
func (t *toolset) refresh(ctx context.Context) (*session, error) {
	if t.Connection != nil {
		pending, err := t.Connection.Check(ctx)
		if err != nil {
			return nil, err
		}
		if pending != nil {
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
	if session.cursorLooped.Load() {
		t.warnLocked("the MCP server's list of tools repeats a nextCursor, so some tools may be missing")
	}
	if number < t.newest && !t.known.with(definitions).equal(t.known) {
		t.relist() // Two lists were under way at once, and it is not known which is newer.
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
	t.anonymous = false
	t.setListingLocked(next)
	return true
}

// fallBack warns that the server gives no list. It hands the runtime the tools that are
// known, so that nobody goes on waiting for them.
func (t *toolset) fallBack(why error, retriable bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	outcome := "its tools are not known"
	if t.anonymous {
		outcome = "its tools are served as it lists them with no credential"
	} else if len(t.known.Tools) > 0 {
		outcome = "its tools are served as last seen"
	}
	text := fmt.Sprintf("the MCP server is not available, so %s: %s", outcome, describe(why))
	if t.suspectsCredential(why) {
		text += fmt.Sprintf("; if its credential is the cause, `toolsidecar connect %s` replaces it",
			t.Connection.Name())
	}
	t.reportLocked(Warning{Down: true}, text)
	t.current = false
	if t.tools == nil {
		t.setListingLocked(t.known)
	}
	t.retriable.Store(retriable)
	t.update(t.tools)
}

// setListingLocked makes tools of a listing, and caches it for later runs.
func (t *toolset) setListingLocked(next listing) {
	t.tools = t.buildToolsLocked(&next)
	if !next.equal(t.known) {
		if err := next.write(t.Cache); err != nil {
			t.warnLocked("the MCP server's tools could not be kept for a later run: " + err.Error())
		}
	}
	t.known = next
}

// buildToolsLocked makes tools of a listing, and records in it the names that they got.
func (t *toolset) buildToolsLocked(known *listing) []*dyntools.Tool {
	t.remotes = t.readRemotes(known.Tools, t.warnLocked)
	originals := slices.Sorted(maps.Keys(t.remotes))
	known.Names = assignNames(t.Name, originals, known.Names)
	warn := func(fault Warning, text string) {
		if t.current { // A list from the cache does not show that the config is wrong.
			t.reportLocked(fault, text)
		}
	}
	names := toolNames{prefix: t.Name, originals: originals, served: known.Names}
	included := names.matching("include", t.Include, warn)
	excluded := names.matching("exclude", t.Exclude, warn)
	settings, unguarded := names.assign(t.Tools, warn)
	tools := []*dyntools.Tool{}
	for _, own := range originals {
		if len(t.Include) > 0 && !included[own] || excluded[own] {
			continue
		}
		r := t.remotes[own]
		r.settings = t.Defaults
		if entry, ok := settings[own]; ok {
			r.settings = entry
		}
		r.settings.Options = append(slices.Clip(r.settings.Options), dyntools.Refresh(t.refresher(r)))
		if unguarded { // Any tool may be the one that the guard was meant for.
			r.settings.Options = append(r.settings.Options, dyntools.Approval())
		}
		tool, err := r.tool(known.Names[own])
		if err != nil {
			t.warnLocked(fmt.Sprintf("the MCP tool %.200q is left out: %v", own, err))
			continue
		}
		tools = append(tools, tool)
	}
	if t.Connection != nil && known.ConnectTool {
		tools = append(tools, t.connectTool())
	}
	return tools
}
