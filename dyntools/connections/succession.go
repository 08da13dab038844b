package connections

import (
	"fmt"
	"reflect"
	"slices"
)

// This file lets a set take another's place while the process goes on.

// Succeed has a set that is filled and bound, but not open yet, go on from an earlier one. The two share
// their pages and the first one's [Options]. A connection whose settings are the same keeps what it has
// in memory, and its open links. Those of the others end when the earlier set is closed.
//
// Succeed does not change the earlier set, which may be in use.
func (s *Set) Succeed(earlier *Set) {
	s.services = earlier.services
	for _, c := range s.connections {
		old, err := earlier.Find(c.Name())
		if err == nil && reflect.DeepEqual(old.config, c.config) && old.configDigest() == c.configDigest() {
			c.memory = old.memory
		}
	}
}

// Identity is the same for a connection and for those that go on from it, as with [Set.Succeed]. It differs
// from that of every other connection that is still in use.
func (c *Connection) Identity() string { return fmt.Sprintf("%p", c.memory) }

func (s *services) enlist(set *Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sets = append(s.sets, set)
}

// delist undoes one enlist, and reports whether there was one.
func (s *services) delist(set *Set) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.sets, set)
	if i >= 0 {
		s.sets = slices.Delete(s.sets, i, i+1)
	}
	return i >= 0
}

// newestSet returns the last opened set that has the connection, or one that goes on from it. It returns
// nil if all of those are closed.
func (c *Connection) newestSet() *Set {
	c.set.mu.Lock()
	defer c.set.mu.Unlock()
	for _, set := range slices.Backward(c.set.sets) {
		if slices.ContainsFunc(set.connections, func(other *Connection) bool { return other.memory == c.memory }) {
			return set
		}
	}
	return nil
}
