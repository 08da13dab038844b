package mcptools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

var (
	errUnconfirmed = errors.New("its credential waits for a person's confirmation")
	errNotStarted  = errors.New("no call has started it")
)

// stale has the tools listed again if those that are known may be out of date, and reports
// whether the runtime should wait for that. A try that failed is repeated, since a person may
// have signed in meanwhile. A program is not started only because nothing watches its list.
func (t *toolset) stale() bool {
	expired := hasExpired(t.expiry.Load())
	unwatched := t.URL != "" && t.isUnattended()
	if !t.retriable.Load() && !expired && !unwatched && !t.isMisplaced() {
		return false
	}
	t.awaited.Store(true)
	return t.relist()
}

// trySpare has the spare list the server's tools. If that fails, it serves those that were seen before.
func (t *toolset) trySpare(in *instance) (*session, error) {
	began := time.Now()
	t.awaited.Store(false)
	session, err := t.refreshInTime(in)
	if err != nil && t.isMisplaced() {
		t.relist() // Another spare takes over.
		return nil, err
	}
	tryAnonymous := (needsSignIn(err) || t.suspectsCredential(err)) && !t.triedAnonymous.Swap(true)
	if tryAnonymous {
		t.listAnonymously(in, began.Add(t.StartTimeout))
	}
	if err != nil && (tryAnonymous || t.awaited.Load()) { // A person may have signed in meanwhile.
		began = time.Now()
		session, err = t.refreshInTime(in)
	}
	if err != nil && in.ctx.Err() == nil {
		took := time.Since(began)
		quick := took < quickFailure || needsSignIn(err) && took < t.StartTimeout
		t.fallBack(err, session == nil && quick)
	}
	return session, err
}

// tryOwned has a thread's instance list the tools, once a call has started it. If that fails,
// the tools stay as they are.
func (t *toolset) tryOwned(in *instance) (*session, error) {
	if !in.isWanted() {
		return nil, errNotStarted
	}
	session, err := t.refresh(in.ctx, in)
	if err == nil {
		return session, nil
	}
	t.endWait()
	if in.ctx.Err() == nil && (session == nil || !session.isBusy()) {
		t.warn("a thread's session with the MCP server is not available: " + describe(err))
	}
	if session != nil && session.ctx.Err() == nil {
		return nil, err // It may only be busy, so whoever asks for the tools ends the pause.
	}
	return session, err
}

// refreshInTime is [toolset.refresh]. If that takes longer than the start timeout, the
// tools that were seen before are served while it goes on.
func (t *toolset) refreshInTime(in *instance) (*session, error) {
	var timer sync.WaitGroup
	defer timer.Wait()
	trying, tried := context.WithCancel(in.ctx)
	defer tried()
	timer.Go(func() {
		if sleep(trying, t.StartTimeout, nil) {
			t.fallBack(fmt.Errorf("it has not listed its tools within the start_timeout of %v", t.StartTimeout), false)
		}
	})
	return t.refresh(in.ctx, in)
}

func needsSignIn(err error) bool {
	_, failed := errors.AsType[*protocol.AuthFailure](err)
	return failed || errors.Is(err, errUnconfirmed)
}

// refresh lists the server's tools, and gives them to the runtime. It returns the session
// that was asked, if there was one.
func (t *toolset) refresh(ctx context.Context, in *instance) (*session, error) {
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
	tools, session, err := in.list(ctx)
	if isStale(err) {
		tools, session, err = in.list(ctx)
	}
	if err == nil {
		t.publish(in, number, tools)
	}
	return session, err
}

// publish gives the runtime the tools of a list.
func (t *toolset) publish(in *instance, number int64, tools toolList) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if tools.looped {
		t.warn("the MCP server's list of tools repeats a nextCursor, so some tools may be missing")
	}
	if number < t.newest && !sameDefinitions(tools.items, t.known.Tools) {
		in.relist() // Two lists were under way at once, and it is not known which is newer.
	}
	t.adoptLocked(in, number, tools)
	t.retriable.Store(false)
	t.updateLocked()
}

// endWait hands the runtime the tools that are known, so that nobody goes on waiting for a
// list that will not come.
func (t *toolset) endWait() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hasTools && t.awaited.Swap(false) {
		t.expiry.Store(nil)
		t.updateLocked()
	}
}

// adoptLocked makes tools of a list, unless one that was asked for later has come
// first. It reports whether there are new tools.
func (t *toolset) adoptLocked(in *instance, number int64, tools toolList) bool {
	if number < t.newest {
		return false
	}
	t.newest = number
	expiry := tools.expiry()
	t.expiry.Store(expiry)
	t.noteListLocked(in, ownList{tools.items, expiry})
	tools.items = t.joinListsLocked(tools.items)
	next := t.known.with(tools)
	if t.current && next.equal(t.known) {
		return false
	}
	t.current = true
	t.anonymous = false
	t.setListingLocked(next)
	return true
}

// expiry returns when a list that has just come is out of date, or nil for never. A ttlMs of 0
// is what most servers send unless they are told otherwise. If such a server announces its
// changes, that is relied on.
func (l toolList) expiry() *time.Time {
	if l.ttl == nil || *l.ttl == 0 && l.announced {
		return nil
	}
	return new(time.Now().Add(*l.ttl))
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
	if _, exited := errors.AsType[*exitError](why); exited && t.Cwd == "" && isAboutMissingFile(why) {
		text += `; it runs in an empty folder of its own unless it has a cwd, such as "." or "` + threadMark + `"`
	}
	t.report(Warning{Down: true}, text)
	t.current = false
	if !t.hasTools {
		t.setListingLocked(t.known)
	}
	t.retriable.Store(retriable)
	t.expiry.Store(nil)
	t.updateLocked()
}

func isAboutMissingFile(err error) bool {
	text := strings.ToLower(err.Error())
	signs := []string{"enoent", "no such file", "cannot find", "no module named", "not found"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}

// setListingLocked makes tools of a listing, and caches it for later runs.
func (t *toolset) setListingLocked(next listing) {
	originals := slices.Sorted(maps.Keys(t.remotesOf(next, ignoreUnsound)))
	next.Names = assignNames(t.Name, originals, next.Names)
	t.show(next, t.current)
	t.hasTools = true
	if !next.equal(t.known) {
		if err := next.write(t.Cache); err != nil {
			t.warn("the MCP server's tools could not be kept for a later run: " + err.Error())
		}
	}
	t.known = next
}

// remotesOf returns the tools of a listing with the stand-ins, by the server's own names.
func (s *server) remotesOf(known listing, unsound func(name, why string)) map[string]*remoteTool {
	remotes := s.readRemotes(known.Tools, unsound)
	if known.Features.Resources {
		s.addStandIns(remotes)
	}
	return remotes
}
