package threads

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
)

// Secrets holds, in memory alone, the secrets that hosts have declared for their
// threads. It is safe for concurrent use.
type Secrets struct {
	masked *mask.Set

	mu      sync.Mutex
	threads map[string]*own
	changed chan struct{}
}

// own are the secrets of one thread, which its sub-agents share.
type own struct {
	thread string
	heirs  []string // They are the threads that came to share them.
	lent   bool     // A call of an heir has had them and may outlast the thread, so they stay masked.
	values map[string]string
	masked []string // They are all that the thread has had, as a running call may have an earlier one.
}

// NewSecrets returns an empty set that adds each secret to masked.
func NewSecrets(masked *mask.Set) *Secrets {
	return &Secrets{masked: masked, threads: map[string]*own{}, changed: make(chan struct{})}
}

// Keep replaces a thread's secrets, unless declared is nil.
func (s *Secrets) Keep(threadID string, declared map[string]string) {
	if declared == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.threads[threadID]
	if o == nil || o.thread != threadID {
		o = &own{thread: threadID}
		s.threads[threadID] = o
	}
	o.values = map[string]string{}
	for name, value := range declared {
		value = strings.TrimSpace(value)
		if value == "" {
			continue
		}
		o.values[name] = value
		if !slices.Contains(o.masked, value) {
			o.masked = append(o.masked, value)
			s.masked.Add(value)
		}
	}
	s.announceLocked()
}

// Share has a thread with no secrets use its parent's. Otherwise a model could reach
// the configured credentials by starting a sub-agent.
func (s *Secrets) Share(threadID, parentID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o := s.threads[parentID]; o != nil && s.threads[threadID] == nil {
		s.threads[threadID] = o
		o.heirs = append(o.heirs, threadID)
		s.announceLocked()
	}
}

func (s *Secrets) announceLocked() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// Take returns, for a call, those of the named secrets that its thread has, or nil.
// changed is closed when some thread next gains secrets.
func (s *Secrets) Take(threadID string, names []string) (found map[string]string, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.threads[threadID]
	if o == nil {
		return nil, s.changed
	}
	for _, name := range names {
		if value, ok := o.values[name]; ok {
			if found == nil {
				found = map[string]string{}
			}
			found[name] = value
			o.lent = o.lent || o.thread != threadID
		}
	}
	return found, s.changed
}

// Drop forgets the secrets of threads that are closing. They stay masked until unmask
// is called, which is safe only once no tool that has them still runs.
func (s *Secrets) Drop(threadIDs ...string) (unmask func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var masked []string
	for _, id := range threadIDs {
		o := s.threads[id]
		delete(s.threads, id)
		if o == nil || o.thread != id {
			continue
		}
		for _, heir := range o.heirs {
			if s.threads[heir] == o {
				delete(s.threads, heir)
			}
		}
		if !o.lent {
			masked = append(masked, o.masked...)
		}
	}
	return func() { s.masked.Remove(masked...) }
}

// OfOthers returns the secrets that other threads have had, and this one has not.
func (s *Secrets) OfOthers(threadID string) (secrets []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mine := s.threads[threadID]
	for _, other := range s.threads {
		for _, secret := range other.masked {
			if mine == nil || !slices.Contains(mine.masked, secret) {
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets
}
