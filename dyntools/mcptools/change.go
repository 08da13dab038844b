package mcptools

import (
	"context"
	"errors"
	"math"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// noSession is a number that no session has.
const noSession = math.MaxUint64

var errChanged = errors.New("it was started again with another definition of the tool than the one approved")

// refresher returns the function that lists the tools again between an approval and its
// call, so that a tool which has changed does not run under the old approval. The server's
// own notification cannot be relied on: it may still be on its way, or never be sent.
func (t *toolset) refresher(r *remoteTool) func(context.Context, *dyntools.Call) error {
	return func(ctx context.Context, call *dyntools.Call) error {
		in, err := t.instanceFor(call)
		if err != nil {
			return t.unavailable(err)
		}
		defer in.release()
		err = t.refreshFor(ctx, in, r)
		if isStale(err) {
			err = t.refreshFor(ctx, in, r)
		}
		if err != nil {
			in.relist() // A server that has stopped answering is then replaced.
			return t.unavailable(err)
		}
		return nil
	}
}

func (t *toolset) refreshFor(ctx context.Context, in *instance, r *remoteTool) error {
	session, err := in.acquireInTime(ctx)
	if err != nil {
		return err
	}
	defer session.release()
	number := t.lists.Add(1)
	tools, err := t.readTools(ctx, session, noLimit)
	if err != nil {
		return &unprocessedError{err: err, stale: isStale(err) || session.ctx.Err() != nil}
	}
	own := t.readRemotes(tools.items, ignoreUnsound)[r.Name]
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.adoptLocked(in, number, tools) {
		t.updateLocked()
	}
	t.markVerified(r.Name, own, session)
	return nil
}

// markVerified notes that a session has just listed a tool as own, which is nil if it did not.
//
// The call goes on with the newest tool of that name, in any view. If that is from another session's
// list, this session is asked once more just before the call.
func (t *toolset) markVerified(name string, own *remoteTool, session *session) {
	t.viewsMu.Lock()
	defer t.viewsMu.Unlock()
	for _, v := range t.open {
		if current := v.remotes[name]; current != nil && own != nil && own.digest() == current.digest() {
			current.verifiedIn.Store(session.number)
		} else if current != nil {
			current.verifiedIn.Store(noSession)
		}
	}
}

// distrust has the tools that replace verified ones checked before their next call. An approved
// call may be about to go on with one of them, although it is from another session's list.
func distrust(next, before map[string]*remoteTool) {
	for name, r := range next {
		if old := before[name]; old != nil && old.verifiedIn.Load() != 0 {
			r.verifiedIn.Store(noSession)
		}
	}
}

// checkSession guards an approved call against a restart of the server. If s is not the
// session in which the tool's definition was verified, it must list the same definition.
func (r *remoteTool) checkSession(ctx context.Context, s *session) error {
	checked := r.verifiedIn.Load()
	if checked == 0 || checked == s.number {
		return nil
	}
	tools, err := r.server.readTools(ctx, s, noLimit)
	if err != nil {
		return err
	}
	current := r.server.readRemotes(tools.items, ignoreUnsound)[r.Name]
	if current == nil || current.digest() != r.digest() {
		return errChanged
	}
	return nil
}
