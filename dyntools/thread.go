package dyntools

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// threadBook holds the records of recent threads, so that a call need not read
// the state, and so that a change holds from the next message on. A record is read
// again once the state's stamp shows that another process may have changed it.
type threadBook struct {
	store *persist.Store
	renew time.Duration // how often a thread in use has its retention renewed

	mu         sync.Mutex // never taken under the runtime's
	recent     *simplelru.LRU[string, *threadEntry]
	workspaces map[string]map[string]struct{} // of those in recent
	queued     map[string]*threadEntry        // not yet written, so kept when recent forgets them
	stamp      uint64                         // the state's, when it was last looked at
	asked      map[string]bool                // by tool: see wasAsked
}

type threadEntry struct {
	persist.Thread
	renewAt time.Time // zero if it has no record
	stamp   uint64    // the state's, just before it was read
}

func newThreadBook(store *persist.Store, options Options) *threadBook {
	b := &threadBook{store: store, renew: options.JournalRetention / 10, workspaces: map[string]map[string]struct{}{}, queued: map[string]*threadEntry{}}
	b.asked = map[string]bool{}
	b.recent, _ = simplelru.NewLRU(options.FenceMemory, func(id string, e *threadEntry) { // fails only for a size below 1
		if delete(b.workspaces[e.Workspace], id); len(b.workspaces[e.Workspace]) == 0 {
			delete(b.workspaces, e.Workspace)
		}
	})
	return b
}

// use returns what is known of a thread. One with no record is in the default
// workspace.
func (b *threadBook) use(id string) (persist.Thread, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, err := b.currentLocked(id)
	if err != nil {
		return e.Thread, err
	}
	if !e.renewAt.IsZero() && !time.Now().Before(e.renewAt) {
		e.renewAt = time.Now().Add(b.renew)
		b.store.Do(func(tx *persist.Tx) error { return tx.KeepThread(id) }, func(error) {}) // tried again next time
	}
	return e.Thread, nil
}

// currentLocked returns a thread's entry, which it reads again if it may be out of date.
func (b *threadBook) currentLocked(id string) (*threadEntry, error) {
	if stamp := b.store.Stamp(); stamp != b.stamp {
		b.stamp = stamp
		clear(b.asked)
	}
	cached, found := b.recent.Get(id)
	if found && cached.stamp == b.stamp {
		return cached, nil
	}
	e, err := b.loadLocked(id)
	if err != nil {
		return e, err
	}
	if found && !cached.renewAt.IsZero() {
		e.renewAt = cached.renewAt
	}
	e.stamp = b.stamp
	b.putLocked(e)
	return e, nil
}

// wasAsked reports whether the state may hold a call of a tool that was put to a
// person. A tool that has since lost its approval must still find such a call.
// The answer is as recent as the last use of a thread.
func (b *threadBook) wasAsked(tool string) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if asked, known := b.asked[tool]; known {
		return asked, nil
	}
	asked, err := b.store.HasUnstarted(tool)
	if err == nil {
		b.asked[tool] = asked
	}
	return asked, err
}

func (b *threadBook) loadLocked(id string) (*threadEntry, error) {
	if e := b.queued[id]; e != nil {
		return e, nil
	}
	return b.read(id)
}

func (b *threadBook) read(id string) (*threadEntry, error) {
	thread, err := b.store.Thread(id)
	if thread == nil {
		return &threadEntry{Thread: persist.Thread{ID: id, Workspace: protocol.DefaultWorkspace}}, err
	}
	return &threadEntry{Thread: *thread, renewAt: time.Now()}, nil
}

func (b *threadBook) putLocked(e *threadEntry) {
	b.recent.Remove(e.ID)
	b.recent.Add(e.ID, e)
	if b.workspaces[e.Workspace] == nil {
		b.workspaces[e.Workspace] = map[string]struct{}{}
	}
	b.workspaces[e.Workspace][e.ID] = struct{}{}
}

// update changes a thread's record, unless edit fails. edit must not change the
// map of tools in place. saved is called on the store's writer.
func (b *threadBook) update(id string, edit func(*persist.Thread) error, saved func(error)) (persist.Thread, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old, err := b.loadLocked(id) // another process may have changed it
	if err != nil {
		return old.Thread, err
	}
	e := &threadEntry{Thread: old.Thread, renewAt: time.Now().Add(b.renew)}
	if err := edit(&e.Thread); err != nil {
		return old.Thread, err
	}
	b.putLocked(e)
	b.saveLocked(e, saved)
	return e.Thread, nil
}

// saveLocked tries until the entry or a later one is written. saved hears of the
// first try.
func (b *threadBook) saveLocked(e *threadEntry, saved func(error)) {
	b.queued[e.ID] = e
	// These are the writer's alone.
	var tried bool
	var before *threadEntry // the record when the first try failed, if it could be read
	b.store.InsistAloud(func(tx *persist.Tx) error {
		b.mu.Lock()
		replaced := b.queued[e.ID] != e
		b.mu.Unlock()
		if tried && replaced {
			return nil
		}
		if err := tx.KeepThread(e.ID); err != nil { // takes the lock for the read below
			return err
		}
		thread := e.Thread
		if before != nil {
			if now, _ := b.store.Thread(e.ID); now != nil { // one that is pruned or damaged is written anew
				thread = withChanges(thread, before.Thread, *now)
			}
		}
		return tx.PutThread(thread)
	}, func(err error, again bool) {
		b.mu.Lock()
		if err == nil && b.queued[e.ID] == e {
			delete(b.queued, e.ID)
		}
		b.mu.Unlock()
		if tried {
			return
		}
		if tried = true; again {
			if stored, err := b.read(e.ID); err == nil {
				before = stored
			}
		}
		saved(err)
	})
}

// withChanges keeps what another process has changed while a write was owed.
func withChanges(owed, before, now persist.Thread) persist.Thread {
	if now.Workspace != before.Workspace {
		owed.Workspace = now.Workspace
	}
	if now.Cwd != before.Cwd {
		owed.Cwd = now.Cwd
	}
	if owed.Tools == nil || !maps.Equal(now.Tools, before.Tools) {
		owed.Tools = now.Tools
	}
	if !reflect.DeepEqual(now.Allowed, before.Allowed) { // nil and empty differ
		owed.Allowed = now.Allowed
	}
	owed.Parent = cmp.Or(owed.Parent, now.Parent)
	owed.ForkedFrom = cmp.Or(owed.ForkedFrom, now.ForkedFrom)
	return owed
}

// inWorkspace lists a workspace's threads. With an error, it still lists those
// in memory.
func (b *threadBook) inWorkspace(workspace string) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	stored, err := b.store.Threads(workspace)
	ids := slices.DeleteFunc(stored, func(id string) bool { return b.recent.Contains(id) || b.queued[id] != nil })
	for id, e := range b.queued {
		if e.Workspace == workspace && !b.recent.Contains(id) {
			ids = append(ids, id)
		}
	}
	return slices.AppendSeq(ids, maps.Keys(b.workspaces[workspace])), err
}

// maxAncestors bounds the search for a sub-agent's declaration, as parents may form a ring.
const maxAncestors = 64

// mayCall reports whether a thread's declaration lets it call a tool. A sub-agent
// with no list of its own goes by its parent's.
func (b *threadBook) mayCall(thread persist.Thread, tool string) bool {
	for range maxAncestors {
		if thread.Allowed != nil || thread.Parent == "" {
			break
		}
		var err error
		thread, err = b.use(thread.Parent)
		if err != nil {
			return false
		}
	}
	_, named := slices.BinarySearch(thread.Allowed, tool)
	return named || thread.Allowed == nil
}

// checkDeclared fails a call whose thread was declared without its tool while it waited.
func (j *job) checkDeclared() error {
	thread, err := j.rt.threads.use(j.call.ThreadID)
	if err != nil {
		return unrecorded(err)
	}
	if j.tool.allows(protocol.Direct) && !j.rt.threads.mayCall(thread, j.tool.name) {
		return failf("The call did not run: the tool %s is no longer declared for this thread.", j.tool.name)
	}
	return nil
}

func (rt *Runtime) cwdOf(thread persist.Thread) string { return cmp.Or(thread.Cwd, rt.cwd) }
