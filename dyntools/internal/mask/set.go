// Package mask hides secrets in text, in JSON and in logs. It finds a secret as it
// stands, escaped for JSON or for a URL, and in base64. Each of these ways to write a
// secret is called a form.
package mask

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// minSecret is the length in bytes of the shortest secret that is masked. A shorter
	// one would hide parts of ordinary words, and a reader could guess it from the gaps.
	minSecret = 4
	// maxRotated is how many of a source's latest secrets stay masked.
	maxRotated = 32
)

// Set is a set of secrets to mask. The zero value is ready for use, a nil Set masks
// nothing, and all methods are safe for concurrent use.
type Set struct {
	// index is nil after a change. The next search builds it again, so a run of
	// changes costs one build, and other searches take no lock.
	index atomic.Pointer[index]

	mu      sync.Mutex
	entries map[string]*entry   // by secret
	rotated map[string][]string // the secrets of each source, oldest first
}

// entry is what a Set keeps for one secret.
type entry struct {
	forms []string
	// references counts the Adds that have not been undone, and the sources that
	// have the secret among their latest.
	references int64
}

// Add masks a secret from now on. Space around the secret is not part of it, and a
// secret of fewer than 4 bytes is ignored.
func (s *Set) Add(secret string) {
	secret = strings.TrimSpace(secret)
	if s == nil || len(secret) < minSecret {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retainLocked(secret)
}

// Remove undoes one [Set.Add] of each secret. A secret that was added more often than
// it was removed stays masked.
func (s *Set) Remove(secrets ...string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		s.releaseLocked(strings.TrimSpace(secret))
	}
}

// Rotate is [Set.Add] for a secret that is replaced from time to time, such as a token.
// The secret stays masked until its source has had 32 others since it was last given.
func (s *Set) Rotate(source, secret string) {
	secret = strings.TrimSpace(secret)
	if s == nil || len(secret) < minSecret {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	latest := s.rotated[source]
	if at := slices.Index(latest, secret); at >= 0 {
		latest = slices.Delete(latest, at, at+1) // It moves to the end, as the newest.
	} else {
		s.retainLocked(secret)
	}
	latest = append(latest, secret)
	if len(latest) > maxRotated {
		s.releaseLocked(latest[0])
		latest = slices.Delete(latest, 0, 1)
	}
	if s.rotated == nil {
		s.rotated = map[string][]string{}
	}
	s.rotated[source] = latest
}

func (s *Set) retainLocked(secret string) {
	if known := s.entries[secret]; known != nil {
		known.references++
		return
	}
	if s.entries == nil {
		s.entries = map[string]*entry{}
	}
	s.entries[secret] = &entry{forms: formsOf(secret), references: 1}
	s.index.Store(nil)
}

func (s *Set) releaseLocked(secret string) {
	known := s.entries[secret]
	if known == nil { // It was too short to be added.
		return
	}
	known.references--
	if known.references == 0 {
		delete(s.entries, secret)
		s.index.Store(nil)
	}
}

// Longest returns the length in bytes of the longest form of any secret, or 0 if there
// is no secret. Unless the set has just changed, it costs one atomic load.
func (s *Set) Longest() int {
	if s == nil {
		return 0
	}
	return s.currentIndex().longest
}

// Forms returns each secret with its forms, or nil if there is no secret. The caller
// may change the map, but not the slices in it.
func (s *Set) Forms() map[string][]string {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.entries) == 0 {
		return nil
	}
	forms := make(map[string][]string, len(s.entries))
	for secret, known := range s.entries {
		forms[secret] = known.forms
	}
	return forms
}

// currentIndex returns the index of the secrets, and builds it if they have changed.
func (s *Set) currentIndex() *index {
	if current := s.index.Load(); current != nil {
		return current
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.index.Load(); current != nil {
		return current // Another goroutine built it while this one waited.
	}
	built := &index{byEnding: map[ending][]string{}}
	for _, known := range s.entries {
		built.add(known.forms)
	}
	slices.Sort(built.sorted)
	s.index.Store(built)
	return built
}
