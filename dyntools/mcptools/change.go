package mcptools

import (
	"context"
	"errors"
)

var errChanged = errors.New("it was started again with another definition of the tool than the one approved")

// refresher returns the function that lists the tools between an approval and its
// call. A server's notice of a change may still be on its way, or may never be sent.
func (t *toolset) refresher(r *remote) func(context.Context) error {
	return func(ctx context.Context) error {
		err := t.refreshFor(ctx, r)
		if isStale(err) {
			err = t.refreshFor(ctx, r)
		}
		if err != nil {
			t.relist() // the watcher replaces a server that has stopped answering
			return t.unavailable(err)
		}
		return nil
	}
}

func (t *toolset) refreshFor(ctx context.Context, r *remote) error {
	session, err := t.acquireInTime(ctx)
	if err != nil {
		return err
	}
	defer session.release()
	number := t.lists.Add(1)
	definitions, err := t.readPages(ctx, session, noLimit)
	if err != nil {
		return &untakenError{err: err, stale: isStale(err) || session.ctx.Err() != nil}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.adoptLocked(number, definitions) {
		t.update(t.tools)
	}
	// The call goes on with the newest tool of that name, which need not be r.
	if current := t.remotes[r.Name]; current != nil {
		current.checkedIn.Store(session)
	}
	return nil
}

// checkSession keeps an approved call from a session that has replaced the one which
// confirmed its tool, unless the new one has the same definition.
func (r *remote) checkSession(ctx context.Context, s *session) error {
	checked := r.checkedIn.Load()
	if checked == nil || checked == s {
		return nil
	}
	definitions, err := r.server.readPages(ctx, s, noLimit)
	if err != nil {
		return err
	}
	current := r.server.readRemotes(definitions, func(string) {})[r.Name]
	if current == nil || current.digest() != r.digest() {
		return errChanged
	}
	return nil
}
