package mcptools

import (
	"context"
	"errors"
)

var errChanged = errors.New("it was started again with another definition of the tool than the one approved")

// refresher returns the function that lists the tools again between an approval and its
// call, so that a tool which has changed does not run under the old approval. The server's
// own notification cannot be relied on: it may still be on its way, or never be sent.
func (t *toolset) refresher(r *remoteTool) func(context.Context) error {
	return func(ctx context.Context) error {
		err := t.refreshFor(ctx, r)
		if isStale(err) {
			err = t.refreshFor(ctx, r)
		}
		if err != nil {
			t.relist() // The watcher replaces a server that has stopped answering.
			return t.unavailable(err)
		}
		return nil
	}
}

func (t *toolset) refreshFor(ctx context.Context, r *remoteTool) error {
	session, err := t.acquireInTime(ctx)
	if err != nil {
		return err
	}
	defer session.release()
	number := t.lists.Add(1)
	definitions, err := t.readPages(ctx, session, noLimit)
	if err != nil {
		return &unprocessedError{err: err, stale: isStale(err) || session.ctx.Err() != nil}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.adoptLocked(number, definitions) {
		t.update(t.tools)
	}
	// The call goes on with the newest tool of that name, which need not be r.
	if current := t.remotes[r.Name]; current != nil {
		current.verifiedIn.Store(session)
	}
	return nil
}

// checkSession guards an approved call against a restart of the server. If s is not the
// session in which the tool's definition was verified, it must list the same definition.
func (r *remoteTool) checkSession(ctx context.Context, s *session) error {
	checked := r.verifiedIn.Load()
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
