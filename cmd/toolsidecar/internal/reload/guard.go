package reload

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
)

// Serve implements [dyntools.ConfigSource].
func (f *Follower) Serve(cwd string) { f.folders.addServed(cwd) }

// Guard implements [dyntools.ConfigSource].
func (f *Follower) Guard(writableRoots []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.folders.addRoots(writableRoots)
	if folder := f.options.Store.Folder(); f.storeRoot == "" && folder != "" && !f.options.AllowWritableStore {
		f.storeRoot = f.folders.rootHolding(folder)
	}
	f.guardLocked()
}

// guardLocked makes the user's config binding once a sandboxed agent can write one of its files, as saved
// or as in force. What is in force then counts as trusted, here and in every later process.
func (f *Follower) guardLocked() {
	c := f.user
	if c.path == "" || c.binding() || f.folders.rootHolding(append(c.paths(), pathsOf(c.inForce.Files())...)...) == "" {
		return
	}
	c.record = &trust.Record{Content: trust.ContentOf(c.inForce), Binding: true}
	c.recordFault = f.options.Store.Put(c.path, *c.record)
	c.pinScripts()
	c.watch.Follow(c.paths(), time.Now())
	f.publishLocked(c)
}

// Trust implements [dyntools.ConfigSource].
func (f *Follower) Trust(noticeID string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	isIt := func(n dyntools.ConfigNotice) bool { return n.ID == noticeID && n.Question != nil }
	for _, c := range append(f.allProjects(), f.user) {
		if !slices.ContainsFunc(c.standingNotices(), isIt) {
			continue
		}
		record := trust.Record{Content: c.asked, Binding: c.binding()}
		if err := f.options.Store.Put(c.path, record); err != nil {
			return err
		}
		c.record = &record
		f.settleLocked(context.Background(), c, nil)
		f.updateProjectsLocked(context.Background(), time.Now())
		return nil
	}
	return errors.New("the file has changed again since it was shown")
}
