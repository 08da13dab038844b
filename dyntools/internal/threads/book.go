// Package threads knows the threads that a runtime serves: their records, their
// lineage, and the secrets that a host has declared for them.
package threads

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Book holds the records of recent threads, so that a call need not read the store,
// and so that a change holds from the next message on. A record is read again once
// the store's version shows that another process may have changed it. It is safe for
// concurrent use.
type Book struct {
	store persist.Reader
	queue *persist.Queue
	renew time.Duration // It is how often a thread in use has its retention renewed.

	mu      sync.Mutex
	recent  *simplelru.LRU[string, *entry]
	queued  map[string]*entry // They are not written yet, so they are kept when recent forgets them.
	version uint64            // It is the store's, when that was last looked at.
	asked   map[string]bool   // See WasAsked.
}

type entry struct {
	persist.Thread
	renewAt time.Time // It is zero if the thread has no record.
	version uint64    // It is the store's, just before the record was read.
}

// NewBook returns a book of up to size threads, whose records last for retention.
func NewBook(store persist.Reader, queue *persist.Queue, size int, retention time.Duration) *Book {
	b := &Book{store: store, queue: queue, renew: retention / 10, queued: map[string]*entry{}, asked: map[string]bool{}}
	b.recent, _ = simplelru.NewLRU[string, *entry](size, nil) // It fails only for a size below 1.
	return b
}

// Use returns what is known of a thread. One with no record is in the default workspace.
func (b *Book) Use(id string) (persist.Thread, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, err := b.currentLocked(id)
	if err == nil && !e.renewAt.IsZero() && !time.Now().Before(e.renewAt) {
		e.renewAt = time.Now().Add(b.renew)
		b.queue.Submit(&persist.KeepThread{ID: id}, func(error) {}) // After a failure, the next renewal will do.
	}
	return e.Thread, err
}

// currentLocked returns a thread's entry, which it reads again if it may be out of date.
func (b *Book) currentLocked(id string) (*entry, error) {
	if version := b.store.Version(); version != b.version {
		b.version = version
		clear(b.asked)
	}
	cached, found := b.recent.Get(id)
	if found && cached.version == b.version {
		return cached, nil
	}
	e, err := b.loadLocked(id)
	if err != nil {
		return e, err
	}
	if found && !cached.renewAt.IsZero() {
		e.renewAt = cached.renewAt
	}
	e.version = b.version
	b.recent.Add(id, e)
	return e, nil
}

func (b *Book) loadLocked(id string) (*entry, error) {
	if e := b.queued[id]; e != nil {
		return e, nil
	}
	thread, err := b.store.Thread(id)
	if thread == nil {
		return &entry{Thread: persist.Thread{ID: id, Workspace: protocol.DefaultWorkspace}}, err
	}
	return &entry{Thread: *thread, renewAt: time.Now()}, nil
}

// Update changes a thread's record, unless edit fails. edit must not change the record's
// map or slice in place. If the write is delayed, onDelay is called on the
// queue's writer. The change holds in this process either way.
func (b *Book) Update(id string, edit func(*persist.Thread) error, onDelay func(error)) (persist.Thread, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old, err := b.loadLocked(id) // Another process may have changed it.
	if err != nil {
		return old.Thread, err
	}
	e := &entry{Thread: old.Thread, renewAt: time.Now().Add(b.renew)}
	if err := edit(&e.Thread); err != nil {
		return old.Thread, err
	}
	b.recent.Add(id, e)
	b.queued[id] = e
	b.queue.Require(&persist.PutThread{Before: old.Thread, After: e.Thread}, onDelay, func(error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.queued[id] == e {
			delete(b.queued, id)
			e.version = 0 // The store may have merged it with another process's change.
		}
	})
	return e.Thread, nil
}

// WasAsked reports whether the store may hold a call of a tool that was put to a
// person. A tool that has since lost its approval must still find such a call.
// The answer is as recent as the last use of a thread.
func (b *Book) WasAsked(tool string) (bool, error) {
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

// NoteAsked has [Book.WasAsked] know of a call that this process puts to a person.
func (b *Book) NoteAsked(tool string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asked[tool] = true
}

// InWorkspace lists a workspace's threads. With an error, it still lists those in memory.
func (b *Book) InWorkspace(workspace string) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ids, err := b.store.Threads(workspace)
	known := maps.Clone(b.queued)
	for _, e := range b.recent.Values() {
		known[e.ID] = e
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return known[id] != nil })
	maps.DeleteFunc(known, func(_ string, e *entry) bool { return e.Workspace != workspace })
	return slices.AppendSeq(ids, maps.Keys(known)), err
}

// maxAncestors bounds the search for a sub-agent's declaration, as parents may form a ring.
const maxAncestors = 64

// Allowed returns, sorted, the only tools that a thread may call, or nil for all. A sub-agent
// with no list of its own goes by its parent's, and may call none if that cannot be read.
func (b *Book) Allowed(thread persist.Thread) []string {
	for range maxAncestors {
		if thread.Allowed != nil || thread.Parent == "" {
			break
		}
		var err error
		if thread, err = b.Use(thread.Parent); err != nil {
			return []string{}
		}
	}
	return thread.Allowed
}

// MayCall reports whether a thread's declaration lets it call a tool.
func (b *Book) MayCall(thread persist.Thread, tool string) bool {
	return Allows(b.Allowed(thread), tool)
}

// Allows reports whether a result of [Book.Allowed] has a tool.
func Allows(allowed []string, tool string) bool {
	_, named := slices.BinarySearch(allowed, tool)
	return named || allowed == nil
}
